"""From steps and turns back to positions."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.geo.geodesy import EQUATOR_KM
from movestate.kernels.compiling import kernel

_SQUASH = (1 - 1 / 298.257223563) ** -2
_STRIDE_KM, _MOST_STRIDES = 20.0, 2000


@kernel
def walk(starts: Floats, steps: Floats, turns: Floats, bounds: Integers, is_globe: bool) -> Floats:
    """The place and heading [3, rows] at the end of each step, from those [3, segments] at the start of each segment.

    Headings are radians anticlockwise from east. On the globe, places are degrees and steps are geodesic km.
    """
    ends = np.empty((3, len(steps)))
    for segment in range(len(bounds) - 1):
        x, y, heading = starts[0, segment], starts[1, segment], starts[2, segment]
        for row in range(bounds[segment], bounds[segment + 1]):
            heading += turns[row]
            if is_globe:
                x, y, heading = _along_geodesic(x, y, heading, steps[row])
            else:
                x, y = x + steps[row] * np.cos(heading), y + steps[row] * np.sin(heading)
            ends[0, row], ends[1, row], ends[2, row] = x, y, heading
    return ends


@kernel
def _along_geodesic(lon: float, lat: float, heading: float, km: float) -> tuple[float, float, float]:
    """A geodesic is the path of a bead that slides freely on the WGS84 ellipsoid, which has no trouble at a pole."""
    cos_lon, sin_lon = np.cos(np.radians(lon)), np.sin(np.radians(lon))
    cos_lat, sin_lat = np.cos(np.radians(lat)), np.sin(np.radians(lat))
    radius = EQUATOR_KM / np.sqrt(cos_lat**2 + sin_lat**2 / _SQUASH)
    # The plane of the equator is complex, and z is the axis.
    w, z = radius * cos_lat * complex(cos_lon, sin_lon), radius * sin_lat / _SQUASH
    dw, dz = complex(-sin_lat * np.sin(heading), np.cos(heading)) * complex(cos_lon, sin_lon), cos_lat * np.sin(heading)
    n_strides = int(min(km / _STRIDE_KM, _MOST_STRIDES)) + 1 if km > 0 else 1
    stride = km / n_strides
    for _ in range(n_strides):
        w, z = w + stride / 2 * dw, z + stride / 2 * dz
        pull = stride * (abs(dw) ** 2 + _SQUASH * dz**2) / (abs(w) ** 2 + (_SQUASH * z) ** 2)
        dw, dz = dw - pull * w, dz - pull * _SQUASH * z
        w, z = w + stride / 2 * dw, z + stride / 2 * dz
    lon, lat = np.arctan2(w.imag, w.real), np.arctan2(_SQUASH * z, abs(w))
    outward = dw * complex(np.cos(lon), -np.sin(lon))
    return np.degrees(lon), np.degrees(lat), np.arctan2(dz * np.cos(lat) - outward.real * np.sin(lat), outward.imag)
