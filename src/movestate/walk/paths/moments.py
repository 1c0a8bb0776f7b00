"""The times at which a path is asked for, within the segments that a walk follows."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Integers
from movestate.common.durations import format_interval
from movestate.common.errors import DataError, MovestateWarning
from movestate.common.limits import check_limit
from movestate.common.wording import counted, listed
from movestate.io.names import columns_for
from movestate.results.timeline import instants, microseconds
from movestate.tracks.times import parse_times

MAX_TIMES = 20_000_000


class Moments(NamedTuple):
    """In order of segment, and then of time."""

    segment: Integers
    """Numbered from 0 through all animals."""
    time: Integers
    """Microseconds since 1970 UTC."""

    @property
    def opens(self) -> Booleans:
        return np.asarray(np.diff(self.segment, prepend=-1) != 0)

    def take(self, rows: Any) -> "Moments":
        return Moments(self.segment[rows], self.time[rows])


def merged(*parts: Moments) -> tuple[Moments, Integers]:
    """The distinct moments in order, and the place among them of each one given."""
    given = Moments(*map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort([given.time, given.segment])
    ordered = given.take(order)
    is_new = ordered.opens | (np.diff(ordered.time, prepend=0) != 0)
    places = np.empty(len(order), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return ordered.take(is_new), places


def multiples(first: Integers, last: Integers, interval: pd.Timedelta, origin: Any = 0) -> tuple[Integers, Integers]:
    """The times a whole number of intervals from `origin` within some spans, and the span of each."""
    step = interval // pd.Timedelta(1, "us")
    lowest = -((origin - first) // step)
    counts = (last - origin) // step - lowest + 1
    check_limit(
        int(counts.sum()), MAX_TIMES, f"Times, one every {format_interval(interval)}", "Give a longer interval."
    )
    spans = np.arange(len(first)).repeat(counts)
    return spans, (lowest * step + origin)[spans] + (np.arange(len(spans)) - (counts.cumsum() - counts)[spans]) * step


def last_at_or_before(spans: Integers, times: Integers, of_spans: Integers, at: Integers) -> Integers:
    """Among rows in order of span and time, the last that does not come after each span and time."""
    order = np.lexsort([np.concatenate([times, at]), np.concatenate([spans, of_spans])])
    rows = np.empty(len(order), np.int64)
    rows[order] = np.cumsum(order < len(times)) - 1
    return rows[len(times) :]


class Segments:
    """The spans of time in which each animal is followed."""

    def __init__(self, nodes: pd.DataFrame) -> None:
        animals, self.animals = pd.factorize(nodes["id"])
        opens = (np.diff(animals, prepend=-1) != 0) | (np.diff(nodes["segment"], prepend=-1) != 0)
        self.nodes = Moments(np.cumsum(opens) - 1, microseconds(nodes["time"]))
        self.labels = nodes.loc[opens, ["id", "segment"]].reset_index(drop=True)
        self.animal = animals[opens]
        self.first, self.last = self.nodes.time[opens], self.nodes.time[np.append(opens[1:], True)]

    def keys(self, moments: Moments) -> pd.DataFrame:
        """`id`, `segment` and `time`."""
        return self.labels.iloc[moments.segment].reset_index(drop=True).assign(time=instants(moments.time))

    def every(self, interval: pd.Timedelta, origin: Any = 0) -> Moments:
        return Moments(*multiples(self.first, self.last, interval, origin))

    def nearest(self, animals: Integers, times: Integers) -> Moments:
        """The followed moment that is nearest to each time of an animal. They keep their order."""
        segments = np.empty(len(times), np.int64)
        for animal, rows in pd.Series(animals).groupby(animals).indices.items():
            low, high = np.searchsorted(self.animal, [animal, animal + 1])
            middles = (self.last[low : high - 1] + self.first[low + 1 : high]) // 2
            segments[rows] = low + np.searchsorted(middles, times[rows])
        return Moments(segments, np.clip(times, self.first[segments], self.last[segments]))

    def read(self, table: pd.DataFrame) -> tuple[pd.DataFrame, Integers]:
        """A user's table with `id` as the walk has it and `time` in UTC, and the number of each row's animal."""
        headings = [name for name in table if isinstance(name, str)]
        found = {"id": columns_for(headings, "id"), "time": [name for name in headings if name.lower() == "time"]}
        table = table.rename(columns={names[0]: key for key, names in found.items() if names and key not in table})
        needed = ["id", "time"] if len(self.animals) > 1 else ["time"]
        if not set(needed) <= set(table):
            raise DataError(f"The table of times needs the columns {listed(needed)}; it has {listed(table, 40)}.")
        if pd.api.types.is_numeric_dtype(table["time"]):
            raise DataError("The table of times needs dates and times in `time`, not numbers.")
        animals = self._numbers(table["id"]) if "id" in table else np.zeros(len(table), np.int64)
        times = parse_times(table["time"].reset_index(drop=True), animals=animals)
        return table.assign(id=self.animals.array.take(animals), time=times.array), animals

    def find(self, table: pd.DataFrame) -> tuple[pd.DataFrame, Moments, Integers]:
        """The table as `read` gives it, its distinct moments, and each row's place among them, or -1 if outside."""
        table, animals = self.read(table)
        times = microseconds(table["time"])
        nearest = self.nearest(animals, times)
        inside = nearest.time == times
        if not inside.any():
            first, last = instants([self.first.min(), self.last.max()])
            raise DataError(
                f"No time of the table lies within a track. The tracks run from {first:%Y-%m-%d %H:%M} to "
                f"{last:%Y-%m-%d %H:%M} UTC, and times with no zone are taken as UTC."
            )
        if not inside.all():
            warnings.warn(
                f"No position or state is given for {counted(int((~inside).sum()), 'row')} of {len(table):,}: the time "
                "is missing, before or after the animal's track, or in a gap between its segments.",
                MovestateWarning,
                stacklevel=4,
            )
        places = np.full(len(table), -1)
        moments, places[inside] = merged(nearest.take(inside))
        return table, moments, places

    def _numbers(self, ids: pd.Series) -> Integers:
        codes, names = pd.factorize(ids, use_na_sentinel=False)
        known = {_as_text(name): number for number, name in enumerate(self.animals)}
        if unknown := [name for name in names if _as_text(name) not in known]:
            raise DataError(
                f"The walk was not fitted to {listed(unknown)}; its animals are {listed(self.animals)}. "
                "Correct `id`, or leave those rows out."
            )
        return np.asarray(np.take([known[_as_text(name)] for name in names], codes), np.int64)


def _as_text(name: Any) -> str:
    """Tag 7 is the same animal whether a table holds it as text, an integer or a float."""
    return str(int(name) if isinstance(name, float) and name.is_integer() else name).strip()
