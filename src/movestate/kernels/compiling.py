"""How kernels are compiled: without the GIL, once per installation, and with a word to the user meanwhile."""

import hashlib
import os
import pickle
import re
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event, serialize
from numba.core.compiler import CompileResult
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable
from numba.misc.appdirs import AppDirs

from movestate.common.errors import MovestateError
from movestate.common.files import whole_file

Function = TypeVar("Function", bound=Callable[..., Any])

_BUILT = Path(__file__).with_name("built")
"""The kernels that were compiled during installation, by `hatch_build.py`."""
# Reordered sums and fused multiplies let loops vectorise. Unlike full fastmath, they respect NaN and infinity.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile a function of arrays. It is cached in the package or the user's folder, if either can be written."""
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


def part(function: Function) -> Function:
    """Compile a function only as a part of the kernels that call it, which takes far less time."""
    return register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function)


@cache
def _digest(source: Path) -> str:
    """Of a module and all that it imports from the package."""
    text = source.read_bytes()
    names = re.findall(rb"^from movestate\.([\w.]+) import", text, re.MULTILINE)
    paths = [Path(__file__).parents[1].joinpath(*name.decode().split(".")).with_suffix(".py") for name in names]
    return hashlib.sha256(text + "".join(_digest(path) for path in paths if path.exists()).encode()).hexdigest()


class _Cache(caching.NullCache):
    """A file for each compilation, named by all that its machine code depends on.

    Numba's own cache overlooks changes to a kernel's helpers, and cannot read one folder and write another. Its
    index can also mix up the entries of two processes that compile at once.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in (_BUILT, *_writable_folders()):
            with suppress(OSError):
                saved = (folder / name).read_bytes()
                # Running needs only the memory allocator. The rest of the compiler takes long to import.
                rtsys.initialize(context)
                return CompileResult._rebuild(context, *pickle.loads(saved))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return  # It holds addresses in this process.
        name, saved = self._file_name(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        for folder in _writable_folders():
            with suppress(OSError, MovestateError):
                folder.mkdir(parents=True, exist_ok=True)
                with whole_file(folder / name) as draft:
                    draft.write_bytes(saved)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        code = self.function.__code__
        source = _digest(Path(code.co_filename)), code.co_firstlineno
        enclosed = serialize.dumps([cell.cell_contents for cell in self.function.__closure__ or ()])
        # The magic tuple is the system, the processor and its instruction sets.
        machine = numba.__version__, sysconfig.get_config_var("EXT_SUFFIX"), codegen.magic_tuple()
        key = repr((source, enclosed, machine, [kind.name for kind in signature]))
        return f"{code.co_name}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"


def _writable_folders() -> list[Path]:
    """Those of Numba's own cache, in its order."""
    users = AppDirs(appname="numba", appauthor=False).user_cache_dir
    chosen = [Path(folder, "movestate")] if (folder := os.environ.get("NUMBA_CACHE_DIR")) else []
    return chosen or [Path(__file__).with_name("__pycache__"), Path(users, "movestate")]


class _Announcer(event.Listener):
    """Numba reports a compilation only when its cache has no copy."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("movestate."):
            self.announced = True
            print("movestate is compiling its kernels; later runs reuse them.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
