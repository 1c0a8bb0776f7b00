"""A sketch of the world's land, for the background of maps. NOTICE gives its source and format."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Booleans, Floats

_GRID = 0.0036
_COARSEST = 1.0
# The outline is kept to this fraction of the area's size, or of the distance from the area if that is more.
_DETAIL, _DISTANT_DETAIL = 1 / 3000, 1 / 60


class Rings(NamedTuple):
    lon: Floats
    lat: Floats
    begins: Booleans


def land_around(west: float, south: float, east: float, north: float) -> Rings:
    """The whole world's land, with detail only near an area, so that it takes little room."""
    lon, lat, begins = _world()
    aside = np.abs((lon - (west + east) / 2 + 180) % 360 - 180) - (east - west) / 2
    away = np.maximum(aside, np.abs(lat - (south + north) / 2) - (north - south) / 2)
    wanted = np.maximum(away * _DISTANT_DETAIL, max(east - west, north - south) * _DETAIL)
    cell = 2 ** np.floor(np.log2(np.clip(wanted, _GRID, _COARSEST)))
    enters_cell = (np.diff(np.floor([lon / cell, lat / cell]), prepend=np.inf) != 0).any(axis=0)
    kept, ring = enters_cell | begins, np.cumsum(begins)
    kept &= np.bincount(ring[kept])[ring] > 3
    return Rings(lon[kept], lat[kept], begins[kept])


@cache
def _world() -> Rings:
    with files(__name__).joinpath("land.npz").open("rb") as file, np.load(file) as stored:
        (lon, lat), sizes = _GRID * stored["moves"].cumsum(axis=1), stored["sizes"]
    begins = np.zeros(len(lon), bool)
    begins[sizes.cumsum() - sizes] = True
    return Rings(lon, lat, begins)
