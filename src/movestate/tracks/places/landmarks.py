"""The distance and direction from each fix to a place, and other directions as the animal sees them."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.common.extras import require
from movestate.common.wording import listed
from movestate.formula.bases import level_names
from movestate.geo.geodesy import from_space, wrap_angle, wrap_longitude
from movestate.tracks.places.ground import Ground, is_pair_of_names, local_file, with_columns

# Lines are cut into about this many pieces, of which the few nearest by their middles are measured exactly.
_PIECES, _CANDIDATES = 50_000, 6
_ROWS_AT_ONCE = 100_000

Locator = Callable[[Integers, Floats], Floats]
"""Gives the landmark's position [2, n] for some rows of a table, were the animal at the given positions."""


def add_landmark(
    steps: pd.DataFrame, name: str, place: Any, *, crs: Any = None, source_crs: Any = None
) -> pd.DataFrame:
    """The table with `NAME_distance` and `NAME_bearing`, from each fix to a place.

    The distance is in km on lon/lat, and otherwise in the unit of x and y. The bearing is the turn that would face the
    animal to the place: radians anticlockwise from its last step, as `toward()` takes them.

    - `place`: a point `(lon, lat)` or `(x, y)`; the names of two columns, for a place that moves; a dict of points by
      animal; a table with the same coordinates, which holds a point for each `id` or else points of which the nearest
      counts; or a file of shapes, a GeoDataFrame or a Shapely geometry, of which the nearest point counts. Inside a
      polygon the distance is 0.
    - `crs`: the coordinate reference system of the table's x and y, if it differs from that of the shapes.
    - `source_crs`: that of the shapes, if they state none.

    >>> steps = ms.make_steps(pd.DataFrame({"x": [0, 3, 3], "y": [0, 0, 4]}))
    >>> add_landmark(steps, "den", (3, -4))[["den_distance", "den_bearing"]].round(2)
       den_distance  den_bearing
    0           5.0          NaN
    1           4.0        -1.57
    2           8.0         3.14
    """
    ground = Ground.of(steps, crs)
    points = ground.positions(steps)
    targets = locator(place, steps, ground, source_crs)(np.arange(len(steps)), points)
    columns = landmark_columns(name, ground, points, ground.headings(steps), targets)
    return with_columns(steps, name, columns, source=place, crs=crs, source_crs=source_crs)


def add_bearing(steps: pd.DataFrame, name: str, direction: str | tuple[str, str]) -> pd.DataFrame:
    """The table with `NAME_bearing`: the turn that would set the animal along a wind or current, for `toward()`.

    `direction` is a column of compass degrees, clockwise from north, to which the flow goes. Or it is a pair of columns
    with the flow's eastward and northward parts, and `NAME_speed` is then added too.

    >>> steps = ms.make_steps(pd.DataFrame({"x": [0, 3, 6], "y": 0, "u": 0, "v": 2}))
    >>> add_bearing(steps, "wind", ("u", "v")).loc[1, ["wind_bearing", "wind_speed"]].tolist()
    [1.5707963267948966, 2.0]
    """
    headings = Ground.of(steps).headings(steps)
    names = [direction] if isinstance(direction, str) else list(direction)
    if len(names) > 2 or not all(n in steps and pd.api.types.is_numeric_dtype(steps[n]) for n in names):
        raise DataError(f"The direction must be one or two columns of numbers, not {direction!r}.")
    parts = steps[names].to_numpy(float, na_value=np.nan).T
    if len(parts) == 2:
        speed = np.hypot(*parts)
        bearing = wrap_angle(np.where(speed > 0, np.arctan2(parts[1], parts[0]), np.nan) - headings)
        return steps.assign(**{f"{name}_bearing": bearing, f"{name}_speed": speed})
    degrees = np.where(np.abs(parts[0]) <= 360, parts[0], np.nan)
    if not (np.abs(degrees) > 2 * np.pi + 0.02).any() and (degrees % 1 > 0).any():
        raise DataError(f"{direction!r} looks like radians. Give compass degrees, or eastward and northward parts.")
    return steps.assign(**{f"{name}_bearing": wrap_angle(np.radians(90 - degrees) - headings)})


def landmark_columns(name: str, ground: Ground, points: Floats, headings: Floats, targets: Floats) -> dict[str, Floats]:
    distance, direction, _ = ground.between(points, targets)
    return {f"{name}_distance": distance, f"{name}_bearing": wrap_angle(direction - headings)}


def locator(place: Any, table: pd.DataFrame, ground: Ground, source_crs: Any = None) -> Locator:
    import shapely

    if isinstance(place, str | PathLike):
        place = _read_shapes(place)
    if isinstance(place, shapely.Geometry):
        return Shapes.of(np.array([place]), source_crs or ("EPSG:4326" if ground.is_globe else None), ground, table)
    if hasattr(place, "geometry") and hasattr(place, "crs"):
        return Shapes.of(np.asarray(place.geometry), source_crs or place.crs, ground, table)
    if isinstance(place, pd.DataFrame):
        if not set(ground.axes) <= set(place.columns):
            raise DataError(f"A table of places needs the columns {' and '.join(ground.axes)}, as the steps have.")
        if "id" not in place:
            return Shapes(ground, np.stack([_checked(ground.positions(place), ground)] * 2))
        if place["id"].duplicated().any():
            raise DataError("A table of places has one row for each `id`. Without `id`, the nearest row counts.")
        place = dict(zip(place["id"], ground.positions(place).T, strict=True))
    if is_pair_of_names(place):
        if not all(name in table and pd.api.types.is_numeric_dtype(table[name]) for name in place):
            raise DataError(f"The table has no columns of numbers called {listed(place)}.")
        moving = table[list(place)].to_numpy(float, na_value=np.nan).T
        _checked(moving[:, ~np.isnan(moving).any(axis=0)], ground)
        return lambda rows, _: moving[:, rows]
    if not isinstance(place, Mapping):
        point = _checked(_as_points([place]), ground)
        return lambda rows, _: np.repeat(point, len(rows), axis=1)
    codes, animals = pd.factorize(table["id"] if "id" in table else pd.Series([""] * len(table)))
    by_name = dict(zip(level_names(place), place.values(), strict=True))
    if lacking := [animal for animal in level_names(animals) if animal not in by_name]:
        raise DataError(f"No place is given for the animal {listed(lacking)}.")
    homes = _checked(_as_points([by_name[animal] for animal in level_names(animals)]), ground)
    return lambda rows, _: homes[:, codes[rows]]


