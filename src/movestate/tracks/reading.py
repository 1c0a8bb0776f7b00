"""From tables as people have them to the tracks table."""

from collections.abc import Collection
from typing import Any, Unpack

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.common.rows import in_order
from movestate.common.wording import listed, option
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import RECOGNISED, column_for, columns_for, columns_named, name_key
from movestate.io.tables import Sheet, check_alike, read_sheets
from movestate.tracks.argos import CLASS_ERRORS
from movestate.tracks.coordinates import PLANAR, axes_of
from movestate.tracks.failures import without_failures
from movestate.tracks.options import NONE, ReadOptions, check_options
from movestate.tracks.roles.animals import apart_by_study, comes_in_runs, refuse_shared_names
from movestate.tracks.roles.errors import ERROR_COLUMNS, dilutions, fix_errors
from movestate.tracks.roles.instants import read_times
from movestate.tracks.roles.keys import find_keys
from movestate.tracks.roles.places import read_positions
from movestate.tracks.roles.positions import find_coordinates

_RESERVED = ["id", "time", "lon", "lat", "x", "y", *ERROR_COLUMNS]


def read_tracks(source: Any, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Read a tracking file, a folder, a list of files or a data frame as fixes, sorted by animal and time.

    The columns are `id` (text), `time` (UTC), `lon` and `lat` or planar `x` and `y`, the errors of the fixes where
    they have any, and then the file's other columns. One warning counts the rows left out. Options are needed
    only where a file is unusual or ambiguous, and an error then names the one to give:

    - `id`, `time`, `x`, `y`: column names. `time` may name a date and a clock column. "none" says there is none.
    - `crs`: a code such as "EPSG:32612", or "planar" for coordinates to be taken as they are.
    - `timezone`: the zone of times that have no offset, such as "Europe/Oslo" or "UTC+1". The default is UTC.
    - `date_order`: "dmy", "mdy" or "ymd".
    - `time_format`: a `strptime` pattern, or the unit of numeric times, such as "hours".
    - `decimal`: "." or ",".
    - `encoding`: that of a text file which is not UTF-8, such as "cp1252".
    - `keep_failed`: keep each failed fix that the tag logged, as a row with no coordinates.
    - `other_columns`: if False, the file's other columns are dropped, which saves memory.

    >>> ms.read_tracks(pd.DataFrame({"Tag": "A1", "Date": ["2024-03-30"], "Latitude": 47.2, "Longitude": 11.9}))
       id                      time   lon   lat
    0  A1 2024-03-30 00:00:00+00:00  11.9  47.2
    """
    check_options(options, ReadOptions)
    account = Account()
    sheets = read_sheets(source, account, options)
    tracks = tracks_from(sheets, options, account)
    account.tell()
    return tracks.reset_index(drop=True)


def as_tracks(source: Any, account: Account, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Any input as a tracks table, indexed by input row. In a data frame, movestate's own names keep their meanings."""
    sheets = read_sheets(source, account, options)
    table, known = sheets[0].table, ReadOptions()
    if hasattr(source, "columns") and set(axes := axes_of(table)) <= set(table) and sheets[0].crs is None:
        known = {"x": axes[0], "y": axes[1], "crs": PLANAR if axes[0] == "x" else None}
        # An `id` that changes from row to row is not a tracks table's, and must be borne out like any other.
        if "id" in table and (comes_in_runs(table["id"]) or len(table) < 6):
            known["id"] = "id"
        known["time"] = "time" if "time" in table else NONE if "time_original" in table else None
    given: Any = {name: value for name, value in options.items() if value is not None}
    return tracks_from(sheets, known | given, account)


def is_motus(table: pd.DataFrame) -> bool:
    return bool(column_for(table, "signal") and column_for(table, "antenna"))


def with_fixes(sheets: list[Sheet], options: ReadOptions, account: Account) -> list[Sheet]:
    """The tables that hold fixes. Beside them, a workbook, archive or folder may have tables of other things."""

    def has_fixes(sheet: Sheet) -> bool:
        if options.get("x") and options.get("y"):
            return bool(columns_named(sheet.table, [options["x"] or ""]))
        animal = column_for(sheet.table, "id")
        is_roster = (
            animal and len(sheet.table) > 1 and sheet.table[animal].is_unique and len(sheet.table) < longest / 10
        )
        return not is_roster and find_coordinates(sheet.table, options, Account()) is not None

    longest = max(len(sheet.table) for sheet in sheets)
    others = [sheet for sheet in sheets if sheet.is_one_of_many and not has_fixes(sheet)]
    if not others or len(others) == len(sheets):
        return sheets
    account.cautions.append(f"No track was found in {listed(sheet.name for sheet in others)}.")
    return [sheet for sheet in sheets if sheet not in others]


def tracks_from(sheets: list[Sheet], options: ReadOptions, account: Account) -> pd.DataFrame:
    """The tracks table, indexed by each row's place in its file."""
    sheets = with_fixes(sheets, options, account)
    parts = [_one_track_table(sheet, options, account) for sheet in sheets]
    if len({(*axes_of(part), "time" in part, "x" in part and "error_model" in part) for part in parts}) > 1:
        raise DataError(
            "The files differ in kind: all must be in degrees or all planar, and all must have times or none. "
            f"Read them apart, or give {option('crs', 'CRS')} if that is the difference."
        )
    if any("error_model" in part for part in parts):
        x_scale, y_scale = CLASS_ERRORS.loc["G"]
        precise = {"x_scale": x_scale, "y_scale": y_scale, "xy_correlation": 0.0, "error_model": "gps"}
        parts = [part if "error_model" in part else part.assign(**precise) for part in parts]
    tracks = _stacked(parts, sheets, options, account)
    if tracks.empty or (options.get("keep_failed") and tracks[axes_of(tracks)[0]].isna().all()):
        raise DataError(f"No row has a usable fix. {' '.join(account.alerts())}")
    if options.get("other_columns", True):
        return tracks
    return tracks[tracks.columns.intersection([*_RESERVED, "dop", *columns_for(tracks, "burst")], sort=False)]


def series_from(sheets: list[Sheet], options: ReadOptions, account: Account) -> pd.DataFrame:
    """A table with no coordinates, under the names `id` and `time` where it has them, and in their order."""
    check_alike(sheets)
    parts = []
    for sheet in sheets:
        keys, used = _keys(sheet, options, account, needs_animal=len(sheets) > 1)
        part = _led_by(keys, sheet.table.drop(columns=used), ["id", "time"])
        parts.append(in_order(_with_keys(part, account)))
    if len({("time" in part, "time" in part and part["time"].dtype.kind == "M") for part in parts}) > 1:
        raise DataError("Some of the files have dates and others do not. Read them apart.")
    series = _stacked(parts, sheets, options, account)
    if series.empty:
        raise DataError(f"No row is usable. {' '.join(account.alerts())}")
    return series


def set_aside(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """Free some names by adding `_original` to the columns that have them."""
    for name in table.columns.intersection(list(names)):
        renamed = f"{name}_original"
        while renamed in table:
            renamed += "_again"
        table = table.rename(columns={name: renamed})
    return table


def _led_by(leading: dict[str, Any], others: pd.DataFrame, reserved: Collection[str]) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(leading, others.index, copy=False), set_aside(others, reserved)], axis=1)


