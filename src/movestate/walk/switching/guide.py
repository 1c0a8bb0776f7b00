"""A rough path through the fixes, along which the globe is rolled onto a plane.

Any one map projection stretches a long track and twists north. Here each node has its own equidistant chart,
centred on the guide, and neighbouring charts are joined without turning. Steps are then true kilometres
everywhere, and a great circle is a straight line. Points are complex numbers: lon + i lat, or x + iy.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.geo.geodesy import from_space, in_space
from movestate.walk.switching.grid import Grid

_EQUATORIAL_RADIUS = 6378.137  # WGS84, km
_ECCENTRICITY_SQUARED = 0.00669437999014
_WINDOW = 7


class Plane:
    """The surface of planar coordinates, in their own unit."""

    def offset(self, origin: Floats, point: Floats) -> Floats:
        """Where points lie from their origins, east + i north."""
        return point - origin

    def place(self, origin: Floats, offset: Floats) -> Floats:
        """The inverse of `offset`."""
        return origin + offset

    def turn(self, origin: Floats, point: Floats) -> Floats:
        """The unit vector that points east at each point, on the chart of its origin."""
        return np.ones(np.shape(point), complex)

    def to_space(self, point: Floats) -> Floats:
        """Coordinates [points, axes] in which averages make sense."""
        return np.column_stack([point.real, point.imag])

    def from_space(self, space: Floats) -> Floats:
        return space[:, 0] + 1j * space[:, 1]


class Globe(Plane):
    """Longitude and latitude, with offsets in kilometres. Each chart has the ellipsoid's radii at its origin."""

    def offset(self, origin: Floats, point: Floats) -> Floats:
        x, east, z = self.to_space(point - origin.real).T
        sine, cosine, (across, along) = *_sine_and_cosine(origin.imag), _radii(origin.imag)
        north, up = z * cosine - x * sine, x * cosine + z * sine
        direction = np.exp(1j * np.arctan2(north, east))
        arc = np.arctan2(np.hypot(east, north), up)
        return np.asarray(arc * (across * direction.real + 1j * along * direction.imag))

    def place(self, origin: Floats, offset: Floats) -> Floats:
        """Longitudes stay within 180° of the origin's, so that they can be ranked across the dateline."""
        sine, cosine, (across, along) = *_sine_and_cosine(origin.imag), _radii(origin.imag)
        east, north = offset.real / across, offset.imag / along
        arc = np.sqrt(east**2 + north**2)
        shrink, up = np.sinc(arc / np.pi), np.cos(arc)
        x, z = up * cosine - shrink * north * sine, up * sine + shrink * north * cosine
        return np.asarray(origin.real + _degrees((x, shrink * east, z)))

    def turn(self, origin: Floats, point: Floats) -> Floats:
        half = (point - origin) * np.pi / 360
        middle = np.radians(origin.imag) + half.imag
        angle = np.arctan2(np.sin(half.real) * np.sin(middle), np.cos(half.real) * np.cos(half.imag))
        return np.asarray(np.exp(2j * angle))

    def to_space(self, point: Floats) -> Floats:
        return in_space(point.real, point.imag).T

    def from_space(self, space: Floats) -> Floats:
        return _degrees(space.T)


@dataclass(frozen=True)
class Guide:
    surface: Plane
    points: Floats  # [nodes]
    east: Floats  # [nodes] the unit vector of the plane that points east there
    step: Floats  # [nodes] into each node, on the plane; 0 at a segment's first

    @classmethod
    def through(cls, surface: Plane, grid: Grid, fixes: Floats) -> "Guide":
        space = _without_spikes(surface.to_space(fixes), grid.segment_of_fix)
        # A segment's last node can lie past its last fix, and must not lean towards the next segment.
        clock = grid.node - 1 + grid.share
        last_fix = np.searchsorted(grid.segment_of_fix, grid.segment_of_node, side="right") - 1
        moments = np.minimum(np.arange(grid.n_nodes), clock[last_fix])
        points = surface.from_space(np.column_stack([np.interp(moments, clock, axis) for axis in space.T]))
        before = np.where(grid.place_in_segment == 0, points, np.roll(points, 1))
        east = np.exp(1j * np.cumsum(np.angle(surface.turn(before, points))))
        return cls(surface, points, east, -east * surface.offset(points, before))

    def locate(self, grid: Grid, fixes: Floats) -> tuple[Floats, Floats]:
        """On the plane, each fix's offset from the guide at its moment, and the direction of east at the fix."""
        nearest = grid.node - (grid.share < 0.5)
        origin, east = self.points[nearest], self.east[nearest]
        ahead = (grid.node - nearest - 1 + grid.share) * self.step[grid.node]
        return east * self.surface.offset(origin, fixes) - ahead, east * self.surface.turn(origin, fixes)


def _without_spikes(space: Floats, segment: Integers) -> Floats:
    """Replace each point that is far from the median of its neighbours by that median (a Hampel filter)."""
    first, stop = np.searchsorted(segment, segment), np.searchsorted(segment, segment, side="right")
    start = np.maximum(first, np.minimum(np.arange(len(space)) - _WINDOW // 2, stop - _WINDOW))
    window = space[start[:, None] + np.arange(_WINDOW) % (stop - first)[:, None]]
    median = np.median(window, axis=1)
    spread = np.median(np.linalg.norm(window - median[:, None], axis=2), axis=1)
    spike = np.linalg.norm(space - median, axis=1) > 5 * spread
    return np.where(spike[:, None], median, space)


def _sine_and_cosine(degrees: Floats) -> tuple[Floats, Floats]:
    return np.sin(np.radians(degrees)), np.cos(np.radians(degrees))


def _degrees(space: Any) -> Floats:
    lon, lat = from_space(space)
    return lon + 1j * lat


def _radii(latitude: Floats) -> tuple[Floats, Floats]:
    """Of curvature, east-west and north-south."""
    flattened = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(latitude)) ** 2
    across = _EQUATORIAL_RADIUS / np.sqrt(flattened)
    return across, across * (1 - _ECCENTRICITY_SQUARED) / flattened
