"""States row by row: the most probable path, and each state's probability."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from movestate.arrays import Floats, Integers
from movestate.errors import DataError, MovestateError
from movestate.hmm.intervals import Intervals
from movestate.hmm.likelihood import Likelihood, Terms
from movestate.hmm.series import KEYS, Table
from movestate.kernels.filtering import fill_log_odds, forecast, weigh_by_future
from movestate.kernels.machine import unrolled
from movestate.kernels.paths import viterbi
from movestate.kernels.smoothing import forward_backward, scale_densities

COORDINATES = ("lon", "lat", "x", "y")


def most_probable_path(terms: Terms) -> Integers:
    """[T], with states from 0."""
    log_density, matrices, matrix_of_row, initial, bounds = terms
    with np.errstate(divide="ignore"):
        return viterbi(
            unrolled(len(log_density)), log_density, np.log(matrices), matrix_of_row, np.log(initial), bounds
        )


def smooth(terms: Terms) -> Floats:
    """Probabilities [N, T] given all rows. It overwrites the log-densities."""
    log_density, matrices, matrix_of_row, initial, bounds = terms
    smoothed = np.empty((1, *log_density.shape))
    chain = matrices[None], matrix_of_row, initial[None], np.arange(len(initial)), bounds
    if not np.isfinite(forward_backward(unrolled(len(log_density)), log_density[None], *chain, smoothed)[0][0]):
        raise DataError("These data are impossible under the model's forbidden moves, fixed values or known states.")
    return np.asarray(smoothed[0])


def forecasts(terms: Terms) -> tuple[Floats, Floats]:
    """Probabilities [T, N] given the earlier rows, and the scaled densities [N, T] that gave them."""
    density = terms.log_density.copy()
    scale_densities(density)
    return forecast(density, *terms[1:]), density


@dataclass
class StateOdds:
    """Each state's log-odds on some rows, as a function of theta: [B, rows * N]."""

    likelihood: Likelihood
    rows: Integers
    past_only: bool

    def __call__(self, theta: Floats) -> Floats:
        odds = np.empty((len(theta), len(self.rows), self.likelihood.structure.n_states))
        for each, own in zip(theta, odds, strict=True):
            terms = self.likelihood.terms(each)
            prior, density = forecasts(terms)
            if not self.past_only:
                weigh_by_future(density, terms.matrices, terms.matrix_of_row, terms.bounds, prior)
            fill_log_odds(prior, density, terms.log_density, self.rows, own)
        return odds.reshape(len(theta), -1)


@dataclass
class Decoding:
    """The rows that were asked for, as positions in the user's table and in the chain."""

    table: Table
    likelihood: Likelihood
    wanted: Any
    past_only: bool

    def __post_init__(self) -> None:
        try:
            self.rows = self.table.positions()[self.wanted]
        except (IndexError, TypeError) as error:
            raise MovestateError(f"rows must be a slice, positions or a mask of the table's rows: {error}") from error
        self.odds = StateOdds(self.likelihood, np.ascontiguousarray(self.rows), self.past_only)

    def frame(self, theta: Floats, states: list[int], intervals: Intervals | None) -> pd.DataFrame:
        n_states = self.likelihood.structure.n_states
        terms = self.likelihood.terms(theta)
        in_order = self.wanted if self.table.order is None else self.rows
        path = most_probable_path(terms)[in_order]
        probabilities = smooth(terms)[:, in_order]
        if intervals is not None:
            probabilities = intervals.estimate.reshape(-1, n_states).T
        elif self.past_only:
            probabilities = expit(self.odds(theta[None])).reshape(-1, n_states).T
        # The best path uses later rows too, so it has no place in a decoding from the past.
        columns = {"state": (probabilities.argmax(axis=0) if self.past_only else path).astype(np.int64) + 1}
        columns |= {f"p{state}": probabilities[state - 1] for state in states}
        if intervals is not None:
            parts = {name: getattr(intervals, name).reshape(-1, n_states) for name in ("se", "lower", "upper")}
            columns |= {f"p{s}_{name}": values[:, s - 1] for s in states for name, values in parts.items()}
            top = np.arange(len(path)), probabilities.argmax(axis=0)
            columns |= {"most_probable": top[1] + 1, "p_max": probabilities.T[top]}
            columns |= {f"p_max_{name}": values[top] for name, values in parts.items()}
        given = self.table.given
        keys = given[[column for column in (*KEYS, *COORDINATES) if column in given]].iloc[self.wanted]
        return pd.concat([keys, pd.DataFrame(columns, index=keys.index, copy=False)], axis=1)