def _keys(
    sheet: Sheet,
    options: ReadOptions,
    account: Account,
    needs_animal: bool,
    places: pd.DataFrame | None = None,
    coordinates: tuple[str, ...] = (),
) -> tuple[dict[str, Any], list[str]]:
    """The `id` and `time` columns, and the names of those they replace."""
    found = find_keys(sheet.table, options, account, places, coordinates)
    keys = {"id": found.animals(sheet.table), "time": found.times}
    if keys["id"] is not None:
        names = pd.Series(keys["id"].unique(), dtype="string").dropna()
        folded = names.str.normalize("NFKC").str.casefold()
        if len(alike := names[folded.duplicated(keep=False)]):
            account.cautions.append(f"{listed(alike)} were kept as different animals, though spelled much alike.")
    elif needs_animal:
        keys["id"], sheet.names_the_animal = as_text(pd.Series(sheet.animal, sheet.table.index)), True
        account.remarks.append("No column names the animal, so each file or table is one animal.")
    used = [columns[0] for columns in (found.animal_columns, found.time_columns) if len(columns) == 1]
    if found.times is not None and not (options.get("time") or column_for(found.time_columns, "time")):
        # A model may use a `year` as a covariate too.
        used = [name for name in used if name not in found.time_columns or found.times.dtype.kind == "M"]
    return {key: column for key, column in keys.items() if column is not None}, used


