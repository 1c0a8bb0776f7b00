"""Bouts: each unbroken stay in one state, with the uncertainty of its times, from drawn sequences of states."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.geo.geodesy import from_space, in_space
from movestate.results.timeline import HOUR, Timeline, instants, with_limits


class Bouts:
    """The runs of the `best` sequence of states, from 0, on the rows of a timeline.

    In a drawn sequence, a bout lasts from the start of the first run of its state that overlaps it to the end of
    the last such run. A brief interruption therefore lowers `unbroken`, and leaves the times alone.
    """

    def __init__(self, timeline: Timeline, best: Integers) -> None:
        self.timeline, self.best = timeline, best
        self.first, self.last = self._runs(best)
        self.states = best[self.first]
        self._lengths = timeline.lengths
        self._durations = np.add.reduceat(self._lengths, self.first)
        self._closes = np.append(timeline.opens[1:], True)

    def match(self, states: Integers, rng: np.random.Generator) -> Floats:
        """[4, bouts] for one drawn sequence: the shifts of start and end, the share in the state, and if unbroken."""
        line, agrees = self.timeline, states == self.best
        first, last = self._runs(states)
        rows = np.arange(len(states))
        earliest = np.minimum.reduceat(np.where(agrees, rows, len(rows)), self.first)
        latest = np.maximum.reduceat(np.where(agrees, rows, -1), self.first)
        opening, closing = (np.searchsorted(first, row, "right") - 1 for row in (earliest, latest))
        # A row's state is that of most of its time, so a change lies anywhere between the middles of two rows.
        before = (line.start[first - 1] - line.end[first - 1]) / 2
        shift = (before + rng.random(len(first)) * ((line.end[first] - line.start[first]) / 2 - before)) * ~line.opens[
            first
        ]
        start = line.start[first[opening]] - line.start[self.first] + shift[opening]
        end = line.end[last[closing]] - line.end[self.last] + np.append(shift[1:], 0)[closing]
        share = np.add.reduceat(agrees * self._lengths, self.first) / self._durations
        found = latest >= 0
        shifts = np.where(found, [start, end], np.nan)
        return np.array([*shifts, share, found & (opening == closing)], np.float32)

    def table(self, matches: list[Floats], level: float, place: dict[str, Any]) -> pd.DataFrame:
        """A row for each bout, with the columns of `place`. Without dates, times are on the timeline's own scale."""
        line = self.timeline
        start, end, share, unbroken = np.stack(matches, axis=1)
        columns: dict[str, Any] = {"id": line.ids.array[self.first], "state": self.states.astype(np.int64) + 1}
        for name, best, drawn in (("start", line.start[self.first], start), ("end", line.end[self.last], end)):
            for column, shift in with_limits(name, np.zeros(len(best)), drawn, level).items():
                rounded = np.round(shift, -6).astype(np.int64) if line.dated else shift
                columns[column] = instants(best + rounded) if line.dated else best + rounded
        durations = self._durations + (end - start) / (HOUR if line.dated else 1)
        columns |= with_limits("duration", self._durations, np.maximum(durations, 0), level) | place
        columns |= {"probability": share.mean(axis=0, dtype=float), "unbroken": unbroken.mean(axis=0, dtype=float)}
        return pd.DataFrame(columns | {"start_seen": ~line.opens[self.first], "end_seen": ~self._closes[self.last]})

    def places(self, x: Floats, y: Floats, geographic: bool) -> tuple[Floats, Floats]:
        """The mean position over the time of each bout, from a position for each row. Missing ones are skipped."""
        points = in_space(x, y) if geographic else np.stack([x, y])
        weights = self._lengths * np.isfinite(x + y)
        with np.errstate(invalid="ignore"):
            sums = np.add.reduceat(np.nan_to_num(points) * weights, self.first, axis=1)
            means = sums / np.add.reduceat(weights, self.first)
        return from_space(means) if geographic else (means[0], means[1])

    def _runs(self, states: Integers) -> tuple[Integers, Integers]:
        first = np.flatnonzero(self.timeline.opens | (np.diff(states, prepend=states[:1]) != 0))
        return first, np.append(first[1:], len(states)) - 1
