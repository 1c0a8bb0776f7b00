"""Distances, bearings and the sun, on the WGS84 ellipsoid."""

from functools import cache
from typing import Any

import numpy as np

from movestate.arrays import Floats

_EARTH_RADIUS_KM = 6371.0088


@cache
def wgs84() -> Any:
    from pyproj import Geod

    return Geod(ellps="WGS84")


def wrap_longitude(lon: Floats) -> Floats:
    """Longitudes in [−180, 180), with those already there left exactly as they are."""
    return np.where((lon < -180) | (lon >= 180), (lon + 180) % 360 - 180, lon)


def wrap_angle(angle: Floats) -> Floats:
    """Radians in (−π, π]."""
    wrapped: Floats = np.pi - (np.pi - angle) % (2 * np.pi)
    return np.where(wrapped < -np.pi + 1e-12, np.pi, wrapped)


def geodesics(lon: Floats, lat: Floats, to_lon: Floats, to_lat: Floats) -> tuple[Floats, Floats, Floats]:
    """Length in km, and the directions of departure and arrival in radians anticlockwise from east."""
    departure, back, metres = wgs84().inv(lon, lat, to_lon, to_lat)
    return metres / 1000, np.radians(90 - departure), np.radians(-90 - back)


def destination(lon: Floats, lat: Floats, bearing: Floats, km: Floats) -> tuple[Floats, Floats]:
    """Where one arrives from a bearing in degrees clockwise from north."""
    to_lon, to_lat, _ = wgs84().fwd(lon, lat, bearing, km * 1000)
    return to_lon, to_lat


def in_space(lon: Floats, lat: Floats) -> Floats:
    """Points on a sphere, 3 × n in km, whose straight-line distances are quick and good enough for screening."""
    lon, lat = np.radians(lon), np.radians(lat)
    radius = _EARTH_RADIUS_KM * np.cos(lat)
    return np.stack([radius * np.cos(lon), radius * np.sin(lon), _EARTH_RADIUS_KM * np.sin(lat)])


def from_space(points: Floats) -> tuple[Floats, Floats]:
    """The longitude and latitude above or below points in space, 3 × n."""
    x, y, z = points
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.sqrt(x**2 + y**2)))


def solar_hour(seconds: Floats, lon: Floats) -> Floats:
    """Local apparent solar time in [0, 24), from seconds since 1970 UTC. The sun is highest at 12."""
    days = seconds / 86400 - 10957.5
    anomaly = np.radians(357.529 + 0.98560028 * days)
    mean_longitude = np.radians(280.459 + 0.98564736 * days)
    # The equation of time from the orbit's eccentricity and the axis's tilt, good to under a minute.
    minutes = -7.66 * np.sin(anomaly) + 9.87 * np.sin(2 * mean_longitude + 0.0668 * np.sin(anomaly))
    hours: Floats = (seconds / 3600 + lon / 15 + minutes / 60) % 24
    return hours
