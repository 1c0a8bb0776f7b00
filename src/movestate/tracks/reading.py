"""From tables as people have them to the tracks table."""

import re
from collections.abc import Collection, Iterator
from typing import Any, Unpack

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Integers
from movestate.common.errors import DataError
from movestate.common.rows import in_order
from movestate.common.wording import counted, listed, option
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import column_for, columns_for, name_key
from movestate.io.tables import Sheet, read_sheets
from movestate.tracks.argos import ERROR_COLUMNS, fix_errors
from movestate.tracks.coordinates import apart, axes_of, find_coordinates, points_of, read_positions
from movestate.tracks.options import ReadOptions, check_options
from movestate.tracks.roles.keys import find_animals, find_times, is_index, read_times

_RESERVED = ["id", "time", "lon", "lat", "x", "y", *ERROR_COLUMNS]


def read_tracks(source: Any, **options: Unpack[ReadOptions]) -> pd.DataFrame:
    """Read a tracking file, a list of files or a data frame as a table of fixes, sorted by animal and time.

    The columns are `id` (text), `time` (UTC), `lon` and `lat` or planar `x` and `y`, the errors of the fixes where
    they have any, and then the file's other columns. One warning counts the rows left out. Options are needed
    only where a file is unusual or ambiguous, and an error then names the one to give:

    - `id`, `time`, `x`, `y`: column names. `time` may name a date and a clock column. "none" says there is none.
    - `crs`: a code such as "EPSG:32612", or "planar" for coordinates to be taken as they are.
    - `timezone`: the zone of times that have no offset, such as "Europe/Oslo" or "UTC+1". The default is UTC.
    - `date_order`: "dmy", "mdy" or "ymd".
    - `time_format`: a `strptime` pattern, or the unit of numeric times, such as "hours".
    - `decimal`: "." or ",".
    """
    check_options(options, ReadOptions)
    account = Account()
    sheets = read_sheets(source, account, options)
    tracks = tracks_from(sheets, options, account)
    account.tell()
    return tracks.reset_index(drop=True)


def is_motus(table: pd.DataFrame) -> bool:
    return bool(column_for(table, "signal") and column_for(table, "antenna"))


def tracks_from(sheets: list[Sheet], options: ReadOptions, account: Account) -> pd.DataFrame:
    """The tracks table, indexed by each row's place in its file."""
    parts = [_one_track_table(sheet, options, account) for sheet in sheets]
    if len({(*axes_of(part), "time" in part, "error_model" in part) for part in parts}) > 1:
        raise DataError(
            "The files differ in kind: all must be in degrees or all planar, and all must have times and "
            f"errors or none. Read them apart, or give {option('crs', 'CRS')} if that is the difference."
        )
    tracks = _stacked(parts, sheets)
    if tracks.empty:
        raise DataError(f"No row has a usable fix. {' '.join(account.alerts())}")
    if "id" not in account.recognised and options.get("id") is None:
        _refuse_mingled_animals(tracks, account)
    return tracks


def series_from(sheets: list[Sheet], options: ReadOptions, account: Account) -> pd.DataFrame:
    """A table with no coordinates, under the names `id` and `time` where it has them, and in their order."""
    parts = []
    for sheet in sheets:
        keys, used = _keys(sheet, options, account, needs_animal=len(sheets) > 1)
        part = _led_by(keys, sheet.table.drop(columns=used), ["id", "time"])
        parts.append(in_order(_with_keys(part, account)))
    if len({"time" in part and pd.api.types.is_numeric_dtype(part["time"]) for part in parts}) > 1:
        raise DataError("Some of the files have dates and others do not. Read them apart.")
    series = _stacked(parts, sheets)
    if series.empty:
        raise DataError(f"No row is usable. {' '.join(account.alerts())}")
    if "time" in series:
        gaps = (series.groupby("id") if "id" in series else series)["time"].diff().dropna()
        if (gaps == gaps * 0).sum() > 0.3 * len(gaps):
            raise DataError(
                f"Many rows have the same {account.recognised['time']!r}. If the table holds several series, name the "
                f"column that tells them apart with {option('id', 'COLUMN')}. To take the rows in their order, "
                f"use {option('time', 'none')}."
            )
    if "id" not in series and options.get("id") is None:
        for name, groups, _ in _groupings(series.select_dtypes(exclude="number"), account):
            _note_blocks(name, groups, series.index, account)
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


