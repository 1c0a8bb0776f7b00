"""Which columns give the position, and whether it is on the globe or on a plane."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.common.wording import listed, option
from movestate.geo.geodesy import in_space, wrap_longitude
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import chosen_column, column_for, columns_for, name_key
from movestate.io.tables import Sheet
from movestate.tracks.options import ReadOptions

PLANAR = "planar"
_DEGREES = "EPSG:4326"
_SEXAGESIMAL = re.compile(
    r"([NSEW]?)\s*(-?)(\d+(?:\.\d+)?)\s*[°º]?\s*(?:(\d+(?:\.\d+)?)\s*['′’]?\s*)??"
    r"(?:(\d+(?:\.\d+)?)\s*(?:[\"″”]|'')\s*)?([NSEW]?)"
)


@dataclass
class Positions:
    """`axes` has lon and lat, or x and y. `km_per_unit` converts lengths that came in the file's unit."""

    axes: dict[str, Floats]
    is_projected: bool = False
    km_per_unit: float = 1.0


def axes_of(table: pd.DataFrame) -> list[str]:
    return ["lon", "lat"] if "lon" in table and "lat" in table else ["x", "y"]


def points_of(table: pd.DataFrame) -> Floats:
    """Positions as columns of a matrix, in a space where straight lines give their distances."""
    first, second = (table[axis].to_numpy(float) for axis in axes_of(table))
    return in_space(first, second) if "lon" in axes_of(table) else np.stack([first, second])


def apart(these: Floats, those: Floats) -> Floats:
    difference = these - those
    distance: Floats = np.sqrt(np.einsum("ij,ij->j", difference, difference))
    return distance


def find_coordinates(table: pd.DataFrame, options: ReadOptions) -> tuple[str, str] | None:
    x, y = options.get("x"), options.get("y")
    if x and y:
        x, y = chosen_column(table, x), chosen_column(table, y)
        if x == y or column_for([x], "lat") or column_for([y], "lon"):
            raise DataError(f"x runs east and y north, so x={x!r} and y={y!r} cannot be right.")
        return x, y
    if x or y:
        raise DataError(f"Give both {option('x', 'COLUMN')} and {option('y', 'COLUMN')}.")
    if "geometry_x" in table and "geometry_y" in table:
        return "geometry_x", "geometry_y"
    roles = [("lon", "lat"), ("x", "y"), ("easting", "northing")]
    if options.get("crs") is not None and not _is_geographic(options["crs"]):
        roles = roles[1:] + roles[:1]
    pairs = [
        pair for east, north in roles for pair in zip(columns_for(table, east), columns_for(table, north), strict=False)
    ]
    return next((pair for pair in pairs if table[pair[0]].notna().any()), pairs[0] if pairs else None)


def read_positions(sheet: Sheet, columns: tuple[str, str], options: ReadOptions, account: Account) -> Positions:
    """Coordinates with NaN for every failed fix."""
    x, y = _numbers(sheet.table[columns[0]]), _numbers(sheet.table[columns[1]])
    x, y = _signed(x, sheet.table, "east_or_west", "W"), _signed(y, sheet.table, "north_or_south", "S")
    x, y = np.where(np.isnan(y), np.nan, x), np.where(np.isnan(x), np.nan, y)
    crs = options.get("crs")
    if crs is None:
        crs = (sheet.crs if columns[0] == "geometry_x" else None) or _evident_crs(sheet.table, columns, x, y)
    if _is_planar(crs):
        account.remarks.append("Coordinates are planar, so steps are in their unit.")
        if _is_origin_remote(x, y):
            x[(x == 0) & (y == 0)] = np.nan
        return Positions({"x": x, "y": np.where(np.isnan(x), np.nan, y)})
    failed = (x == 0) & (y == 0)
    if _is_geographic(crs):
        _check_degrees(columns, x, y)
        failed |= ~_could_be_degrees(x, y)
    x[failed] = y[failed] = np.nan
    if isinstance(crs, str) and crs == _DEGREES:
        return Positions({"lon": wrap_longitude(x), "lat": y})
    return _unproject(x, y, _parse_crs(crs), account)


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


def _could_be_degrees(x: Floats, y: Floats) -> Any:
    return (x >= -180) & (x <= 360) & (np.abs(y) <= 90)


def _are_degrees_in_range(x: Floats, y: Floats) -> bool:
    """Whether the positions fit the globe, but for strays and a logger's code for a failed fix, such as 999."""
    inside = _could_be_degrees(x, y)
    outside = ~inside & ~np.isnan(x)
    n_distinct = len(pd.unique(x[outside] + 1j * y[outside]))
    return not outside.any() or (inside.sum() > n_distinct and n_distinct <= max(1, 0.005 * inside.sum()))


