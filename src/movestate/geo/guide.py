"""A rough path through the fixes, along which the globe is rolled onto a plane.

Any one map projection stretches a long track and twists north. Here each node has its own equidistant chart,
centred on the guide, and neighbouring charts are joined without turning. Steps are then true kilometres
everywhere, and a great circle is a straight line.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.geo.surfaces import Plane

_WINDOW = 7


class Moments(NamedTuple):
    """Times in any one unit, in order within segments that are themselves in order."""

    segment: Integers
    clock: Floats


@dataclass(frozen=True)
class Guide:
    """A position at node t that lies `offset` from the guide on the plane is at `cumsum(step)[t] + offset` there."""

    surface: Plane
    points: Complexes  # [nodes]
    east: Complexes  # [nodes] the unit vector of the plane that points east there
    step: Complexes  # [nodes] into each node, on the plane; 0 at a segment's first

    @classmethod
    def through(cls, surface: Plane, fixes: Complexes, of_fixes: Moments, of_nodes: Moments) -> "Guide":
        """Straight lines between the fixes, spikes aside. Every segment needs a fix."""
        space = _without_spikes(surface.to_space(fixes), of_fixes.segment)
        first = np.diff(of_nodes.segment, prepend=of_nodes.segment[0] - 1) > 0
        cuts = np.flatnonzero(np.diff(of_fixes.segment)) + 1
        wanted = np.split(of_nodes.clock, np.flatnonzero(first)[1:])
        pieces = zip(wanted, np.split(of_fixes.clock, cuts), np.split(space, cuts), strict=True)
        between = [[np.interp(moments, clock, axis) for axis in known.T] for moments, clock, known in pieces]
        return cls.along(surface, surface.from_space(np.hstack(between).T), of_nodes.segment)

    @classmethod
    def along(cls, surface: Plane, points: Complexes, segment: Integers) -> "Guide":
        """With a node at each of the points."""
        before = np.where(np.diff(segment, prepend=segment[0] - 1) > 0, points, np.roll(points, 1))
        east = np.exp(1j * np.cumsum(np.angle(surface.turn(before, points))))
        return cls(surface, points, east, -east * surface.offset(points, before))

    def locate(self, fixes: Complexes, node: Integers, share: Floats | float = 1.0) -> tuple[Complexes, Complexes]:
        """On the plane, each fix's offset from the guide at its moment, and the direction of east at the fix.

        A fix is taken after a `share` of the step into its `node`.
        """
        nearest = node - (share < 0.5)
        origin, east = self.points[nearest], self.east[nearest]
        ahead = (node - nearest - 1 + share) * self.step[node]
        return east * self.surface.offset(origin, fixes) - ahead, east * self.surface.turn(origin, fixes)

    def place(self, offsets: Complexes, node: Integers | slice = slice(None), share: Floats | None = None) -> Complexes:
        """The points of the surface at offsets[..., nodes] from the guide on the plane: the inverse of `locate`."""
        if share is not None and not isinstance(node, slice):
            offsets = offsets + (share - (share >= 0.5)) * self.step[node]
            node = node - (share < 0.5)
        return self.surface.place(self.points[node], offsets / self.east[node])


def _without_spikes(space: Floats, segment: Integers) -> Floats:
    """Replace each point that is far from the median of its neighbours by that median (a Hampel filter)."""
    first, stop = np.searchsorted(segment, segment), np.searchsorted(segment, segment, side="right")
    start = np.maximum(first, np.minimum(np.arange(len(space)) - _WINDOW // 2, stop - _WINDOW))
    window = space[start[:, None] + np.arange(_WINDOW) % (stop - first)[:, None]]
    median = np.median(window, axis=1)
    spread = np.median(np.linalg.norm(window - median[:, None], axis=2), axis=1)
    spike = np.linalg.norm(space - median, axis=1) > 5 * spread
    return np.where(spike[:, None], median, space)
