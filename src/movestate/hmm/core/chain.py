"""The plain Markov chain, whose moves are a multinomial logit against staying."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.memory import temporary
from movestate.hmm.core.densities import totals_of
from movestate.hmm.core.passes import Course, Passed
from movestate.hmm.core.predictors import distinct_rows
from movestate.hmm.core.process import Derivatives, HiddenProcess, ProcessTerms
from movestate.hmm.core.terms import LEAK, UNUSED, LogTerms, Terms, leaks
from movestate.hmm.data.series import Series
from movestate.kernels.lanes import unrolled
from movestate.kernels.stretches import Densities, Moves, in_lanes, weave
from movestate.kernels.transitions import (
    add_stationary_slopes,
    fill_logit_information,
    fill_logit_scores,
    fill_matrices,
    stationary_distributions,
)

_OWN_SHARE = 0.25


class MarkovChain(HiddenProcess):
    def on(self, series: Series) -> "ChainTerms":
        return (LogitTerms if _seldom_repeat(series, self.transitions.covariates) else ChainTerms)(self, series)

    def matrices_at(self, covariates: pd.DataFrame) -> Callable[[Floats], Floats]:
        return partial(self.matrices, basis=self.transitions.basis(covariates))

    def matrices(self, theta: Floats, basis: Floats) -> Floats:
        """[B, U, N, N]"""
        logits = self.transitions.values(theta, basis)
        matrices = temporary((len(theta), basis.shape[1], self.n_states, self.n_states))
        fill_matrices(logits.reshape(len(theta), -1, basis.shape[1]), matrices)
        return matrices

    def moves_on(self, basis: Floats, theta: Floats) -> Floats:
        return self.matrices(theta, basis)

    def move_predictors(self, moves: Floats) -> Floats:
        """What the formulas would have to give, for these `moves`."""
        return np.asarray(np.log(moves) - np.log(np.einsum("...ii->...i", moves))[..., None])


class ChainTerms(ProcessTerms):
    """Rows with the same covariates share a matrix."""

    def __init__(self, chain: MarkovChain, series: Series) -> None:
        self.chain, self.bounds = chain, series.bounds
        self.basis, matrix_of_row = chain.transitions.distinct_rows(series.covariates)
        self.assign(matrix_of_row)

    def assign(self, matrix_of_row: Integers) -> None:
        self.matrix_of_row, firsts = matrix_of_row, matrix_of_row[self.bounds[:-1]].astype(np.int64)
        self.first_matrices, self.initial_of_segment = np.unique(firsts * self.chain.stationary, return_inverse=True)
        self.course = Course(matrix_of_row, self.initial_of_segment, self.bounds)

    def matrices(self, theta: Floats) -> Floats:
        return self.chain.matrices(theta, self.basis)

    def smooth(self, theta: Floats, densities: Densities, into: Derivatives | None, keeping: int) -> Passed:
        probabilities = self.probabilities(theta)
        passing = self._pass_with_zeros if self.chain.has_zeros else self.course.passed
        passed, slopes = passing(densities, Moves.of(*probabilities), keeping)
        if into is not None:
            self.add_derivatives(probabilities, slopes[:2], *into, theta)
        return passed

    def terms(self, theta: Floats, densities: Densities) -> Terms:
        (matrices,), (initial,) = self.probabilities(theta[None])
        kind = LogTerms if self.chain.has_zeros else Terms
        return kind(densities, matrices, initial, self.course, self.chain.behaviour_of_state)

    def probabilities(self, theta: Floats) -> tuple[Floats, Floats]:
        """The matrices [B, U, N, N], and the distinct initial distributions [B, F, N]."""
        matrices = self.matrices(theta)
        if self.chain.stationary:
            return matrices, stationary_distributions(matrices, self.first_matrices)
        return matrices, self.chain.shared_initial(theta).reshape(len(theta), 1, -1)

    def add_derivatives(
        self,
        probabilities: tuple[Floats, Floats],
        slopes: tuple[Floats, Floats],
        gradient: Floats,
        information: Floats | None,
        theta: Floats,
    ) -> None:
        """`slopes` are the log-likelihood's derivatives by each entry of `probabilities`."""
        (matrices, initial), (matrix_slopes, start_slopes) = probabilities, slopes
        into = Derivatives(gradient, information)
        if information is not None and self.chain.transitions.free.size:
            self.add_move_information(matrices, matrix_slopes, information)
        if self.chain.stationary:
            add_stationary_slopes(matrices, self.first_matrices, initial, start_slopes, matrix_slopes)
        self.chain.add_initial_derivatives(initial, start_slopes, len(self.bounds) - 1, into)
        if self.chain.transitions.free.size:
            self.add_move_derivatives(theta, matrices, matrix_slopes, into)

    def add_move_derivatives(self, theta: Floats, matrices: Floats, slopes: Floats, into: Derivatives) -> None:
        self.chain.transitions.add_gradient(_logit_scores(matrices, slopes), self.basis, into.gradient)

    def add_move_information(self, matrices: Floats, slopes: Floats, information: Floats) -> None:
        n = self.chain.n_states
        fill_logit_information(
            matrices, slopes, weights := temporary((len(matrices), n, n - 1, n - 1, matrices.shape[1]))
        )
        self.chain.transitions.add_information(weights, self.basis, information)

    def _pass_with_zeros(self, densities: Densities, moves: Moves, keeping: int) -> tuple[Passed, Moves]:
        """Impossible moves leak a little. Only where the data make use of that is the pass done in logarithms."""
        matrices, initial = moves[:2]
        leaking = Moves.of(np.maximum(matrices, LEAK), np.maximum(initial, LEAK))
        passed, found = self.course.passed(densities, leaking, keeping)
        slopes, start_slopes = found[:2]
        for b in np.flatnonzero(leaks(matrices, slopes) | leaks(initial, start_slopes)).tolist():
            exact = LogTerms(
                densities.members(slice(b, b + 1)), matrices[b], initial[b], self.course, self.chain.behaviour_of_state
            )
            passed.log_likelihood[b], smoothed, slopes[b], by_segment = exact.derivatives()
            passed.totals[b] = totals_of(densities, woven := weave(smoothed, 0))
            passed.chances[b] = woven[:, : passed.chances.shape[-1]]
            start_slopes[b] = 0
            np.add.at(start_slopes[b], self.initial_of_segment, by_segment)
        return passed, found


