"""Observed behaviours, joined to the rows of a decoded table."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Floats, Integers
from movestate.common.columns import numbers_in
from movestate.common.durations import parse_interval
from movestate.common.errors import DataError
from movestate.common.wording import listed
from movestate.io.names import column_for, name_key
from movestate.tracks.roles.clocks import find_times
from movestate.tracks.roles.instants import read_times
from movestate.tracks.times import parse_times, seconds_of

_HEADINGS = {
    "label": ("label", "behaviour", "behavior", "activity", "observed"),
    "start": ("start", "starttime", "begin", "from"),
    "end": ("end", "endtime", "stop", "stoptime", "to"),
}


class Joined(NamedTuple):
    rows: Integers
    """Places in the decoded table."""
    labels: pd.Series
    """What was observed on each."""
    n_unused: int = 0
    """Observations that met no row."""
    n_conflicts: int = 0
    """Rows left out because intervals with different labels cover them."""


def join_by_row(decoded: pd.DataFrame, labels: Any) -> Joined:
    """A series is aligned by its index, and anything else by its order."""
    if isinstance(labels, pd.Series) and not labels.index.equals(decoded.index):
        if not (decoded.index.is_unique and labels.index.isin(decoded.index).all()):
            raise DataError("The labels' index is not that of the decoded rows. Give a table with id, time and label.")
        rows = decoded.index.get_indexer(labels.index)
    elif np.ndim(labels) != 1 or len(labels) != len(decoded):
        raise DataError(f"Give one label for each of the {len(decoded):,} rows, or a table with id, time and label.")
    else:
        rows = np.arange(len(decoded))
    labels = _cleaned(pd.Series(labels))
    return Joined(rows[labels.notna().to_numpy()], labels.dropna())


def join_by_time(
    decoded: pd.DataFrame, table: pd.DataFrame, column: str | None, tolerance: Any, timezone: str | None
) -> Joined:
    """A point goes to the animal's nearest row, and an interval covers the rows from its start until its end."""
    if "time" not in decoded:
        raise DataError("The result has no times, so give one label for each of its rows, or the name of a column.")
    table, dated = table.reset_index(drop=True), decoded["time"].dtype.kind == "M"
    animal = "id" if "id" in table else column_for(table, "id")
    ends = [name for role in ("start", "end") for name in _headed(table, role)[:1]]
    keys = ends if len(ends) == 2 else find_times(table, {}, Account(), is_series=not dated)
    if not keys:
        raise DataError(f"The labels need a `time`, or a `start` and an `end`. They have {listed(table)}.")
    labels = _cleaned(table[_label_column(table, column, [*keys, animal])])
    table, labels = table[labels.notna()], labels.dropna()
    if table.empty:
        return Joined(np.arange(0), labels)

    def clock(columns: list[str]) -> Floats:
        if not dated:
            return numbers_in(table[columns[0]])
        return seconds_of(
            read_times(table, columns, table[animal] if animal else None, {"timezone": timezone}, Account())
        )

    times = seconds_of(parse_times(decoded["time"])) if dated else numbers_in(decoded["time"])
    animals = _by_animal(decoded, times, table[animal] if animal else None, len(table))
    if len(ends) == 2:
        return _cover(animals, times, clock(ends[:1]), clock(ends[1:]), labels)
    if tolerance is not None:
        tolerance = parse_interval(tolerance).total_seconds() if dated else float(tolerance)
    return _nearest(animals, times, clock(keys), labels, tolerance)


def _headed(table: pd.DataFrame, role: str) -> list[str]:
    return [column for column in table if name_key(str(column)) in _HEADINGS[role]]


def _label_column(table: pd.DataFrame, asked: str | None, keys: list[str | None]) -> str:
    others = [column for column in table if column not in keys]
    found = [asked] if asked is not None else _headed(table, "label") or others
    if len(found) != 1 or found[0] not in table:
        raise DataError(f"Say which column holds the labels with column=. The choices are {listed(others)}.")
    return found[0]


def _cleaned(labels: pd.Series) -> pd.Series:
    """Without the spaces that spreadsheets leave, and with blanks missing."""
    codes, values = pd.factorize(labels)
    tidy = [(value.strip() or None) if isinstance(value, str) else value for value in values.tolist()]
    return pd.Series(np.array([*tidy, None], dtype=object)[codes], labels.index, dtype=object)


def _by_animal(
    decoded: pd.DataFrame, times: Floats, animals: pd.Series | None, n_labels: int
) -> Iterator[tuple[Integers, Integers]]:
    """Each animal's rows in time order, and its observations. Animal 8 is animal "8" and animal 8.0."""
    if animals is None or "id" not in decoded:
        if max(0 if each is None else each.nunique() for each in (animals, decoded.get("id"))) > 1:
            raise DataError("There are several animals, so both the labels and the result need an `id` column.")
        yield np.argsort(times, kind="stable"), np.arange(n_labels)
        return
    ours, theirs = (
        each.groupby(each.astype(str).str.strip().str.removesuffix(".0").to_numpy()).indices
        for each in (decoded["id"], animals)
    )
    if not ours.keys() & theirs.keys():
        raise DataError(f"The labels are of animals {listed(theirs)}, but the result is of {listed(ours)}.")
    for name, rows in ours.items():
        if name in theirs:
            yield rows[np.argsort(times[rows], kind="stable")], theirs[name]


def _nearest(
    animals: Iterator[tuple[Integers, Integers]], times: Floats, at: Floats, labels: pd.Series, tolerance: float | None
) -> Joined:
    found = np.full(len(at), -1)
    for rows, own in animals:
        seen = times[rows]
        reach = tolerance if tolerance is not None else np.median(np.diff(seen)) / 2 if len(seen) > 1 else 0
        nearest = np.searchsorted((seen[1:] + seen[:-1]) / 2, at[own])
        found[own] = np.where(np.abs(seen[nearest] - at[own]) <= reach, rows[nearest], -1)
    return Joined(found[found >= 0], labels[found >= 0], int(np.count_nonzero(found < 0)))


def _cover(
    animals: Iterator[tuple[Integers, Integers]], times: Floats, starts: Floats, ends: Floats, labels: pd.Series
) -> Joined:
    if (wrong := ~(starts <= ends)).any():
        raise DataError(f"Row {labels.index[wrong][0] + 1} of the labels lacks a start or an end, or ends first.")
    codes, names = pd.factorize(labels)
    n_labels, found, n_used = np.zeros(len(times), dtype=int), np.zeros(len(times), dtype=int), 0
    for rows, own in animals:
        first, last = np.searchsorted(times[rows], [starts[own], ends[own]])
        n_used += int(np.count_nonzero(last > first))
        for code in np.unique(codes[own]):
            opened, closed = (np.bincount(edge[codes[own] == code], minlength=len(rows) + 1) for edge in (first, last))
            covered = rows[np.cumsum(opened - closed)[:-1] > 0]
            n_labels[covered] += 1
            found[covered] = code
    rows = np.flatnonzero(n_labels == 1)
    return Joined(rows, pd.Series(names[found[rows]]), len(labels) - n_used, int(np.count_nonzero(n_labels > 1)))
