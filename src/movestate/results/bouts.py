"""Bouts: each unbroken stay in one state, with the uncertainty of its times, from drawn sequences of states."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.geo.geodesy import from_space, in_space
from movestate.kernels.compiling import kernel, part
from movestate.results.timeline import Timeline, instants, run_starts, with_limits

_PIECE = 200_000
"""Bouts times draws that are summarised at once."""


class Bouts:
    """The runs of the `best` sequence of states, from 0, on the rows of a timeline.

    In a drawn sequence, a bout lasts from the start of the first run of its state that overlaps it to the end of
    the last such run. A brief interruption therefore lowers `unbroken`, and leaves the times alone.
    """

    def __init__(self, timeline: Timeline, best: Integers) -> None:
        self.timeline = timeline
        self.first = run_starts(best, timeline.opens)
        self.last, self.states = np.append(self.first[1:], len(best)) - 1, best[self.first].astype(np.int64)
        self._lengths = timeline.lengths
        self._durations = np.add.reduceat(self._lengths, self.first)
        self._opens = np.array(timeline.opens)
        self._rows = tuple(np.array(each, float) for each in (timeline.start, timeline.end, self._lengths))

    def match(self, states: Integers, rng: np.random.Generator) -> Floats:
        """[4, bouts] for one drawn sequence: the shifts of start and end, the share in the state, and if unbroken."""
        found = rng.random((4, len(self.first)), np.float32)
        _match(states.astype(np.int8), self._opens, self._rows, self.last, self.states, found)
        return found

    def table(self, matches: list[Floats], level: float, place: dict[str, Any]) -> pd.DataFrame:
        """A row for each bout, with the columns of `place`. Without dates, times are on the timeline's own scale."""
        line, width = self.timeline, max(1, _PIECE // len(matches))
        pieces = [self._summary(matches, level, slice(at, at + width)) for at in range(0, len(self.first), width)]
        found = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
        for name in found:
            if line.dated and name.startswith(("start", "end")):
                found[name] = instants(found[name])
        chances = {name: found.pop(name) for name in ("probability", "unbroken")}
        seen = {"start_seen": ~line.opens[self.first], "end_seen": ~np.append(line.opens[1:], True)[self.last]}
        return pd.DataFrame(
            {"id": line.ids.array[self.first], "state": self.states + 1} | found | place | chances | seen
        )

    def _summary(self, matches: list[Floats], level: float, bouts: slice) -> dict[str, Any]:
        line, columns = self.timeline, dict[str, Any]()
        start, end, share, unbroken = np.stack([each[:, bouts] for each in matches], axis=1)
        times = ("start", line.start[self.first[bouts]], start), ("end", line.end[self.last[bouts]], end)
        for name, best, drawn in times:
            for column, shift in with_limits(name, np.zeros(len(best)), drawn, level).items():
                columns[column] = best + (np.round(shift, -6).astype(np.int64) if line.dated else shift)
        durations = self._durations[bouts] + (end - start) / line.unit
        columns |= with_limits("duration", self._durations[bouts], np.maximum(durations, 0), level)
        return columns | {
            "probability": share.mean(axis=0, dtype=float),
            "unbroken": unbroken.mean(axis=0, dtype=float),
        }

    def places(self, x: Floats, y: Floats, geographic: bool) -> tuple[Floats, Floats]:
        """The mean position over the time of each bout, from a position for each row. Missing ones are skipped."""
        points = in_space(x, y) if geographic else np.stack([x, y])
        weights = self._lengths * np.isfinite(x + y)
        with np.errstate(invalid="ignore"):
            sums = np.add.reduceat(np.nan_to_num(points) * weights, self.first, axis=1)
            means = sums / np.add.reduceat(weights, self.first)
        return from_space(means) if geographic else (means[0], means[1])


@kernel
def _match(
    states: Integers, opens: Booleans, rows: tuple[Floats, ...], last: Integers, wanted: Integers, found: Floats
) -> None:
    """Replace the uniform numbers in `found`. `rows` are their starts, ends and lengths."""
    start, end, lengths = rows
    first = run = stop = 0
    for bout in range(len(last)):
        opening, closing, held, whole = -1, -1, 0.0, 0.0
        for row in range(first, last[bout] + 1):
            if opens[row] or states[row] != states[row - 1]:
                run = row
            if states[row] == wanted[bout]:
                opening, closing, stop, held = run if opening < 0 else opening, run, max(stop, row), held + lengths[row]
            whole += lengths[row]
        if opening < 0:
            found[:2, bout] = np.nan
        else:
            while stop + 1 < len(states) and not opens[stop + 1] and states[stop + 1] == states[stop]:
                stop += 1
            found[0, bout] = start[opening] - start[first] + _shift(opening, opens, start, end, found[0, bout])
            found[1, bout] = end[stop] - end[last[bout]] + _shift(stop + 1, opens, start, end, found[1, bout])
        found[2, bout], found[3, bout], first = held / whole, 0 <= opening == closing, last[bout] + 1


@part
def _shift(row: int, opens: Booleans, start: Floats, end: Floats, uniform: float) -> float:
    """A row's state is that of most of its time, so a change lies anywhere between the middles of two rows."""
    if row == len(opens) or opens[row]:
        return 0.0
    return float(uniform * (end[row] - start[row]) - (1 - uniform) * (end[row - 1] - start[row - 1])) / 2
