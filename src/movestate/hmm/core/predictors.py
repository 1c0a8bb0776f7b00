"""Linear predictors: the one way from the optimiser's vector, theta, to any parameter of the model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.memory import temporary
from movestate.formula import Design
from movestate.formula.design import Penalty
from movestate.hmm.core.places import Places, as_rows
from movestate.hmm.spec.settings import Rule
from movestate.inference.arrows import Arrow
from movestate.kernels.products import add_product

__all__ = ["Predictors", "as_rows", "distinct_rows"]


class Predictors:
    """K parameters on their link scale for each of G states, each with its own formula.

    The formulas' coefficients are stacked, the first being the intercept, so they form an array [G, K, C]. Those that
    are `free` are a run of theta that begins at `start`.

    A basis has a row for each of the C that all groups share. Each random effect adds one for its value, and at the
    end one that says which of the C it multiplies.
    """

    def __init__(
        self, rules: Sequence[Sequence[Rule]], design_of: Callable[[str], Design], units: Sequence[float], start: int
    ) -> None:
        """`rules` [G][K] hold fixed values on the link scale. `units` scale theta to about 1."""
        self.designs = _with_common_gaps([[design_of(rule.formula) for rule in row] for row in rules], rules)
        self._distinct = {_key(d): d for row in self.designs for d in row if d.formula.terms}
        firsts, width = {}, 1
        for key, design in self._distinct.items():
            firsts[key] = width
            width += len(design.names) - 1
        self.columns = [
            [np.r_[0, firsts.get(_key(d), 0) + np.arange(len(d.names) - 1)] for d in row] for row in self.designs
        ]
        """Where each parameter's own coefficients lie among the C."""
        self._effects = [
            (design, effect, firsts[key] - 1 + effect.columns.start)
            for key, design in self._distinct.items()
            for effect in design.random
        ]
        is_shared = np.ones(width, dtype=bool)
        for _, effect, first in self._effects:
            is_shared[first : first + len(effect.levels)] = False
        self.shared_columns = np.flatnonzero(is_shared)
        self.covariates = list(dict.fromkeys(c for design in self._distinct.values() for c in design.formula.columns))
        self.fixed = np.zeros((len(rules), len(units), width))
        self._leader = np.empty(self.fixed.shape[:2], dtype=int)
        """The first state that has the same value: the state itself, unless the parameter is shared."""
        cells = np.arange(self.fixed.size).reshape(self.fixed.shape)
        owners = np.full(self.fixed.shape, -1)
        for g, k in np.ndindex(self._leader.shape):
            # With no pull, the mean turn is straight ahead.
            rule, columns = rules[g][k], self.columns[g][k][int(self.designs[g][k].formula.steers) :]
            self._leader[g, k] = [row[k] for row in rules].index(rule) if rule.shared else g
            if np.isnan(rule.value):
                owners[g, k, columns] = cells[self._leader[g, k], k, columns]
            else:
                self.fixed[g, k, 0] = rule.value
        self.free = owners >= 0
        distinct, places = np.unique(owners[self.free], return_inverse=True)
        self.span = slice(start, start + len(distinct))
        self.index = np.full(self.free.shape, -1)
        """Each coefficient's place in theta, or -1."""
        self.index[self.free] = start + places
        self.units = np.asarray(units, dtype=float)
        self._places = Places(self.index, self.units, self.span, self.shared_columns)
        self.arrow: Arrow
        """The shape of the information, which the model sets once it has all its predictors."""

    def distinct_rows(self, covariates: pd.DataFrame) -> tuple[Floats, Integers]:
        """The basis at each distinct row of the covariates, and which of them each row has."""
        if not self.covariates:
            return np.ones((1, 1)), np.zeros(len(covariates), dtype=np.int32)
        distinct, index = distinct_rows(covariates, self.covariates)
        return self.basis(distinct), index

    def basis(self, covariates: Any) -> Floats:
        """From a data frame, or a dict of arrays."""
        n_rows = len(covariates if isinstance(covariates, pd.DataFrame) else next(iter(covariates.values())))
        if not self._distinct:
            return np.ones((1, n_rows))
        matrices = {key: design.matrix(covariates).T for key, design in self._distinct.items()}
        shared = [
            np.delete(matrices[key], [0, *(design.column_of[effect.columns.start] for effect in design.random)], axis=0)
            for key, design in self._distinct.items()
        ]
        values, chosen = [], []
        for design, effect, first in self._effects:
            levels = design.levels(effect, covariates)
            # A group that the fit never saw gets the population's mean, an effect of 0.
            values.append(matrices[_key(design)][design.column_of[effect.columns.start]] * (levels >= 0))
            chosen.append(first + np.maximum(levels, 0))
        return np.ascontiguousarray(np.vstack([np.ones(n_rows), *shared, *values, *chosen]))

    def probes(self, k: int, typical: Floats) -> Floats:
        """A basis with one parameter's own columns at 0, then each of them at 1, then each at -1."""
        own, n_shared = self.columns[0][k][1:], len(self.shared_columns)
        probes, rows = np.repeat(typical, 1 + 2 * len(own), axis=1), np.searchsorted(self.shared_columns, own)
        at = 1 + np.arange(2 * len(own)).reshape(2, -1)
        for row, (_, effect, first) in enumerate(self._effects, n_shared):
            is_level = (first <= own) & (own < first + len(effect.levels))
            rows[is_level], probes[row + len(self._effects), at[:, is_level]] = row, own[is_level]
        probes[np.unique(rows)] = 0
        # A pull on the mean direction shows only across the heading.
        probes[rows, at] = np.array([[1], [-1]]) * (1j if self.designs[0][k].formula.steers else 1)
        return probes

    def coefficients(self, theta: Floats) -> Floats:
        """[B, G, K, C]"""
        coefficients = np.repeat(self.fixed.reshape(1, -1), len(theta), axis=0)
        coefficients[:, self._places.flat] = theta[:, self._places.places] * self._places.scale
        return coefficients.reshape(len(theta), *self.free.shape)

    def store(self, coefficients: Floats, theta: Floats) -> None:
        """The inverse of `coefficients`, written into theta. A shared coefficient takes the mean of its states'."""
        summed, scale = self._places.summed, self._places.scale
        theta[:, self.span] = summed(coefficients[:, self.free] / scale) / summed(np.ones((1, len(scale))))

    def store_intercepts(self, intercepts: Floats, theta: Floats) -> None:
        coefficients = np.zeros((len(theta), *self.free.shape))
        coefficients[..., 0] = intercepts
        self.store(coefficients, theta)

    def values(self, theta: Floats, basis: Floats) -> Floats:
        """[B, G, K, U]"""
        coefficients = self.coefficients(theta)
        if basis.size == 1:
            return coefficients
        values = temporary((*coefficients.shape[:-1], basis.shape[1]))
        shared = as_rows(coefficients[..., self.shared_columns])
        add_product(shared, basis[: shared.shape[1]], as_rows(values), afresh=True)
        for value, chosen in self._places.random_rows(basis):
            values += np.take(coefficients, chosen, axis=-1) * value
        return values

    def add_gradient(self, scores: Floats, basis: Floats, gradient: Floats) -> None:
        """`scores` [B, G, K, U] are derivatives by `values`."""
        self._places.add_gradient(scores, basis, gradient)

    def add_information(self, weights: Floats, basis: Floats, information: Floats) -> None:
        """`weights` [B, G, K, K, U] are the information on `values`."""
        self._places.add_information(weights, basis, self.arrow, information)

    def add_derivatives(
        self, theta: Floats, scores: Floats, weights: Any, basis: Floats, gradient: Floats, information: Any
    ) -> None:
        """The gradient and any information at theta, which matters where `values` are not linear in it."""
        self.add_gradient(scores, basis, gradient)
        if information is not None:
            self.add_information(weights, basis, information)

    def can_relabel(self, order: Integers) -> bool:
        """Whether the rules stay the same when state `order[i]` becomes state i."""
        shares_with = self._leader[:, None] == self._leader
        same_sharing = np.array_equal(shares_with[order][:, order], shares_with)
        return same_sharing and all(np.array_equal(mark[order], mark) for mark in (self.fixed, self.free))

    def intercept_sets(self, with_covariates: bool = False) -> list[Integers]:
        """The places in theta of each state's free intercepts; by default, only if they are all that it has."""
        rows = [row[row >= 0] for row in self.index[..., 0]] if with_covariates or not self.covariates else []
        return [row for row in rows if len(row) and not self._places.is_shared]

    def penalties(self) -> list[tuple[int, int, Penalty, Integers]]:
        """Each smooth and random effect: its state, its parameter, and its places in theta."""
        return [
            (g, k, penalty, self.index[g, k, self.columns[g][k][penalty.columns]])
            for g, k in np.argwhere(self.free[..., 0]).tolist()
            for penalty in (self.designs[g][k].penalties if self._leader[g, k] == g else ())
        ]


