"""Lengths, means and offsets of positions, on the globe or on a plane. A position is x + iy, or lon + i lat."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from movestate.common.arrays import Complexes, Floats
from movestate.geo.geodesy import ECCENTRICITY_SQUARED, EQUATOR_KM, MEAN_RADIUS_KM, wrap_longitude

_SQUASH = 1 - ECCENTRICITY_SQUARED
"""The square of the ratio of WGS84's axes."""


@dataclass(frozen=True)
class Plane:
    """Lengths are in the unit of the coordinates."""

    axes = ("x", "y")
    speed_factor = 1.0
    """From lengths a second to the unit of speed."""

    def in_space(self, points: Complexes) -> Floats:
        """Cartesian coordinates, along a new first axis."""
        return np.stack([points.real, points.imag])

    def from_space(self, space: Floats) -> Complexes:
        return np.asarray(space[0] + 1j * space[1])

    def lengths(self, chords: Floats) -> Floats:
        """Along the ground, from differences in space."""
        return np.asarray(np.sqrt(np.einsum("i...,i...->...", chords, chords)))

    def offsets(self, chords: Floats, origin: Complexes) -> Complexes:
        """Differences in space as east + i north at an origin."""
        return self.from_space(chords)

    def wrapped(self, x: Floats) -> Floats:
        return x

    def steps(self, points: Complexes) -> Floats:
        """The lengths between neighbours along the last axis."""
        return self.lengths(np.diff(self.in_space(points)))

    def points(self, columns: Any, suffix: str = "") -> Complexes:
        return np.asarray(columns[self.axes[0] + suffix] + 1j * columns[self.axes[1] + suffix])

    def columns(self, points: Complexes, suffix: str = "") -> dict[str, Floats]:
        return {self.axes[0] + suffix: self.wrapped(points.real), self.axes[1] + suffix: points.imag}


@dataclass(frozen=True)
class Globe(Plane):
    """Lengths are in km on the WGS84 ellipsoid, and speeds in m/s."""

    axes = ("lon", "lat")
    speed_factor = 1000.0

    def in_space(self, points: Complexes) -> Floats:
        lon, lat = np.radians(points.real), np.radians(points.imag)
        sine = np.sin(lat)
        normal = EQUATOR_KM / np.sqrt(1 - (1 - _SQUASH) * sine**2)
        radius = normal * np.cos(lat)
        return np.stack([radius * np.cos(lon), radius * np.sin(lon), _SQUASH * normal * sine])

    def from_space(self, space: Floats) -> Complexes:
        x, y, z = space
        return np.asarray(np.degrees(np.arctan2(y, x)) + 1j * np.degrees(np.arctan2(z, _SQUASH * np.hypot(x, y))))

    def lengths(self, chords: Floats) -> Floats:
        diameter = 2 * MEAN_RADIUS_KM
        return np.asarray(diameter * np.arcsin(np.minimum(super().lengths(chords) / diameter, 1)))

    def offsets(self, chords: Floats, origin: Complexes) -> Complexes:
        lon, lat = np.radians(origin.real), np.radians(origin.imag)
        x, y, z = chords
        outward = x * np.cos(lon) + y * np.sin(lon)
        return np.asarray(y * np.cos(lon) - x * np.sin(lon) + 1j * (z * np.cos(lat) - outward * np.sin(lat)))

    def wrapped(self, x: Floats) -> Floats:
        return wrap_longitude(x)
