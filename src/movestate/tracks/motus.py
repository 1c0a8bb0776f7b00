"""From detections by Motus radio towers to fixes with errors."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats
from movestate.common.durations import parse_interval
from movestate.common.errors import DataError
from movestate.common.wording import counted, listed
from movestate.geo.geodesy import destination, from_space, in_space
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import column_for, columns_for, name_key
from movestate.io.tables import Sheet, read_sheets
from movestate.tracks.options import ReadOptions, SpellingOptions, check_options
from movestate.tracks.roles.instants import read_times

_NEEDED = {
    "tag": "tagDeployID",
    "detection_time": "ts",
    "signal": "sig",
    "receiver_lon": "recvDeployLon",
    "receiver_lat": "recvDeployLat",
}
_ALL_ROUND = "omni|whip|monopole|dipole"
_NUMBERS = ["signal", "bearing", "run_length"]
_TEXTS = ["receiver", "antenna_type"]
_LONGEST_FALSE_RUN = 3
_WEAKEST_WEIGHT = 1e-6


def read_detections(source: Any, **options: Unpack[SpellingOptions]) -> pd.DataFrame:
    """Read Motus detections from a `.motus` database, a table in a file, a data frame, or a list of these.

    The columns are `id`, `time` (UTC), `receiver_lon`, `receiver_lat`, `signal`, `bearing`, `run_length`, `receiver`,
    `antenna_type` and `rejected`. No row is dropped here: `rejected` says why `locate` will leave one out, and is
    empty for the rest. Edit it to filter differently. The options are those of `read_tracks` for times and numbers.

    >>> heard = {"tagDeployID": 7, "ts": [1.7e9], "sig": -70, "recvDeployLon": 8, "recvDeployLat": 54, "antBearing": 0}
    >>> ms.read_detections(pd.DataFrame(heard | {"runLen": 2}))["rejected"].tolist()
    ['probably false, in a run of 3 or fewer']
    """
    check_options(options, SpellingOptions)
    account = Account()
    detections = detections_from(read_sheets(source, account, options), cast(ReadOptions, options), account)
    account.tell()
    return detections


def detections_from(sheets: list[Sheet], options: ReadOptions, account: Account) -> pd.DataFrame:
    detections = pd.concat([_detections(sheet.table, options, account) for sheet in sheets], ignore_index=True)
    return detections.sort_values(["id", "time"], kind="stable", ignore_index=True)


def locate(
    detections: pd.DataFrame, antenna_range: float | Mapping[str, float] = 12, interval: Any = "2min"
) -> pd.DataFrame:
    """One fix for each animal and `interval`: the mean of its detections' places, weighted by signal strength.

    `antenna_range` is in km, for all antennas or by type, as in {"yagi-5": 10, "yagi-6": 12}. A detection is placed
    at half the range along its antenna's beam, or at the receiver if no antenna in the bin has a bearing. The result
    is a tracks table with `x_scale` and `y_scale` in km, and `xy_correlation`. One warning counts the detections
    left out.

    >>> heard = {"tagDeployID": 7, "ts": [1.7e9], "sig": -70, "recvDeployLon": 8, "recvDeployLat": 54, "antBearing": 0}
    >>> ms.locate(pd.DataFrame(heard))[["lon", "lat", "x_scale", "y_scale"]].round(2)
       lon    lat  x_scale  y_scale
    0  8.0  54.05      2.0      6.0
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
    # The error is R/2 along the beam and R/6 across it; with no beam, R/2 all round. The scales east and north are
    # those of Baldwin et al. (2018), and the correlation turns that ellipse along the beam.
    twice = 2 * np.radians(bearing)
    lean = np.cos(twice) / 6
    correlation = aimed * 4 * np.sin(twice) / np.sqrt(25 - 16 * np.cos(twice) ** 2)
    scales = ranges * np.where(aimed, [1 / 3 - lean, 1 / 3 + lean], 1 / 2)

    bins = valid.groupby(["id", "time"])
    weighted = pd.DataFrame((_weights(valid) * np.vstack([in_space(lon, lat), scales, correlation])).T)
    means = weighted.groupby(bins.ngroup().to_numpy()).sum().to_numpy().T
    fixes = bins.size().reset_index(name="n_detections")
    columns = zip(
        ["lon", "lat", "x_scale", "y_scale", "xy_correlation"], [*from_space(means[:3]), *means[3:]], strict=True
    )
    account.tell()
    return fixes[["id", "time"]].assign(**dict(columns), n_detections=fixes["n_detections"])