def _with_common_gaps(designs: list[list[Design]], rules: Sequence[Sequence[Rule]]) -> list[list[Design]]:
    """Where a covariate is missing, all of a state's parameters may differ: its effect becomes spread, for one."""

    def widened(design: Design, rule: Rule, rows: list[list[Design]]) -> Design:
        gaps = sorted({column for row in rows for other in row for column in other.formula.gaps})
        return design.with_gaps(gaps) if gaps and np.isnan(rule.value) and not design.formula.steers else design

    free = [
        [d for d, rule in zip(*row, strict=True) if np.isnan(rule.value)] for row in zip(designs, rules, strict=True)
    ]
    return [
        [widened(design, rule, free if rule.shared else [free[g]]) for design, rule in zip(*row, strict=True)]
        for g, row in enumerate(zip(designs, rules, strict=True))
    ]


def _key(design: Design) -> tuple[str, ...]:
    return design.formula.text, *design.formula.gaps


def distinct_rows(covariates: pd.DataFrame, columns: list[str]) -> tuple[pd.DataFrame, Integers]:
    """The rows that differ in these columns, and which of them each row is like."""
    if not columns:
        return covariates.iloc[:1], np.zeros(len(covariates), dtype=np.int32)
    index = np.zeros(len(covariates), dtype=np.int64)
    for place, column in enumerate(columns):
        codes, seen = pd.factorize(covariates[column], use_na_sentinel=False)
        index = pd.factorize(index * len(seen) + codes)[0] if place else codes
        if len(seen) == len(covariates):
            return covariates, index.astype(np.int32)
    return covariates.iloc[np.flatnonzero(np.diff(np.maximum.accumulate(index), prepend=-1))], index.astype(np.int32)
