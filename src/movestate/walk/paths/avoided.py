"""What the user's `avoid` stands for, as polygons in the coordinates of the fixes."""

import warnings
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from movestate.common.errors import DataError, MovestateWarning
from movestate.common.extras import require
from movestate.common.wording import option
from movestate.tracks.coordinates import axes_of
from movestate.walk.paths.coast import land
from movestate.walk.paths.polygons import TURNS, clipped, in_degrees, united

Area = Callable[[float, float, float, float], Any]
"""The avoided part of a box, from its west, south, east and north."""

_NAMED = ("land", "water")


class _Saved(NamedTuple):
    geometry: list[Any]
    crs: Any


def avoided_area(avoid: Any, fixes: pd.DataFrame) -> Area:
    """Read and check `avoid`: "land", "water", or polygons as a file, a GeoDataFrame or a shapely geometry."""
    geographic = "lon" in axes_of(fixes)
    x, y = fixes[axes_of(fixes)].dropna().to_numpy(float).T
    area: Area
    if isinstance(avoid, str) and avoid in _NAMED:
        if not geographic:
            raise DataError(
                f"These fixes are planar, so their place on the coastline is unknown. Read them with their system, as "
                f"in {option('crs', 'EPSG:32612')}, or avoid polygons that are in the same coordinates."
            )
        area = land if avoid == "land" else _water
    else:
        shape = _in_degrees(*_polygons(avoid)) if geographic else _in_plane(*_polygons(avoid), x, y)
        area = partial(clipped, shape, TURNS if geographic else (0,))
    if not len(x):
        return area
    x = unwrapped(x, middle_longitude(x)) if geographic else x
    reach = max(np.ptp(x), np.ptp(y), 1e-3)
    near = area(x.min() - reach / 100, y.min() - reach / 100, x.max() + reach / 100, y.max() + reach / 100)
    shapely.prepare(near)
    if shapely.intersects_xy(near, x, y).all():
        raise DataError(
            "Every fix lies inside the area to avoid. `avoid` takes where the animals cannot go, not where they live."
        )
    if isinstance(area, partial) and area(x.min() - reach, y.min() - reach, x.max() + reach, y.max() + reach).is_empty:
        warnings.warn("No polygon of `avoid` lies near the fixes. Check their coordinates.", MovestateWarning, 2)
    return area


def avoid_to_json(avoid: Any) -> Any:
    """`avoid` as plain values, with the polygons themselves, since their file may not last."""
    if avoid is None or (isinstance(avoid, str) and avoid in _NAMED):
        return avoid
    shape, crs = _polygons(avoid)
    return {"wkb": shape.wkb_hex, "crs": None if crs is None else crs.to_wkt()}


def avoid_from_json(saved: Any) -> Any:
    from pyproj import CRS

    if not isinstance(saved, dict):
        return saved
    return _Saved([shapely.from_wkb(saved["wkb"])], None if saved["crs"] is None else CRS(saved["crs"]))


def middle_longitude(lon: Any) -> float:
    """Opposite the widest band of longitudes that holds none of these."""
    ordered = np.sort(lon % 360)
    gaps = np.diff(ordered, append=ordered[0] + 360)
    return float((ordered + gaps / 2)[gaps.argmax()] % 360 - 180)


def unwrapped(lon: Any, middle: float) -> Any:
    return lon - 360 * np.round((lon - middle) / 360)


def _water(*box: float) -> Any:
    return shapely.box(*box).difference(land(*box))  # type: ignore[arg-type]


def _polygons(avoid: Any) -> tuple[Any, Any]:
    """One geometry, and its coordinate system if it names one."""
    if isinstance(avoid, str | PathLike):
        if not Path(avoid).exists():
            raise DataError(f'`avoid` takes "land", "water" or a file of polygons, and there is no file {avoid}.')
        geopandas = require("geopandas", "gis", "A file of polygons")
        try:
            avoid = geopandas.read_file(Path(avoid))
        except (RuntimeError, ValueError) as error:
            raise DataError(f"{avoid} cannot be read as polygons: {error}") from error
    shapes = [avoid] if isinstance(avoid, shapely.Geometry) else getattr(avoid, "geometry", [])
    if (shape := united(list(shapes))).is_empty:
        raise DataError('`avoid` holds no polygon. It takes "land", "water", or polygons as a file or a GeoDataFrame.')
    return shape, getattr(avoid, "crs", None)


def _in_degrees(shape: Any, crs: Any) -> Any:
    if crs is not None and not crs.equals("EPSG:4326", ignore_axis_order=True):
        shape = in_degrees(shape, crs)
    elif (np.abs(shape.bounds) > [360, 90.001, 360, 90.001]).any():
        shape = None
    if shape is not None:
        return shape
    raise DataError(
        "The polygons of `avoid` are not in degrees, and do not name the system that they are in. Set it, as in "
        'polygons.set_crs("EPSG:32612", allow_override=True), or keep the .prj file beside a shapefile.'
    )


def _in_plane(shape: Any, crs: Any, x: Any, y: Any) -> Any:
    """GeoJSON claims degrees whatever it holds, so only the numbers can show that the coordinates are the fixes'."""
    fixes = shapely.box(x.min(), y.min(), x.max(), y.max())
    if crs is not None and shape.envelope.distance(fixes) > max(np.ptp(x), np.ptp(y)):
        raise DataError(
            f"The polygons of `avoid` are in {crs.name}, far from these planar fixes, which name no system. "
            f"Read the fixes with theirs, as in {option('crs', 'EPSG:32612')}."
        )
    return shape