class LogitTerms(ChainTerms):
    """Each woven row has its own matrix. The passes make it from the logits, and do not store it."""

    def __init__(self, chain: MarkovChain, series: Series) -> None:
        self.chain, self.bounds, self.basis = chain, series.bounds, chain.transitions.basis(series.woven.covariates)
        self.assign(in_lanes(np.arange(len(series.woven), dtype=np.int32)).T.ravel()[: len(series)])
        self._by_logits = replace(self.course, matrix_of_row=0 * self.matrix_of_row)
        self._without_move = np.flatnonzero(self._by_logits.route.rules < 0)

    def smooth(self, theta: Floats, densities: Densities, into: Derivatives | None, keeping: int) -> Passed:
        chain, n, basis, firsts = self.chain, self.chain.n_states, self.basis, self.first_matrices
        logits, each = chain.transitions.values(theta, basis), np.arange(len(firsts))
        matrices = chain.matrices(theta, basis.take(firsts, axis=1))
        initial = stationary_distributions(matrices, each) if chain.stationary else chain.shared_initial(theta)[:, None]
        curved = into is not None and into.information is not None
        weights = temporary((len(theta), n, n - 1, n - 1, basis.shape[1] * curved))
        moves = Moves(np.empty((len(theta), 0, n, n)), np.maximum(initial, LEAK * chain.has_zeros), _flat(logits))
        passed, slopes = self._by_logits.passed(densities, moves, keeping, _flat(weights) if curved else None)
        scores = slopes.logits.reshape(logits.shape)
        scores[..., self._without_move] = 0
        if chain.has_zeros:
            forbidden = np.isneginf(chain.off_diagonal(chain.fixed_logits))
            if not scores.sum(axis=-1)[:, forbidden].sum() < UNUSED or leaks(initial, slopes.initial).any():
                return super().smooth(theta, densities, into, keeping)
        if into is None:
            return passed
        if chain.stationary:
            add_stationary_slopes(matrices, each, initial, slopes.initial, by_matrices := np.zeros(matrices.shape))
            scores[..., firsts] = _logit_scores(matrices, by_matrices)
        chain.add_initial_derivatives(initial, slopes.initial, len(self.bounds) - 1, into)
        chain.transitions.add_gradient(scores, basis, into.gradient)
        if into.information is not None:
            weights[..., self._without_move] = 0
            chain.transitions.add_information(weights, basis, into.information)
        return passed


def _seldom_repeat(series: Series, covariates: list[str]) -> bool:
    """Whether, in a few runs of rows, so many have values of their own that sharing matrices would not pay."""
    if not covariates:
        return False
    ends = np.linspace(0, len(series), 10, dtype=int)
    runs = series.covariates.iloc[np.unique(np.maximum(ends[:, None] - np.arange(1, 101), 0))]
    return len(distinct_rows(runs, covariates)[0]) > _OWN_SHARE * len(runs)


def _flat(woven: Floats) -> Floats:
    return in_lanes(woven.reshape(len(woven), -1, woven.shape[-1]))


def _logit_scores(matrices: Floats, slopes: Floats) -> Floats:
    n_batch, n_matrices, n, _ = matrices.shape
    fill_logit_scores(unrolled(n), matrices, slopes, scores := temporary((n_batch, n, n - 1, n_matrices)))
    return scores
