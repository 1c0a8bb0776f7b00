"""Raster files, behind one interface that reads a window at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.common.extras import require
from movestate.common.wording import listed
from movestate.tracks.places.ground import local_file
from movestate.tracks.times import epoch_seconds

_CACHE_BYTES = 64_000_000
_NETCDF = {".nc", ".nc4", ".cdf", ".netcdf"}
_AXES = {
    "X": {"x", "lon", "longitude", "easting", "projection_x_coordinate"},
    "Y": {"y", "lat", "latitude", "northing", "projection_y_coordinate"},
}


@dataclass
class Grid:
    """Cells in rows and columns, in one layer or in a layer for each time."""

    crs: Any
    west: float
    cells: Callable[[Floats, Floats], tuple[Integers, Integers]]
    """The row and column at each x and y, with -1 outside."""
    read: Callable[[int, slice, slice], Floats]
    """A window of one layer, with NaN for no data."""
    block: tuple[int, int]
    """The rows and columns that are stored together."""
    periods: Floats | None
    """[layers, 2]: the seconds since 1970 from and until which each layer holds."""
    categories: dict[Any, Any] | None


@contextmanager
def opened_grid(source: Any, name: str, layer: Any) -> Iterator[Grid]:
    """`name` chooses among the layers if `layer` does not."""
    if hasattr(source, "dims"):
        yield _from_xarray(source, name, layer)
    elif not isinstance(source, str | PathLike):
        raise DataError(f"A raster is a GeoTIFF or NetCDF file, or an xarray object, not {type(source).__name__}.")
    elif (path := local_file(source)).suffix.lower() in _NETCDF:
        xarray = require("xarray", "gis", "A NetCDF file")
        with _opened(lambda: xarray.open_dataset(path, cache=False), source) as dataset:
            yield _from_xarray(dataset, name, layer)
    else:
        rasterio = require("rasterio", "gis", "A raster file")
        with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES), _opened(lambda: rasterio.open(path), source) as dataset:
            yield _from_rasterio(dataset, name, layer)


def _opened(open_it: Callable[[], Any], source: Any) -> Any:
    try:
        return open_it()
    except (OSError, ValueError) as error:
        raise DataError(f"{source} cannot be read as a raster: {str(error).splitlines()[0]}") from error


def _from_rasterio(dataset: Any, name: str, layer: Any) -> Grid:
    if dataset.transform.is_identity and not dataset.crs:
        raise DataError(f"{dataset.name} is a picture with no coordinates. Save it as a GeoTIFF from your GIS.")
    names = [text or str(band) for band, text in enumerate(dataset.descriptions, 1)]
    dates = pd.to_datetime(pd.Series(dataset.descriptions, dtype=object), format="ISO8601", utc=True, errors="coerce")
    is_dated = layer is None and dataset.count > 1 and dates.notna().all() and dates.is_unique
    bands = list(dataset.indexes)
    if not is_dated:
        bands = [layer if layer in bands else names.index(_chosen(names, name, layer)) + 1]

    def cells(x: Floats, y: Floats) -> tuple[Integers, Integers]:
        a, b, c, d, e, f = (~dataset.transform)[:6]
        return _within(d * x + e * y + f, dataset.height), _within(a * x + b * y + c, dataset.width)

    def read(k: int, rows: slice, columns: slice) -> Floats:
        window = ((rows.start, rows.stop), (columns.start, columns.stop))
        values = dataset.read(bands[k], window=window, masked=True).astype(float).filled(np.nan)
        return np.asarray(values * dataset.scales[bands[k] - 1] + dataset.offsets[bands[k] - 1])

    has_palette = dataset.colorinterp[bands[0] - 1].name == "palette"
    periods = _periods(epoch_seconds(dates)) if is_dated else None
    crs, west = dataset.crs.to_wkt() if dataset.crs else None, min(dataset.bounds.left, dataset.bounds.right)
    return Grid(crs, west, cells, read, dataset.block_shapes[0], periods, {} if has_palette else None)


def _from_xarray(source: Any, name: str, layer: Any) -> Grid:
    array = source
    if hasattr(source, "data_vars"):
        array = source[_chosen([key for key, values in source.data_vars.items() if _axes_of(values)], name, layer)]
    if not (axes := _axes_of(array)):
        raise DataError("The raster needs dimensions lon and lat, or x and y, with their coordinates.")
    time = next((dim for dim in array.dims if array[dim].dtype.kind == "M" and array.sizes[dim] > 1), None)
    if extra := [dim for dim in array.dims if dim not in (*axes, time) and array.sizes[dim] > 1]:
        raise DataError(
            f"The raster has several values of {listed(extra)} in each cell. Choose one, and pass the result, as in "
            f"xarray.open_dataset(file).isel({extra[0]}=0)."
        )
    array = array.isel({dim: 0 for dim in array.dims if dim not in (*axes, time)})
    crs = _crs_of(source, array, axes)
    is_km = crs is not None and array[axes[0]].attrs.get("units") == "km" and crs.axis_info[0].unit_name == "metre"
    east, north = (array[axis].to_numpy().astype(float) * (1000 if is_km else 1) for axis in axes)
    variable = array.variable

    def read(k: int, rows: slice, columns: slice) -> Floats:
        window = variable.isel({axes[0]: columns, axes[1]: rows} | ({time: k} if time else {})).load()
        return np.asarray(window.transpose(axes[1], axes[0]), float)

    periods = None
    if time:
        bounds = array[time].attrs.get("bounds")
        has_bounds = bounds in getattr(source, "variables", ())
        seconds = (source[bounds] if has_bounds else array[time]).to_numpy().astype("M8[s]").astype(float)
        periods = seconds if has_bounds else _periods(seconds)
    chunks = array.encoding.get("preferred_chunks", {})
    codes, meanings = np.ravel(array.attrs.get("flag_values", [])), array.attrs.get("flag_meanings", "").split()
    categories = dict(zip(codes.tolist(), meanings, strict=True)) if len(codes) == len(meanings) > 0 else None
    across, up = _periods(east), _periods(north)
    block = chunks.get(axes[1], 1), chunks.get(axes[0], len(east))
    return Grid(
        crs, across.min(), lambda x, y: (index_in(up, y), index_in(across, x)), read, block, periods, categories
    )


def _axes_of(array: Any) -> list[str]:
    """The dimensions that run east and north, or none."""
    found = [
        dim
        for axis, names in _AXES.items()
        for dim in array.dims
        if dim in array.coords
        and (array[dim].attrs.get("axis") == axis or names & {str(dim).lower(), array[dim].attrs.get("standard_name")})
    ]
    return found if len(found) == 2 and min(array.sizes[dim] for dim in found) > 1 else []


def _crs_of(source: Any, array: Any, axes: list[str]) -> Any:
    from pyproj import CRS

    mapping = array.attrs.get("grid_mapping") or array.encoding.get("grid_mapping") or "spatial_ref"
    if mapping in getattr(source, "variables", source.coords):
        return CRS.from_cf(source[mapping].attrs)
    is_degrees = str(axes[0]).lower().startswith("lon") or "degree" in array[axes[0]].attrs.get("units", "")
    return CRS.from_epsg(4326) if is_degrees else None


def _chosen(names: list[str], name: str, layer: Any) -> str:
    if layer is None and len(names) == 1:
        return names[0]
    if (wanted := name if layer is None else layer) not in names:
        if not names:
            raise DataError("The raster needs dimensions lon and lat, or x and y, with their coordinates.")
        raise DataError(f"The raster has the layers {listed(names)}. Choose one, as in layer={names[0]!r}.")
    return str(wanted)


def _within(position: Floats, size: int) -> Integers:
    return np.where((position >= 0) & (position < size), position, -1).astype(int)


def _periods(centres: Floats) -> Floats:
    """[n, 2]: the stretch that is nearer to each centre than to any other, and as long again at the two ends."""
    ordered = np.sort(centres)
    padded = np.r_[2 * ordered[0] - ordered[1], ordered, 2 * ordered[-1] - ordered[-2]]
    edges, rank = (padded[1:] + padded[:-1]) / 2, np.argsort(np.argsort(centres))
    return np.column_stack([edges[rank], edges[rank + 1]])


def index_in(periods: Floats, values: Floats) -> Integers:
    """Which of the periods [n, 2] holds each value, or -1."""
    order = np.argsort(periods[:, 0])
    found = order[np.searchsorted(periods[order, 0], values, "right") - 1]
    return np.where((values >= periods[found, 0]) & (values <= periods[found, 1]), found, -1)
