"""The columns that depend on where the animal is, made again for a simulated animal that is somewhere else."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.geo.geodesy import wrap_angle
from movestate.tracks.places.grids import opened_grid
from movestate.tracks.places.ground import SOURCES, Ground
from movestate.tracks.places.landmarks import Locator, Shapes, landmark_columns, locator
from movestate.tracks.places.rasters import RasterReader

_SAME_PLACE = 1e-4

Sensor = Callable[[Integers, Floats, Floats], dict[str, Any]]
"""Gives columns for some rows of a table, from the animals' positions [2, n] and headings."""


def recipes_for(table: pd.DataFrame, columns: Collection[str], places: Mapping[str, Any] | None) -> dict[str, Any]:
    """The arguments, by name, of each landmark, raster and direction behind the columns. They may be unknown: {}."""
    names = [name for column in columns for name in {column.removesuffix(end) for end in ("_distance", "_bearing")}]
    recipes: dict[str, Any] = {name: {} for name in names if f"{name}_bearing" in table}
    recipes |= {name: recipe for name, recipe in table.attrs.get(SOURCES, {}).items() if name in names}
    for name, place in (places or {}).items():
        if name not in names:
            raise DataError(f"The model has no covariate from a landmark or raster called {name!r}.")
        recipes[name] = place if isinstance(place, Mapping) and "source" in place else {"source": place}
    return recipes


@contextmanager
def sensors_of(table: pd.DataFrame, recipes: Mapping[str, Any], columns: Collection[str]) -> Iterator[list[Sensor]]:
    with ExitStack() as files:
        yield [_sensor(name, recipe, table, name in columns, files) for name, recipe in recipes.items()]


def _sensor(name: str, recipe: Mapping[str, Any], table: pd.DataFrame, is_raster: bool, files: ExitStack) -> Sensor:
    ground = Ground.of(table, recipe.get("crs"))
    if recipe and is_raster:
        grid = files.enter_context(opened_grid(recipe["source"], name, recipe.get("layer")))
        reader = RasterReader(grid, table, ground, recipe.get("categories"), recipe.get("source_crs"))
        return lambda rows, points, _: {name: np.asarray(reader.labelled(reader.numbers(rows, points)[0]))}
    if recipe:
        locate = locator(recipe["source"], table, ground, recipe.get("source_crs"))
    else:
        directions = table[f"{name}_bearing"].to_numpy(float) + ground.headings(table)
        if f"{name}_distance" not in table:
            return lambda rows, _, headings: {f"{name}_bearing": wrap_angle(directions[rows] - headings)}
        locate = _shown_by(table, name, ground, directions)
    return lambda rows, points, headings: landmark_columns(name, ground, points, headings, locate(rows, points))


def _shown_by(table: pd.DataFrame, name: str, ground: Ground, directions: Floats) -> Locator:
    """The landmark to which a table's own distances and bearings point: one for each animal, or the nearest of many."""
    distances = table[f"{name}_distance"].to_numpy(float)
    known = np.flatnonzero(~np.isnan(distances + directions) | (distances == 0))
    if not len(known):
        raise DataError(f"The table does not show where {name!r} is. Give places={{{name!r}: ...}}.")
    targets = ground.move(ground.positions(table)[:, known], np.nan_to_num(directions[known]), distances[known])
    animals = pd.factorize(table["id"])[0] if "id" in table else np.zeros(len(table), int)
    seen, firsts, own = np.unique(animals[known], return_index=True, return_inverse=True)
    strays = ground.between(targets, targets[:, firsts[own]])[0] > _SAME_PLACE * distances[known].max()
    if strays.mean() > 0.01 or len(seen) <= animals.max():
        return Shapes(ground, np.stack([targets, targets]))
    return lambda rows, _: targets[:, firsts[animals[rows]]]
