"""Memory for the large arrays of work that is repeated. Fresh pages from the system cost as much as the arithmetic."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from movestate.common.arrays import Floats

# A thread keeps at most this many numbers, which is 80 MB.
_MOST_KEPT = 10_000_000


class _Arena(threading.local):
    memory: Floats = np.empty(0)
    used: int | None = None


_arena = _Arena()


@contextmanager
def reusing_memory() -> Iterator[None]:
    """No `temporary` array that is made in this block may be used after it."""
    before = _arena.used
    _arena.used = before or 0
    try:
        yield
    finally:
        if len(_arena.memory) < _arena.used <= _MOST_KEPT:
            _arena.memory = np.empty(_arena.used)
        _arena.used = before


def temporary(shape: tuple[int, ...], fill: Floats | float | None = None) -> Floats:
    """An array that lasts until the end of `reusing_memory`. Outside such a block, it is an ordinary one."""
    start = _arena.used
    if start is not None:
        _arena.used = stop = start + math.prod(shape)
    array = np.empty(shape) if start is None or stop > len(_arena.memory) else _arena.memory[start:stop].reshape(shape)
    if fill is not None:
        array[...] = fill
    return array
