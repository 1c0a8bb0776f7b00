"""What the recursions say about the states, for one parameter vector."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.errors import DataError
from movestate.common.memory import reusing_memory, temporary
from movestate.hmm.core.densities import by_row, densities_of
from movestate.hmm.core.passes import Course
from movestate.hmm.core.predictors import as_rows
from movestate.kernels.lanes import WIDTH, unrolled
from movestate.kernels.logarithms import log_recursions
from movestate.kernels.odds import fill_log_odds
from movestate.kernels.paths import simulate_path, viterbi_of_groups
from movestate.kernels.products import sum_by_group
from movestate.kernels.smoothing import FORECASTS, PRIORS, SMOOTHED
from movestate.kernels.stretches import Densities, Moves, in_lanes, unweave, weave
from movestate.kernels.tracing import fill_best_so_far, trace_back

IMPOSSIBLE = -1e100
"""Stands in for the log of a probability fixed at 0, so that multiplying it by 0 gives 0."""
LEAK = 1e-100
"""Stands in for the chance of an impossible move, so that no state's probability can underflow for good."""
UNUSED = 1e-13
"""The leak is harmless if it is expected to be used less often than this."""


def leaks(chances: Floats, slopes: Floats) -> Booleans:
    """For each of a batch: whether any impossible move is expected to be used, going by the derivatives."""
    return np.asarray(~(LEAK * np.sum(slopes, tuple(range(1, slopes.ndim)), where=chances == 0) < UNUSED))


def is_possible(log_likelihood: Floats | float) -> Floats:
    return np.greater(log_likelihood, IMPOSSIBLE / 1e10)


def require_possible(log_likelihood: float) -> float:
    if not is_possible(log_likelihood):
        raise DataError("These data are impossible under the model's forbidden moves, fixed values or known states.")
    return log_likelihood


