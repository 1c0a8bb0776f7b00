"""From detections by Motus radio towers to fixes with errors."""

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from numbers import Real
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats
from movestate.common.durations import parse_interval
from movestate.common.errors import DataError
from movestate.common.limits import MAX_ROWS, check_limit
from movestate.common.wording import counted, listed
from movestate.geo.geodesy import destination, from_space, in_space
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import column_for, columns_for
from movestate.io.tables import read_sheets
from movestate.tracks.options import ReadOptions, SpellingOptions, check_options
from movestate.tracks.roles.keys import read_times

_NEEDED = {
    "tag": "tagDeployID",
    "detection_time": "ts",
    "signal": "sig",
    "receiver_lon": "recvDeployLon",
    "receiver_lat": "recvDeployLat",
}
_NUMBERS = ["receiver_lon", "receiver_lat", "signal", "bearing", "run_length"]
_TEXTS = ["receiver", "antenna_type"]
_LONGEST_FALSE_RUN = 3
_WEAKEST_WEIGHT = 1e-6


def read_detections(source: Any, **options: Unpack[SpellingOptions]) -> pd.DataFrame:
    """Read Motus detections from a `.motus` database, a table in a file, a data frame, or a list of these.

    The columns are `id`, `time` (UTC), `receiver_lon`, `receiver_lat`, `signal`, `bearing`, `run_length`, `receiver`,
    `antenna_type` and `rejected`. No row is dropped here: `rejected` says why `locate` will leave one out, and is
    empty for the rest. Edit it to filter differently. The options are those of `read_tracks` for times and numbers.
    """
    check_options(options, SpellingOptions)
    account = Account()
    items = source if isinstance(source, list | tuple) else [source]
    tables = [_database_table(Path(item)) if _is_database(item) else item for item in items]
    sheets = read_sheets(tables, account, options)
    detections = pd.concat(
        [_detections(sheet.table, cast(ReadOptions, options), account) for sheet in sheets], ignore_index=True
    )
    account.tell()
    return detections.sort_values(["id", "time"], kind="stable", ignore_index=True)


def locate(
    detections: pd.DataFrame, antenna_range: float | Mapping[str, float] = 12, interval: Any = "2min"
) -> pd.DataFrame:
    """One fix for each animal and `interval`: the mean of its detections' places, weighted by signal strength.

    `antenna_range` is in km, for all antennas or by type, as in {"yagi-5": 10, "yagi-6": 12}. A detection is placed
    at half the range along its antenna's beam, or at the receiver if no antenna in the bin has a bearing. The result
    is a tracks table with `x_scale` and `y_scale` in km. One warning counts the detections left out.
    """
    bin_width, account = parse_interval(interval), Account()
    if not isinstance(detections, pd.DataFrame) or "rejected" not in detections:
        detections = read_detections(detections)
    for reason, count in detections["rejected"].value_counts().items():
        account.cautions.append(f"Left out {counted(count, 'detection')}: {reason}.")
    valid = detections[detections["rejected"].isna()]
    if valid.empty:
        raise DataError(f"No detection is usable. {' '.join(account.cautions)}")
    valid = valid.assign(time=(valid["time"] + bin_width / 2).dt.floor(bin_width))
    # Beside an antenna that has a bearing, one that has none adds nothing but a pull towards the tower.
    valid = valid[valid["bearing"].notna() | (valid.groupby(["id", "time"])["bearing"].transform("count") == 0)]
    ranges = _ranges(valid["antenna_type"], antenna_range, account)

    aimed, bearing = valid["bearing"].notna().to_numpy(), valid["bearing"].fillna(0).to_numpy()
    lon, lat = destination(valid["receiver_lon"], valid["receiver_lat"], bearing, aimed * ranges / 2)
    # The error is R/2 along the beam and R/6 across it; with no beam, R/2 all round.
    lean = np.cos(2 * np.radians(bearing)) / 6
    scales = ranges * np.where(aimed, [1 / 3 - lean, 1 / 3 + lean], 1 / 2)

    bins = valid.groupby(["id", "time"])
    weighted = pd.DataFrame((_weights(valid) * np.vstack([in_space(lon, lat), scales])).T)
    means = weighted.groupby(bins.ngroup().to_numpy()).sum().to_numpy().T
    fixes = bins.size().reset_index(name="n_detections")
    columns = zip(["lon", "lat", "x_scale", "y_scale"], [*from_space(means[:3]), *means[3:]], strict=True)
    account.tell()
    return fixes[["id", "time"]].assign(**dict(columns), n_detections=fixes["n_detections"])


def receivers(detections: pd.DataFrame) -> pd.DataFrame:
    """`lon`, `lat`, `receiver` and `n_detections` of each place that made a usable detection."""
    places = detections[detections["rejected"].isna()].groupby(["receiver_lon", "receiver_lat"])
    table = places.agg(receiver=("receiver", "first"), n_detections=("time", "size"))
    return table.rename_axis(["lon", "lat"]).reset_index()


def _is_database(item: Any) -> bool:
    return isinstance(item, str | os.PathLike) and Path(item).suffix.lower() == ".motus"


