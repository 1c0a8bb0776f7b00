"""Climbing the likelihood of an HMM, in coordinates that suit its probabilities."""

from functools import partial
from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Floats
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.estimation.soundness import has_collapsed
from movestate.inference import climbing
from movestate.inference.climbing import Ends
from movestate.inference.objective import Evaluation

_CONTENDING = 0.5
# The length of a set of roots. With it, the optimiser's longest step changes a probability by about a third.
_RADIUS = 6.0
# Keeps every probability above about 1e-14, and so every logit finite.
_FLOOR = 1e-12
# A root of exactly 0 has no gradient, so a start never has a probability below this.
_LEAST_START = 1e-4
_CERTAIN = 20.0


class Penalised(NamedTuple):
    """A log-likelihood less half the sum of `precision` times theta squared."""

    likelihood: Likelihood
    precision: Floats

    def __call__(self, theta: Floats, information: bool = False) -> Evaluation:
        return self.likelihood(theta, information).penalised(theta, self.precision, self.likelihood.structure.arrow)


def maximise(objective: Penalised, starts: Floats, tolerance: float = 0.0) -> Ends:
    """Take each of the starts [B, P] to a maximum. One at which the objective is not finite ends at -inf.

    A `tolerance` is the gain that is not worth another step. By default it is as small as rounding allows.
    """
    roots = Roots(objective.likelihood.structure)
    climb = partial(climbing.climb, tolerance=tolerance, blocks=roots.arrow.blocks)
    ends = climb(lambda points, _, information: roots.evaluate(objective, points, information), roots.of(starts))
    theta, value, converged = roots.theta(ends.theta), ends.value, ends.converged
    # Where no animal ever leaves a state, a stationary start hangs on ratios of vanishing probabilities.
    # Those are smooth in logits but not in roots.
    unfinished = ~converged & np.isfinite(value)
    if objective.likelihood.structure.chain.covariates:
        # Here stragglers are mostly coefficients running off to infinity, so only the leading ones go on.
        unfinished &= value > value.max() - _CONTENDING
    # A state that is shrinking onto a few values would climb for ever.
    unfinished[unfinished] = [not has_collapsed(objective.likelihood, each) for each in theta[unfinished]]
    if unfinished.any():
        ends = climb(
            lambda points, _, information: objective(points, information), theta[unfinished], 4 * climbing.MAX_ROUNDS
        )
        theta[unfinished], value[unfinished], converged[unfinished] = ends
    return Ends(theta, value, converged)


class Roots:
    """Coordinates in which each set of constant log-odds becomes the square roots of its probabilities.

    A probability of 0 lies at infinity as a logit, where an optimiser crawls, or strands although it should
    turn back. As a root it is an ordinary point. The roots of the reference categories are appended to theta.
    """

    def __init__(self, structure: Structure) -> None:
        sizes = np.array([len(places) for places in structure.odds], dtype=int)
        self.size, self.arrow = structure.size, structure.arrow.extended(len(sizes))
        self.places = np.concatenate([sizes[:0], *structure.odds])
        self.references = self.size + np.arange(len(sizes))
        self.own_reference = np.repeat(self.references, sizes)
        self.members = np.r_[self.places, self.references]
        self.set_of_member = np.r_[self.own_reference, self.references] - self.size
        self.firsts = np.cumsum(sizes) - sizes
        masses = [place for e in structure.emissions if e.mass for place in e.predictors.index[..., 0].flat]
        self.masses = self.places[np.isin(self.places, masses)]
        self.mass_references = self.own_reference[np.isin(self.places, masses)]

    def of(self, theta: Floats) -> Floats:
        points = np.c_[theta, np.ones((len(theta), len(self.references)))]
        points[:, self.places] = np.exp(np.minimum(theta[:, self.places], 100))
        totals = self._sum(points[:, self.places]) + 1
        shares = points[:, self.members] / totals[:, self.set_of_member]
        points[:, self.members] = _RADIUS * np.sqrt(np.maximum(shares, _LEAST_START))
        # A state that is all on a point mass stays there. Let off, its unused width collapses on a stray row.
        points[:, self.mass_references] *= theta[:, self.masses] < _CERTAIN
        return np.asarray(points)

    def theta(self, points: Floats) -> Floats:
        squares = points**2 + _FLOOR
        theta = points[:, : self.size].copy()
        theta[:, self.places] = np.log(squares[:, self.places] / squares[:, self.own_reference])
        return theta

    def evaluate(self, objective: Penalised, points: Floats, information: bool) -> Evaluation:
        if not len(self.places):
            return objective(points, information)
        value, by_theta, metric = objective(self.theta(points), information)
        squares = points**2 + _FLOOR
        gradient = np.concatenate([by_theta, -self._sum(by_theta[:, self.places])], axis=1)
        gradient[:, self.members] *= (2 * points / squares)[:, self.members]
        if not information:
            return Evaluation(value, gradient, None)
        # On a sphere of roots, n trials hold the information 4n in every direction.
        totals = self._sum(squares[:, self.places]) + squares[:, self.references]
        shares = squares[:, self.places] / totals[:, self.own_reference - self.size]
        column = self.arrow.column
        trials = self._sum(metric[:, self.places, column[self.places]]) / self._sum(shares * (1 - shares) + 1e-16)
        extended = np.zeros((*points.shape, self.arrow.width))
        extended[:, : self.size, : metric.shape[2]] = metric
        extended[:, self.places] = 0
        extended[:, :, column[self.places]] = 0
        extended[:, self.members, column[self.members]] = (4 * trials / totals)[:, self.set_of_member]
        return Evaluation(value, gradient, extended)

    def _sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.firsts, axis=1)
