"""What any hidden process must supply, and the coefficients that all of them have."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import ModelError
from movestate.formula import Design
from movestate.hmm.core.predictors import Predictors
from movestate.hmm.core.terms import Terms
from movestate.hmm.data.series import Series
from movestate.hmm.spec.model import Specification
from movestate.inference.estimates import Label

_CONSTANT = np.ones((1, 1))


class Derivatives(NamedTuple):
    """Where a pass over the rows leaves the gradient [B, P] and, if it is wanted, the information [B, P, P]."""

    gradient: Floats
    information: Floats | None


class ProcessTerms(ABC):
    """A process on the rows of one series."""

    @abstractmethod
    def smooth(self, theta: Floats, log_density: Floats, into: Derivatives | None) -> tuple[Floats, Floats]:
        """The log-likelihoods [B] and state probabilities [B, N, T]. `log_density` [B, N, T] is used up."""

    @abstractmethod
    def terms(self, theta: Floats, log_density: Floats) -> Terms:
        """The recursions at one theta [P], with log-densities [N, T]."""


class HiddenProcess(ABC):
    """Each state has a coefficient for its move to every other. A free start has log-odds against state 1."""

    def __init__(
        self, model: Specification, fixed_logits: Floats, design_of: Callable[[str], Design], start: int
    ) -> None:
        self.n_states = n = int(model.n_states)
        self.behaviour_of_state: Integers = np.arange(n)
        """The state that users see, from 0, for each of those that have distributions of their own."""
        self.moves = ~np.eye(n, dtype=bool)
        self.stationary = isinstance(model.initial, str) and model.initial == "stationary"
        self.fixed_initial = None if isinstance(model.initial, str) else np.array(model.initial, dtype=float)
        self.fixed_logits = fixed_logits
        """[N, N]: NaN where estimated, and minus infinity where forbidden."""
        reachable = np.linalg.matrix_power((fixed_logits != -np.inf).astype(float), n)
        self.irreducible = bool(reachable.all())
        self.has_zeros = bool(np.isneginf(fixed_logits).any() or np.any(self.fixed_initial == 0))
        if self.stationary and not self.irreducible:
            raise ModelError('Some state can never be reached again, so no start is stationary: use initial="free".')
        design = design_of(model.transitions if isinstance(model.transitions, str) else "~ 1")
        self.transitions = Predictors([design] * (n - 1), self.off_diagonal(fixed_logits), [1] * (n - 1), start)
        n_free = 0 if self.stationary or self.fixed_initial is not None else n - 1
        self.initial = Predictors(
            [design_of("~ 1")] * n_free, np.full((1, n_free), np.nan), [1] * n_free, self.transitions.span.stop
        )
        self.stop = self.initial.span.stop
        """Where its coefficients end in theta."""

    @abstractmethod
    def on(self, series: Series) -> ProcessTerms: ...

    @abstractmethod
    def matrices_at(self, covariates: pd.DataFrame) -> Callable[[Floats], Floats]:
        """From theta [B, P] to the chances [B, R, N, N] of each move from one row to the next."""

    def label(self, origin: int, k: int) -> Label:
        """Of a state's k-th move to another state."""
        return Label("transition", "", origin + 1, k + (k >= origin) + 1)

    def odds(self) -> list[Integers]:
        """Places in theta of each set of intercepts that are log-odds against one shared alternative."""
        return self.transitions.intercept_sets() + self.initial.intercept_sets()

    def off_diagonal(self, square: Floats) -> Floats:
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
        same_start = self.fixed_initial is None or np.array_equal(self.fixed_initial[order], self.fixed_initial)
        return same_start and np.array_equal(self.fixed_logits[np.ix_(order, order)], self.fixed_logits, equal_nan=True)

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


def fixed_logits(model: Specification) -> Floats:
    """[N, N], against staying: NaN where estimated, and minus infinity where forbidden."""
    logits = np.full((model.n_states, model.n_states), np.nan)
    for state, row in enumerate([] if isinstance(model.transitions, str) else model.transitions):
        if row is not None:
            with np.errstate(divide="ignore"):
                logits[state] = np.log(np.divide(row, row[state]))
    for origin, destination in model.forbidden:
        logits[origin - 1, destination - 1] = -np.inf
    return logits
