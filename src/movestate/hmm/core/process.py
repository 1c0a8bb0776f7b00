"""What any hidden process must supply, and the coefficients that all of them have."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import ModelError
from movestate.families import LOGIT, Link
from movestate.formula import Design
from movestate.hmm.core.emissions import Emission
from movestate.hmm.core.passes import Passed
from movestate.hmm.core.predictors import Predictors, distinct_rows
from movestate.hmm.core.terms import Terms
from movestate.hmm.data.series import Series
from movestate.hmm.spec.model import Specification
from movestate.hmm.spec.settings import Rule
from movestate.inference.estimates import Entry, Label
from movestate.kernels.stretches import Densities
from movestate.kernels.transitions import stationary_distributions

_CONSTANT = np.ones((1, 1))


def _log_beyond_one(value: Any) -> Any:
    return np.log(value - 1)


def _one_plus_exp(linked: Any) -> Any:
    return 1 + np.exp(linked)


# The mean stay is one row plus the odds of staying.
_DWELL = Link("dwell", _log_beyond_one, _one_plus_exp, np.exp)


class Scales(NamedTuple):
    """What some processes learn from the data before they are fitted."""

    usual_gap: float = 1.0
    """Between rows in continuous time: in hours if `dated`, or else in the unit of the times."""
    dated: bool = False
    n_ages: int = 0
    """For how many rows a stay follows its distribution, after which the chance of leaving stays as it is."""


class Derivatives(NamedTuple):
    """Where a pass over the rows leaves the gradient [B, P] and, if it is wanted, the information [B, P, P]."""

    gradient: Floats
    information: Floats | None


class ProcessTerms(ABC):
    """A process on the rows of one series."""

    @abstractmethod
    def smooth(self, theta: Floats, densities: Densities, into: Derivatives | None, keeping: int) -> Passed:
        """For a batch of thetas. `keeping` is `SMOOTHED` if each row's state probabilities are needed."""

    @abstractmethod
    def terms(self, theta: Floats, densities: Densities) -> Terms:
        """The recursions at one theta [P]."""


