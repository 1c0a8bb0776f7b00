"""How kernels are compiled: without the GIL, once per installation, and with a word to the user meanwhile."""

import hashlib
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

from numba import njit
from numba.core import caching, event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums and fused multiplies let loops vectorise. Unlike full fastmath, they respect NaN and infinity.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile a function of arrays. It is cached in the package or the user's folder, if either can be written."""
    compiled: Any = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):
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


class _ByContent:
    """Numba looks only at a kernel's own file, and so would serve one compiled from an old version of a helper."""

    _py_file: str

    def get_source_stamp(self) -> str:
        return _digest(Path(self._py_file))

    @classmethod
    def get_suitable_cache_subpath(cls, py_file: str) -> str:
        return f"movestate_{_digest(Path(py_file))[:32]}"


class _Store(caching.CompileResultCacheImpl):
    _locator_classes: ClassVar[Any] = [  # type: ignore[misc]
        type(locator.__name__, (_ByContent, locator), {}) for locator in caching.CacheImpl._locator_classes[:3]
    ]


class _Cache(caching.FunctionCache):
    _impl_class = _Store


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
