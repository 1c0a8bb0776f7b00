"""Time budgets: shares of time, numbers of bouts and their lengths, from drawn sequences of states."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.columns import side_by_side
from movestate.common.errors import DataError
from movestate.results.timeline import HOUR, Timeline, quantiles, run_starts, with_limits

MAX_GROUPS = 100_000


class Groups(NamedTuple):
    keys: pd.DataFrame
    """A row for each group."""
    of_row: Integers

    @classmethod
    def of(cls, columns: pd.DataFrame) -> "Groups":
        """The distinct rows of a table. With no columns, all rows are one group."""
        if not len(columns.columns):
            return cls(pd.DataFrame(index=[0]), np.zeros(len(columns), np.int64))
        grouped = columns.reset_index(drop=True).groupby(list(columns), dropna=False, observed=True)
        if grouped.ngroups > MAX_GROUPS:
            names = ", ".join(map(str, columns))
            raise DataError(f"{names} makes {grouped.ngroups:,} groups; the limit is {MAX_GROUPS:,}.")
        return cls(grouped.size().index.to_frame(index=False), grouped.ngroup().to_numpy(np.int64, copy=True))

    def sums(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.of_row, values, len(self.keys)), float)

    def beside(self, columns: pd.DataFrame) -> pd.DataFrame:
        """The keys, each repeated for its equal share of rows, and then the columns."""
        keys = self.keys.iloc[np.arange(len(self.keys)).repeat(len(columns) // len(self.keys))]
        return side_by_side(keys, columns)


class Budget:
    """Tallies one sequence of states at a time, so that the sequences need not be kept.

    `by` has the grouping columns, on the timeline's rows. With `in_rows`, shares are of rows and not of time,
    and the table also has `rows` and `bout_length`.
    """

    def __init__(self, timeline: Timeline, by: pd.DataFrame, n_states: int, in_rows: bool = False) -> None:
        self.timeline, self.groups, self.n_states, self.in_rows = timeline, Groups.of(by), n_states, in_rows
        self._opens = timeline.opens | (np.diff(self.groups.of_row, prepend=-1) != 0)
        self._first_cells, self._hours = self.groups.of_row * n_states, timeline.lengths
        self._elapsed = np.append(0, np.cumsum(timeline.end - timeline.start))

    def tally(self, states: Integers) -> Floats:
        """Rows, hours and bouts, [3, groups * states], of one sequence of states from 0."""
        firsts, size = run_starts(states, self._opens), len(self.groups.keys) * self.n_states
        cells, edges = self._first_cells[firsts] + states[firsts], np.append(firsts, len(states))
        counted = np.diff(edges), np.diff(self._elapsed[edges]) / self.timeline.unit, None
        return np.stack([np.bincount(cells, weights, size) for weights in counted])

    def table(self, tallies: Iterable[Floats], level: float, probabilities: Floats | None = None) -> pd.DataFrame:
        """A row for each group and state. Exact `probabilities`, [states, rows], make `share` free of chance."""
        rows, hours, bouts = np.stack(list(tallies), axis=1)
        weights = np.ones(len(self._hours)) if self.in_rows else self._hours
        sizes = self.groups.sums(weights).repeat(self.n_states)
        shares = (rows if self.in_rows else hours) / sizes
        share = shares.mean(axis=0)
        if probabilities is not None:
            share = np.stack([self.groups.sums(weights * each) for each in probabilities], axis=1).ravel() / sizes

        def per_bout(name: str, totals: Floats) -> dict[str, Floats]:
            # A state that no path visits has bouts of length 0.
            drawn = np.where(bouts > 0, totals / np.maximum(bouts, 1), np.where(bouts.any(axis=0), np.nan, 0))
            return with_limits(name, quantiles(drawn, [0.5])[0], drawn, level)

        table = pd.DataFrame({"state": np.tile(np.arange(self.n_states) + 1, len(self.groups.keys))})
        if self.in_rows:
            table["rows"] = sizes.astype(np.int64)
        columns = with_limits("share", share, shares, level) | with_limits("bouts", bouts.mean(axis=0), bouts, level)
        if self.in_rows:
            columns |= per_bout("bout_length", rows)
        if self.timeline.dated:
            followed = self.groups.sums(self._hours)
            columns |= per_bout("bout_duration", hours)
            columns["hours"] = followed.repeat(self.n_states)
            columns["coverage"] = (followed / self._spans()).repeat(self.n_states)
        return self.groups.beside(table.assign(**columns))

    def _spans(self) -> Floats:
        """For each group, the hours from first row to last of the animals in it."""
        animals = pd.factorize(self.timeline.ids, use_na_sentinel=False)[0]
        firsts = np.flatnonzero(np.diff(animals, prepend=-1))
        spans = (
            np.maximum.reduceat(self.timeline.end, firsts) - np.minimum.reduceat(self.timeline.start, firsts)
        ) / HOUR
        groups, members = np.divmod(np.unique((self.groups.of_row * len(spans) + animals)[self._opens]), len(spans))
        return np.asarray(np.bincount(groups, spans[members]), float)
