"""The plain Markov chain, whose moves are a multinomial logit against staying."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.memory import temporary
from movestate.hmm.core.process import Derivatives, HiddenProcess, ProcessTerms
from movestate.hmm.core.terms import LEAK, LogTerms, Terms, leaks
from movestate.hmm.data.series import Series
from movestate.kernels.machine import unrolled
from movestate.kernels.smoothing import forward_backward
from movestate.kernels.transitions import (
    add_stationary_slopes,
    fill_logit_information,
    fill_logit_scores,
    fill_matrices,
    stationary_distributions,
)

Kind = TypeVar("Kind", bound=Terms)


class MarkovChain(HiddenProcess):
    def on(self, series: Series) -> "ChainTerms":
        return ChainTerms(self, series)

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
        self.matrix_of_row, firsts = matrix_of_row, matrix_of_row[self.bounds[:-1]]
        self.first_matrices, self.initial_of_segment = np.unique(firsts * self.chain.stationary, return_inverse=True)

    def matrices(self, theta: Floats) -> Floats:
        return self.chain.matrices(theta, self.basis)

    def smooth(self, theta: Floats, log_density: Floats, into: Derivatives | None) -> tuple[Floats, Floats]:
        probabilities = self.probabilities(theta)
        passing = self._pass_with_zeros if self.chain.has_zeros else self._pass
        value, smoothed, *slopes = passing(log_density, *probabilities)
        if into is not None:
            self.add_derivatives(probabilities, (slopes[0], slopes[1]), *into, theta)
        return value, smoothed

    def terms(self, theta: Floats, log_density: Floats) -> Terms:
        (matrices,), (initial,) = self.probabilities(theta[None])
        return self._terms(LogTerms if self.chain.has_zeros else Terms, log_density, matrices, initial)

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
        n = self.chain.n_states
        fill_logit_scores(
            unrolled(n), matrices, slopes, scores := temporary((len(matrices), n, n - 1, matrices.shape[1]))
        )
        self.chain.transitions.add_gradient(scores, self.basis, into.gradient)

    def add_move_information(self, matrices: Floats, slopes: Floats, information: Floats) -> None:
        n = self.chain.n_states
        fill_logit_information(
            matrices, slopes, weights := temporary((len(matrices), n, n - 1, n - 1, matrices.shape[1]))
        )
        self.chain.transitions.add_information(weights, self.basis, information)

    def _pass(self, density: Floats, matrices: Floats, initial: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        chain = matrices, self.matrix_of_row, initial, self.initial_of_segment, self.bounds
        smoothed, slopes = temporary(density.shape), temporary(matrices.shape, 0)
        value, start_slopes = forward_backward(unrolled(self.chain.n_states), density, *chain, smoothed, slopes)
        return value, smoothed, slopes, start_slopes

    def _pass_with_zeros(self, density: Floats, matrices: Floats, initial: Floats) -> tuple[Floats, ...]:
        """Impossible moves leak a little. Only where the data make use of that is the pass done in logarithms."""
        passed = self._pass(temporary(density.shape, density), np.maximum(matrices, LEAK), np.maximum(initial, LEAK))
        value, smoothed, slopes, start_slopes = passed
        for b in np.flatnonzero(leaks(matrices, slopes) | leaks(initial, start_slopes)):
            exact = self._terms(LogTerms, density[b], matrices[b], initial[b])
            value[b], smoothed[b], slopes[b], by_segment = exact.derivatives()
            start_slopes[b] = 0
            np.add.at(start_slopes[b], self.initial_of_segment, by_segment)
        return passed

    def _terms(self, kind: type[Kind], log_density: Floats, matrices: Floats, initial: Floats) -> Kind:
        by_segment = initial[self.initial_of_segment]
        return kind(log_density, matrices, self.matrix_of_row, by_segment, self.bounds, self.chain.behaviour_of_state)
