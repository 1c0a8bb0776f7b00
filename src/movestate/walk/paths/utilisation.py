"""Where the time was spent: regions that hold a share of it, and their files."""

import json
from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from movestate.common.arrays import Complexes, Integers
from movestate.common.errors import DataError, MovestateError
from movestate.common.extras import require
from movestate.common.files import whole_file
from movestate.common.limits import check_limit
from movestate.geo.geodesy import wgs84
from movestate.results.budgets import Groups
from movestate.results.timeline import HOUR, with_limits
from movestate.walk.paths.contours import contour
from movestate.walk.paths.ground import Globe
from movestate.walk.paths.grouping import Grouping
from movestate.walk.paths.moments import Moments, merged
from movestate.walk.paths.polygons import TURNS, clipped, in_degrees
from movestate.walk.paths.sampler import Sampler
from movestate.walk.paths.stays import filled

_MAX_GROUPS = 1000
_DRAWS, _ROUNDS = 400, 8
_POINTS_IN_GROUP, _POINTS = 600_000, 16_000_000
_RASTER_SIDE = 2000


class _Sample(NamedTuple):
    """One group's positions, at times spread evenly over its own."""

    points: Complexes
    """On a plane of equal areas, in km, or as they are if planar."""
    draws: Integers
    judges: np.ndarray
    """Those from rounds of draws that are kept apart, to set the contours' heights."""


