"""The hidden side of the likelihood: transition matrices and initial distributions, and their derivatives."""

from collections.abc import Callable

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.errors import ModelError
from movestate.formula import Design
from movestate.hmm.core.predictors import Predictors
from movestate.hmm.data.series import Series
from movestate.hmm.spec.model import HMM
from movestate.kernels.machine import unrolled
from movestate.kernels.transitions import (
    add_stationary_slopes,
    batch_of_matrices,
    logit_scores,
    stationary_distributions,
)

_CONSTANT = np.ones((1, 1))


class Chain:
    """Each state has a logit for every other state, against staying. A free start has one against state 1."""

    def __init__(self, model: HMM, design_of: Callable[[str], Design], start: int) -> None:
        self.n_states = n = int(model.n_states)
        self.moves = ~np.eye(n, dtype=bool)
        self.stationary = isinstance(model.initial, str) and model.initial == "stationary"
        self.fixed_initial = None if isinstance(model.initial, str) else np.array(model.initial, dtype=float)
        self.fixed_logits = _fixed_logits(model)
        """[N, N]: NaN where estimated, and minus infinity where forbidden."""
        reachable = np.linalg.matrix_power((self.fixed_logits != -np.inf).astype(float), n)
        self.irreducible = bool(reachable.all())
        self.has_zeros = bool(np.isneginf(self.fixed_logits).any() or np.any(self.fixed_initial == 0))
        if self.stationary and not self.irreducible:
            raise ModelError('Some state can never be reached again, so no start is stationary: use initial="free".')
        design = design_of(model.transitions if isinstance(model.transitions, str) else "~ 1")
        self.transitions = Predictors([design] * (n - 1), self.off_diagonal(self.fixed_logits), [1] * (n - 1), start)
        n_free = 0 if self.stationary or self.fixed_initial is not None else n - 1
        self.initial = Predictors(
            [design_of("~ 1")] * n_free, np.full((1, n_free), np.nan), [1] * n_free, self.transitions.span.stop
        )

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
        logs = np.log(np.maximum(matrices, 1e-10))
        self.transitions.store_intercepts(self.off_diagonal(logs - np.einsum("bii->bi", logs)[..., None]), theta)

    def matrices(self, theta: Floats, basis: Floats) -> Floats:
        """[B, U, N, N]"""
        logits = self.transitions.values(theta, basis)
        return batch_of_matrices(logits.reshape(len(theta), -1, basis.shape[1]), self.n_states)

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


class ChainTerms:
    """The chain's terms for one series. Rows with the same covariates share a matrix."""

    def __init__(self, chain: Chain, series: Series) -> None:
        self.chain = chain
        self.basis, self.matrix_of_row = chain.transitions.distinct_rows(series.covariates)
        first_matrices = self.matrix_of_row[series.bounds[:-1]]
        self.first_matrices, self.initial_of_segment = np.unique(first_matrices * chain.stationary, return_inverse=True)

    def probabilities(self, theta: Floats) -> tuple[Floats, Floats]:
        """The matrices [B, U, N, N], and the distinct initial distributions [B, F, N]."""
        matrices = self.chain.matrices(theta, self.basis)
        if self.chain.stationary:
            return matrices, stationary_distributions(matrices, self.first_matrices)
        return matrices, self.chain.shared_initial(theta).reshape(len(theta), 1, -1)

    def add_derivatives(
        self,
        probabilities: tuple[Floats, Floats],
        slopes: tuple[Floats, Floats],
        gradient: Floats,
        information: Floats | None,
    ) -> None:
        """`slopes` are the log-likelihood's derivatives by each entry of `probabilities`."""
        chain, (matrices, initial), (matrix_slopes, start_slopes) = self.chain, probabilities, slopes
        if information is not None:
            moves = np.ascontiguousarray(np.moveaxis(chain.off_diagonal(matrices), 1, -1))
            departures = np.einsum("buij,buij->biu", matrices, matrix_slopes)
            chain.transitions.add_information(_multinomial(moves, departures), self.basis, information)
        if chain.stationary:
            add_stationary_slopes(matrices, self.first_matrices, initial, start_slopes, matrix_slopes)
        elif chain.initial.free.size:
            n_segments = np.full((len(initial), 1, 1), len(self.initial_of_segment))
            chain.initial.add_gradient((initial * (start_slopes - n_segments))[..., 1:], _CONSTANT, gradient)
            if information is not None:
                # With one segment the maximum is a corner, near which the likelihood is flatter than in a trial.
                weights = _multinomial(initial[..., 1:, None], n_segments - 0.7)
                chain.initial.add_information(weights, _CONSTANT, information)
        if chain.transitions.free.size:
            chain.transitions.add_gradient(
                logit_scores(unrolled(chain.n_states), matrices, matrix_slopes), self.basis, gradient
            )


def _multinomial(shares: Floats, counts: Floats) -> Floats:
    """The information [B, G, K, K, U] on the logits of `shares` [B, G, K, U] in `counts` [B, G, U] trials."""
    expected = shares * counts[:, :, None]
    information: Floats = -expected[:, :, :, None] * shares[:, :, None]
    for k in range(shares.shape[2]):
        information[:, :, k, k] += expected[:, :, k]
    return information


def _fixed_logits(model: HMM) -> Floats:
    logits = np.full((model.n_states, model.n_states), np.nan)
    for state, row in enumerate([] if isinstance(model.transitions, str) else model.transitions):
        if row is not None:
            with np.errstate(divide="ignore"):
                logits[state] = np.log(np.divide(row, row[state]))
    for origin, destination in model.forbidden:
        logits[origin - 1, destination - 1] = -np.inf
    return logits
