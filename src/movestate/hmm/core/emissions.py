"""The observation side of the likelihood: log-densities of each stream in each state, and their derivatives."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.errors import ModelError
from movestate.families import Bernoulli, ExponentialFamily, Family, Link
from movestate.families.base import Setting
from movestate.formula import Design
from movestate.hmm.core.predictors import Predictors, as_rows
from movestate.hmm.core.steering import SteeredPredictors
from movestate.hmm.core.terms import IMPOSSIBLE
from movestate.hmm.data.series import Series, is_observed
from movestate.hmm.spec.settings import Rule, rules_in
from movestate.inference.estimates import Label
from movestate.kernels.products import add_product, inner_products, sum_by_group


class Emission:
    """One factor of a stream's density.

    A stream with exact zeros has two: a Bernoulli on whether the value is zero, and its own family on the
    other rows. `mass` names the point that this factor is about, and `excluded` those dealt with before it.
    """

    def __init__(
        self,
        stream: str,
        family: Family,
        mass: str | None,
        n_states: int,
        design_of: Callable[[str], Design],
        start: int,
    ) -> None:
        points = family.point_masses
        self.stream, self.mass, self.point = stream, mass, points[mass] if mass else np.nan
        self.factor = stream, family, mass
        """The same in models that differ only in their number of states."""
        self.excluded = list(points.values())[: list(points).index(mass) if mass else None]
        self.family = Bernoulli() if mass else family
        self.links: list[Link] = list(self.family.links.values())
        self.names: list[str] = [mass] if mass else list(family.links)
        rules = [
            _linked_rules(family.settings.get(name), link, n_states, f"{name} of {stream}")
            for link, name in zip(self.links, self.names, strict=True)
        ]
        units = [self.family.unit(k) for k in range(len(rules))]
        steers = any(design_of(rule.formula).formula.steers for own in rules for rule in own)
        self.predictors = (SteeredPredictors if steers else Predictors)(
            list(zip(*rules, strict=True)), design_of, units, start
        )

    def label(self, state: int, k: int) -> Label:
        return Label(self.stream, self.names[k], state + 1)

    def observations(self, series: Series) -> Floats:
        y = series.values[self.stream]
        for point in self.excluded:
            y = np.where(y == point, np.nan, y)
        return np.where(np.isnan(y), np.nan, y == self.point) if self.mass else y

    def parameters(self, theta: Floats, basis: Floats) -> list[Floats]:
        """Each parameter on its natural scale, [B, N, U]."""
        values = self.predictors.values(theta, basis)
        return [link.inverse(values[:, :, k]) for k, link in enumerate(self.links)]

    def parameters_by_row(self, theta: Floats, covariates: pd.DataFrame) -> list[Floats]:
        """For one theta [P]: each parameter as [N, T], or as [N, 1] if no covariate affects it."""
        basis, index = self.predictors.distinct_rows(covariates)
        return [_by_row(parameter[0], index) for parameter in self.parameters(theta[None], basis)]

    def on(self, series: Series) -> "RowTerms":
        return (StatisticTerms if isinstance(self.family, ExponentialFamily) else RowTerms)(self, series)


class RowTerms:
    """An emission's terms for one series, evaluated row by row, which any family can do."""

    def __init__(self, emission: Emission, series: Series) -> None:
        self.emission, self.family, self.series = emission, emission.family, series
        self.basis, self.index = emission.predictors.distinct_rows(series.covariates)

    def _read(self) -> tuple[Floats, Booleans]:
        """The values, and which are observed. A missing one is replaced by a harmless one, whose terms count as 0."""
        y = self.emission.observations(self.series)
        if not (observed := is_observed(y)).all():
            y = np.where(observed, y, np.nan_to_num(y[..., np.argmax(observed), None], nan=1.0))
        return y, observed

    @cached_property
    def _values(self) -> tuple[Floats, Booleans]:
        return self._read()

    def add_log_density(self, parameters: list[Floats], log_density: Floats) -> None:
        y, observed = self._values
        terms = self.family.log_density(y, *(_by_row(p, self.index) for p in parameters))
        np.add(log_density, terms, out=log_density, where=observed)

    def add_derivatives(
        self, theta: Floats, parameters: list[Floats], smoothed: Floats, gradient: Floats, information: Floats | None
    ) -> None:
        scores, weights = self.derivatives(parameters, smoothed, information is not None)
        self.emission.predictors.add_derivatives(theta, scores, weights, self.basis, gradient, information)

    def derivatives(self, parameters: list[Floats], smoothed: Floats, curvature: bool) -> tuple[Floats, Any]:
        """Scores [B, N, K, U] and, if asked for, the information [B, N, K, K, U] were the states known."""
        (y, observed), shared = self._values, self.basis.shape[1] == 1
        if shared and (sums := self.family.summed_derivatives(y, smoothed * observed, curvature, *parameters)):
            return sums[0][..., None], None if sums[1] is None else sums[1][..., None]
        scores = self.family.score(y, *(_by_row(p, self.index) for p in parameters))
        weighted = [np.where(observed, smoothed * score, 0) for score in scores]
        totals = np.stack([self._total(part) for part in weighted], axis=2)
        if not curvature:
            return totals, None
        products = {(i, j): self._total(weighted[i] * scores[j]) for j in range(len(scores)) for i in range(j + 1)}
        return totals, _symmetric(products, totals.shape)

    def _total(self, values: Floats) -> Floats:
        """Sums [B, N, U] over the rows that share their covariates."""
        if self.basis.shape[1] == 1:
            return np.asarray(values.sum(axis=-1, keepdims=True))
        return sum_by_group(as_rows(values), self.index, self.basis.shape[1]).reshape(*values.shape[:2], -1)