class Utilisation:
    """Positions drawn at times spread evenly over each group, which may be split `by_state` as well."""

    def __init__(
        self, sampler: Sampler, grouping: Grouping, by_state: bool, draws: int | None, rng: np.random.Generator
    ) -> None:
        self.sampler, self.crs = sampler, _equal_area(sampler)
        middles, line, keys = grouping.spells()
        groups, n_states = Groups.of(keys), sampler.source.n_states if by_state else 1
        check_limit(len(groups.keys), _MAX_GROUPS, "Groups to map", "Group by less.")
        self.n = draws or sampler.usual_draws(_DRAWS, middles)
        n_times = max(20, min(_POINTS_IN_GROUP, _POINTS // len(groups.keys)) // self.n)
        order, hours = np.argsort(groups.of_row, kind="stable"), groups.sums(line.lengths)
        ends = line.lengths[order].cumsum()
        points, cells = [], []
        for size in (rounds := np.diff(np.linspace(0, self.n, _ROUNDS + 1).astype(int))):
            # The groups' spells are laid end to end, and each round takes new times along them.
            along = hours.cumsum()[:, None] - hours[:, None] * (np.arange(n_times) + rng.random(n_times)) / n_times
            places = np.minimum(ends.searchsorted(along.ravel()), len(ends) - 1)
            spells = order[places]
            times = line.end[spells] - ((ends[places] - along.ravel()) * HOUR).astype(np.int64)
            moments, rows = merged(
                Moments(middles.segment[spells], np.clip(times, line.start[spells], line.end[spells]))
            )
            for paths in sampler.batches(moments, size, rng):
                points.append(self._projected(paths.points[:, rows]))
                cells.append(groups.of_row[spells] * n_states + filled(paths.states)[:, rows] * by_state)
        members = pd.Series(cell := np.concatenate(cells).ravel()).groupby(cell).indices
        positions, judges = np.concatenate(points).ravel(), (np.arange(_ROUNDS) % 2 == 1).repeat(rounds)
        samples = {
            key: _Sample(positions[rows], draw := rows // along.size, judges[draw]) for key, rows in members.items()
        }
        # A state that hardly any path visits has no map.
        self.samples = {key: each for key, each in samples.items() if 10 <= each.judges.sum() <= len(each.judges) - 10}
        group, state = np.divmod(list(self.samples), n_states)
        self.keys = groups.keys.iloc[group].reset_index(drop=True).assign(**{"state": state + 1} if by_state else {})
        self.hours = hours[group] * [len(each.points) for each in self.samples.values()] / (self.n * n_times)
        self._cell = np.inf

    def table(self, levels: Sequence[float], level: float) -> pd.DataFrame:
        rows = []
        for (points, draws, judges), hours in zip(self.samples.values(), self.hours, strict=True):
            judging, totals = points[judges], np.bincount(draws[judges])
            for share in levels:
                found = contour(points[~judges], judging, share)
                shapely.prepare(found.shape)
                held = np.bincount(draws[judges], shapely.contains_xy(found.shape, judging.real, judging.imag))
                drawn = (held[totals > 0] / totals[totals > 0])[:, None]
                _, least, most = with_limits("share", np.array([share]), drawn, level).values()
                geometry, area = self._mapped(found.shape)
                inner, outer = (self._mapped(each)[1] for each in found.limits(judging, draws[judges], share, level))
                rows.append((share, area, min(inner, area), max(outer, area), *least, *most, hours, geometry))
                self._cell = min(self._cell, found.cell)
        names = ["level", "area", "area_lower", "area_upper", "share_lower", "share_upper", "hours", "geometry"]
        table = pd.DataFrame(rows, columns=names)
        return Groups(self.keys, np.arange(len(self.keys))).beside(table)

    def write_geotiff(self, path: str | PathLike[str]) -> None:
        """A band for each group, with the share of its time in each cell."""
        rasterio = require("rasterio", "gis", "A GeoTIFF")
        points = [each.points for each in self.samples.values()]
        west, east = min(each.real.min() for each in points), max(each.real.max() for each in points)
        south, north = min(each.imag.min() for each in points), max(each.imag.max() for each in points)
        cell = max(self._cell, (east - west) / _RASTER_SIDE, (north - south) / _RASTER_SIDE)
        width, height = int((east - west) / cell) + 1, int((north - south) / cell) + 1
        grid = rasterio.Affine.scale(1 if self.crs is None else 1000) @ rasterio.Affine(cell, 0, west, 0, -cell, north)
        options = {"dtype": "float32", "compress": "deflate", "interleave": "band", "transform": grid, "crs": self.crs}
        with (
            whole_file(path) as draft,
            rasterio.open(draft, "w", "GTiff", width, height, len(points), **options) as tiff,
        ):
            for band, each in enumerate(points, start=1):
                cells = ((north - each.imag) / cell).astype(int) * width + ((each.real - west) / cell).astype(int)
                tiff.write(np.bincount(cells, minlength=width * height).reshape(height, width) / len(each), band)
                tiff.set_band_description(band, ", ".join(f"{key}={self.keys[key][band - 1]}" for key in self.keys))

    def _projected(self, points: Complexes) -> Complexes:
        if self.crs is None:
            return points
        from pyproj import Proj

        x, y = Proj(self.crs)(points.real, points.imag)
        return np.asarray((x + 1j * y) / 1000)

    def _mapped(self, shape: Any) -> tuple[Any, float]:
        """A region in the coordinates of the fixes, less what is avoided, and its area."""
        if self.crs is not None:
            shape = in_degrees(shapely.transform(shape, lambda km: 1000 * km), self.crs)
            if shape is None:
                raise DataError("The tracks span too much of the globe for one map. Fit distant animals apart.")
            shape = clipped(shape, TURNS, -180, -90, 180, 90)
        if (route := self.sampler.route) is not None:
            shape = shape.difference(clipped(route.area, (0,) if self.crs is None else TURNS, *shape.bounds))
        shape = shapely.orient_polygons(shape)
        return shape, shape.area if self.crs is None else wgs84().geometry_area_perimeter(shape)[0] / 1e6


def checked_levels(levels: Any) -> list[float]:
    shares = np.atleast_1d(levels)
    if shares.dtype.kind != "f" or not len(shares) or not ((shares > 0) & (shares < 1)).all():
        raise MovestateError(f"levels are shares of the time between 0 and 1, as in (0.5, 0.95), not {levels!r}.")
    return [float(share) for share in shares]


def write_geojson(table: pd.DataFrame, path: str | PathLike[str]) -> None:
    properties = json.loads(table.drop(columns="geometry").to_json(orient="records", date_format="iso"))
    features = [
        {"type": "Feature", "properties": each, "geometry": shape.__geo_interface__}
        for each, shape in zip(properties, table["geometry"], strict=True)
    ]
    with whole_file(path) as draft:
        draft.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")


def _equal_area(sampler: Sampler) -> Any:
    """Lambert's projection about the middle of the tracks, in metres, or None for planar ones."""
    from pyproj import CRS

    ground = sampler.ground
    if not isinstance(ground, Globe):
        return None
    path = sampler.draw(sampler.segments.nodes, 1, np.random.default_rng(0), free=True).points[0]
    middle = complex(ground.from_space(ground.in_space(path).mean(axis=1)))
    return CRS(proj="laea", lon_0=round(middle.real, 2), lat_0=round(middle.imag, 2), datum="WGS84")
