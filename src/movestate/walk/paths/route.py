"""Keep paths out of an area: find one likely route that stays clear, and mend other paths with its help."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import binary_dilation
from shapely.affinity import scale

from movestate.common.arrays import Booleans, Complexes, Floats, Integers
from movestate.common.errors import DataError, MovestateWarning
from movestate.common.wording import counted
from movestate.geo.geodesy import KM_PER_DEGREE, wrap_longitude
from movestate.results.findings import Finding
from movestate.walk.paths.avoided import Area, middle_longitude, unwrapped
from movestate.walk.paths.barrier import Barrier
from movestate.walk.paths.moments import Moments, last_at_or_before, merged

POOL = 40
"""The paths from which a route is found."""
_REACHES = np.linspace(0, 1.2, 12)
"""A route chooses among points that lie these shares of the way from the middle of the paths to one of them."""
_CROSSING_COST = 10.0
"""In log-probability: a route goes about 4.5 standard deviations out of its way to stay in the same water."""
_PULLS = np.array([1, 0.8, 0.6, 0.4, 0.2, 0])
_NUDGES = np.append(0, np.multiply.outer([0.25, 0.7, 1.5], np.exp(0.25j * np.pi * np.arange(8))))
_KM = 1 / KM_PER_DEGREE


class Chart(NamedTuple):
    """A plane on which a line that is straight in the coordinates stays straight, and lengths are about equal."""

    middle: float | None
    squeeze: float = 1.0

    @classmethod
    def of(cls, points: Complexes, geographic: bool) -> "Chart":
        if not geographic:
            return cls(None)
        return cls(middle_longitude(points.real), float(np.cos(np.radians(np.median(points.imag)))))

    def flat(self, points: Complexes) -> Complexes:
        if self.middle is None:
            return points
        return np.asarray(unwrapped(points.real, self.middle) * self.squeeze + 1j * points.imag)

    def back(self, points: Complexes) -> Complexes:
        if self.middle is None:
            return points
        return np.asarray(wrap_longitude(points.real / self.squeeze) + 1j * points.imag)

    def joins(self, path: Complexes, moments: Moments) -> Booleans:
        """Whether a line leads to each point: not at a segment's start, nor across the chart's edge."""
        leaps = np.abs(np.diff(path.real, prepend=0)) > (np.inf if self.middle is None else 180 * self.squeeze)
        return ~moments.opens & ~leaps


class Route(NamedTuple):
    """A position at each node of the walk, and at the `moments` between them at which it turns round a shore."""

    chart: Chart
    barrier: Barrier
    area: Any
    """In the coordinates of the fixes."""
    moments: Moments
    points: Complexes
    detours: Complexes
    """From the straight line between nodes."""
    findings: list[Finding]

    @classmethod
    def find(cls, area: Area, nodes: Moments, pool: Complexes, strays: Complexes, geographic: bool) -> "Route | None":
        """From paths[draws, nodes] that know no barrier. There is none if the area is far from them and `strays`."""
        chart = Chart.of(pool[0], geographic)
        pool = chart.flat(pool)
        seen = np.append(pool[:4], chart.flat(strays))
        extent = max(np.ptp(seen.real), np.ptp(seen.imag))
        margin, tolerance = (0.005 * _KM, _KM) if geographic else (extent / 1e5, extent / 100)
        centre = np.median(pool.real, axis=0) + 1j * np.median(pool.imag, axis=0)
        spread, joins = np.sqrt(np.mean(np.abs(pool - centre) ** 2, axis=0) / 2), chart.joins(centre, nodes)
        # The way round can lead far from the track, but shores cost time, so they are read widely only at need.
        for pad in np.minimum((extent + 30 * tolerance) * np.array([1, 5]), [8, 30] if geographic else np.inf):
            box = (seen.real.min() - pad, seen.imag.min() - pad, seen.real.max() + pad, seen.imag.max() + pad)
            shape = area(box[0] / chart.squeeze, box[1], box[2] / chart.squeeze, box[3])
            if shape.is_empty:
                return None
            barrier = Barrier(scale(shape, chart.squeeze, 1, origin=(0, 0)), box, margin)
            candidates = barrier.outside(centre + _REACHES[: len(pool), None] * (pool[: len(_REACHES)] - centre))
            depths = np.abs(candidates[0] - centre)
            deep = depths > 4 * spread + tolerance
            where = f"{deep.sum():,} of {len(deep):,} positions lie deeper in the area to avoid than errors explain."
            if deep.mean() > 0.5:
                raise DataError(f"{where} `avoid` takes where the animals cannot go, not where they live.")
            # A position that had to be moved is uncertain by as much.
            costs = np.abs(candidates - centre) ** 2 / (2 * (spread**2 + depths**2 + margin**2))
            path = _likeliest(barrier, candidates.T, costs.T, joins)
            moments, points, detours, cut_off = _with_turns(barrier, nodes, path, joins)
            if not cut_off:
                break
        findings = [Finding("deep_in_avoided", where, True, "They were moved to its edge. Check the area.")] * int(
            deep.any()
        )
        if cut_off:
            sentence = f"The path crosses the area to avoid in {counted(cut_off, 'step')}, as no way round was found."
            findings.append(Finding("no_way_round", sentence, True, "A channel may be missing from the polygons."))
        for finding in findings:
            warnings.warn(str(finding), MovestateWarning, 2)
        return cls(chart, barrier, shape, moments, points, detours, findings)

    def mend(self, moments: Moments, paths: Complexes) -> Complexes:
        """Paths[draws, moments] that stay clear. So do the lines between their points, wherever the route's do."""
        guide, detours = self._at(moments)
        points = self.chart.flat(paths) + detours
        room = self.barrier.clearance(guide) - np.abs(points - guide)
        points[room <= 0] = self.barrier.outside(points[room <= 0])
        joins = self.chart.joins(guide, moments)
        joins[1:] &= ~self.barrier.blocks(guide[:-1], guide[1:])
        doubtful = joins[1:] & (np.abs(np.diff(points)) >= np.maximum(room[:, 1:], 0) + np.maximum(room[:, :-1], 0))
        ends = np.flatnonzero(np.pad(doubtful, ((0, 0), (1, 0))))
        return self.chart.back(_untangled(self.barrier, points, guide, joins, ends))

    def nudged(self, moments: Moments, path: Complexes, spread: Floats) -> Complexes:
        """Evenly timed points cut the route's corners. Move them, within their spread, where that helps."""
        path = self.chart.flat(path)
        joins = self.chart.joins(path, moments)
        blocked = np.append(False, joins[1:] & self.barrier.blocks(path[:-1], path[1:]))
        free = binary_dilation(blocked, iterations=2)
        rows = np.flatnonzero(binary_dilation(free))
        if len(rows):
            spread = spread * free * (1 if self.chart.middle is None else _KM)
            candidates = self.barrier.outside(path[rows, None] + spread[rows, None] * _NUDGES)
            costs = np.broadcast_to(np.abs(_NUDGES) ** 2 / 2, candidates.shape)
            path = path.copy()
            path[rows] = _likeliest(self.barrier, candidates, costs, joins[rows] & (np.diff(rows, prepend=-2) == 1))
        return self.chart.back(path)

    def outside(self, points: Complexes) -> Complexes:
        return self.chart.back(self.barrier.outside(self.chart.flat(points)))

    def _at(self, moments: Moments) -> tuple[Complexes, Complexes]:
        times = self.moments.time
        before = last_at_or_before(*self.moments, *moments)
        after = np.where(times[before] < moments.time, before + 1, before)
        share = (moments.time - times[before]) / np.maximum(times[after] - times[before], 1)
        share = np.where(self.chart.joins(self.points, self.moments)[after], share, share.round())
        points, detours = (each[before] + share * (each[after] - each[before]) for each in (self.points, self.detours))
        return self.barrier.outside(points), detours


