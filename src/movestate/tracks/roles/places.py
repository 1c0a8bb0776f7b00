"""From the columns that give the position to places on the globe or on a plane."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats
from movestate.common.errors import DataError
from movestate.common.wording import listed, option
from movestate.geo.geodesy import wrap_longitude
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import column_for, name_key
from movestate.io.tables import Sheet
from movestate.tracks.coordinates import PLANAR, are_degrees_in_range, could_be_degrees, remoteness
from movestate.tracks.options import ReadOptions
from movestate.tracks.projections import (
    DEGREES,
    from_utm,
    is_geographic,
    is_planar,
    km_per_unit,
    parse_crs,
    stated_crs,
    unproject,
    utm_codes,
)
from movestate.tracks.roles.positions import says_degrees

_SEXAGESIMAL = re.compile(
    r"([NSEW]?)\s*(-?)(\d+(?:\.\d+)?)\s*[°º]?\s*(?:(\d+(?:\.\d+)?)\s*['′’]?\s*)??"
    r"(?:(\d+(?:\.\d+)?)\s*(?:[\"″”]|'')\s*)?([NSEW]?)"
)


@dataclass
class Positions:
    """`axes` has lon and lat, or x and y. `km_per_unit` converts lengths along each axis of a projected file."""

    axes: dict[str, Floats]
    km_per_unit: Callable[[], Any] | None = None
    unusable: dict[str, Booleans] = field(default_factory=dict)
    """Rows whose position is not to be used, by the reason."""

    @property
    def is_projected(self) -> bool:
        return self.km_per_unit is not None


def read_positions(sheet: Sheet, columns: tuple[str, str], options: ReadOptions, account: Account) -> Positions:
    """Coordinates with NaN for every failed fix."""
    x, y = _numbers(sheet.table[columns[0]]), _numbers(sheet.table[columns[1]])
    x, y = _signed(x, sheet.table, "east_or_west", "W"), _signed(y, sheet.table, "north_or_south", "S")
    x, y = np.where(np.isnan(y), np.nan, x), np.where(np.isnan(x), np.nan, y)
    crs = options.get("crs")
    if crs is None and columns[0] == "geometry_x":
        crs = sheet.crs
    if crs is None and not says_degrees(columns[0]):
        crs = stated_crs(sheet.table, columns[0])
    is_on_grid = not (is_planar(crs) or columns[0] == "geometry_x" or says_degrees(columns[0]))
    if is_on_grid and (epsg := utm_codes(sheet.table, x, y, crs)) is not None:
        account.remarks.append("Positions were converted from each row's UTM zone to longitude and latitude.")
        lon, lat = from_utm(x, y, epsg)
        return Positions({"lon": wrap_longitude(lon), "lat": lat}, lambda: 0.001)
    if crs is None:
        crs = _evident_crs(sheet.table, columns, x, y)
    if is_planar(crs):
        account.remarks.append("Coordinates are planar, so steps are in their unit.")
        if _is_origin_remote(x, y):
            x[(x == 0) & (y == 0)] = np.nan
        return Positions({"x": x, "y": np.where(np.isnan(x), np.nan, y)})
    failed = (x == 0) & (y == 0)
    if is_geographic(crs):
        _check_degrees(columns, x, y)
        failed |= ~could_be_degrees(x, y)
    x[failed] = y[failed] = np.nan
    if isinstance(crs, str) and crs == DEGREES:
        return Positions({"lon": wrap_longitude(x), "lat": y})
    return _unprojected(x, y, parse_crs(crs), account)


def _numbers(column: pd.Series) -> Floats:
    numbers = as_numbers(column)
    if pd.api.types.is_numeric_dtype(column):
        return numbers
    text = as_text(column)
    # Words such as "No fix" are failed fixes. Anything with digits was meant as a position.
    odd = np.isnan(numbers) & text.str.contains(r"\d", na=False).to_numpy(bool)
    numbers[odd] = [_from_sexagesimal(value) for value in text[odd]]
    unreadable = text[odd & np.isnan(numbers)]
    if len(unreadable) > 0.01 * len(column):
        raise DataError(
            f"Column {column.name!r} holds {unreadable.iloc[0][:40]!r} in row {unreadable.index[0] + 1}, "
            "which is not a coordinate. Write coordinates as plain numbers."
        )
    return numbers


def _signed(numbers: Floats, table: pd.DataFrame, role: str, negative: str) -> Floats:
    """Some loggers give the hemisphere a column of its own."""
    column = column_for(table, role)
    if column is None:
        return numbers
    is_negative = as_text(table[column]).str.upper().isin([negative]).to_numpy()
    return np.where(is_negative, -np.abs(numbers), numbers)


def _from_sexagesimal(text: str) -> float:
    match = _SEXAGESIMAL.fullmatch(text.upper().replace(",", "."))
    if match is None or not re.search("[NSEW°º]", match[0]):
        return np.nan
    before, minus, degrees, minutes, seconds, after = match.groups("0")
    if max(float(minutes), float(seconds)) >= 60 or ("." in degrees and float(minutes)):
        return np.nan
    sign = -1 if minus or before + after in ("S", "W") else 1
    return sign * (float(degrees) + float(minutes) / 60 + float(seconds) / 3600)


def _check_degrees(columns: tuple[str, str], x: Floats, y: Floats) -> None:
    if not are_degrees_in_range(x, y):
        row = int((~could_be_degrees(x, y) & ~np.isnan(x)).argmax())
        raise DataError(
            f"Columns {listed(columns)} are not longitude and latitude: row {row + 1} holds {x[row]:g}, {y[row]:g}. "
            f"If they are projected, name the system, as in {option('crs', 'EPSG:32612')}, or use "
            f"{option('crs', PLANAR)}. If they are swapped, swap their names."
        )


def _evident_crs(table: pd.DataFrame, columns: tuple[str, str], x: Floats, y: Floats) -> str:
    if column_for(columns[:1], "lon") or column_for(columns[1:], "lat"):
        return DEGREES
    if not are_degrees_in_range(x, y):
        return PLANAR
    if name_key(columns[0]) == "coordsx" or says_degrees(columns[0]):
        return DEGREES  # move2, with its coords_x, has no small planar coordinates: it is projected or in degrees.
    has_unit = re.search(r"[^a-z](?:[ck]?m|ft|px)\W*$", columns[0].lower())
    # Errors beside x and y are how movestate itself writes planar fixes.
    is_own_table = name_key(columns[0]) == "x" and column_for(table, "x_scale")
    if has_unit or is_own_table or np.isnan(x).all() or _walks_from_origin(x, y):
        return PLANAR
    raise DataError(
        f"Columns {listed(columns)} could be degrees or planar coordinates. Use {option('crs', DEGREES)} for "
        f"longitude and latitude, or {option('crs', PLANAR)} for metres, kilometres or any other length."
    )


def _walks_from_origin(x: Floats, y: Floats) -> bool:
    """Whether 0,0 is a place on the track, as in simulations and arenas, rather than a failed fix far from it."""
    points = (x + 1j * y)[~np.isnan(x)]
    others = points[points != 0]
    moves = np.abs(np.diff(others))
    if len(others) == len(points) or not moves.any():
        return False
    return bool(np.abs(others).min() <= 2 * np.median(moves[moves > 0]))


def _is_origin_remote(x: Floats, y: Floats) -> bool:
    """Whether 0,0 lies far off a map grid's track, as in UTM, so that it can only be a failed fix."""
    return bool(((x == 0) & (y == 0)).any()) and remoteness(x, y) > 3 and np.nanmax(np.hypot(x, y)) > 1e5


def _unprojected(x: Floats, y: Floats, system: Any, account: Account) -> Positions:
    is_small = system.is_projected and (np.abs(y) > 1).any() and are_degrees_in_range(x, y)
    if is_small and (system.utm_zone or remoteness(x, y) > 5):
        raise DataError(f"The coordinates look like degrees, not {system.name}. Use {option('crs', DEGREES)}.")
    lon, lat = unproject(x, y, system)
    if (np.isnan(lon) & ~np.isnan(x)).sum() > 0.01 * len(x):
        raise DataError(f"Many positions lie outside {system.name}. Check {option('crs', 'CRS')}.")
    if not system.equals(DEGREES, ignore_axis_order=True):
        account.remarks.append(f"Positions were converted from {system.name} to longitude and latitude.")
    scale = partial(km_per_unit, x, y, system) if system.is_projected else None
    return Positions({"lon": wrap_longitude(lon), "lat": lat}, scale)
