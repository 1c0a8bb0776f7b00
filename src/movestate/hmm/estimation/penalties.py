"""The strength of each smooth's and random effect's penalty, estimated from the data.

The coefficients of a term are taken as normal with one precision. Each round replaces the log-likelihood by a
quadratic, maximises the marginal likelihood of that (the quasi-REML iteration of Koslik 2024), and refits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from movestate.common.arrays import Floats, Integers
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.inference.climbing import climb
from movestate.inference.curvature import observed_information

_FIRST_PRECISION = 4.0
_PRECISIONS = np.geomspace(1e-3, 1e9, 400)
_FIRST_REACH = 3.0
_MAX_ROUNDS = 60
# The curvature changes slowly and is costly, so it is measured this seldom, and again before the end.
_ROUNDS_PER_CURVATURE = 4
_NEWTON_STEPS = 12
_SETTLED_DEGREES = 0.01


def first_precision(structure: Structure) -> Floats:
    precision = np.zeros(structure.size)
    for term in structure.penalised:
        precision[term.places] = _FIRST_PRECISION
    return precision


def separate_effects(likelihood: Likelihood) -> Integers | None:
    """The places [terms, groups] of the random effects, if each segment lies in one group of one grouping."""
    structure, series = likelihood.structure, likelihood.series
    random = [f for design in structure.learnt.designs.values() for f in design.formula.factors if f.kind == "re"]
    places = [term.places for term in structure.penalised if term.penalty.levels]
    if not places or not all(factor.is_a_column and factor.own_columns == random[0].own_columns for factor in random):
        return None
    groups = pd.factorize(series.covariates[random[0].own_columns[0]])[0]
    return None if np.delete(np.diff(groups), series.bounds[1:-1] - 1).any() else np.array(places)


@dataclass
class Quadratic:
    """The log-likelihood near a fit, as `pull @ theta - theta @ information @ theta / 2`."""

    information: Floats
    pull: Floats

    @classmethod
    def at(cls, likelihood: Likelihood, theta: Floats, precision: Floats) -> Self:
        observed, complete = observed_information(likelihood, theta, separate_effects(likelihood))
        # Away from the unpenalised maximum the curvature can be negative, which no variance explains.
        scale = np.sqrt(complete + 1e-3)
        values, vectors = np.linalg.eigh(observed / scale / scale[:, None])
        information = (vectors * np.maximum(np.abs(values), 1e-8)) @ vectors.T * scale * scale[:, None]
        return cls(information, information @ theta + precision * theta)

    def moved_to(self, theta: Floats, precision: Floats) -> "Quadratic":
        """About another maximum, with the same curvature."""
        return Quadratic(self.information, self.information @ theta + precision * theta)

    def covariance(self, precision: Floats) -> Floats:
        return np.linalg.inv(self.information + np.diag(precision))

    def degrees_of_freedom(self, precision: Floats) -> Floats:
        """What each coefficient counts for: 1 if it is free, and nearer 0 the more it is shrunk."""
        return np.asarray(1 - precision * np.diag(self.covariance(precision)))

    def marginal(self, precision: Floats, places: Integers) -> Callable[[Floats], Floats]:
        """The marginal log-likelihood, up to a constant, as a function of candidate precisions for one term."""
        others = precision.copy()
        others[places] = 1.0
        covariance = self.covariance(others)
        variances, vectors = np.linalg.eigh(covariance[np.ix_(places, places)])
        # The evidence on each independent combination of the term's coefficients, with the rest integrated out.
        weight = np.maximum(1 / variances - 1, 0)
        pull = vectors.T @ (covariance[places] @ self.pull) / variances

        def at(candidates: Floats) -> Floats:
            total = weight + candidates[:, None]
            return np.asarray(np.sum(pull**2 / total + np.log(candidates[:, None] / total), axis=1) / 2)

        return at

    def best_precision(self, precision: Floats, structure: Structure) -> Floats:
        best = precision.copy()
        for term in structure.penalised * 2:
            marginal = self.marginal(best, term.places)
            finer = _PRECISIONS[np.argmax(marginal(_PRECISIONS))] * np.geomspace(0.93, 1.07, 41)
            best[term.places] = finer[np.argmax(marginal(finer))]
        return best

    def cautious_precision(self, precision: Floats, structure: Structure) -> Floats:
        """For intervals: a variance estimated near 0 is not known to be, so its effects must not be taken as known.

        Each standard deviation rises to the median of its marginal likelihood, which matters little where it is
        well determined.
        """
        cautious = precision.copy()
        for term in structure.penalised:
            weights = softmax(self.marginal(precision, term.places)(_PRECISIONS) - np.log(_PRECISIONS) / 2)
            median = np.exp(np.interp(0.5, np.cumsum(weights) - weights / 2, np.log(_PRECISIONS)))
            cautious[term.places] = np.minimum(precision[term.places], median)
        return cautious

    def sd_limits(self, precision: Floats, places: Integers, z: float) -> tuple[float, float]:
        """The standard deviations of a term at which the marginal likelihood has fallen by z² / 2."""
        candidates = np.geomspace(_PRECISIONS[0], _PRECISIONS[-1], 4000)
        marginal = self.marginal(precision, places)(candidates)
        inside = candidates[marginal > marginal.max() - z**2 / 2]
        return (inside[-1] ** -0.5 if inside[-1] < candidates[-1] else 0.0), (
            inside[0] ** -0.5 if inside[0] > candidates[0] else np.inf
        )


def tune_penalties(objective: Penalised, theta: Floats) -> tuple[Floats, Floats, bool]:
    """The coefficients and precisions that agree with each other, and whether they settled."""
    likelihood, precision = objective
    structure, penalised, converged = likelihood.structure, precision > 0, True
    # The quadratic holds only nearby, so each precision moves within a reach that halves when it turns back.
    reach, previous = np.full(structure.size, _FIRST_REACH), np.zeros(structure.size)
    quadratic, age = Quadratic.at(likelihood, theta, precision), 0
    for _ in range(_MAX_ROUNDS):
        wanted = np.zeros(structure.size)
        wanted[penalised] = np.log(quadratic.best_precision(precision, structure)[penalised] / precision[penalised])
        reach[wanted * previous < 0] = np.abs(previous[wanted * previous < 0]) / 2
        previous = np.clip(wanted, -reach, reach)
        proposed = precision * np.exp(previous)
        change = quadratic.degrees_of_freedom(proposed) - quadratic.degrees_of_freedom(precision)
        settled = max(abs(change[term.places].sum()) for term in structure.penalised) < _SETTLED_DEGREES
        if settled and age == 0:
            return theta, precision, converged
        # A precision that keeps pressing one way gets its reach back.
        reach = np.where(np.abs(wanted) > 3 * reach, np.minimum(1.2 * reach, _FIRST_REACH), reach)
        theta, converged = _refit(Penalised(likelihood, precision := proposed), theta, quadratic)
        quadratic, age = quadratic.moved_to(theta, precision), age + 1
        if settled or age == _ROUNDS_PER_CURVATURE:
            quadratic, age = Quadratic.at(likelihood, theta, precision), 0
    return theta, precision, False


def _refit(objective: Penalised, theta: Floats, quadratic: Quadratic) -> tuple[Floats, bool]:
    """By Newton's steps, or where they do not suffice, by the full climb."""
    metric = (quadratic.information + np.diag(objective.precision))[None]
    ends = climb(lambda points, *_: objective(points)._replace(information=metric), theta[None], _NEWTON_STEPS)
    if not ends.converged[0]:
        ends = maximise(objective, ends.theta)
    return ends.theta[0], bool(ends.converged[0])