@dataclass
class Terms:
    """The log-densities as a batch of one, the matrices [U, N, N] and the distinct initial distributions [F, N].

    Paths and probabilities given the data are of behaviours. The rest is of the N states that make them up.
    """

    densities: Densities
    matrices: Floats
    starts: Floats
    course: Course
    behaviour_of_state: Integers

    def __post_init__(self) -> None:
        self.matrix_of_row, self.bounds = self.course.matrix_of_row, self.course.bounds
        self.n_states, self.n_rows = self.starts.shape[1], int(self.bounds[-1])

    @property
    def initial(self) -> Floats:
        """Each segment's, [S, N]."""
        return self.starts[self.course.initial_of_segment]

    @cached_property
    def log_density(self) -> Floats:
        """[N, T]"""
        return np.asarray(by_row(self.densities, self.n_rows)[0])

    @property
    def is_defined(self) -> bool:
        """Whether the parameters give every row a density in some state."""
        coefficients, _, rest = self.densities
        return bool(np.isfinite(coefficients).all() and (not rest.size or np.isfinite(rest.max(axis=1)).all()))

    def simulated_path(self, uniforms: Floats) -> Integers:
        """A draw [T] from the process alone."""
        return simulate_path(self.matrices, self.matrix_of_row, self.initial, self.bounds, uniforms)

    def most_probable_path(self) -> Integers:
        """[T], with states from 0."""
        if self._is_grouped:
            chain = self.matrices, self.matrix_of_row, self.initial, self.bounds
            return viterbi_of_groups(self.log_density, *chain, self.behaviour_of_state)
        with np.errstate(divide="ignore"), reusing_memory():
            logs, (best,) = (np.log(self.matrices), np.log(self.starts)), self.course.workspace(1, self.n_states)
            fill_best_so_far(unrolled(self.n_states), self.densities, *logs, self.course.route, best)
            return self._traced(best, *logs, np.empty((0, WIDTH)))

    def smoothed(self) -> Floats:
        """Probabilities [N, T] given all rows."""
        return self._by_behaviour(self._chances(SMOOTHED, np.empty((self.n_states, self.n_rows))))

    def forecasts(self) -> Floats:
        """Probabilities [T, N] given the earlier rows."""
        return self._chances(FORECASTS, temporary((self.n_states, self.n_rows))).T

    def log_odds(self, past_only: bool) -> Floats:
        """Each state's against the rest, [T, N]."""
        odds = temporary((WIDTH, self.n_rows // WIDTH + 1, self.behaviour_of_state.max() + 1))
        fill_log_odds(unrolled(self.n_states), *self._evidence(past_only), self.behaviour_of_state, odds)
        return odds.reshape(-1, odds.shape[-1])[: self.n_rows]

    def _evidence(self, past_only: bool) -> tuple[Densities, Floats]:
        """What each row says of its state, and the weights [N, steps, WIDTH] that the other rows give."""
        passed = self.course.passed(self.densities, self._moves, FORECASTS if past_only else PRIORS)[0]
        return self.densities, in_lanes(passed.chances[0])

    @reusing_memory()
    def drawn_path(self, uniforms: Floats) -> Integers:
        """A draw [T] of the states given all rows."""
        self.course.filtered(self.densities, self._moves, filtered := self.course.workspace(1, self.n_states))
        path = self._traced(filtered[0], self.matrices, self.starts, in_lanes(weave(uniforms, 0)))
        return self.behaviour_of_state.astype(np.int8)[path] if self._is_grouped else path

    @reusing_memory()
    def _chances(self, keeping: int, into: Floats) -> Floats:
        passed = self.course.passed(self.densities, self._moves, keeping)[0]
        if keeping == SMOOTHED:
            require_possible(passed.log_likelihood[0])
        return unweave(passed.chances[0], into)

    def _traced(self, past: Floats, matrices: Floats, starts: Floats, uniforms: Floats) -> Integers:
        path = trace_back(unrolled(self.n_states), past, matrices, starts, self.course.route, uniforms)
        return path.ravel()[: self.n_rows]

    @property
    def _moves(self) -> Moves:
        return Moves.of(self.matrices[None], self.starts[None])

    @property
    def _is_grouped(self) -> bool:
        return bool((self.behaviour_of_state != np.arange(len(self.behaviour_of_state))).any())

    def _by_behaviour(self, probabilities: Floats) -> Floats:
        members = self.behaviour_of_state == np.arange(self.behaviour_of_state.max() + 1)[:, None]
        return members @ probabilities if self._is_grouped else probabilities


class LogTerms(Terms):
    """For a chain with impossible moves or starts.

    Elsewhere a state whose probability underflows is refilled from the others at the next row. Here it may not be,
    although later rows could show that it was right after all.
    """

    def smoothed(self) -> Floats:
        require_possible(self._recursions[0])
        return self._by_behaviour(self.derivatives()[1])

    def forecasts(self) -> Floats:
        return np.asarray(np.exp(self._recursions[1]))

    def _evidence(self, past_only: bool) -> tuple[Densities, Floats]:
        _, past, future = self._recursions
        joint = densities_of((self.log_density + (past if past_only else past + future).T)[None])
        return joint, np.ones(joint.rest.shape[1:])

    def drawn_path(self, uniforms: Floats) -> Integers:
        first_rows = self.bounds[:-1]
        firsts = softmax(self.log_density.T[first_rows] + np.add(*self._recursions[1:])[first_rows], axis=1)
        rows = np.arange(len(uniforms), dtype=np.int32)
        return self.behaviour_of_state[simulate_path(self._moves_given_data(), rows, firsts, self.bounds, uniforms)]

    @np.errstate(all="ignore")
    def derivatives(self) -> tuple[float, Floats, Floats, Floats]:
        """The log-likelihood, and its derivatives by the log-densities, the matrices and the initial distributions."""
        value, past, future = self._recursions
        smoothed = softmax(self.log_density + (past + future).T, axis=0)
        moves = np.roll(smoothed, 1, axis=1).T[:, :, None] * self._moves_given_data()
        moves[self.bounds[:-1]] = 0
        counts = sum_by_group(as_rows(np.moveaxis(moves, 0, -1)), self.matrix_of_row, len(self.matrices))
        slopes = np.where(self.matrices > 0, counts.T.reshape(self.matrices.shape) / self.matrices, 0)
        return value, smoothed, slopes, np.where(self.initial > 0, smoothed.T[self.bounds[:-1]] / self.initial, 0)

    @np.errstate(all="ignore")
    def _moves_given_data(self) -> Floats:
        """Given all rows, the states are again a Markov chain. These are its matrices [T, N, N]."""
        ahead = self.log_density.T + self._recursions[2]
        moves: Floats = softmax(np.log(self.matrices)[self.matrix_of_row] + ahead[:, None], axis=2)
        return np.nan_to_num(moves)

    @cached_property
    @np.errstate(divide="ignore")
    def _recursions(self) -> tuple[float, Floats, Floats]:
        logs = np.log(self.matrices), self.matrix_of_row, np.log(self.initial)
        return log_recursions(self.log_density, *logs, self.bounds)