class Shapes:
    """A locator of the nearest point on some straight `pieces` [2 ends, 2, n], or inside the `areas`."""

    def __init__(self, ground: Ground, pieces: Floats, areas: Any = None) -> None:
        from scipy.spatial import KDTree

        self.ground, self.areas = ground, areas
        self.starts, ends = (ground.in_space(end) for end in pieces)
        self.spans = ends - self.starts
        self.tree = KDTree(self.starts + self.spans / 2, compact_nodes=False, leafsize=32)

    @classmethod
    def of(cls, shapes: Any, crs: Any, ground: Ground, table: pd.DataFrame) -> Locator:
        import shapely

        transformer = ground.transformer(crs, "The landmark")
        parts = shapely.get_parts(shapely.get_parts(shapes[~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)]))
        if not len(parts):
            raise DataError("The landmark holds no shapes.")
        is_area = shapely.get_dimensions(parts) == 2
        lines = np.r_[parts[~is_area], shapely.get_rings(parts[is_area])]
        lines = shapely.segmentize(lines, shapely.length(lines).sum() / _PIECES or 1)
        corners, line = shapely.get_coordinates(lines, return_index=True)
        corners = np.array(transformer.transform(*corners.T, direction="INVERSE")) if transformer else corners.T
        following = np.arange(len(line)) + (np.diff(line, append=-1) == 0)
        _require_near(_checked(corners, ground), ground, table)
        tree = shapely.STRtree(parts[is_area])

        def is_inside(points: Floats) -> Any:
            x, y = transformer.transform(*points) if transformer else points
            turns = (-360, 0, 360) if ground.is_globe and not transformer else (0,)
            return np.concatenate([tree.query(shapely.points(x + turn, y), "intersects")[0] for turn in turns])

        return cls(ground, np.stack([corners, corners[:, following]]), is_inside if is_area.any() else None)

    def __call__(self, rows: Integers, points: Floats) -> Floats:
        targets = np.full(points.shape, np.nan)
        placed = np.flatnonzero(~np.isnan(points).any(axis=0))
        for first in range(0, len(placed), _ROWS_AT_ONCE):
            some = placed[first : first + _ROWS_AT_ONCE]
            targets[:, some] = self._nearest(points[:, some])
            inside = some[self.areas(points[:, some])] if self.areas else some[:0]
            targets[:, inside] = points[:, inside]
        return targets

    def _nearest(self, points: Floats) -> Floats:
        here = self.ground.in_space(points)
        near = self.tree.query(here, range(1, min(_CANDIDATES, self.tree.n) + 1))[1]
        offsets, spans = here[:, None] - self.starts[near], self.spans[near]
        shares = np.clip(np.sum(offsets * spans, axis=2) / np.maximum(np.sum(spans**2, axis=2), 1e-300), 0, 1)
        misses = offsets - shares[..., None] * spans
        nearest = (here - misses[np.arange(len(here)), np.sum(misses**2, axis=2).argmin(axis=1)]).T
        return np.array(from_space(nearest)) if self.ground.is_globe else np.asarray(nearest)


def _read_shapes(path: str | PathLike[str]) -> Any:
    geopandas = require("geopandas", "gis", "A file of landmarks")
    try:
        shapes = geopandas.read_file(local_file(path))
    except RuntimeError as error:
        raise DataError(f"{path} cannot be read as a file of shapes: {error}") from error
    return shapes if hasattr(shapes, "crs") else pd.read_csv(path)


def _as_points(places: list[Any]) -> Floats:
    if not all(np.shape(place) == (2,) and np.asarray(place).dtype.kind in "fiu" for place in places):
        raise DataError("A place is a pair of numbers, a dict of pairs by animal, a table, a file or a shape.")
    return np.array(places, float).T


def _checked(points: Floats, ground: Ground) -> Floats:
    if not (points.size and np.isfinite(points).all()):
        raise DataError("A place has no position.")
    if ground.is_globe and (np.abs(points[1]).max() > 90 or np.abs(points[0]).max() > 360):
        raise DataError("A place must be in degrees, as (longitude, latitude), since the table is.")
    return np.array([wrap_longitude(points[0]), points[1]]) if ground.is_globe else points


def _require_near(corners: Floats, ground: Ground, table: pd.DataFrame) -> None:
    """Where the shapes were only assumed to share the table's plane, they must lie in the same part of it."""
    if not ground.is_globe and ground.crs is None:
        points = ground.positions(table.dropna(subset=ground.axes))
        reach = np.ptp(points, axis=1).max() + np.ptp(corners, axis=1).max()
        if np.abs(points.mean(axis=1) - corners.mean(axis=1)).max() > 10 * reach:
            raise DataError(
                "The landmark lies far from every fix, so the two may differ in their coordinate reference system "
                '(CRS). Give that of the table\'s x and y, as in crs="EPSG:32612".'
            )