def _check_degrees(columns: tuple[str, str], x: Floats, y: Floats) -> None:
    if not _are_degrees_in_range(x, y):
        row = int((~_could_be_degrees(x, y) & ~np.isnan(x)).argmax())
        raise DataError(
            f"Columns {listed(columns)} are not longitude and latitude: row {row + 1} holds {x[row]:g}, {y[row]:g}. "
            f"If they are projected, name the system, as in {option('crs', 'EPSG:32612')}, or use "
            f"{option('crs', PLANAR)}. If they are swapped, swap their names."
        )


def _evident_crs(table: pd.DataFrame, columns: tuple[str, str], x: Floats, y: Floats) -> str:
    if column_for(columns[:1], "lon") or column_for(columns[1:], "lat"):
        return _DEGREES
    if not _are_degrees_in_range(x, y):
        zone = column_for(table, "utm_zone")
        if zone and table[zone].nunique() > 1:
            raise DataError(
                f"The positions lie in several UTM zones ({listed(table[zone].dropna().unique())}), so they "
                "share no plane. Add columns of longitude and latitude."
            )
        return PLANAR
    if name_key(columns[0]) == "coordsx":
        return _DEGREES  # move2 has no small planar coordinates: it is projected or in degrees.
    has_unit = re.search(r"[^a-z](?:[ck]?m|ft|px)\W*$", columns[0].lower())
    # Errors beside x and y are how movestate itself writes planar fixes.
    is_own_table = name_key(columns[0]) == "x" and column_for(table, "x_scale")
    if has_unit or is_own_table or np.isnan(x).all() or _walks_from_origin(x, y):
        return PLANAR
    raise DataError(
        f"Columns {listed(columns)} could be degrees or planar coordinates. Use {option('crs', _DEGREES)} for "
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
    return bool(((x == 0) & (y == 0)).any()) and _remoteness(x, y) > 3 and np.nanmax(np.hypot(x, y)) > 1e5


def _remoteness(x: Floats, y: Floats) -> float:
    """How far from 0,0 the other positions begin, as a multiple of how far they then extend."""
    radii = np.hypot(x, y)
    radii = radii[radii > 0]
    return float(radii.min() / np.ptp(radii)) if len(radii) and np.ptp(radii) else 0.0


def resemble_degrees(x: Floats, y: Floats) -> bool:
    """Whether positions fit the globe and keep to a small part of it, as an arena's would not."""
    return _are_degrees_in_range(x, y) and _remoteness(x, y) > 5


def _is_planar(crs: Any) -> bool:
    return isinstance(crs, str) and crs.lower() == PLANAR


def _is_geographic(crs: Any) -> bool:
    return not _is_planar(crs) and (crs is _DEGREES or bool(_parse_crs(crs).is_geographic))


def _parse_crs(crs: Any) -> Any:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        system = CRS.from_user_input(int(crs) if isinstance(crs, str) and crs.isdecimal() else crs)
    except CRSError:
        system = None
    if system is None or not (system.is_geographic or system.is_projected):
        raise DataError(
            f"{crs!r} is not a geographic or projected coordinate system. Give a code, as in "
            f"{option('crs', 'EPSG:32612')}, or {option('crs', PLANAR)}."
        )
    return system


def _unproject(x: Floats, y: Floats, system: Any, account: Account) -> Positions:
    from pyproj import Transformer

    if system.is_projected and not np.isnan(x).all() and _are_degrees_in_range(x, y) and np.nanmax(np.abs(y)) > 0:
        account.cautions.append(f"The coordinates are small enough to be degrees, but were read as {system.name}.")
    transformer = Transformer.from_crs(system, _DEGREES, always_xy=True)
    lon, lat = (np.atleast_1d(axis) for axis in transformer.transform(x.tolist(), y.tolist()))
    lost = ~(np.isfinite(lon) & np.isfinite(lat))
    if (lost & ~np.isnan(x)).sum() > 0.01 * len(x):
        raise DataError(f"Many positions lie outside {system.name}. Check {option('crs', 'CRS')}.")
    lon[lost] = lat[lost] = np.nan
    if not system.equals(_DEGREES, ignore_axis_order=True):
        account.remarks.append(f"Positions were converted from {system.name} to longitude and latitude.")
    km_per_unit = system.axis_info[0].unit_conversion_factor / 1000 if system.is_projected else 1.0
    return Positions({"lon": wrap_longitude(lon), "lat": lat}, system.is_projected, km_per_unit)
