"""The strength of each smooth's and random effect's penalty, estimated from the data.

The coefficients of a term are taken as normal with one precision. Each round replaces the log-likelihood by a
quadratic, maximises the marginal likelihood of that (the quasi-REML iteration of Koslik 2024), and refits.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from movestate.arrays import Floats, Integers
from movestate.hmm.ascent import Penalised, maximise
from movestate.hmm.curvature import observed_information
from movestate.hmm.likelihood import Likelihood
from movestate.hmm.structure import Structure

_FIRST_PRECISION = 4.0
_PRECISIONS = np.geomspace(1e-3, 1e9, 400)
_MAX_ROUNDS = 30
_SETTLED_DEGREES = 0.01


def first_precision(structure: Structure) -> Floats:
    precision = np.zeros(structure.size)
    for term in structure.penalised:
        precision[term.places] = _FIRST_PRECISION
    return precision


@dataclass
class Quadratic:
    """The log-likelihood near a fit, as `pull @ theta - theta @ information @ theta / 2`."""

    information: Floats
    pull: Floats

    @classmethod
    def at(cls, likelihood: Likelihood, theta: Floats, precision: Floats) -> Self:
        observed, complete = observed_information(likelihood, theta)
        # Away from the unpenalised maximum the curvature can be negative, which no variance explains.
        scale = np.sqrt(complete + 1e-3)
        values, vectors = np.linalg.eigh(observed / scale / scale[:, None])
        information = (vectors * np.maximum(values, 1e-8)) @ vectors.T * scale * scale[:, None]
        return cls(information, information @ theta + precision * theta)

    def covariance(self, precision: Floats) -> Floats:
        return np.linalg.inv(self.information + np.diag(precision))

    def degrees_of_freedom(self, precision: Floats) -> Floats:
        """What each coefficient counts for: 1 if it is free, and nearer 0 the more it is shrunk."""
        return np.asarray(1 - precision * np.diag(self.covariance(precision)))

    def marginal(self, precision: Floats, places: Integers, candidates: Floats) -> Floats:
        """The marginal log-likelihood, up to a constant, at each candidate precision for one term."""
        others = precision.copy()
        others[places] = 1.0
        covariance = self.covariance(others)
        variances, vectors = np.linalg.eigh(covariance[np.ix_(places, places)])
        # The evidence on each independent combination of the term's coefficients, with the rest integrated out.
        weight = np.maximum(1 / variances - 1, 0)
        pull = vectors.T @ (covariance[places] @ self.pull) / variances
        total = weight + candidates[:, None]
        return np.asarray(np.sum(pull**2 / total + np.log(candidates[:, None] / total), axis=1) / 2)

    def best_precision(self, precision: Floats, structure: Structure) -> Floats:
        best = precision.copy()
        for term in structure.penalised * 2:
            around = _PRECISIONS[np.argmax(self.marginal(best, term.places, _PRECISIONS))]
            finer = around * np.geomspace(0.93, 1.07, 41)
            best[term.places] = finer[np.argmax(self.marginal(best, term.places, finer))]
        return best

    def sd_limits(self, precision: Floats, places: Integers, z: float) -> tuple[float, float]:
        """The standard deviations of a term at which the marginal likelihood has fallen by z² / 2."""
        candidates = np.geomspace(_PRECISIONS[0], _PRECISIONS[-1], 4000)
        marginal = self.marginal(precision, places, candidates)
        inside = candidates[marginal > marginal.max() - z**2 / 2]
        return (inside[-1] ** -0.5 if inside[-1] < candidates[-1] else 0.0), (
            inside[0] ** -0.5 if inside[0] > candidates[0] else np.inf
        )


def tune_penalties(objective: Penalised, theta: Floats) -> tuple[Floats, Floats, bool]:
    """The coefficients and precisions that agree with each other, and whether they settled."""
    likelihood, precision = objective
    penalised, converged, share, previous = precision > 0, True, 1.0, 0 * precision
    for _ in range(_MAX_ROUNDS):
        quadratic = Quadratic.at(likelihood, theta, precision)
        proposed = quadratic.best_precision(precision, likelihood.structure)
        change = quadratic.degrees_of_freedom(proposed) - quadratic.degrees_of_freedom(precision)
        if share * max(abs(change[term.places].sum()) for term in likelihood.structure.penalised) < _SETTLED_DEGREES:
            return theta, precision, converged
        # The quadratic moves with the fit, so full steps can overshoot for ever.
        share *= 0.6 if change @ previous < 0 else 1.0
        previous, precision = change, precision.copy()
        precision[penalised] = (share * proposed[penalised] ** -0.5 + (1 - share) * precision[penalised] ** -0.5) ** -2
        ends = maximise(Penalised(likelihood, precision), theta[None])
        theta, converged = ends.theta[0], bool(ends.converged[0])
    return theta, precision, False
