"""The straight lines whose lengths make up a distance, and how they are shared among groups and states."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.results.budgets import Groups
from movestate.results.timeline import HOUR
from movestate.walk.paths.grouping import Grouping
from movestate.walk.paths.moments import Moments, last_at_or_before, merged, multiples


class Lines(NamedTuple):
    """A cell is a group in one state. A line that lies in several is shared among them by time."""

    ends: Integers
    """The places among the moments at which one line gives way to the next."""
    line: Integers
    cell: Integers
    share: Floats
    """These three have an entry for each part of a line."""
    hours: Floats
    """[cells]"""

    def totals(self, lengths: Floats) -> Floats:
        return np.asarray(np.bincount(self.cell, lengths[self.line] * self.share, len(self.hours)), float)


class Itinerary(NamedTuple):
    """The moments at which paths are drawn, and the time between them in parts that each lie in one group."""

    moments: Moments
    is_end: Booleans
    """[moments] those at which a line ends whatever the states."""
    groups: Groups
    step: Integers
    """[parts] the moment before."""
    hours: Floats
    gap_hours: Floats
    """[groups] between segments."""
    n_states: int

    @classmethod
    def of(cls, grouping: Grouping, interval: pd.Timedelta, n_states: int) -> Self:
        """With several states, gaps between segments are left out, since they have none."""
        segments = grouping.segments
        firsts = np.flatnonzero(np.diff(segments.animal, prepend=-1))
        first, last = segments.first[firsts], np.maximum.reduceat(segments.last, firsts)
        animals, every = np.arange(len(first)), np.arange(len(segments.first))
        grid = multiples(first, last, interval, grouping.midnight)
        # A time in a gap takes the nearest followed moment, so a gap is crossed in a straight line.
        ends, between = [segments.nearest(*each) for each in (grid, (animals, first), (animals, last))], []
        if n_states > 1:
            ends += [Moments(every, segments.first), Moments(every, segments.last)]
            # A switching walk changes its state just after a node.
            segment, time = segments.nodes
            between = [segments.nodes, Moments(segment, np.minimum(time + 1, segments.last[segment]))]
        moments, places = merged(*ends, *between)
        is_end = np.bincount(places[: sum(len(each.time) for each in ends)], minlength=len(moments.time)) > 0

        # Here the spans are whole animals, gaps and all.
        steps = Moments(segments.animal[moments.segment], moments.time)
        edges, _ = merged(
            steps,
            Moments(*grouping.cuts(first, last, animals)),
            *(Moments(segments.animal, times) for times in (segments.first, segments.last)),
        )
        later = np.flatnonzero(~edges.opens)
        owners, start, end = edges.segment[later], edges.time[later - 1], edges.time[later]
        nearest = segments.nearest(owners, middles := (start + end) // 2)
        in_gap = (start < segments.first[nearest.segment]) | (end > segments.last[nearest.segment])
        groups, hours = Groups.of(grouping.keys(Moments(nearest.segment, middles))), (end - start) / HOUR
        step, counted = last_at_or_before(*steps, owners, start), ~in_gap | (n_states == 1)
        return cls(moments, is_end, groups, step, hours * counted, groups.sums(hours * in_gap), n_states)

    def lines(self, states: Integers) -> Lines:
        """Given a state from 0 at each moment, a line also ends where the state changes.

        A step that holds a switch gives half its time to each state, but all its length to the faster: a share of
        that could dwarf all that a resting animal moves.
        """
        faster, is_end = np.maximum(states[:-1], states[1:]), self.is_end.copy()
        is_end[1:-1] |= np.diff(faster) != 0
        line, cells = np.cumsum(is_end)[self.step] - 1, self.groups.of_row * self.n_states
        share = self.hours / np.maximum(np.bincount(line, self.hours)[line], 1 / HOUR)
        size = len(self.groups.keys) * self.n_states
        before, after = (np.bincount(cells + states[self.step + side], self.hours, size) for side in (0, 1))
        return Lines(np.flatnonzero(is_end), line, cells + faster[self.step], share, (before + after) / 2)
