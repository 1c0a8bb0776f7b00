"""Distances, bearings and the sun, on the WGS84 ellipsoid."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numpy as np

from movestate.common.arrays import Floats

MEAN_RADIUS_KM = 6371.0088
EQUATOR_KM, ECCENTRICITY_SQUARED = 6378.137, 0.00669437999014
KM_PER_DEGREE = 111.2
_SHORT_RADIANS = 0.002
_BLOCK = 8192


def _blockwise(formula: Callable[..., Floats]) -> Callable[..., Floats]:
    """A long formula is about twice as fast on pieces that stay in the processor's cache."""

    @wraps(formula)
    def apply(*arrays: Floats) -> Floats:
        if np.size(arrays[0]) <= _BLOCK or {np.shape(array) for array in arrays} != {(len(arrays[0]),)}:
            return formula(*arrays)
        starts = range(0, len(arrays[0]), _BLOCK)
        return np.concatenate([formula(*(array[at : at + _BLOCK] for array in arrays)) for at in starts], axis=-1)

    return apply


@cache
def wgs84() -> Any:
    from pyproj import Geod

    return Geod(ellps="WGS84")


def wrap_longitude(lon: Floats) -> Floats:
    """Longitudes in [−180, 180), with those already there left exactly as they are."""
    outside = (lon < -180) | (lon >= 180)
    return np.where(outside, (lon + 180) % 360 - 180, lon) if outside.any() else lon


@_blockwise
def wrap_angle(angle: Floats) -> Floats:
    """Radians in (−π, π]."""
    wrapped: Floats = angle - 2 * np.pi * np.round(angle / (2 * np.pi))
    return np.where(wrapped < -np.pi + 1e-12, np.pi, wrapped)


def geodesics(lon: Floats, lat: Floats, to_lon: Floats, to_lat: Floats) -> tuple[Floats, Floats, Floats]:
    """Length in km, and the directions of departure and arrival in radians anticlockwise from east."""
    km, departure, arrival, reach = _short_geodesics(lon, lat, to_lon, to_lat)
    far = reach > _SHORT_RADIANS
    forth, back, metres = wgs84().inv(*(axis[far].tolist() for axis in (lon, lat, to_lon, to_lat)))
    km[far] = np.divide(metres, 1000)
    departure[far], arrival[far] = np.pi / 2 - np.radians(forth), -np.pi / 2 - np.radians(back)
    return km, departure, arrival


@_blockwise
def _short_geodesics(lon: Floats, lat: Floats, to_lon: Floats, to_lat: Floats) -> Floats:
    """Gauss's mid-latitude series: several times as fast as the general solution, and as exact over a few km."""
    across, up = np.radians(wrap_longitude(to_lon - lon)), np.radians(to_lat - lat)
    middle, reach = np.radians(lat) + up / 2, np.maximum(np.abs(across), np.abs(up))
    eccentricity2 = wgs84().es / (1 - wgs84().es)
    sin, cos = np.sin(middle), np.cos(middle)
    eta2, tilt2 = eccentricity2 * cos**2, eccentricity2 * sin**2
    v2 = 1 + eta2
    radius = wgs84().a ** 2 / wgs84().b / 1000 / np.sqrt(v2)
    across2, up2 = across**2 / 24, (up / v2) ** 2 / 24
    along2 = across2 * cos**2
    east = radius * cos * across * (1 - across2 + along2 + (v2 - 9 * tilt2) * up2)
    north = radius / v2 * up * (1 - 3 * across2 + (1 - 2 * eta2) * along2 + 3 * (eta2 - tilt2) * up2)
    convergence = across * sin * (1 + 2 * v2 * along2 + (3 + 8 * eta2) * up2)
    direction = np.arctan2(north, east)
    return np.stack([np.sqrt(east**2 + north**2), direction + convergence / 2, direction - convergence / 2, reach])


def destination(lon: Floats, lat: Floats, bearing: Floats, km: Floats) -> tuple[Floats, Floats]:
    """Where one arrives from a bearing in degrees clockwise from north."""
    to_lon, to_lat, _ = wgs84().fwd(lon, lat, bearing, km * 1000)
    return to_lon, to_lat


@_blockwise
def in_space(lon: Floats, lat: Floats) -> Floats:
    """Points on a sphere, 3 × n in km, whose straight-line distances are quick and good enough for screening."""
    lon, lat = np.radians(lon), np.radians(lat)
    radius = MEAN_RADIUS_KM * np.cos(lat)
    return np.stack([radius * np.cos(lon), radius * np.sin(lon), MEAN_RADIUS_KM * np.sin(lat)])


def from_space(points: Floats) -> tuple[Floats, Floats]:
    """The longitude and latitude above or below points in space, 3 × n."""
    x, y, z = points
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.sqrt(x**2 + y**2)))


@_blockwise
def solar_hour(seconds: Floats, lon: Floats) -> Floats:
    """Local apparent solar time in [0, 24), from seconds since 1970 UTC. The sun is highest at 12."""
    days = np.asarray(seconds / 86400 - 10957.5, np.float32)
    anomaly = np.radians(357.529 + 0.98560028 * days)
    mean_longitude = np.radians(280.459 + 0.98564736 * days)
    # The equation of time from the orbit's eccentricity and the axis's tilt, good to under a minute.
    minutes = -7.66 * np.sin(anomaly) + 9.87 * np.sin(2 * mean_longitude + 0.0668 * np.sin(anomaly))
    hours: Floats = (seconds / 3600 + lon / 15 + minutes / 60) % 24
    return hours
