"""The states of one fit, in the numbers by which they are judged."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.hmm.core.terms import Terms
from movestate.hmm.data.table import Table
from movestate.hmm.fit import Fit

# A stay of more rows than this offers more than one chance to change state.
_LONG_VISIT = 100


def animals_in(table: Table) -> Integers:
    """Each row's animal, numbered from 0 in the order of the chain."""
    return np.asarray(pd.factorize(table.frame["id"])[0]) if "id" in table.frame else np.zeros(len(table), dtype=int)


@dataclass(frozen=True)
class States:
    """States are numbered from 0 here."""

    fit: Fit
    path: Integers
    """The decoded state of each observed row."""
    path_log_probability: float
    """Of the data and the decoded path together."""
    occupancy: Floats
    """[N]: the expected share of the observed rows."""
    matrix: Floats
    """[N, N]: the transition probabilities, averaged over the rows that leave each state."""
    overlap: Floats
    """[N, N]: the area that two states' distributions share, over all streams together."""
    by_animal: Floats
    """[N, N]: the share of the choice between two states that the animal decides, beyond chance."""

    @classmethod
    def of(cls, fit: Fit, animal_of_row: Integers) -> Self:
        likelihood = fit.scored(None)[1]
        observed, terms = likelihood.series.observed, likelihood.terms(fit.theta)
        path, smoothed = terms.most_probable_path(), likelihood.smoothed(fit.theta)
        matrix = _average_matrix(terms, smoothed)
        smoothed *= observed
        overlap, by_animal = np.zeros((2, fit.n_states, fit.n_states))
        for a, b in combinations(range(fit.n_states), 2):
            overlap[a, b] = overlap[b, a] = _overlap(terms.log_density, smoothed, a, b)
            by_animal[a, b] = by_animal[b, a] = _by_animal(path == a, path == b, animal_of_row)
        occupancy = smoothed.sum(axis=1) / observed.sum()
        return cls(fit, path[observed], _log_probability(terms, path), occupancy, matrix, overlap, by_animal)

    @property
    def dwell(self) -> Floats:
        """[N]: the mean length of a stay, in rows, which cannot exceed the series."""
        return np.asarray(1 / np.maximum(1 - np.diag(self.matrix), 1 / len(self.path)))

    def persistence(self, a: int, b: int) -> float:
        """The autocorrelation of the choice between two states, while the chain stays in one or the other."""
        within = self.matrix[np.ix_([a, b], [a, b])] + 1e-9
        first = within[:, 0] / within.sum(axis=1)
        return float(first[0] - first[1])


def _log_probability(terms: Terms, path: Integers) -> float:
    firsts = terms.bounds[:-1]
    arrivals = terms.matrices[terms.matrix_of_row, np.roll(path, 1), path]
    arrivals[firsts] = terms.initial[np.arange(len(firsts)), path[firsts]]
    return float(np.log(arrivals).sum() + np.take_along_axis(terms.log_density, path[None], 0).sum())


def _average_matrix(terms: Terms, smoothed: Floats) -> Floats:
    departures = np.array([np.bincount(terms.matrix_of_row[1:], p[:-1], len(terms.matrices)) for p in smoothed]) + 1e-12
    return np.asarray(np.einsum("iu,uij->ij", departures / departures.sum(axis=1, keepdims=True), terms.matrices))


def _overlap(log_density: Floats, smoothed: Floats, a: int, b: int) -> float:
    """The integral of the lesser density. The two states' own rows serve as a sample from each."""
    with np.errstate(invalid="ignore"):
        lesser = np.nan_to_num(expit(-np.abs(log_density[a] - log_density[b])))
    return float(sum(np.einsum("t,t->", smoothed[state], lesser) / (smoothed[state].sum() + 1e-12) for state in (a, b)))


def _by_animal(first: Booleans, second: Booleans, animal_of_row: Integers) -> float:
    """Explained variance, adjusted as if each visit to the pair of states were one observation."""
    either = first | second
    rows = np.bincount(animal_of_row, either)
    in_first, rows = np.bincount(animal_of_row, first)[rows > 0], rows[rows > 0]
    entries = np.count_nonzero(either[1:] & (~either[:-1] | (np.diff(animal_of_row) != 0))) + either[0]
    visits = max(entries, rows.sum() / _LONG_VISIT)
    if not first.any() or not second.any() or visits < 2 * len(rows):
        return 0.0
    share = in_first.sum() / rows.sum()
    unexplained = np.sum(in_first * (1 - in_first / rows)) / (rows.sum() * share * (1 - share))
    return float(max(0, 1 - unexplained * (visits - 1) / (visits - len(rows))))
