"""Memory for the large arrays of work that is repeated. Fresh pages from the system cost as much as the arithmetic."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from movestate.common.arrays import Floats

# At most this many numbers are kept for each job that runs at once, which is 80 MB.
_MOST_KEPT = 10_000_000
# The numbers in one line of the processor's cache.
_LINE = 8


class _Arena(threading.local):
    memory: Floats = np.empty(0)
    used: int | None = None


_arena = _Arena()
_spare: deque[Floats] = deque()
"""The memory of the blocks that have ended, which any thread may take."""


@contextmanager
def reusing_memory() -> Iterator[None]:
    """No `temporary` array that is made in this block may be used after it."""
    if (before := _arena.used) is None:
        with suppress(IndexError):
            _arena.memory = _spare.pop()
    _arena.used = before or 0
    try:
        yield
    finally:
        if len(_arena.memory) < _arena.used <= _MOST_KEPT:
            _arena.memory = aligned_zeros(_arena.used)
        _arena.used = before
        if before is None:
            _spare.append(_arena.memory)
            _arena.memory = _Arena.memory


def aligned_zeros(size: int) -> Floats:
    """They begin where a line of the processor's cache does."""
    memory = np.zeros(size + _LINE)
    return memory[-memory.ctypes.data // memory.itemsize % _LINE :][:size]


def temporary(shape: tuple[int, ...], fill: Floats | float | None = None) -> Floats:
    """An array that lasts until the end of `reusing_memory`. Outside such a block, it is an ordinary one."""
    start, size = _arena.used, math.prod(shape)
    if start is not None:
        _arena.used = stop = start + size + -size % _LINE
    fresh = start is None or stop > len(_arena.memory)
    array = np.empty(shape) if fresh else _arena.memory[start:][:size].reshape(shape)
    if fill is not None:
        array[...] = fill
    return array
