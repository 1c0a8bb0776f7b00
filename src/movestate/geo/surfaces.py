"""The plane and the globe, each with a local chart at every point. Points are complex: x + iy, or lon + i lat."""

from typing import Any

import numpy as np

from movestate.common.arrays import Complexes, Floats
from movestate.geo.geodesy import ECCENTRICITY_SQUARED, EQUATOR_KM, from_space, in_space, wrap_longitude


class Plane:
    """The surface of planar coordinates, in their own unit."""

    def offset(self, origin: Complexes, point: Complexes) -> Complexes:
        """Where points lie from their origins, east + i north."""
        return point - origin

    def place(self, origin: Complexes, offset: Complexes) -> Complexes:
        """The inverse of `offset`."""
        return origin + offset

    def turn(self, origin: Complexes, point: Complexes) -> Complexes:
        """The unit vector that points east at each point, on the chart of its origin."""
        return np.ones(np.shape(point), complex)

    def coordinates(self, point: Complexes) -> dict[str, Floats]:
        """The columns of a table of points."""
        return {"x": point.real, "y": point.imag}

    def to_space(self, point: Complexes) -> Floats:
        """Coordinates [points, axes] in which averages make sense."""
        return np.column_stack([point.real, point.imag])

    def from_space(self, space: Floats) -> Complexes:
        return np.asarray(space[:, 0] + 1j * space[:, 1])


class Globe(Plane):
    """Longitude and latitude, with offsets in kilometres. Each chart has the ellipsoid's radii at its origin."""

    def offset(self, origin: Complexes, point: Complexes) -> Complexes:
        x, east, z = self.to_space(point - origin.real).T
        sine, cosine, (across, along) = *_sine_and_cosine(origin.imag), _radii(origin.imag)
        north, up = z * cosine - x * sine, x * cosine + z * sine
        direction = np.exp(1j * np.arctan2(north, east))
        arc = np.arctan2(np.hypot(east, north), up)
        return np.asarray(arc * (across * direction.real + 1j * along * direction.imag))

    def place(self, origin: Complexes, offset: Complexes) -> Complexes:
        """Longitudes stay within 180° of the origin's, so that they can be ranked across the dateline."""
        sine, cosine, (across, along) = *_sine_and_cosine(origin.imag), _radii(origin.imag)
        east, north = offset.real / across, offset.imag / along
        arc = np.sqrt(east**2 + north**2)
        shrink, up = np.sinc(arc / np.pi), np.cos(arc)
        x, z = up * cosine - shrink * north * sine, up * sine + shrink * north * cosine
        return np.asarray(origin.real + _degrees((x, shrink * east, z)))

    def turn(self, origin: Complexes, point: Complexes) -> Complexes:
        half = (point - origin) * np.pi / 360
        middle = np.radians(origin.imag) + half.imag
        angle = np.arctan2(np.sin(half.real) * np.sin(middle), np.cos(half.real) * np.cos(half.imag))
        return np.asarray(np.exp(2j * angle))

    def coordinates(self, point: Complexes) -> dict[str, Floats]:
        return {"lon": wrap_longitude(point.real), "lat": point.imag}

    def to_space(self, point: Complexes) -> Floats:
        return in_space(point.real, point.imag).T

    def from_space(self, space: Floats) -> Complexes:
        return _degrees(space.T)


def _sine_and_cosine(degrees: Floats) -> tuple[Floats, Floats]:
    return np.sin(np.radians(degrees)), np.cos(np.radians(degrees))


def _degrees(space: Any) -> Complexes:
    lon, lat = from_space(space)
    return np.asarray(lon + 1j * lat)


def _radii(latitude: Floats) -> tuple[Floats, Floats]:
    """Of curvature, east-west and north-south."""
    flattened = 1 - ECCENTRICITY_SQUARED * np.sin(np.radians(latitude)) ** 2
    across = EQUATOR_KM / np.sqrt(flattened)
    return across, across * (1 - ECCENTRICITY_SQUARED) / flattened