def _database_table(path: Path) -> pd.DataFrame:
    try:
        with closing(sqlite3.connect(f"{path.expanduser().resolve().as_uri()}?mode=ro", uri=True)) as database:
            names = [column[0] for column in database.execute("SELECT * FROM alltags LIMIT 0").description]
            roles = [*_NEEDED, *_NUMBERS, *_TEXTS, "motus_filter", "ambiguous_tag"]
            wanted = dict.fromkeys(name.replace('"', '""') for role in roles for name in columns_for(names, role))
            selection = ", ".join(f'"{name}"' for name in wanted)
            table = pd.read_sql(f"SELECT {selection} FROM alltags LIMIT {MAX_ROWS + 1}", database)
    except (sqlite3.Error, pd.errors.DatabaseError) as error:
        raise DataError(f"Cannot read {path} as a Motus database: {error}.") from error
    check_limit(len(table), MAX_ROWS, "Detections", "Export some of the tags to a CSV file.")
    return table


def _detections(table: pd.DataFrame, options: ReadOptions, account: Account) -> pd.DataFrame:
    if missing := [name for role, name in _NEEDED.items() if not column_for(table, role)]:
        raise DataError(f"Motus detections need the columns {listed(missing)}. The table has {listed(table, 40)}.")

    def column(role: str) -> pd.Series:
        name = column_for(table, role)
        return table[name] if name else pd.Series(np.nan, table.index)

    found = pd.DataFrame(
        {
            "id": as_text(column("tag")),
            "time": read_times(table, columns_for(table, "detection_time")[:1], None, options, Account()),
            **{role: as_numbers(column(role)) for role in _NUMBERS},
            **{role: as_text(column(role)) for role in _TEXTS},
        }
    )
    lon, lat = found["receiver_lon"], found["receiver_lat"]
    verdict = as_text(column("motus_filter")).str.lower()
    reasons = {
        "probably false, by motusFilter": verdict.isin(["0", "false"]),
        f"probably false, in a run of {_LONGEST_FALSE_RUN} or fewer": verdict.isna()
        & (found["run_length"] <= _LONGEST_FALSE_RUN),
        "no tag deployment": found["id"].isna(),
        "no time": found["time"].isna(),
        "the receiver has no position": ~((lon.abs() <= 360) & (lat.abs() <= 90)) | ((lon == 0) & (lat == 0)),
    }
    rejected = pd.Series(None, found.index, dtype="string")
    for reason, rows in reasons.items():
        rejected = rejected.mask(rejected.isna() & rows, reason)
    if verdict.isna().all() and found["run_length"].isna().all():
        account.remarks.append("There is no motusFilter or runLen, so false detections could not be filtered.")
    if found["bearing"].isna().all():
        account.cautions.append("No detection has an antBearing, so each will be placed at its receiver.")
    if ambiguous := int((column("ambiguous_tag").notna() & rejected.isna()).sum()):
        account.cautions.append(f"{counted(ambiguous, 'detection')} could belong to another tag: see ambigID.")
    return found.assign(rejected=rejected)


def _ranges(types: pd.Series, given: float | Mapping[str, float], account: Account) -> Floats:
    stated = list(given.values()) if isinstance(given, Mapping) else [given]
    if not stated or not all(isinstance(km, Real) and 0 < float(km) <= 500 for km in stated):
        raise DataError(f"An antenna's range is a positive number of km, up to 500, not {given!r}.")
    if not isinstance(given, Mapping):
        return np.full(len(types), float(given))
    by_type = {str(name).lower(): float(km) for name, km in given.items()}
    ranges: Floats = types.str.lower().map(by_type).to_numpy(float, na_value=np.nan)
    unlisted = np.isnan(ranges)
    names = listed(types[unlisted].fillna("blank").unique())
    if unlisted.all():
        raise DataError(f"The ranges are for {listed(given)}, but the antennas are {names}.")
    if unlisted.any():
        account.cautions.append(f"Antennas of type {names} were given the longest range, {max(stated):g} km.")
    return np.where(unlisted, max(stated), ranges)


def _weights(binned: pd.DataFrame) -> Floats:
    """The signal above the animal's weakest, as shares of each bin. Kinds of receiver share it by their numbers."""
    table = binned.assign(is_lotek=_is_lotek(binned))
    weakest = table.groupby(["id", "is_lotek"])["signal"].transform("min")
    table["strength"] = (table["signal"] - weakest).fillna(0) + _WEAKEST_WEIGHT
    alike = table.groupby(["id", "time", "is_lotek"])["strength"].transform("mean")
    weights: Floats = (table["strength"] / alike / table.groupby(["id", "time"])["id"].transform("size")).to_numpy()
    return weights


def _is_lotek(detections: pd.DataFrame) -> Booleans:
    """Lotek receivers give whole numbers from 0 to 255, which shows where they have no name. Others give dB."""
    signal, name = detections["signal"], detections["receiver"]
    could_be = signal.isna() | ((signal >= 0) & (signal % 1 == 0))
    seems = could_be.groupby([detections[key] for key in ("id", "receiver_lon", "receiver_lat")]).transform("all")
    is_named = name.str.match("lotek|sg-|ctt-", case=False, na=False)
    return np.asarray(np.where(is_named, name.str.match("lotek", case=False, na=False), seems), bool)
