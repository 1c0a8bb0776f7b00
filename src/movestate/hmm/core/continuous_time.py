"""A chain in continuous time, for series that keep no schedule. Each move has a rate, on the log scale."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.families import LOG
from movestate.hmm.core.chain import ChainTerms, MarkovChain
from movestate.hmm.core.process import Derivatives
from movestate.hmm.data.series import Series
from movestate.inference.estimates import Entry, Label
from movestate.kernels.rates import exponentials, rate_derivatives

# Bounds on the log of the moves expected between two rows, which keep every move possible and the work finite.
_FEWEST, _MOST = -200.0, 14.0
# Rows at one time count as this share of the usual gap apart.
_SHORTEST = 1e-9


class ContinuousChain(MarkovChain):
    """Rates in theta are for the usual gap between rows, where they are much like the plain chain's odds."""

    def on(self, series: Series) -> "ContinuousTerms":
        return ContinuousTerms(self, series)

    def matrices(self, theta: Floats, basis: Floats) -> Floats:
        """Over the usual gap."""
        return exponentials(_bounded(self.transitions.values(theta, basis)))

    def next_chances(self, theta: Floats, covariates: Any, ages: Integers, elapsed: Floats | None) -> Floats:
        logs = self.transitions.values(theta[None], self.transitions.basis(covariates))
        gaps = np.ones(1) if elapsed is None else np.maximum(elapsed / self.scales.usual_gap, _SHORTEST)
        return np.asarray(exponentials(_bounded(logs + np.log(gaps)))[0])

    def moves_at(self, covariates: pd.DataFrame) -> Callable[[Floats], Floats]:
        return partial(self.moves_on, self.transitions.basis(covariates))

    def entries(self, moves: Floats) -> list[Entry]:
        """The rate of each move, and the mean stay, in real time."""
        others = ~np.eye(moves.shape[-1], dtype=bool)
        leaving = np.sum(moves, axis=-1, where=others)
        pairs = np.argwhere(others).tolist()
        rates = [Entry(Label("transition", "", i + 1, j + 1), LOG, np.log(moves[..., i, j])) for i, j in pairs]
        stays = (Label("chain", "dwell_time", i + 1) for i in range(len(others)))
        return rates + [Entry(label, LOG, -np.log(leaving[..., i])) for i, label in enumerate(stays)]

    def square_values(self, moves: Floats) -> dict[str, Any]:
        others = ~np.eye(len(moves), dtype=bool)
        expected = np.log(moves[others].reshape(1, len(moves), len(moves) - 1, 1) * self.scales.usual_gap)
        rates = moves - np.diag(moves.sum(axis=1))
        return {"transition_rates": rates, "transition_matrix": exponentials(_bounded(expected))[0, 0]}

    def moves_on(self, basis: Floats, theta: Floats) -> Floats:
        rates = np.zeros((len(theta), basis.shape[1], self.n_states, self.n_states))
        logs = self.transitions.values(theta, basis).reshape(len(theta), -1, basis.shape[1])
        rates[..., self.moves] = np.exp(logs).mT / self.scales.usual_gap
        return rates

    def move_predictors(self, moves: Floats) -> Floats:
        return np.asarray(np.log(moves * self.scales.usual_gap))

    @property
    def intercept_shift(self) -> float:
        return -float(np.log(self.scales.usual_gap))


class ContinuousTerms(ChainTerms):
    """Rows with the same covariates and gap share a matrix."""

    def __init__(self, chain: ContinuousChain, series: Series) -> None:
        super().__init__(chain, series)
        if series.elapsed is None:
            raise DataError("A model in continuous time needs a `time` column.")
        gaps = np.maximum(series.elapsed / chain.scales.usual_gap, _SHORTEST)
        # A segment's first matrix only gives the stationary distribution, which any gap does.
        gaps[series.bounds[:-1]] = 1
        # In order of the gap, neighbours need about as many halvings of time.
        distinct, index = np.unique(gaps + 1j * self.matrix_of_row, return_inverse=True)
        if self.basis.shape[1] > 1:
            self.basis = np.ascontiguousarray(self.basis[:, distinct.imag.astype(int)])
        self.log_gaps = np.log(distinct.real)
        self.assign(index.astype(np.int32))

    def matrices(self, theta: Floats) -> Floats:
        return exponentials(self._expected_moves(theta))

    def add_move_derivatives(self, theta: Floats, matrices: Floats, slopes: Floats, into: Derivatives) -> None:
        made, expected = rate_derivatives(self._expected_moves(theta), slopes)
        if self.basis.shape[1] == 1:
            made, expected = made.sum(axis=-1, keepdims=True), expected.sum(axis=-1, keepdims=True)
        self.chain.transitions.add_gradient(made - expected, self.basis, into.gradient)
        if into.information is not None:
            diagonal = np.abs(expected)[:, :, None] * np.eye(self.chain.n_states - 1)[..., None]
            self.chain.transitions.add_information(diagonal, self.basis, into.information)

    def add_move_information(self, matrices: Floats, slopes: Floats, information: Floats) -> None:
        """It comes with the derivatives, from the same pass."""

    def _expected_moves(self, theta: Floats) -> Floats:
        return _bounded(self.chain.transitions.values(theta, self.basis) + self.log_gaps)


def _bounded(log_moves: Floats) -> Floats:
    return np.where(log_moves == -np.inf, 0, np.exp(np.fmax(np.minimum(log_moves, _MOST), _FEWEST)))
