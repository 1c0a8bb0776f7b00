"""Whole paths given the fixes, from which positions, budgets and distances follow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import ModelError
from movestate.common.jobs import run_jobs
from movestate.kernels.lanes import WIDTH
from movestate.walk.continuous.kernels.arrays import DRIFTS, LOG_LENGTHS, Course, Values
from movestate.walk.continuous.kernels.passes import Passes
from movestate.walk.continuous.solution import Applied
from movestate.walk.data.drawing import DrawnPaths

# Paths that share parameters share most of the work, and so many draws of the parameters show their spread well.
_MOST_SETS = 6
_FEWEST_EACH = 4
_CHEAP = 4000
# Kilometres; the share of the drift's variance; and the share of other kinds of fix that settles both.
_BIAS, _UNRESOLVED, _ENOUGH_OTHERS = 0.3, 1 / 3, 0.02
_OF_AN_ANTENNA = 1 / 3


@dataclass(frozen=True)
class Source:
    n_states: int
    held: Applied | None

    @property
    def applied(self) -> Applied:
        if self.held is None:
            raise ModelError("A saved walk holds no positions. Give it some with `.apply(tracks)`.")
        return self.held

    @property
    def fixes(self) -> pd.DataFrame:
        return self.applied.record.fixes

    @cached_property
    def nodes(self) -> pd.DataFrame:
        return self.applied.record.keys(np.unique(self.applied.nodes.clock))

    def draw(self, at: pd.DataFrame, n: int, rng: np.random.Generator) -> DrawnPaths:
        record = self.applied.record
        clock = record.clock_of(at)
        states, offsets = self._draw(clock, n, rng, traced=True)
        # A chart is truest near its centre, so each position is placed from the nearer fix.
        before = record.last_fix(clock)
        after = np.minimum(before + 1, len(record.clock) - 1)
        onward = (record.clock[after] - clock < clock - record.clock[before]) & (after > before)
        offsets -= np.where(onward, record.guide.step[after], 0)
        if self._shared_error.any():
            shifts = self._shared_error * rng.standard_normal((n, 2 * len(record.epochs))).view(complex)
            offsets += shifts[:, record.segment[before]]
        x, y = record.guide.surface.coordinates(record.guide.place(offsets, before + onward)).values()
        return DrawnPaths(x, y, states)

    def draw_states(self, at: pd.DataFrame, n: int, rng: np.random.Generator) -> Integers:
        """The states of `draw`, at a third of its cost."""
        if self.n_states == 1:
            return np.zeros((n, len(at)), np.int8)
        return np.asarray(self._draw(self.applied.record.clock_of(at), n, rng, traced=False)[0])

    @cached_property
    def _shared_error(self) -> Floats:
        """[segments] the standard deviation of a shift of the whole path, which the fixes cannot reveal.

        Argos cannot show its own bias, nor tell its drift from movement within a small range. A Motus antenna gives
        the same position, and so the same error, for as long as it hears the bird.
        """
        record, solution = self.applied.record, self.applied.solution
        if {"n_detections", "x_scale"} <= set(record.fixes):
            scales = np.exp(record.errors.columns[:, LOG_LENGTHS : LOG_LENGTHS + 2].mean(axis=1))
            return np.asarray(_OF_AN_ANTENNA * np.bincount(record.segment, scales) / np.bincount(record.segment))
        drift = solution.structure.error_sizes(solution.theta).get("drift_scale", 0)
        others = 1 - np.bincount(record.segment, self.applied.error_table[DRIFTS]) / np.bincount(record.segment)
        return np.asarray(np.sqrt((_BIAS**2 + _UNRESOLVED * drift**2) * np.clip(1 - others / _ENOUGH_OTHERS, 0, 1)))

    def _draw(self, clock: Integers, n: int, rng: np.random.Generator, *, traced: bool) -> list[Any]:
        """Each [n, moments]: states and, if traced, positions on the plane from the guide at the last fix."""
        record, nodes = self.applied.record, self.applied.nodes
        if len(wanted := np.unique(record.segment[record.last_fix(clock)])) < len(record.epochs):
            nodes = nodes.taking(np.flatnonzero(np.isin(np.cumsum(nodes.course.elapsed < 0) - 1, wanted)))
        nodes = nodes.including(clock)
        places = np.searchsorted(nodes.clock, clock, side="right") - 1
        n_sets = min(-(-n // (WIDTH * (1 if len(nodes.clock) < _CHEAP else _FEWEST_EACH))), _MOST_SETS)
        tasks = [(self.applied.solution.plausible(record.errors, rng), each) for each in rng.spawn(n_sets)]
        job = _Job(nodes.course, places, -(-n // (WIDTH * n_sets)), traced)
        drawn = run_jobs(_Job.run, job, tasks, local=True)
        return [np.stack(each, axis=1).reshape(-1, len(clock))[:n] for each in zip(*drawn, strict=True)]


class _Job(NamedTuple):
    course: Course
    places: Integers
    n_each: int
    traced: bool

    def run(self, task: tuple[Values, np.random.Generator]) -> list[Any]:
        passes = Passes(self.course, task[0])
        choices = passes.choose(self.n_each, task[1])
        drawn = [choices.states[self.places], *([passes.trace(choices, self.places, task[1])] if self.traced else [])]
        return [each.reshape(len(self.places), -1).T for each in drawn]
