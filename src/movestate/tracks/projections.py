"""From the coordinates of a map to longitude and latitude."""

import re
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.common.wording import listed, option
from movestate.geo.geodesy import in_space
from movestate.io.cells import as_text
from movestate.io.names import column_for, name_key
from movestate.tracks.coordinates import PLANAR

DEGREES = "EPSG:4326"
_UTM_CODE = r"(?:EPSG:)?((?:32[67]|258|269)\d\d)"
# The northings of UTM's latitude band S, from 32° to 40° north.
_BAND_S = (3_540_000, 4_435_000)


def is_planar(crs: Any) -> bool:
    return isinstance(crs, str) and crs.lower() == PLANAR


def is_geographic(crs: Any) -> bool:
    return not is_planar(crs) and (crs is DEGREES or bool(parse_crs(crs).is_geographic))


def parse_crs(crs: Any) -> Any:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        system = CRS.from_user_input(int(crs) if isinstance(crs, str) and crs.isdecimal() else crs)
    except CRSError:
        system = None
    if system is None or not (system.is_geographic or system.is_projected):
        raise DataError(
            f"{str(crs)[:80]!r} is not a geographic or projected coordinate system. Give a code, as in "
            f"{option('crs', 'EPSG:32612')}, or {option('crs', PLANAR)}."
        )
    return system


def unproject(x: Floats, y: Floats, system: Any) -> Floats:
    """Longitudes and latitudes, 2 × n, with NaN for what lies off the map."""
    from pyproj import Transformer

    transformer = Transformer.from_crs(system, DEGREES, always_xy=True)
    degrees = np.array(transformer.transform(x.tolist(), y.tolist())).reshape(2, -1)
    return np.where(np.isfinite(degrees).all(axis=0), degrees, np.nan)


def km_per_unit(x: Floats, y: Floats, system: Any) -> Floats:
    """The ground length of a unit along each axis, 2 × n. A metre of Web Mercator is half a metre at 60° north."""
    here = in_space(*unproject(x, y, system))
    return np.array([np.linalg.norm(in_space(*unproject(*p, system)) - here, axis=0) for p in ((x + 1, y), (x, y + 1))])


def stated_crs(table: pd.DataFrame, heading: str) -> str | None:
    """The system that a column of codes, or a heading such as `x_3857`, states."""
    if (column := column_for(table, "crs")) and len(codes := as_text(table[column]).dropna().unique()):
        if len(codes) > 1 and all(re.fullmatch(_UTM_CODE, code) for code in codes):
            return None
        if len(codes) > 1:
            raise DataError(f"Column {column!r} names several coordinate systems, {listed(codes)}. Read each apart.")
        return str(codes[0])
    if code := re.search(r"epsg\W*(\d{4,5})", heading, re.IGNORECASE):
        return code[1]
    return "EPSG:3857" if re.search("3857|webmerc", name_key(heading) + heading.lower().replace(" ", "")) else None


def utm_codes(table: pd.DataFrame, x: Floats, y: Floats, given: Any) -> Integers | None:
    """Each row's EPSG code, from a column of UTM zones. None where the rows share the `given` system, or one plane."""
    column, is_placed = column_for(table, "utm_zone"), ~np.isnan(x) & ((x != 0) | (y != 0))
    if given is None and (listing := column_for(table, "crs")) and table[listing].nunique() > 1:
        stated = as_text(table[listing]).str.extract(_UTM_CODE)[0].astype(float).fillna(0)
        return np.where(is_placed, stated.to_numpy(int), 0)
    if column is None or not is_placed.any() or not 1e5 < np.median(x[is_placed]) < 9e5:
        return None
    text = as_text(table[column]).fillna("")
    if band := column_for(table, "utm_band"):
        text = text + as_text(table[band]).fillna("")
    codes, labels = pd.factorize(text[is_placed].str.upper())
    parts = [re.fullmatch(r"(?:UTM|ZONE|\W)*?(-?)(\d\d?)\s*(NORTH|SOUTH|[C-X]?)", label) for label in labels]
    if not all(part and 1 <= int(part[2]) <= 60 for part in parts):
        if len(labels) > 1 and "utm" in name_key(column):
            raise DataError(f"Column {column!r} holds {listed(labels)}. Give every fix its UTM zone, such as 32N.")
        return None
    zones = np.array([int(part[2]) for part in parts if part])[codes]
    letters = np.array(["SOUTH" if part[1] else part[3] for part in parts if part])[codes]
    is_south = (letters == "SOUTH") | (letters == "S") | ((letters < "N") & (letters != ""))
    # S is the southern hemisphere, and also a band of the northern.
    could_be_band = (y[is_placed] >= _BAND_S[0]) & (y[is_placed] <= _BAND_S[1])
    is_unsure = (letters == "") | ((letters == "S") & could_be_band[letters == "S"].all())
    if given is not None:
        given_zone = parse_crs(given).utm_zone
        if given_zone is None or (zones == int(given_zone[:-1])).all():
            return None
        is_south[is_unsure] = given_zone.endswith("S")
    elif is_unsure.any():
        if len(labels) == 1:
            return None
        is_south[is_unsure] = _hemisphere(column, x[is_placed], y[is_placed], zones, letters)
    epsg = np.zeros(len(x), int)
    epsg[is_placed] = 32600 + 100 * is_south + zones
    # A `zone` may also be a part of a study area, whose number changes while the easting hardly does.
    changes = np.diff(zones) != 0
    if changes.any() and np.median(np.abs(np.diff(x[is_placed]))[changes]) < 2e4 and "utm" not in name_key(column):
        return None
    return epsg


def from_utm(x: Floats, y: Floats, epsg: Integers) -> Floats:
    degrees = np.full((2, len(x)), np.nan)
    for code in np.unique(epsg[epsg > 0]):
        degrees[:, epsg == code] = unproject(x[epsg == code], y[epsg == code], f"EPSG:{code}")
    return degrees


def _hemisphere(column: str, x: Floats, y: Floats, zones: Integers, letters: Any) -> bool:
    """Whether zones that do not say lie south: by the bands beside them, or because only then do the tracks join up."""
    if np.isin(letters, ["R", "T"]).any():
        return False
    changes = np.flatnonzero(np.diff(zones))
    if len(changes) and np.median(np.abs(np.diff(x))[changes]) < 2e4:
        return False
    leaps = []
    for base in (32600, 32700):
        moves = np.linalg.norm(np.diff(in_space(*from_utm(x, y, base + zones))), axis=0)
        leaps.append(moves[changes].min(initial=np.inf))
    if min(leaps) < min(max(leaps) / 5, 3 * np.nanquantile(moves, 0.9)):
        return bool(leaps[1] < leaps[0])
    raise DataError(
        f"The positions lie in several UTM zones, and column {column!r} does not settle the hemisphere. Name any one "
        f"of the zones, as in {option('crs', f'EPSG:{32600 + zones[0]}')} for the north or EPSG:{32700 + zones[0]} for "
        "the south."
    )
