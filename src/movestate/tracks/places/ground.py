"""A table's positions and headings, on the globe or on a plane, and their relation to the maps of others."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.geo.geodesy import destination, geodesics, in_space
from movestate.tracks.coordinates import axes_of

SOURCES = "movestate_places"
"""The key in a table's `attrs` under which the files behind its columns are noted, for simulation."""


@dataclass(frozen=True)
class Ground:
    """Directions are radians anticlockwise from east. `crs` is that of planar coordinates, where it is known."""

    is_globe: bool
    crs: Any = None

    @classmethod
    def of(cls, table: Any, crs: Any = None) -> Self:
        if not isinstance(table, pd.DataFrame) or not has_positions(table):
            raise DataError("Give a table from make_steps or read_tracks, with the columns lon and lat, or x and y.")
        return cls(axes_of(table)[0] == "lon", None if crs is None else system_of(crs))

    @property
    def axes(self) -> list[str]:
        return ["lon", "lat"] if self.is_globe else ["x", "y"]

    def positions(self, table: pd.DataFrame) -> Floats:
        """[2, rows]"""
        return np.array([table[axis].to_numpy(float, na_value=np.nan) for axis in self.axes])

    def in_space(self, points: Floats) -> Floats:
        """[rows, 2 or 3], where the nearest by a straight line is the nearest on the ground."""
        return (in_space(*points) if self.is_globe else points).T

    def between(self, start: Floats, end: Floats) -> tuple[Floats, Floats, Floats]:
        """The distance, and the directions of departure and arrival, which are NaN where it is 0."""
        if self.is_globe:
            distance, departure, arrival = geodesics(start[0], start[1], end[0], end[1])
        else:
            east, north = end - start
            distance, departure = np.hypot(east, north), np.arctan2(north, east)
            arrival = departure
        return distance, np.where(distance > 0, departure, np.nan), np.where(distance > 0, arrival, np.nan)

    def move(self, start: Floats, direction: Floats, distance: Floats) -> Floats:
        if self.is_globe:
            return np.array(destination(start[0], start[1], 90 - np.degrees(direction), distance))
        return np.asarray(start + distance * np.array([np.cos(direction), np.sin(direction)]))

    def headings(self, table: pd.DataFrame) -> Floats:
        """The direction in which the animal arrived at each row, from the row before in its segment."""
        keys = table.reset_index(drop=True).filter(["id", "segment", "time"]).assign(row=np.arange(len(table)), one=1)
        keys = keys.sort_values("time", kind="stable") if "time" in keys else keys
        groups = [key for key in ("id", "segment", "one") if key in keys]
        before = keys.groupby(groups, sort=False)["row"].shift(fill_value=-1).sort_index().to_numpy()
        points = self.positions(table)
        return self.between(np.where(before >= 0, points[:, before], np.nan), points)[2]

    def transformer(self, theirs: Any, what: str) -> Any:
        """From the table's coordinates to a map's, or None if they are taken to be the same."""
        from pyproj import Transformer

        ours = "EPSG:4326" if self.is_globe else self.crs
        if theirs is None and self.is_globe:
            raise DataError(
                f"{what} does not state its coordinate reference system (CRS). "
                'Give it, as in source_crs="EPSG:32612", or "EPSG:4326" for degrees.'
            )
        if ours is None and theirs is not None and system_of(theirs).is_geographic:
            raise DataError(
                f"{what} is in degrees, but the table's x and y have no coordinate reference system (CRS). "
                'Give theirs, as in crs="EPSG:32612".'
            )
        if ours is None or theirs is None or system_of(theirs).equals(ours, ignore_axis_order=True):
            return None
        return Transformer.from_crs(ours, system_of(theirs), always_xy=True)


def has_positions(table: pd.DataFrame) -> bool:
    return set(axes_of(table)) <= set(table.columns)


def system_of(crs: Any) -> Any:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        return CRS.from_user_input(crs)
    except CRSError as error:
        raise DataError(f'{crs!r} is not a coordinate reference system. Give a code such as "EPSG:32612".') from error


def local_file(source: str | PathLike[str]) -> Path:
    if not Path(source).exists():
        raise DataError(f"There is no file {source}.")
    return Path(source).resolve()


def is_pair_of_names(place: Any) -> bool:
    return isinstance(place, tuple | list) and len(place) == 2 and all(isinstance(name, str) for name in place)


def with_columns(table: pd.DataFrame, name: str, columns: dict[str, Any], **recipe: Any) -> pd.DataFrame:
    """A copy with more columns, and a note of how to make them again if their `source` is a file or columns."""
    result = table.assign(**columns)
    noted = {other: entry for other, entry in table.attrs.get(SOURCES, {}).items() if other != name}
    if is_pair_of_names(recipe["source"]):
        noted[name] = {"source": list(recipe["source"])}
    elif isinstance(recipe["source"], str | PathLike):
        # Plain text and numbers, which a Parquet file can hold.
        systems = {key: system_of(recipe[key]).to_wkt() for key in ("crs", "source_crs") if recipe[key] is not None}
        noted[name] = recipe | systems | {"source": str(local_file(recipe["source"]))}
    result.attrs.pop(SOURCES, None)
    result.attrs |= {SOURCES: noted} if noted else {}
    return result