def receivers(detections: pd.DataFrame) -> pd.DataFrame:
    """`lon`, `lat`, `receiver` and `n_detections` of each place that made a usable detection.

    >>> heard = {"tagDeployID": 7, "ts": [1.7e9], "sig": -70, "recvDeployLon": 8, "recvDeployLat": 54, "antBearing": 0}
    >>> receivers(ms.read_detections(pd.DataFrame(heard)))[["lon", "lat", "n_detections"]]
       lon   lat  n_detections
    0  8.0  54.0             1
    """
    places = detections[detections["rejected"].isna()].groupby(["receiver_lon", "receiver_lat"])
    table = places.agg(receiver=("receiver", "first"), n_detections=("time", "size"))
    return table.rename_axis(["lon", "lat"]).reset_index()


def _detections(table: pd.DataFrame, options: ReadOptions, account: Account) -> pd.DataFrame:
    if missing := [name for role, name in _NEEDED.items() if not column_for(table, role)]:
        raise DataError(f"Motus detections need the columns {listed(missing)}. The table has {listed(table, 40)}.")

    def column(role: str) -> pd.Series:
        name = column_for(table, role)
        return table[name] if name else pd.Series(np.nan, table.index)

    found = pd.DataFrame(
        {
            "id": as_text(column("tag")),
            "time": _times(table, options),
            **_receiver_places(table),
            **{role: as_numbers(column(role)) for role in _NUMBERS},
            **{role: as_text(column(role)) for role in _TEXTS},
        }
    )
    # Stations enter a bearing, often 0, for antennas that point nowhere.
    found["bearing"] = found["bearing"].mask(
        found["antenna_type"].astype("string").str.contains(_ALL_ROUND, case=False, na=False)
    )
    for role, name in {"id": "tag", "time": "detection_time", "lon": "receiver_lon", "lat": "receiver_lat"}.items():
        account.recognised[role] = ", or else ".join(columns_for(table, name)[: 1 if role == "id" else 3])
    verdict = as_text(column("motus_filter")).str.lower()
    reasons = {
        "probably false, by motusFilter": verdict.isin(["0", "false"]),
        f"probably false, in a run of {_LONGEST_FALSE_RUN} or fewer": verdict.isna()
        & (found["run_length"] <= _LONGEST_FALSE_RUN),
        "it could be another tag's, by ambigID": np.nan_to_num(as_numbers(column("ambiguous_tag"))) != 0,
        "no tag deployment": found["id"].isna(),
        "no time": found["time"].isna(),
        "the receiver has no position": found["receiver_lon"].isna(),
    }
    rejected = pd.Series(None, found.index, dtype="string")
    for reason, rows in reasons.items():
        rejected = rejected.mask(rejected.isna() & rows, reason)
    if verdict.isna().all() and found["run_length"].isna().all():
        account.remarks.append("There is no motusFilter or runLen, so false detections could not be filtered.")
    if found["bearing"].isna().all():
        account.cautions.append("No detection has an antBearing, so each will be placed at its receiver.")
    return found.assign(rejected=rejected)


def _times(table: pd.DataFrame, options: ReadOptions) -> pd.Series:
    """Motus's correction of a receiver's faulty clock, and else the time that the receiver wrote."""
    names = columns_for(table, "detection_time")
    names = [
        name for name in names[: 2 if name_key(names[0]) == "tscorrected" else 1] if table[name].notna().any()
    ] or names
    first, *others = (read_times(table, [name], None, options, Account()) for name in names[:2])
    return first.fillna(others[0]) if others else first


def _receiver_places(table: pd.DataFrame) -> dict[str, Floats]:
    """The receiver's own GPS position where it has one, and else that of its deployment. 0 and 999 mean none."""
    places = np.full((2, len(table)), np.nan)
    for names in zip(columns_for(table, "receiver_lon"), columns_for(table, "receiver_lat"), strict=False):
        lon, lat = (as_numbers(table[name]) for name in names)
        is_new = np.isnan(places[0]) & (np.abs(lon) <= 360) & (np.abs(lat) <= 90) & ((lon != 0) | (lat != 0))
        places[:, is_new] = lon[is_new], lat[is_new]
    return {"receiver_lon": places[0], "receiver_lat": places[1]}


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
