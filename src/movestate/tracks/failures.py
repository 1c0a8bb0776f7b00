"""Rows of a tracks table that are no usable fix."""

import re

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans
from movestate.common.rows import in_order
from movestate.common.wording import counted
from movestate.io.cells import cell_text
from movestate.io.names import column_for, columns_for
from movestate.tracks.coordinates import axes_of

_FAILED = "no position (a failed fix)"
# Sensors whose rows may carry the last known position, or none. The number is Movebank's for acceleration.
_NO_FIX = "(?i)accel|accessory|baromet|magnet|gyro|orient|heart|tdr|locator.(raw|twilight)|^sen(sors)?(_|$)|^2365683$"


def without_failures(tracks: pd.DataFrame, keep_failed: bool, account: Account) -> pd.DataFrame:
    """The rows in order, less those that failed. Where there are no times, these stay with no coordinates."""
    axes, is_timed = axes_of(tracks), "time" in tracks
    failed, is_emptied = np.zeros(len(tracks), bool), np.zeros(len(tracks), bool)
    for reason, rows in _failures(tracks).items():
        rows = rows & ~failed
        failed |= rows
        if is_timed and not (keep_failed and reason == _FAILED):
            account.leave_out(tracks, rows, reason)
        elif rows.any():
            is_emptied |= rows
            notes = account.remarks if is_timed else account.cautions
            notes.append(f"{counted(int(rows.sum()), 'row')} stayed empty: {reason}.")
    if not is_timed:
        account.remarks.append("There are no times, so each animal's rows are taken as evenly spaced and in order.")
    if is_emptied.any():
        tracks = tracks.assign(**{axis: tracks[axis].mask(is_emptied) for axis in axes})
    return in_order(tracks, ~failed | is_emptied)


def _failures(tracks: pd.DataFrame) -> dict[str, Booleans]:
    """Rows by the reason. The first reason that a row has is the one that counts."""
    failures = {"from a sensor that takes no fixes": _match(tracks, columns_for(tracks, "sensor"), _NO_FIX)}
    # Only e-obs status A has a position. B, C and D have a time at most.
    is_invalid = _match(tracks, columns_for(tracks, "fix_status"), "^[BCD]$")
    failures[_FAILED] = tracks[axes_of(tracks)[0]].isna().to_numpy() | is_invalid
    if visible := column_for(tracks, "visible"):
        failures["marked as not visible, which is how Movebank flags outliers"] = _says(tracks, [visible], False)
    else:
        is_outlier, is_valid = (_says(tracks, columns_for(tracks, role), True) for role in ("outlier", "not_outlier"))
        failures["marked as an outlier"] = is_outlier & ~is_valid
    if "argos_class" in tracks:
        failures["Argos class Z, an invalid position"] = tracks["argos_class"].isin(["Z"]).to_numpy()
    return failures


def _says(table: pd.DataFrame, columns: list[str], truth: bool) -> Booleans:
    return _match(table, columns, "(?i)^(true|t|1)$" if truth else "(?i)^(false|f|0)$")


def _match(table: pd.DataFrame, columns: list[str], pattern: str) -> Booleans:
    """Which rows match in any of these columns, which have few distinct values."""
    found = np.zeros(len(table), bool)
    for name in columns:
        if labels := [label for label in table[name].unique() if re.search(pattern, cell_text(label).strip())]:
            found |= table[name].isin(labels).to_numpy(bool)
    return found
