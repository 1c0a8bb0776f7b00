"""Time cut into spells, each of which belongs to one group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.common.errors import DataError
from movestate.common.wording import listed
from movestate.results.timeline import Timeline, instants, microseconds
from movestate.tracks.times import parse_zone
from movestate.walk.paths.moments import Moments, last_at_or_before, merged, multiples
from movestate.walk.paths.sampler import Sampler

By = str | Sequence[str] | None
CALENDAR = {"hour": "1h", "day": "1D", "month": "28D", "year": "365D"}
"""The groups that are made from the time, and the shortest span of each."""


class Spells(NamedTuple):
    middles: Moments
    timeline: Timeline
    keys: pd.DataFrame


class Grouping:
    """`by` names `id`, columns of the fixes, or parts of the calendar in `timezone`."""

    def __init__(self, sampler: Sampler, by: By, timezone: str | None) -> None:
        self.segments, fixes = sampler.segments, sampler.source.fixes
        self.names = list(dict.fromkeys([by] if isinstance(by, str) else by or ()))
        self.zone = parse_zone(timezone) or "UTC"
        if unknown := [name for name in self.names if name not in {*fixes, *CALENDAR, "segment"}]:
            raise DataError(
                f"Nothing is called {listed(unknown)}. `by` takes {listed(CALENDAR)}, "
                f"and the columns of the fixes: {listed(fixes, 40)}."
            )
        self.calendar = [name for name in self.names if name in CALENDAR and name not in fixes]
        columns = [name for name in self.names if name not in {*self.calendar, "id", "segment"}]
        animals = self.segments.animals.get_indexer(fixes["id"])
        times = microseconds(fixes["time"])
        order = np.lexsort([times, animals])[(animals < 0).sum() :]
        self._values = fixes[columns].iloc[order].reset_index(drop=True)
        self._animals, self._times = animals[order], times[order]

    @property
    def midnight(self) -> int:
        """The one that begins the first day of the tracks."""
        clock = instants([self.segments.first.min()]).dt.tz_convert(self.zone).iloc[0]
        return int(
            self.segments.first.min() - (clock.tz_localize(None) - clock.tz_localize(None).normalize()).value // 1000
        )

    def cuts(self, first: Integers, last: Integers, animals: Integers) -> tuple[Integers, Integers]:
        """The times in some spans of animals at which the group can change, and the span of each."""
        found = [(np.arange(len(first)), first), (np.arange(len(first)), last)]
        if self.calendar:
            # Every zone is a whole number of quarters of an hour from UTC.
            spans, times = multiples(first, last, pd.Timedelta("15min"))
            changes = _changes(pd.DataFrame({name: self._dated(name, times) for name in self.calendar}))
            changes[:1] = True
            changes |= np.diff(spans, prepend=-1) != 0
            found.append((spans[changes], times[changes]))
        after = np.flatnonzero(_changes(self._values) & (np.diff(self._animals, prepend=-1) == 0))
        times = (self._times[after - 1] + self._times[after]) // 2
        spans = last_at_or_before(animals, first, self._animals[after], times)
        inside = (spans >= 0) & (animals[spans] == self._animals[after]) & (times < last[spans])
        spans, times = map(np.concatenate, zip(*found, (spans[inside], times[inside]), strict=True))
        return spans, times

    def keys(self, moments: Moments) -> pd.DataFrame:
        """The group of each moment. A column of the fixes takes the value of the animal's nearest fix."""
        table = self.segments.labels.iloc[moments.segment].reset_index(drop=True)
        if len(self._values.columns):
            is_first = np.diff(self._animals, prepend=-1) != 0
            reach = np.where(is_first, np.iinfo(np.int64).min, (self._times + np.roll(self._times, 1)) // 2)
            rows = last_at_or_before(self._animals, reach, self.segments.animal[moments.segment], moments.time)
            table = pd.concat([table, self._values.iloc[rows].reset_index(drop=True)], axis=1)
        return table.assign(**{name: self._dated(name, moments.time) for name in self.calendar})[self.names]

    def spells(self, *within: Moments) -> Spells:
        """The segments, cut wherever the group changes and at any moments `within` them."""
        segments = self.segments
        edges, _ = merged(*within, Moments(*self.cuts(segments.first, segments.last, segments.animal)))
        ends = np.flatnonzero(~edges.opens)
        start, end = edges.time[ends - 1], edges.time[ends]
        middles = Moments(edges.segment[ends], (start + end) // 2)
        ids = segments.labels["id"].iloc[middles.segment]
        return Spells(middles, Timeline(ids, start, end, middles.opens), self.keys(middles))

    def _dated(self, name: str, times: Integers) -> pd.Series:
        clock = instants(times).dt.tz_convert(self.zone).dt.tz_localize(None)
        return clock.dt.normalize() if name == "day" else getattr(clock.dt, name)


def _changes(table: pd.DataFrame) -> np.ndarray:
    """The rows that differ from the one before."""
    changes = np.zeros(len(table), bool)
    for _, column in table.items():
        changes[1:] |= np.diff(pd.factorize(column)[0]) != 0
    return changes
