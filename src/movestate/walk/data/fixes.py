"""Check a table of fixes, and decide which rows the walk can use."""

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Complexes, Floats
from movestate.common.columns import numbers_in
from movestate.common.errors import DataError
from movestate.common.wording import counted, listed
from movestate.geo.surfaces import Globe, Plane
from movestate.tracks.coordinates import axes_of
from movestate.tracks.reading import as_tracks
from movestate.tracks.times import parse_times


def clean(fixes: pd.DataFrame) -> tuple[pd.DataFrame, Booleans, list[str]]:
    """The table sorted by animal and time, which of its rows are usable, and why the others are not."""
    fixes, account = _recognised(fixes)
    table = fixes.assign(time=parse_times(fixes["time"]))
    measured = [*axes_of(table), *table.columns.intersection(["x_scale", "y_scale"])]
    for column in measured:
        table[column] = numbers(table, column)
    table = table.sort_values(["id", "time", *measured], ignore_index=True)

    points = complex_points(table)
    complete = np.isfinite(points) & table[["id", "time"]].notna().all(axis=1).to_numpy()
    if "lat" in measured and np.any((np.abs(points.imag) > 90) | (np.abs(points.real) > 360), where=complete):
        raise DataError("`lon` and `lat` must be degrees. Name planar coordinates `x` and `y`.")
    if not complete.any():
        raise DataError("No fix has an animal, a time and a position.")
    # The same message received twice is not twice the evidence.
    repeated = complete & table.duplicated(["id", "time", *measured]).to_numpy()
    reasons = {"no animal, time or position": ~complete, "an exact repeat of another": repeated}
    notes = [f"Left out {counted(int(rows.sum()), 'fix')}: {why}." for why, rows in reasons.items() if rows.any()]
    return table, complete & ~repeated, account.alerts() + notes


def _recognised(fixes: pd.DataFrame) -> tuple[pd.DataFrame, Account]:
    """With `id`, `time` and coordinates under those names. Columns that have them already are trusted."""
    if not hasattr(fixes, "columns"):
        raise DataError("The walk takes a table of fixes, as `read_tracks` or `locate` returns it.")
    account = Account()
    if not (isinstance(fixes, pd.DataFrame) and {"time", *axes_of(fixes)} <= set(fixes)):
        fixes = as_tracks(fixes, account)
    if "time" not in fixes or pd.api.types.is_numeric_dtype(fixes["time"]):
        raise DataError(
            f"The walk needs dates and times, not numbers, in a column `time`; the table has {listed(fixes, 40)}. "
            "`read_tracks` converts them."
        )
    fixes = fixes.reset_index(drop=True)
    if "id" not in fixes:
        animals = as_tracks(fixes, Account())["id"]
        fixes = fixes.assign(id=animals if animals.nunique() > 1 else "1")
    return fixes, account


def complex_points(fixes: pd.DataFrame) -> Complexes:
    """Positions as complex numbers."""
    return np.ascontiguousarray(fixes[axes_of(fixes)], float).view(complex)[:, 0]


def surface_of(fixes: pd.DataFrame) -> Plane:
    return Globe() if "lon" in axes_of(fixes) else Plane()


def numbers(fixes: pd.DataFrame, column: str) -> Floats:
    """A column as floats, all missing if it is absent."""
    return numbers_in(fixes[column]) if column in fixes else np.full(len(fixes), np.nan)
