"""Paths drawn from a fitted walk, a batch at a time."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np

from movestate.common.arrays import Complexes, Integers
from movestate.common.jobs import progress
from movestate.tracks.coordinates import axes_of
from movestate.walk.data.drawing import PathSource
from movestate.walk.paths.avoided import avoided_area
from movestate.walk.paths.ground import Globe, Plane
from movestate.walk.paths.moments import Moments, Segments, merged
from movestate.walk.paths.route import POOL, Route

BATCH = 2_000_000
"""Positions drawn at a time."""
_WORK, _WORK_ON_ROUTE = 3_000_000, 400_000
_KEPT = 100_000_000
"""Drawn states that are kept for the next call, at a byte each."""
_FEWEST_DRAWS = 96
_TOGETHER = 8
"""The continuous walk draws this many paths for the price of one."""


class Paths(NamedTuple):
    """Each [draws, moments]."""

    points: Complexes
    states: Integers
    """From 0, with -1 for none."""


class Sampler:
    """`stored` is the number of paths that the source holds, if it cannot make new ones."""

    def __init__(self, source: PathSource, avoid: Any = None, stored: int | None = None) -> None:
        self.source, self.avoid, self.stored = source, avoid, stored
        self._kept: dict[tuple[int, ...], Integers] = {}
        self._kept_for: tuple[bytes, int] | None = None

    @cached_property
    def segments(self) -> Segments:
        return Segments(self.source.nodes)

    @cached_property
    def ground(self) -> Plane:
        return Globe() if "lon" in axes_of(self.source.fixes) else Plane()

    @cached_property
    def route(self) -> Route | None:
        if self.avoid is None:
            return None
        area, nodes = avoided_area(self.avoid, self.source.fixes), self.segments.nodes
        rng, geographic = np.random.default_rng(0), isinstance(self.ground, Globe)
        pool = self._free(nodes, min(POOL, self.stored or POOL), rng).points
        # Paths stray farthest halfway between nodes.
        middles = Moments(nodes.segment[1:], nodes.time[1:] - np.diff(nodes.time) // 2).take(~nodes.opens[1:])
        return Route.find(area, nodes, pool, self._free(middles, min(4, len(pool)), rng).points, geographic)

    @property
    def nodes(self) -> Moments:
        """The walk's own, and those at which its route turns round a shore."""
        return self.segments.nodes if self.route is None else self.route.moments

    def usual_draws(self, most: int, moments: Moments, free: bool = False) -> int:
        """Fewer for long tracks, whose totals vary less and whose paths cost more."""
        work = _WORK if free or self.route is None else _WORK_ON_ROUTE
        usual = np.clip(work // max(len(moments.time), len(self.segments.nodes.time)), _FEWEST_DRAWS, most)
        return int(min(usual - usual % _TOGETHER, self.stored or most))

    def draw(self, moments: Moments, n: int, rng: np.random.Generator, free: bool = False) -> Paths:
        """With `free`, the paths know no barrier, which is quicker and leaves their states the same."""
        if free or self.route is None:
            return self._free(moments, n, rng)
        dense, places = merged(moments, self._nodes_among(moments))
        places, parts = places[: len(moments.time)], []
        for size in self._sizes(dense, n):
            points, states = self._free(dense, size, rng)
            parts.append((self.route.mend(dense, points)[:, places], states[:, places]))
        return Paths(*map(np.concatenate, zip(*parts, strict=True)))

    def batches(self, moments: Moments, n: int, rng: np.random.Generator, free: bool = False) -> Iterator[Paths]:
        return (self.draw(moments, size, rng, free) for size in self._sizes(moments, n))

    def state_batches(self, moments: Moments, n: int, rng: np.random.Generator) -> Iterator[Integers]:
        """States alone, which are quicker to draw. The latest are kept, as budgets and bouts ask for the same ones."""
        at, seed = self.segments.keys(moments), int(rng.integers(2**63))
        if self._kept_for != (asked := (sha256(np.array(moments).data).digest(), seed)):
            self._kept, self._kept_for = {}, asked
        kept = self._kept
        for batch in enumerate(self._sizes(moments, n)):
            if (states := kept.get(batch)) is None:
                states = self.source.draw_states(at, batch[1], np.random.default_rng([seed, *batch])).astype(np.int8)
                if sum(each.size for each in kept.values()) < _KEPT:
                    kept[batch] = states
            yield states

    def _sizes(self, moments: Moments, n: int) -> Iterator[int]:
        size = min(max(1, BATCH // len(moments.time) // _TOGETHER) * _TOGETHER, self.stored or n)
        starts = range(0, n, size)
        with progress("Drawing paths", len(starts)) as advance:
            for start in starts:
                yield min(size, n - start)
                advance()

    def _free(self, moments: Moments, n: int, rng: np.random.Generator) -> Paths:
        drawn = self.source.draw(self.segments.keys(moments), n, rng)
        return Paths(drawn.x + 1j * drawn.y, drawn.states.astype(np.int8))

    def _nodes_among(self, moments: Moments) -> Moments:
        """A path is mended as a whole, so that it cannot leap the barrier between the moments asked for."""
        segment, time = self.nodes
        asked = np.isin(segment, moments.segment[moments.opens])
        early = (segment == moments.segment[0]) & (time < moments.time[0])
        late = (segment == moments.segment[-1]) & (time > moments.time[-1])
        return self.nodes.take(asked & ~early & ~late)