def _likeliest(barrier: Barrier, candidates: Complexes, costs: Floats, joins: Booleans) -> Complexes:
    """The cheapest path through candidates[nodes, choices], where a line that is blocked has a cost too."""
    size = candidates.shape[1]
    room = barrier.clearance(candidates.ravel()).reshape(candidates.shape)
    totals, before = costs[0], np.zeros(candidates.shape, np.int8)
    for ends in np.array_split(np.arange(1, len(candidates)), 1 + len(candidates) // 5000):
        start, end = np.broadcast_arrays(candidates[ends - 1, :, None], candidates[ends, None, :])
        blocked = joins[ends, None, None] & (np.abs(end - start) >= room[ends - 1, :, None] + room[ends, None, :])
        blocked[blocked.copy()] = barrier.blocks(start[blocked], end[blocked])
        for node, crossings in zip(ends, blocked, strict=True):
            arriving = totals[:, None] + _CROSSING_COST * crossings
            before[node] = arriving.argmin(axis=0)
            totals = arriving[before[node], np.arange(size)] + costs[node]
    chosen = np.full(len(candidates), totals.argmin())
    for node in range(len(candidates) - 1, 0, -1):
        chosen[node - 1] = before[node, chosen[node]]
    return np.take_along_axis(candidates, chosen[:, None], axis=1)[:, 0]


def _with_turns(
    barrier: Barrier, nodes: Moments, path: Complexes, joins: Booleans
) -> tuple[Moments, Complexes, Complexes, int]:
    """The path with the turning points that take it round the barrier, at an even speed, and the steps with none."""
    parts, points, detours, cut_off = [nodes], [path], [np.zeros_like(path)], 0
    for node in np.flatnonzero(joins[1:] & barrier.blocks(path[:-1], path[1:])):
        start, end = path[node : node + 2]
        if (turns := barrier.way_round(start, end)) is None:
            cut_off += 1
            continue
        lengths = np.abs(np.diff([start, *turns, end])).cumsum()
        shares = lengths[:-1] / lengths[-1]
        times = nodes.time[node] + (shares * (nodes.time[node + 1] - nodes.time[node])).astype(np.int64)
        parts.append(Moments(np.full(len(turns), nodes.segment[node]), times))
        points.append(turns)
        detours.append(turns - start - shares * (end - start))
    moments, places = merged(*parts)
    order = np.unique(places, return_index=True)[1]
    return moments, np.concatenate(points)[order], np.concatenate(detours)[order], cut_off


def _untangled(barrier: Barrier, points: Complexes, guide: Complexes, joins: Booleans, ends: Integers) -> Complexes:
    """Pull points towards the guide until no line is blocked. `ends` are those of the lines that may be."""
    offsets, flat, width = (points - guide).ravel(), points.flatten(), len(guide)
    pulls = np.zeros(len(flat), np.int8)
    while len(ends := ends[barrier.blocks(flat[ends - 1], flat[ends])]):
        pair = np.stack([ends - 1, ends])
        # The end that the barrier hides from the guide is at fault, or else the farther one.
        away = np.abs(flat[pair] - guide[pair % width])
        hidden = barrier.blocks(flat[pair].ravel(), guide[pair % width].ravel()).reshape(pair.shape)
        is_second = np.where(hidden[0] == hidden[1], away[1] > away[0], hidden[1])
        moved = np.unique(ends - 1 + is_second)
        pulling = moved = moved[pulls[moved] < len(_PULLS) - 1]
        while len(pulling):
            pulls[pulling] += 1
            flat[pulling] = guide[pulling % width] + _PULLS[pulls[pulling]] * offsets[pulling]
            pulling = pulling[barrier.holds(flat[pulling]) & (pulls[pulling] < len(_PULLS) - 1)]
        ends = np.union1d(moved, moved + 1)
        ends = ends[joins[ends % width]]
    return flat.reshape(points.shape)