def _keys(sheet: Sheet, options: ReadOptions, account: Account, needs_animal: bool) -> tuple[dict[str, Any], list[str]]:
    """The `id` and `time` columns, and the names of those they replace."""
    table = sheet.table
    keys, used = {}, []
    if animal := find_animals(table, options.get("id")):
        keys["id"] = as_text(table[animal])
        account.recognised["id"] = animal
        used.append(animal)
        names = pd.Series(keys["id"].unique(), dtype="string").dropna()
        folded = names.str.normalize("NFKC").str.casefold()
        if len(alike := names[folded.duplicated(keep=False)]):
            account.cautions.append(f"{listed(alike)} were kept as different animals, though spelled much alike.")
    elif needs_animal:
        keys["id"] = as_text(pd.Series(sheet.animal, table.index))
        account.remarks.append("No column names the animal, so each file or table is one animal.")
    if columns := find_times(table, options):
        if is_index(table, columns, options):
            keys["time"] = table[columns[0]]
        else:
            keys["time"] = read_times(table, columns, keys.get("id"), options, account)
        account.recognised["time"] = " + ".join(columns)
        used += columns if len(columns) == 1 else []
    elif not options.get("time"):
        _note_unused_times(table, keys.get("id"), account)
    for role in ("id", "time"):
        if role not in account.recognised and not options.get(role) and (column := column_for(table, role)):
            account.cautions.append(
                f"Column {column!r} is blank or only numbers the rows, so it was not used as the {role}."
            )
    return keys, used


def _note_unused_times(table: pd.DataFrame, animals: pd.Series | None, account: Account) -> None:
    """Point out a count of years, days or hours which shows that the rows are not evenly spaced and in order."""
    for name, column in table.select_dtypes("number").items():
        if re.search("year|week|day|hour|minute|second|time|date|frame|elapsed", name_key(str(name))):
            gaps = (column if animals is None else column.groupby(animals)).diff().dropna().to_numpy(float)
            if len(gaps) > 1 and ((gaps < 0).all() or (gaps.min() > 0 and gaps.max() > 1.5 * gaps.min())):
                account.cautions.append(
                    f"The rows were taken as evenly spaced and in order, though column {name!r} is not. "
                    f"If it is the time, use {option('time', str(name))}."
                )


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
    columns = find_coordinates(table, options)
    if columns is None:
        raise DataError(
            f"No coordinates were recognised in {listed(table, 40)}. "
            f"Name them with {option('x', 'COLUMN')} and {option('y', 'COLUMN')}."
        )
    keys, used = _keys(sheet, options, account, needs_animal=True)
    positions = read_positions(sheet, columns, options, account)
    account.recognised |= dict(zip(("x", "y") if positions.is_projected else positions.axes, columns, strict=True))
    errors, replaced = fix_errors(table, positions, account)
    used += replaced + ([] if positions.is_projected else list(columns))
    tracks = _led_by(keys | positions.axes | errors, table.drop(columns=used), _RESERVED)
    tracks = _with_keys(tracks, account)
    if "time" in tracks and pd.api.types.is_numeric_dtype(tracks["time"]):
        tracks = _ordered_by_index(tracks, account.recognised["time"], options, account)
    return _without_failures(tracks, account)


def _ordered_by_index(tracks: pd.DataFrame, name: str, options: ReadOptions, account: Account) -> pd.DataFrame:
    """A time with no unit can still order the rows, if it shows no gap."""
    tracks = in_order(tracks)
    gaps = np.diff(as_numbers(tracks["time"]))[tracks["id"].duplicated().to_numpy()[1:]]
    if len(gaps) and not (gaps[0] > 0 and np.allclose(gaps, gaps[0], rtol=0.01, atol=0)):
        read_times(tracks.rename(columns={"time": name}), [name], None, options, account)
    return set_aside(tracks, ["time"])


