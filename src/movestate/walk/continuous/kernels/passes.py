"""Whole passes over a course, a stretch at a time, so that memory does not grow with its length."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.common.jobs import check_interrupt
from movestate.kernels.lanes import WIDTH, lane_array, unrolled
from movestate.walk.continuous.kernels.arrays import DRIFTS, SWERVES, Course, Values
from movestate.walk.continuous.kernels.drawing import N_ODDS, N_STEP_PARTS, SPREAD, STATE, choose_back, trace_forward
from movestate.walk.continuous.kernels.filtering import N_FORECAST_COLUMNS, run_filter
from movestate.walk.continuous.kernels.motion import N_MOVE_COLUMNS, E
from movestate.walk.continuous.kernels.smoothing import smooth_back

_STRETCH = 256
# Even, so that a history of two ends where it began.
_LONG_STRETCH = 2**16
_NO_FORECASTS = np.empty((0, 0, 0))


class Choices(NamedTuple):
    """The discrete part of drawn paths."""

    states: Integers
    """[nodes, n_each, lanes]"""
    spreads: Integers
    """The same, of the place in `SPREADS` of each fix's error, plus their number after a swerve."""
    chances: Floats
    """[nodes, states] the mean over all draws of the chances from which they were drawn."""
    messages: list[Floats]
    """What the later fixes say at the end of each stretch, last to first."""


class Passes:
    """Of one course under one set of lanes. It owns working space, so each thread needs its own."""

    def __init__(self, course: Course, values: Values) -> None:
        self.course, self.values = course, values
        self.n_states = len(values.states)
        self.n_hypotheses = 2 * self.n_states if self.n_states > 1 else 1
        self.n_ways = self.n_states + bool(values.states[:, SWERVES].any())
        self.side = unrolled(E + 2 * bool(values.errors[:, DRIFTS].any()))
        self.shape = (self.n_hypotheses, len(self.side), len(self.side))
        moves = lane_array(self.n_states, self.n_ways, N_MOVE_COLUMNS)
        self.work = moves, lane_array(*self.shape), lane_array(self.n_hypotheses)

    def terms(self, first: int, stop: int, run: int, forecasts: Floats = _NO_FORECASTS) -> Floats:
        """Log-likelihoods [runs, lanes] of runs of nodes, but for constants. `first` must open a segment."""
        history, terms = lane_array(2, *self.shape), []
        for start in range(first, stop, _LONG_STRETCH):
            end = min(start + _LONG_STRETCH, stop)
            terms.append(lane_array(-((start - end) // run)))
            self._filter(start, end, history, terms[-1], forecasts)
        return np.concatenate(terms)

    def forecasts(self) -> Floats:
        """[fixes, hypotheses, N_FORECAST_COLUMNS], each from the fixes before it."""
        forecasts = np.empty((len(self.course.fixes), self.n_hypotheses, N_FORECAST_COLUMNS))
        self.terms(0, len(self.course.fix), _STRETCH, forecasts)
        return forecasts

    def rough_chances(self, nodes: Integers) -> Floats:
        """Of each state, [lanes, nodes, states], at nodes that are in order."""
        found, weights = np.empty((WIDTH, len(nodes), self.n_states)), lane_array(3, self.n_hypotheses)
        for first, stop, history in self._histories():
            chances = lane_array(stop - first, self.n_states)
            smooth_back(self.course, self.values, first, stop, history, self.work[0], weights, chances)
            wanted = slice(*np.searchsorted(nodes, [first, stop]))
            found[:, wanted] = chances[nodes[wanted] - first].transpose(2, 0, 1)
        return found

    def choose(self, n_each: int, rng: np.random.Generator) -> Choices:
        """`n_each` draws in each lane."""
        n_nodes, size = len(self.course.fix), len(self.side)
        made, messages = np.empty((n_nodes, n_each, 2, WIDTH), np.int8), []
        future, stretch = lane_array(n_each, size, size), lane_array(_STRETCH, n_each, 2)
        work = (
            self.work[0],
            lane_array(self.n_hypotheses, self.n_ways, size, size),
            lane_array(2 * self.n_hypotheses, N_ODDS),
        )
        chances = np.zeros((n_nodes + 1, self.n_states))
        future[:, 0, 0] = rng.random((n_each, WIDTH))
        for first, stop, history in self._histories():
            messages.append(future.copy())
            rng.random(out=stretch[: stop - first])
            choose_back(
                self.course, self.values, first, stop, history, work, future, stretch, chances[first:], self.side
            )
            made[first:stop] = stretch[: stop - first]
        return Choices(made[:, :, STATE], made[:, :, SPREAD], chances[1:] / (n_each * WIDTH), messages)

    def trace(self, choices: Choices, nodes: Integers, rng: np.random.Generator) -> Complexes:
        """Offsets from the guide at the last fix, [nodes, n_each, lanes], at nodes that are in order."""
        n_nodes, size, n_each = len(self.course.fix), len(self.side), choices.states.shape[1]
        offsets, points = np.empty((len(nodes), n_each, WIDTH), complex), lane_array(n_each, size)
        work = self.work[0], lane_array(_STRETCH, N_STEP_PARTS, size, size)
        noise, made = lane_array(n_each, _STRETCH, size - 1), lane_array(_STRETCH + 1, n_each, 2)
        for first, future in zip(range(0, n_nodes, _STRETCH), reversed(choices.messages), strict=True):
            stop = min(first + _STRETCH, n_nodes)
            span = np.arange(first - 1, stop)
            made[: len(span), :, STATE], made[: len(span), :, SPREAD] = choices.states[span], choices.spreads[span]
            rng.standard_normal(out=noise)
            trace_forward(self.course, self.values, first, stop, made, work, future, points, noise, self.side)
            wanted = slice(*np.searchsorted(nodes, [first, stop]))
            found = noise[:, nodes[wanted] - first].swapaxes(0, 1)
            offsets[wanted].real, offsets[wanted].imag = found[:, :, 0], found[:, :, 1]
        return offsets

    def _histories(self) -> Iterator[tuple[int, int, Floats]]:
        """The filtered hypotheses of each stretch, last to first. Each is filtered again from where it began."""
        n_nodes, terms = len(self.course.fix), lane_array(1)
        starts = range(0, n_nodes, _STRETCH)
        history, pair = lane_array(min(_STRETCH, n_nodes) + 1, *self.shape), lane_array(2, *self.shape)
        beginnings = [pair[0].copy()]
        for first in starts[:-1]:
            self._filter(first, first + _STRETCH, pair, terms)
            beginnings.append(pair[0].copy())
        for first in reversed(starts):
            history[0], stop = beginnings.pop(), min(first + _STRETCH, n_nodes)
            self._filter(first, stop, history, terms)
            yield first, stop, history

    def _filter(self, first: int, stop: int, history: Floats, terms: Floats, forecasts: Floats = _NO_FORECASTS) -> None:
        check_interrupt()
        run_filter(self.course, self.values, first, stop, history, self.work, terms, forecasts, self.side)
