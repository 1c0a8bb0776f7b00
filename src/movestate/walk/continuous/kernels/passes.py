"""Whole passes over a course, a stretch at a time, so that memory does not grow with its length."""

from collections.abc import Iterator

import numpy as np

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.common.jobs import check_interrupt
from movestate.kernels.machine import unrolled
from movestate.walk.continuous.kernels.arrays import DRIFTS, Course, Values
from movestate.walk.continuous.kernels.backward import N_LINK_PARTS, draw_back, smooth_back
from movestate.walk.continuous.kernels.filtering import N_FORECAST_COLUMNS, run_filter
from movestate.walk.continuous.kernels.lanes import WIDTH, lane_array
from movestate.walk.continuous.kernels.motion import N_MOVE_COLUMNS, E

_STRETCH = 512
# Even, so that a history of two ends where it began.
_LONG_STRETCH = 2**16
_NO_FORECASTS = np.empty((0, 0, 0))


class Passes:
    """Of one course under one set of lanes. It owns working space, so each thread needs its own."""

    def __init__(self, course: Course, values: Values) -> None:
        self.course, self.values = course, values
        self.n_states = len(values.states)
        self.n_hypotheses = 2 * self.n_states if self.n_states > 1 else 1
        self.side = unrolled(E + 2 * bool(values.errors[:, DRIFTS].any()))
        self.shape = (self.n_hypotheses, len(self.side), len(self.side))
        moves = lane_array(self.n_states, self.n_states, N_MOVE_COLUMNS)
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

    def chances(self, nodes: Integers) -> Floats:
        """Of each state given all fixes, [lanes, nodes, states], at nodes that are in order."""
        found = np.ones((WIDTH, len(nodes), self.n_states))
        if self.n_states > 1:
            work, smoothed = self._backward_work(), lane_array(2, *self.shape)
            for first, stop, history in self._histories():
                chances = lane_array(stop - first, self.n_states)
                smooth_back(self.course, self.values, first, stop, history, work, smoothed, chances, self.side)
                wanted = slice(*np.searchsorted(nodes, [first, stop]))
                found[:, wanted] = chances[nodes[wanted] - first].transpose(2, 0, 1)
        return np.asarray(found / found.sum(axis=2, keepdims=True))

    def draw(self, nodes: Integers, n_each: int, rng: np.random.Generator) -> tuple[Complexes, Integers]:
        """Offsets from the guide at the last fix, and states, [nodes, n_each * lanes], at nodes that are in order."""
        work, paths = self._backward_work(), lane_array(n_each, len(self.side))
        offsets = np.empty((len(nodes), n_each * WIDTH), complex)
        states = np.empty(offsets.shape, np.int8)
        drawn = np.empty((_STRETCH, n_each, WIDTH, 2)), np.empty((_STRETCH, n_each, WIDTH), np.int8)
        noise = lane_array(_STRETCH, n_each, len(self.side))
        for first, stop, history in self._histories():
            rng.standard_normal(out=noise[: stop - first])
            noise[: stop - first, :, 0] = rng.random((stop - first, n_each, WIDTH))
            draw_back(self.course, self.values, first, stop, history, work, paths, noise, drawn, self.side)
            wanted = slice(*np.searchsorted(nodes, [first, stop]))
            offsets[wanted] = drawn[0].view(complex).reshape(_STRETCH, -1)[nodes[wanted] - first]
            states[wanted] = drawn[1].reshape(_STRETCH, -1)[nodes[wanted] - first]
        return offsets, states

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

    def _backward_work(self) -> tuple[Floats, Floats, Floats, Floats]:
        links = lane_array(self.n_hypotheses, self.n_states, N_LINK_PARTS, *self.shape[1:])
        return self.work[0], links, self.work[2], lane_array(*self.shape[:2])
