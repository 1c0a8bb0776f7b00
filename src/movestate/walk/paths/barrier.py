"""An area on a plane that paths cannot enter, its shore, and the ways round it. A point is x + iy."""

from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import Delaunay, KDTree

from movestate.common.arrays import Booleans, Complexes, Floats, Integers

_SHORE_POINTS = 200_000
_ROUTE_CORNERS, _ROUTE_FILLERS = 6000, 150
_LINES = 200_000
_REBOUND = 0.05


class Barrier:
    """`area` is known only within `box`. Points that are moved out of it stop `margin` beyond its edge."""

    def __init__(self, area: Any, box: tuple[float, float, float, float], margin: float) -> None:
        self.area, self._reach = area, max(box[2] - box[0], box[3] - box[1])
        self._spacing = max(area.length / _SHORE_POINTS, 4 * margin)
        rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(area)))
        outlines = [_beyond(_points(ring)[:-1], margin) for ring in shapely.segmentize(rings, self._spacing)]
        edge, shore, is_corner = map(np.concatenate, zip(*outlines, strict=True))
        kept = ~self.holds(shore) & shapely.contains_xy(shapely.box(*box), shore.real, shore.imag)
        self._shore, self._is_corner = shore[kept], is_corner[kept]
        self._edge_tree, self._tree = (KDTree(_pairs(each), 32, compact_nodes=False) for each in (edge, self._shore))

    def holds(self, points: Complexes) -> Booleans:
        shapely.prepare(self.area)
        return np.asarray(shapely.intersects_xy(self.area, points.real, points.imag))

    def blocks(self, starts: Complexes, ends: Complexes) -> Booleans:
        """Whether each straight line touches the area."""
        shapely.prepare(self.area)
        lines = _pairs(np.stack(np.broadcast_arrays(starts, ends), axis=1))
        parts = np.array_split(lines, 1 + len(lines) // _LINES)
        return np.concatenate([shapely.intersects(self.area, shapely.linestrings(part)) for part in parts])

    def clearance(self, points: Complexes) -> Floats:
        """No more than the distance from the area's edge."""
        return np.asarray(np.maximum(self._edge_tree.query(_pairs(points), eps=0.25)[0] / 1.25 - self._spacing / 2, 0))

    def outside(self, points: Complexes) -> Complexes:
        """The points, with those inside moved to the nearest shore."""
        moved, inside = points.copy(), self.holds(points)
        shore = self._shore[self._tree.query(_pairs(points[inside]), eps=0.05)[1]]
        # A slight rebound keeps distinct points distinct, so that no step has a length of exactly 0.
        beyond = shore + _REBOUND * (shore - points[inside])
        moved[inside] = np.where(self.holds(beyond), shore, beyond)
        return moved

    def way_round(self, start: complex, end: complex) -> Complexes | None:
        """The turning points of a short way between two points outside, or None if they are cut off."""
        middle, radius = (start + end) / 2, max(abs(end - start), 4 * self._spacing)
        while radius < 4 * self._reach:
            near = np.array(self._tree.query_ball_point([middle.real, middle.imag], radius, return_sorted=True), int)
            chosen = np.union1d(_thinned(near[self._is_corner[near]], _ROUTE_CORNERS), _thinned(near, _ROUTE_FILLERS))
            points = np.concatenate([[start, end], self._shore[chosen]])
            way = self._shortest(points, *_neighbours(points)) if len(chosen) > 1 else None
            if way is not None:
                # Links between neighbours zigzag, so cut every corner that can be cut.
                points = points[np.append(way[[0, -1]], way[1:-1])]
                taut = self._shortest(points, *np.triu_indices(len(points), 1))
                return None if taut is None else points[taut[1:-1]]
            radius *= 2
        return None

    def _shortest(self, points: Complexes, first: Integers, second: Integers) -> Integers | None:
        """From point 0 to point 1, along those of some links that are clear."""
        clear = ~self.blocks(points[first], points[second])
        first, second = first[clear], second[clear]
        graph = sparse.csr_array((np.abs(points[first] - points[second]), (first, second)), (len(points),) * 2)
        before = dijkstra(graph, directed=False, indices=1, return_predecessors=True)[1]
        way = [0]
        while before[way[-1]] >= 0:
            way.append(before[way[-1]])
        return np.array(way) if len(way) > 1 else None


def _neighbours(points: Complexes) -> tuple[Integers, Integers]:
    """Pairs at most two sides apart in a triangulation, or next along a shore, and the first two points with all."""
    triangles = Delaunay(_pairs(points - points[0]), qhull_options="QJ").simplices
    every = np.arange(len(points))
    sides = [(triangles[:, a], triangles[:, b]) for a, b in pairwise([0, 1, 2, 0])] + [(every[:-1], every[1:])]
    first, second = map(np.concatenate, zip(*sides, strict=True))
    links = sparse.csr_array((np.ones(len(first)), (first, second)), (len(points),) * 2)
    links += links.T
    ends = sparse.csr_array((np.ones(2 * len(every)), (np.repeat([0, 1], len(every)), np.tile(every, 2))), links.shape)
    first, second = sparse.triu(links + links @ links + ends, 1).nonzero()
    return first, second


def _beyond(ring: Complexes, margin: float) -> tuple[Complexes, Complexes, Booleans]:
    """A ring with the area on its left, the same moved to its right, and which of its points jut out."""
    ring = ring[ring != np.roll(ring, 1)]
    arriving = np.sign(ring - np.roll(ring, 1))
    leaving = np.roll(arriving, -1)
    return ring, ring - 1j * margin * np.sign(arriving + leaving), (leaving / arriving).imag > 1e-6


def _thinned(rows: Integers, most: int) -> Integers:
    return rows[:: 1 + len(rows) // most]


def _points(geometry: Any) -> Complexes:
    return np.asarray(shapely.get_coordinates(geometry) @ [1, 1j])


def _pairs(points: Complexes) -> Floats:
    return np.stack([points.real, points.imag], axis=-1)