def _with_keys(table: pd.DataFrame, account: Account) -> pd.DataFrame:
    if "id" in table:
        table = account.without(table, table["id"].isna().to_numpy(), "no animal is named")
    if "time" in table:
        reason = "the time is blank, unreadable or in an hour that the clock repeated"
        table = account.without(table, table["time"].isna().to_numpy(), reason)
    return table


def _one_track_table(sheet: Sheet, options: ReadOptions, account: Account) -> pd.DataFrame:
    table = sheet.table
    if is_motus(table) and not options.get("x"):
        raise DataError(
            "These are Motus detections, whose coordinates are the receivers'. "
            "Use locate(read_detections(...)), or `movestate track`."
        )
    columns = find_coordinates(table, options, account)
    if columns is None:
        raise DataError(
            f"No coordinates were recognised in {listed(table, 40)}. "
            f"Name them with {option('x', 'COLUMN')} and {option('y', 'COLUMN')}."
        )
    positions = read_positions(sheet, columns, options, account)
    keys, used = _keys(sheet, options, account, True, pd.DataFrame(positions.axes, copy=False), columns)
    account.recognised |= dict(zip(("x", "y") if positions.is_projected else positions.axes, columns, strict=True))
    errors, replaced = fix_errors(table, positions, account)
    if columns[0] == "geometry_x":
        # A layer often repeats its coordinates as attributes.
        used += [axis for axis, values in positions.axes.items() if axis in table and _repeats(table[axis], values)]
    used += replaced + ([] if positions.is_projected else list(columns))
    if not options.get("other_columns", True):
        # Those that are recognised may still tell of failed fixes, or of the study.
        used += [name for name in table if name_key(name) not in RECOGNISED]
    leading = keys | positions.axes | errors
    tracks = _led_by(leading, table.drop(columns=used), _RESERVED).assign(**dilutions(table, account))
    for reason, rows in positions.unusable.items():
        tracks = account.without(tracks, rows, reason)
    tracks = _with_keys(tracks, account)
    if "time" in tracks and pd.api.types.is_numeric_dtype(tracks["time"]):
        tracks = _ordered_by_index(tracks, account.recognised["time"], options, account)
    return without_failures(tracks, bool(options.get("keep_failed")), account)


def _repeats(column: pd.Series, values: Floats) -> bool:
    return bool(np.allclose(as_numbers(column), values, rtol=0, atol=1e-9, equal_nan=True))


def _ordered_by_index(tracks: pd.DataFrame, name: str, options: ReadOptions, account: Account) -> pd.DataFrame:
    """A time with no unit can still order the rows, if it shows no gap."""
    tracks = in_order(tracks)
    gaps = np.diff(as_numbers(tracks["time"]))[tracks["id"].duplicated().to_numpy()[1:]]
    if len(gaps) and not (gaps[0] > 0 and np.allclose(gaps, gaps[0], rtol=0.01, atol=0)):
        read_times(tracks["time"].to_frame(name), [name], None, options, account)
    return set_aside(tracks, ["time"])


def _stacked(parts: list[pd.DataFrame], sheets: list[Sheet], options: ReadOptions, account: Account) -> pd.DataFrame:
    names = pd.Series([sheet.animal for sheet in sheets if sheet.names_the_animal and sheet.animal == sheet.name])
    if names.duplicated().any():
        raise DataError(
            f"Two files or sheets are called {names[names.duplicated()].iloc[0]!r} and name no animal, so they would "
            "become one track. Rename them, or add an `id` column."
        )
    table = parts[0] if len(parts) == 1 else pd.concat(parts)
    if "id" in table and len(table) and options.get("id") != NONE:
        names = table["id"]
        if (renamed := apart_by_study(names, table)) is not names:
            account.remarks.append("Animals that share a name in different studies were kept apart.")
            table = in_order(table.assign(id=renamed))
    if len(parts) == 1:
        return table
    if "time" in table and set(axes := axes_of(table)) <= set(table):
        # Downloads overlap, and a portal writes the same fixes into several files.
        files = pd.Series(np.repeat(np.arange(len(parts)), list(map(len, parts))))
        fixes = table.groupby(["id", "time", *axes], dropna=False, sort=False).ngroup().to_numpy()
        is_copy = (files > files.groupby(fixes).transform("min")).to_numpy()
        refuse_shared_names(table.loc[~is_copy, ["id", "time", *axes]].assign(file=files[~is_copy].array))
        table = account.without(table, is_copy, "the same fix is in an earlier file")
    return in_order(table)
