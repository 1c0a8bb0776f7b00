"""How kernels are compiled: without the GIL, once per installation, and with a word to the user meanwhile."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Reordered sums and fused multiplies let loops vectorise. Unlike full fastmath, they respect NaN and infinity.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def kernel(function: Function) -> Function:
    """Compile a function of arrays. Where the package is read-only, Numba caches in the user's folder."""
    return cast(Function, njit(cache=True, nogil=True, **_OPTIONS)(function))


def part(function: Function) -> Function:
    """Compile a function only as a part of the kernels that call it, which takes far less time."""
    return register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function)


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
