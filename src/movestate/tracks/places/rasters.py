"""The value of a raster at each fix."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.errors import DataError, MovestateWarning
from movestate.common.wording import counted
from movestate.tracks.places.grids import Grid, index_in, opened_grid
from movestate.tracks.places.ground import Ground, system_of, with_columns
from movestate.tracks.times import epoch_seconds

_CELLS_AT_ONCE = 250_000


def add_raster(
    steps: pd.DataFrame,
    name: str,
    source: Any,
    *,
    layer: str | int | None = None,
    categories: bool | Mapping[int, str] | None = None,
    crs: Any = None,
    source_crs: Any = None,
) -> pd.DataFrame:
    """The table with a column `name`: the value of the raster's cell at each fix, and at its time if it has times.

    Nothing is interpolated. No-data is missing, and so are fixes outside the raster, which one warning counts.

    - `source`: a GeoTIFF or NetCDF file, or an xarray object. Only the parts that hold fixes are read.
    - `layer`: the variable, or the band's name or number from 1, where there are several.
    - `categories`: True or False, or a name for each code. By default, a raster with a palette or with named flags
      holds categories.
    - `crs`: the coordinate reference system of the table's x and y, if it differs from the raster's.
    - `source_crs`: that of the raster, if it states none.

    >>> import xarray
    >>> depth = xarray.DataArray([[10, 20], [30, 40]], {"lat": [50, 51], "lon": [3, 4]})
    >>> add_raster(pd.DataFrame({"lon": [3.1, 3.9], "lat": [50.2, 50.8]}), "depth", depth).depth.tolist()
    [10.0, 40.0]
    """
    ground = Ground.of(steps, crs)
    points = ground.positions(steps)
    with opened_grid(source, name, layer) as grid:
        reader = RasterReader(grid, steps, ground, categories, source_crs)
        values, is_inside = reader.numbers(np.arange(len(steps)), points)
    where = "area" if grid.periods is None else "area or period"
    if not is_inside.any():
        raise DataError(
            f"Every fix lies outside the {where} of the raster for {name!r}. Check the file, and the coordinate "
            "reference system (CRS) of each: crs= for the table's x and y, and source_crs= for the raster."
        )
    if outside := int(np.sum(~is_inside & ~np.isnan(points[0]))):
        message = f"{name} is missing for {counted(outside, 'fix')} outside the {where} of the raster."
        warnings.warn(message, MovestateWarning, stacklevel=2)
    column = reader.labelled(values)
    noted = {str(code): label for code, label in categories.items()} if isinstance(categories, Mapping) else categories
    recipe = {"source": source, "layer": layer, "categories": noted, "crs": crs, "source_crs": source_crs}
    return with_columns(steps, name, {name: column}, **recipe)


class RasterReader:
    """Looks up an open raster for rows of a table, wherever their animals are."""

    def __init__(self, grid: Grid, table: pd.DataFrame, ground: Ground, categories: Any, source_crs: Any) -> None:
        self.grid, crs = grid, source_crs or grid.crs
        self.transformer = ground.transformer(crs, "The raster")
        self.is_in_degrees = crs is not None and system_of(crs).is_geographic
        self.layers = np.zeros(len(table), int)
        if grid.periods is not None:
            if not pd.api.types.is_datetime64_any_dtype(table.get("time")):
                raise DataError("The raster changes with time, but the table has no dates in a column `time`.")
            self.layers = index_in(grid.periods, epoch_seconds(pd.to_datetime(table["time"], utc=True)))
        self.names: dict[float, Any] | None = None if categories is False else grid.categories
        if isinstance(categories, Mapping):
            self.names = {float(code): label for code, label in categories.items()}
        elif categories:
            self.names = self.names or {}

    def numbers(self, rows: Integers, points: Floats) -> tuple[Floats, Booleans]:
        """The values, and which of the points lie inside the raster."""
        x, y = map(np.asarray, self.transformer.transform(*points.tolist())) if self.transformer else points
        with np.errstate(invalid="ignore"):
            if self.is_in_degrees:
                x = x - 360 * np.floor((x - self.grid.west) / 360)
            cells = np.array([self.layers[rows], *self.grid.cells(x, y)])
        is_inside = cells.min(axis=0) >= 0
        values = np.full(len(rows), np.nan)
        for group in self._by_tile(cells, np.flatnonzero(is_inside)):
            layers, down, across = cells[:, group]
            top, left = down.min(), across.min()
            window = self.grid.read(int(layers[0]), slice(top, down.max() + 1), slice(left, across.max() + 1))
            values[group] = window[down - top, across - left]
        return values, is_inside

    def labelled(self, values: Floats) -> Any:
        if self.names is None:
            return values
        places, codes = pd.factorize(values, sort=True)
        labels = [self.names.get(code, f"{code:g}" if self.names else int(code)) for code in codes]
        merged, distinct = pd.factorize(np.array(labels, object))
        return pd.Categorical.from_codes(np.r_[merged, -1][places], pd.Index(distinct.tolist()))

    def _by_tile(self, cells: Integers, wanted: Integers) -> list[Integers]:
        """Groups of points, each within one window of whole blocks, so that no block is read twice."""
        height, width = self.grid.block
        width *= max(1, int(_CELLS_AT_ONCE**0.5 // width))
        height *= max(1, _CELLS_AT_ONCE // (width * height))
        tiles = cells[:, wanted] // np.array([[1], [height], [width]])
        order = np.lexsort(tiles[::-1])
        return np.split(wanted[order], np.flatnonzero(np.diff(tiles[:, order]).any(axis=0)) + 1) if len(order) else []
