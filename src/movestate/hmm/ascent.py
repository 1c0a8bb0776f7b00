"""The optimiser: many starts climb in lockstep, so that each round is one batched evaluation.

It is limited-memory BFGS whose base metric is the information the data would hold if the states were known.
Its first steps are therefore those of EM, which are safe from far away, and its last converge much faster.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from movestate.arrays import Booleans, Floats, Integers
from movestate.hmm.likelihood import Evaluation, Likelihood
from movestate.hmm.structure import Structure
from movestate.kernels.ascent import CONVERGED, Climbers, advance

MAX_ROUNDS = 150
_MEMORY = 40
_CONTENDING = 0.5
# The length of a set of roots. With it, the optimiser's longest step changes a probability by about a third.
_RADIUS = 6.0
# Keeps every probability above about 1e-14, and so every logit finite.
_FLOOR = 1e-12
# A root of exactly 0 has no gradient, so a start never has a probability below this.
_LEAST_START = 1e-4

Objective = Callable[[Floats, Integers, bool], Evaluation]
"""Takes points [B, P], which of the starts they belong to, and whether to give the information."""


class Ends(NamedTuple):
    theta: Floats
    value: Floats
    converged: Booleans
    """Whether the gradient test passed: no step is expected to gain more than the tolerance."""


class Penalised(NamedTuple):
    """A log-likelihood less half the sum of `precision` times theta squared."""

    likelihood: Likelihood
    precision: Floats

    def __call__(self, theta: Floats, information: bool = False) -> Evaluation:
        evaluation = self.likelihood(theta, information)
        if not self.likelihood.structure.penalised:
            return evaluation
        pull = self.precision * theta
        return Evaluation(
            evaluation.value - np.sum(pull * theta, axis=1) / 2,
            evaluation.gradient - pull,
            evaluation.information + np.diag(self.precision) if information else None,
        )


def maximise(objective: Penalised, starts: Floats) -> Ends:
    """Take each of the starts [B, P] to a maximum. One at which the objective is not finite ends at -inf."""
    roots = Roots(objective.likelihood.structure)
    ends = climb(lambda points, _, information: roots.evaluate(objective, points, information), roots.of(starts))
    theta, value, converged = roots.theta(ends.theta), ends.value, ends.converged
    # Where no animal ever leaves a state, a stationary start hangs on ratios of vanishing probabilities.
    # Those are smooth in logits but not in roots.
    unfinished = ~converged & np.isfinite(value)
    if objective.likelihood.structure.chain.transitions.covariates:
        # Here stragglers are mostly coefficients running off to infinity, so only the leading ones go on.
        unfinished &= value > value.max() - _CONTENDING
    if unfinished.any():
        ends = climb(lambda points, _, information: objective(points, information), theta[unfinished], 4 * MAX_ROUNDS)
        theta[unfinished], value[unfinished], converged[unfinished] = ends
    return Ends(theta, value, converged)


def climb(objective: Objective, starts: Floats, rounds: int | None = None) -> Ends:
    climbers = Climbers.at(starts, _MEMORY)
    active = np.arange(len(starts))
    no_information = np.empty((0, 0, 0))
    for turn in range(rounds or MAX_ROUNDS):
        # The metric soon settles, and then costs more than it saves.
        refresh = turn < 6 or turn % (3 if turn < 30 else 8) == 0
        value, gradient, information = objective(climbers.trial[active], active, refresh)
        active = advance(climbers, active, value, gradient, information if refresh else no_information)
        if len(active) == 0:
            break
    return Ends(climbers.theta, climbers.value, climbers.status == CONVERGED)


class Roots:
    """Coordinates in which each set of constant log-odds becomes the square roots of its probabilities.

    A probability of 0 lies at infinity as a logit, where an optimiser crawls, or strands although it should
    turn back. As a root it is an ordinary point. The roots of the reference categories are appended to theta.
    """

    def __init__(self, structure: Structure) -> None:
        sizes = np.array([len(places) for places in structure.odds], dtype=int)
        self.size = structure.size
        self.places = np.concatenate([sizes[:0], *structure.odds])
        self.references = self.size + np.arange(len(sizes))
        self.own_reference = np.repeat(self.references, sizes)
        self.members = np.r_[self.places, self.references]
        self.set_of_member = np.r_[self.own_reference, self.references] - self.size
        self.firsts = np.cumsum(sizes) - sizes

    def of(self, theta: Floats) -> Floats:
        points = np.c_[theta, np.ones((len(theta), len(self.references)))]
        points[:, self.places] = np.exp(np.minimum(theta[:, self.places], 100))
        totals = self._sum(points[:, self.places]) + 1
        shares = points[:, self.members] / totals[:, self.set_of_member]
        points[:, self.members] = _RADIUS * np.sqrt(np.maximum(shares, _LEAST_START))
        return np.asarray(points)

    def theta(self, points: Floats) -> Floats:
        squares = points**2 + _FLOOR
        theta = points[:, : self.size].copy()
        theta[:, self.places] = np.log(squares[:, self.places] / squares[:, self.own_reference])
        return theta

    def evaluate(self, objective: Penalised, points: Floats, information: bool) -> Evaluation:
        value, by_theta, metric = objective(self.theta(points), information)
        squares = points**2 + _FLOOR
        gradient = np.concatenate([by_theta, -self._sum(by_theta[:, self.places])], axis=1)
        gradient[:, self.members] *= (2 * points / squares)[:, self.members]
        if not information:
            return Evaluation(value, gradient, None)
        # On a sphere of roots, n trials hold the information 4n in every direction.
        totals = self._sum(squares[:, self.places]) + squares[:, self.references]
        shares = squares[:, self.places] / totals[:, self.own_reference - self.size]
        trials = self._sum(metric[:, self.places, self.places]) / self._sum(shares * (1 - shares) + 1e-16)
        metric[:, self.places] = 0
        metric[:, :, self.places] = 0
        extended = np.zeros((*points.shape, points.shape[1]))
        extended[:, : self.size, : self.size] = metric
        extended[:, self.members, self.members] = (4 * trials / totals)[:, self.set_of_member]
        return Evaluation(value, gradient, extended)

    def _sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.firsts, axis=1)
