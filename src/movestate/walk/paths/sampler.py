"""Paths drawn from a fitted walk, a batch at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from movestate.common.arrays import Complexes, Integers
from movestate.common.jobs import progress
from movestate.tracks.coordinates import axes_of
from movestate.walk.data.drawing import PathSource
from movestate.walk.paths.ground import Globe, Plane
from movestate.walk.paths.moments import Moments, Segments

BATCH = 2_000_000
"""Positions drawn at a time."""
_WORK = 20_000_000
_FEWEST_DRAWS = 100


class Paths(NamedTuple):
    """Each [draws, moments]."""

    points: Complexes
    states: Integers
    """From 0, with -1 for none."""


class Sampler:
    """`stored` is the number of paths that the source holds, if it cannot make new ones."""

    def __init__(self, source: PathSource, avoid: Any = None, stored: int | None = None) -> None:
        self.source, self.avoid, self.stored = source, avoid, stored

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.source.nodes)

    @cached_property
    def ground(self) -> Plane:
        return Globe() if "lon" in axes_of(self.source.fixes) else Plane()

    def usual_draws(self, most: int, moments: Moments) -> int:
        """Fewer for long tracks, whose totals vary less and whose paths cost more."""
        return int(np.clip(_WORK // max(len(moments.time), len(self.segments.nodes.time)), _FEWEST_DRAWS, most))

    def draw(self, moments: Moments, n: int, rng: np.random.Generator) -> Paths:
        drawn = self.source.draw(self.segments.keys(moments), n, rng)
        return Paths(drawn.x + 1j * drawn.y, drawn.states.astype(np.int8))

    def batches(self, moments: Moments, n: int, rng: np.random.Generator) -> Iterator[Paths]:
        size = max(1, BATCH // len(moments.time))
        starts = range(0, n, size)
        with progress("Drawing paths", len(starts)) as advance:
            for start in starts:
                yield self.draw(moments, min(size, n - start), rng)
                advance()