class HiddenProcess(ABC):
    """Each state has a coefficient for its move to every other. A free start has log-odds against state 1."""

    def __init__(self, model: Specification, scales: Scales, design_of: Callable[[str], Design], start: int) -> None:
        self.scales = scales
        self.n_states = n = int(model.n_states)
        self.behaviour_of_state: Integers = np.arange(n)
        """The state that users see, from 0, for each of those that have distributions of their own."""
        self.moves = ~np.eye(n, dtype=bool)
        self.stationary = isinstance(model.initial, str) and model.initial == "stationary"
        self.fixed_initial = None if isinstance(model.initial, str) else np.array(model.initial, dtype=float)
        self._formulas = np.array([[model.formula_of(i + 1, j + 1) for j in range(n)] for i in range(n)], dtype=object)
        self.fixed_logits = self.fix_logits(model)
        """[N, N]: NaN where estimated, and minus infinity where forbidden."""
        reachable = np.linalg.matrix_power((self.fixed_logits != -np.inf).astype(float), n)
        self.irreducible = bool(reachable.all())
        self.has_zeros = bool(np.isneginf(self.fixed_logits).any() or np.any(self.fixed_initial == 0))
        if self.stationary and not self.irreducible:
            raise ModelError('Some state can never be reached again, so no start is stationary: use initial="free".')
        by_move = zip(self.off_diagonal(self._formulas), self.off_diagonal(self.fixed_logits), strict=True)
        rules = [list(map(Rule, formulas, logits)) for formulas, logits in by_move]
        self.transitions = Predictors(rules, design_of, [1] * (n - 1), start)
        n_free = 0 if self.stationary or self.fixed_initial is not None else n - 1
        self.initial = Predictors([[Rule()] * n_free], design_of, [1] * n_free, self.transitions.span.stop)
        self.parts: list[Emission] = []
        """Any distributions of its own."""
        self.stop = self.initial.span.stop
        """Where its coefficients end in theta."""

    @abstractmethod
    def on(self, series: Series) -> ProcessTerms: ...

    @abstractmethod
    def matrices_at(self, covariates: pd.DataFrame) -> Callable[[Floats], Floats]:
        """From theta [B, P] to the chances [B, R, N, N] of each move from one row to the next."""

    def next_chances(self, theta: Floats, covariates: Any, ages: Integers, elapsed: Floats | None) -> Floats:
        """For one theta [P]: the chances [R, N, N] of each move into a row, after `ages` rows in a state."""
        return np.asarray(self.matrices_at(covariates)(theta[None])[0])

    def moves_at(self, covariates: pd.DataFrame) -> Callable[[Floats], Floats]:
        """As `matrices_at`, for the matrices from which `entries` are made."""
        return self.matrices_at(covariates)

    def occupancy_after(self, cycles: pd.DataFrame, length: int) -> Callable[[Floats], Floats]:
        """From theta to where the process settles [B, R, N] when each run of `length` rows is repeated."""
        distinct, index = distinct_rows(cycles, self.covariates)
        return partial(_settled, self.matrices_at(distinct), index.reshape(-1, length))

    def entries(self, moves: Floats) -> list[Entry]:
        """What users see of `moves` [B, R, N, N]: each move, and last each state's mean stay."""
        logits, n = logits_of(moves), moves.shape[-1]
        chances = [Entry(Label("transition", "", i + 1, j + 1), LOGIT, logits[..., i, j]) for i, j in np.ndindex(n, n)]
        return chances + [Entry(Label("chain", "dwell_time", i + 1), _DWELL, logits[..., i, i]) for i in range(n)]

    def square_values(self, moves: Floats) -> dict[str, Any]:
        """By name, from the entries of the moves [N, N]."""
        return {"transition_matrix": moves}

    @property
    def intercept_shift(self) -> float:
        """What takes a move's intercept to the user's units."""
        return 0.0

    @property
    def covariates(self) -> list[str]:
        blocks = [self.transitions, *(part.predictors for part in self.parts)]
        return list(dict.fromkeys(column for block in blocks for column in block.covariates))

    def fix_logits(self, model: Specification) -> Floats:
        logits = np.full((model.n_states, model.n_states), np.nan)
        for state, row in enumerate(model.fixed_rows):
            if row is not None:
                with np.errstate(divide="ignore"):
                    logits[state] = np.log(np.divide(row, row[state]))
        for origin, destination in model.forbidden:
            logits[origin - 1, destination - 1] = -np.inf
        return logits

    def label(self, origin: int, k: int) -> Label:
        """Of a state's k-th move to another state."""
        return Label("transition", "", origin + 1, k + (k >= origin) + 1)

    def odds(self) -> list[Integers]:
        """Places in theta of each set of intercepts that are log-odds against one shared alternative."""
        return self.transitions.intercept_sets() + self.initial.intercept_sets()

    def by_move(self, matrices: Floats) -> Floats:
        """[B, U, N, N] to [B, N, N-1, U], the shape of the coefficients' values."""
        return np.ascontiguousarray(np.moveaxis(self.off_diagonal(matrices), 1, -1))

    def off_diagonal(self, square: Any) -> Any:
        """[..., N, N] to [..., N, N-1]"""
        return square[..., self.moves].reshape(*square.shape[:-1], self.n_states - 1)

    def logit_table(self, theta: Floats) -> Floats:
        """The coefficients as [B, N, N, C], with zeros for staying."""
        coefficients = self.transitions.coefficients(theta)
        table = np.zeros((len(theta), self.n_states, self.n_states, coefficients.shape[-1]))
        table[:, self.moves] = coefficients.reshape(len(theta), -1, table.shape[-1])
        return table

    def store_logit_table(self, table: Floats, theta: Floats) -> None:
        self.transitions.store(table[:, self.moves].reshape(len(theta), *self.transitions.free.shape), theta)

    def store_matrices(self, matrices: Floats, theta: Floats) -> None:
        """Make theta give about these transition matrices [B, N, N], whatever the covariates."""
        logs = np.log(np.maximum(matrices, 1e-10))
        self.transitions.store_intercepts(self.off_diagonal(logs - np.einsum("bii->bi", logs)[..., None]), theta)

    def shared_initial(self, theta: Floats) -> Floats:
        """[B, N], for a start that is not stationary."""
        if self.fixed_initial is not None:
            return np.tile(self.fixed_initial, (len(theta), 1))
        logits = np.concatenate([np.zeros((len(theta), 1)), theta[:, self.initial.span]], axis=1)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def store_initial(self, initial: Floats, theta: Floats) -> None:
        if self.initial.free.size:
            logs = np.log(np.maximum(initial, 1e-300))
            theta[:, self.initial.span] = logs[:, 1:] - logs[:, :1]

    def add_initial_derivatives(self, initial: Floats, slopes: Floats, n_segments: int, into: Derivatives) -> None:
        """Of a free start [B, 1, N], from the log-likelihood's derivatives by its entries."""
        if self.initial.free.size:
            self.initial.add_gradient((initial * (slopes - n_segments))[..., 1:], _CONSTANT, into.gradient)
            if into.information is not None:
                # With one segment the maximum is a corner, near which the likelihood is flatter than in a trial.
                weights = multinomial_information(
                    initial[..., 1:, None], np.full((len(initial), 1, 1), n_segments - 0.7)
                )
                self.initial.add_information(weights, _CONSTANT, into.information)

    def can_relabel(self, order: Integers) -> bool:
        """Whether the process stays the same when state `order[i]` becomes state i."""
        fixed = self.fixed_logits
        return self.same_formulas(order) and np.array_equal(fixed[np.ix_(order, order)], fixed, equal_nan=True)

    def same_formulas(self, order: Integers) -> bool:
        same_start = self.fixed_initial is None or np.array_equal(self.fixed_initial[order], self.fixed_initial)
        return same_start and np.array_equal(self._formulas[np.ix_(order, order)], self._formulas)

    def relabel(self, old: Floats, new: Floats, order: Integers) -> None:
        self.store_logit_table(self.logit_table(old)[:, order][:, :, order], new)
        if self.initial.free.size:
            self.store_initial(self.shared_initial(old)[:, order], new)


def multinomial_information(shares: Floats, counts: Floats) -> Floats:
    """The information [B, G, K, K, U] on the logits of `shares` [B, G, K, U] in `counts` [B, G, U] trials."""
    expected = shares * counts[:, :, None]
    information: Floats = -expected[:, :, :, None] * shares[:, :, None]
    for k in range(shares.shape[2]):
        information[:, :, k, k] += expected[:, :, k]
    return information


def logits_of(probabilities: Floats) -> Floats:
    """Along the last axis. The rest is summed rather than taken from 1, so that it holds near 1 too."""
    rest = probabilities @ (1 - np.eye(probabilities.shape[-1]))
    return np.asarray(np.log(probabilities) - np.log(rest))


def _settled(matrices_of: Callable[[Floats], Floats], cycles: Integers, theta: Floats) -> Floats:
    matrices = matrices_of(theta)
    product = matrices[:, cycles[:, 0]]
    for moment in cycles.T[1:]:
        product = product @ matrices[:, moment]
    return stationary_distributions(np.ascontiguousarray(product), np.arange(len(cycles)))
