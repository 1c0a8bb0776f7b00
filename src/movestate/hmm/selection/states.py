"""The states of one fit, in the numbers by which they are judged."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.terms import Terms
from movestate.hmm.data.table import Table
from movestate.hmm.fit import Fit
from movestate.results.grouping import Grouping, Rows, group_states

# So many rows show the overlap of two states closely enough.
_MOST_ROWS = 100_000


def animals_in(table: Table) -> Integers:
    """Each row's animal, numbered from 0 in the order of the chain."""
    return np.asarray(pd.factorize(table.frame["id"])[0]) if "id" in table.frame else np.zeros(len(table), dtype=int)


def crossed(first: Integers, second: Integers, shape: tuple[int, int]) -> Integers:
    """How many rows have each state of one path together with each state of another."""
    return np.bincount(first.astype(int) * shape[1] + second, minlength=shape[0] * shape[1]).reshape(shape)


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
    dwell: Floats
    """[N]: the mean length of a stay, in rows, which cannot exceed the series."""
    grouping: Grouping

    @classmethod
    def of(cls, fit: Fit, animal_of_row: Integers) -> Self:
        likelihood, theta = Likelihood(fit.solution.structure, fit.solution.scored()[1].series), fit.solution.theta
        observed, terms = likelihood.series.observed, likelihood.terms(theta)
        path, smoothed = terms.most_probable_path(), terms.smoothed()
        matrix = _average_matrix(terms, smoothed)
        kept = slice(None) if observed.all() else observed
        sample = np.flatnonzero(observed)
        if len(sample) > _MOST_ROWS:
            sample = np.random.default_rng(0).choice(sample, _MOST_ROWS, replace=False)
        rows = Rows(terms.log_density[:, sample], smoothed[:, sample], path[kept], animal_of_row[kept], matrix)
        occupancy = smoothed @ observed / len(rows.path)
        dwell = 1 / np.maximum(1 - np.diag(matrix), 1 / len(rows.path))
        return cls(fit, rows.path, _log_probability(terms, path), occupancy, dwell, group_states(rows))


def _log_probability(terms: Terms, path: Integers) -> float:
    firsts = terms.bounds[:-1]
    arrivals = terms.matrices[terms.matrix_of_row, np.roll(path, 1), path]
    arrivals[firsts] = terms.initial[np.arange(len(firsts)), path[firsts]]
    return float(np.log(arrivals).sum() + np.take_along_axis(terms.log_density, path[None], 0).sum())


def _average_matrix(terms: Terms, smoothed: Floats) -> Floats:
    departures = np.array([np.bincount(terms.matrix_of_row[1:], p[:-1], len(terms.matrices)) for p in smoothed]) + 1e-12
    return np.asarray(np.einsum("iu,uij->ij", departures / departures.sum(axis=1, keepdims=True), terms.matrices))