class StatisticTerms(RowTerms):
    """The terms of an exponential family, from statistics that are computed once."""

    family: ExponentialFamily

    @cached_property
    def statistics(self) -> Floats:
        y, observed = self._read()
        statistics = np.stack([observed, *self.family.statistics(y)], dtype=float)
        statistics[:, np.flatnonzero(~observed)] = 0
        return statistics

    def coefficients(self, parameters: list[Floats]) -> Floats:
        """Of the statistics in the log-density, [B, N, K, U]."""
        coefficients = _stack(self.family.coefficients(*parameters), parameters[0].shape)
        return np.maximum(coefficients, IMPOSSIBLE, out=coefficients)

    def add_log_density(self, parameters: list[Floats], log_density: Floats) -> None:
        coefficients = self.coefficients(parameters)
        if self.basis.shape[1] == 1:
            add_product(as_rows(coefficients[..., 0]), self.statistics, as_rows(log_density))
        else:
            for k, statistic in enumerate(self.statistics):
                log_density += _by_row(coefficients[:, :, k], self.index) * statistic

    def derivatives(self, parameters: list[Floats], smoothed: Floats, curvature: bool) -> tuple[Floats, Any]:
        if self.basis.shape[1] == 1:
            totals = list(inner_products(as_rows(smoothed), self.statistics).T.reshape(-1, *parameters[0].shape))
        else:
            totals = [self._total(smoothed * statistic) for statistic in self.statistics]
        return self.derivatives_from(totals, parameters, curvature)

    def derivatives_from(self, totals: list[Floats], parameters: list[Floats], curvature: bool) -> tuple[Floats, Any]:
        """From each statistic's total [B, N, U]."""
        scores = _stack(self.family.total_score(totals, *parameters), parameters[0].shape)
        if not curvature:
            return scores, None
        each = _symmetric(self.family.information(*parameters), scores.shape)
        return scores, each * totals[0][:, :, None, None]


def _linked_rules(setting: Setting, link: Link, n_states: int, what: str) -> list[Rule]:
    """With fixed values on the link scale."""
    rules = rules_in(setting, n_states, what)
    with np.errstate(all="ignore"):
        linked = link.forward(np.array([rule.value for rule in rules], dtype=float))
    if any(np.isnan(value) != np.isnan(rule.value) for rule, value in zip(rules, linked, strict=True)):
        raise ModelError(f"The {what} cannot be {setting}.")
    return [rule if np.isnan(value) else rule._replace(value=value) for rule, value in zip(rules, linked, strict=True)]


def _by_row(values: Floats, index: Integers) -> Floats:
    # Distinct rows are numbered in order of appearance, so as many as there are rows need no lookup.
    return values if values.shape[-1] in (1, len(index)) else np.take(values, index, axis=-1)


def _stack(parts: Sequence[Any], shape: tuple[int, ...]) -> Floats:
    """[B, N, len(parts), U] from parts that broadcast to the shape [B, N, U]."""
    stacked = np.empty((*shape[:2], len(parts), shape[2]))
    for k, part in enumerate(parts):
        stacked[:, :, k] = part
    return stacked


def _symmetric(entries: dict[tuple[int, int], Any], shape: tuple[int, ...]) -> Floats:
    matrices = np.zeros((*shape[:3], *shape[2:]))
    for (i, j), entry in entries.items():
        matrices[:, :, i, j] = matrices[:, :, j, i] = entry
    return matrices