def _without_failures(tracks: pd.DataFrame, account: Account) -> pd.DataFrame:
    axes = axes_of(tracks)
    failures = {"no position (a failed fix)": tracks[axes[0]].isna().to_numpy()}
    if visible := column_for(tracks, "visible"):
        failures["marked as not visible, which is how Movebank flags outliers"] = _says(tracks, [visible], False)
    else:
        is_outlier, is_valid = (_says(tracks, columns_for(tracks, role), True) for role in ("outlier", "not_outlier"))
        failures["marked as an outlier"] = is_outlier & ~is_valid
    if "argos_class" in tracks:
        failures["Argos class Z, an invalid position"] = tracks["argos_class"].isin(["Z"]).to_numpy()
    failed = np.zeros(len(tracks), bool)
    for reason, rows in failures.items():
        if "time" in tracks:
            account.leave_out(tracks, rows & ~failed, reason)
        elif (rows & ~failed).any():
            account.cautions.append(f"{counted(int((rows & ~failed).sum()), 'row')} stayed empty: {reason}.")
        failed |= rows
    if "time" in tracks:
        return in_order(tracks, ~failed)
    account.remarks.append("There are no times, so each animal's rows are taken as evenly spaced and in order.")
    # With no times, only its row shows that a fix was missed.
    return in_order(tracks.assign(**{axis: tracks[axis].mask(failed) for axis in axes}))


def _says(table: pd.DataFrame, columns: list[str], truth: bool) -> Booleans:
    """Which rows have this truth value in any of the columns."""
    spellings = ["true", "t", "1"] if truth else ["false", "f", "0"]
    found = np.zeros(len(table), bool)
    for _, values in table[columns].items():
        found |= (values == truth if values.dtype == bool else as_text(values).str.lower().isin(spellings)).to_numpy()
    return found


def _stacked(parts: list[pd.DataFrame], sheets: list[Sheet]) -> pd.DataFrame:
    names = pd.Series([sheet.name for sheet in sheets if not column_for(sheet.table, "id")])
    if names.duplicated().any():
        raise DataError(
            f"Two files are called {names[names.duplicated()].iloc[0]!r} and name no animal, so they would "
            "become one track. Rename the files, or add an `id` column."
        )
    return parts[0] if len(parts) == 1 else in_order(pd.concat(parts))


def _refuse_mingled_animals(tracks: pd.DataFrame, account: Account) -> None:
    """With no animal column recognised, look for one under another name: its groups are the smoother tracks."""
    sample = tracks.dropna(subset=axes_of(tracks))[:100_000]
    points = points_of(sample)
    if len(sample) < 6:
        return
    lengths = apart(points[:, 1:], points[:, :-1])
    usual = np.quantile(lengths, 0.75)
    for name, groups, labels in _groupings(sample, account):
        order = np.argsort(groups, kind="stable")
        within = apart(points[:, order[1:]], points[:, order[:-1]])[np.diff(groups[order]) == 0]
        mingled = np.quantile(within, 0.75) < usual / 3
        # A burst starts a segment anyway, and so does a gap in time.
        is_burst = bool(column_for([name], "burst"))
        leaps = np.median(lengths[np.diff(groups) != 0]) > 2 * np.quantile(within, 0.99)
        if mingled or (leaps and not is_burst and "time" not in sample):
            raise DataError(
                f"The track jumps between the groups of column {name!r} ({listed(labels, 3)}). If they are animals, "
                f"use {option('id', name)}. If this is one animal, use {option('id', 'none')}."
            )
        if not is_burst:
            _note_blocks(name, groups, sample.index, account)


def _groupings(table: pd.DataFrame, account: Account) -> Iterator[tuple[str, Integers, pd.Index]]:
    """The columns that could name animals, each with its rows' groups and their labels."""
    time_columns = account.recognised.get("time", "").split(" + ")
    for name in table.columns.difference([*_RESERVED, *time_columns], sort=False):
        if table[name].dtype.kind not in "fbM" and np.isscalar(table[name].iloc[0]):
            groups, labels = pd.factorize(table[name].astype(str))
            if 1 < len(labels) <= len(table) / 3:
                yield name, groups, labels


def _note_blocks(name: str, groups: Integers, places: pd.Index, account: Account) -> None:
    if np.count_nonzero(np.diff(groups[np.argsort(places, kind="stable")])) == groups.max():
        account.cautions.append(
            f"All rows were taken as one animal. If column {name!r} names animals, use {option('id', name)}."
        )
