"""The strength of each smooth's and random effect's penalty, estimated from the data.

The coefficients of a term are taken as normal with one precision. Each round replaces the log-likelihood by a
quadratic, maximises the marginal likelihood of that (the quasi-REML iteration of Koslik 2024), and refits.
"""

from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Floats
from movestate.hmm.core.structure import Structure
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.quadratic import Quadratic
from movestate.inference.climbing import climb

_FIRST_PRECISION = 4.0
_LONGEST_REACH = 3.0
# The curvature changes slowly and is costly, so each one serves for several rounds.
_MAX_CURVATURES, _ROUNDS_PER_CURVATURE = 25, 4
_NEWTON_STEPS = 12
# A term's degrees of freedom are uncertain by about the root of its number of coefficients. This is a share of that.
_SETTLED_DEGREES = 0.01


def first_precision(structure: Structure) -> Floats:
    precision = np.zeros(structure.size)
    for term in structure.penalised:
        precision[term.places] = _FIRST_PRECISION
    return precision


class Tuned(NamedTuple):
    theta: Floats
    precision: Floats
    quadratic: Quadratic
    converged: bool


def tune_penalties(objective: Penalised, theta: Floats) -> Tuned:
    """The coefficients and precisions that agree with each other."""
    likelihood, precision = objective
    pace = _Pace(likelihood.structure)
    for _ in range(_MAX_CURVATURES):
        quadratic = Quadratic.at(likelihood, theta, precision)
        tuned = _tuned_on(Penalised(likelihood, precision), theta, quadratic)
        proposed = pace.towards(tuned.precision, precision)
        settled = _is_settled(likelihood.structure, quadratic, precision, proposed)
        if not np.allclose(proposed, tuned.precision, 1e-9, 0):
            tuned = _refit(Penalised(likelihood, proposed), tuned.theta, quadratic)
        if settled:
            return tuned
        theta, precision = tuned.theta, tuned.precision
    return tuned._replace(converged=False)


def _tuned_on(objective: Penalised, theta: Floats, quadratic: Quadratic) -> Tuned:
    """With the curvature held as it is."""
    likelihood, precision = objective
    structure, pace = likelihood.structure, _Pace(likelihood.structure, _LONGEST_REACH)
    for _ in range(_ROUNDS_PER_CURVATURE):
        proposed = pace.towards(quadratic.best_precision(precision, structure), precision)
        settled = _is_settled(structure, quadratic, precision, proposed)
        theta, precision, quadratic, _ = tuned = _refit(Penalised(likelihood, proposed), theta, quadratic)
        if settled:
            break
    return tuned


class _Pace:
    """Steps in the logs of the precisions. The quadratic holds only nearby, so each has a reach."""

    def __init__(self, structure: Structure, reach: float = _LONGEST_REACH * _ROUNDS_PER_CURVATURE) -> None:
        self.longest, self.reach = reach, np.full(structure.size, reach)
        self.wanted, self.taken = np.zeros((2, structure.size))

    def towards(self, best: Floats, precision: Floats) -> Floats:
        wanted = np.log(np.divide(best, precision, out=np.ones(len(best)), where=precision > 0))
        step, back = wanted.copy(), wanted * self.wanted < 0
        # One that turns back has passed its rest, which lies about where a straight line between the two wishes has 0.
        step[back] *= self.taken[back] / (self.wanted - wanted)[back]
        self.reach[back] = np.maximum(np.abs(self.taken) / 2, self.reach / 4)[back]
        self.wanted, self.taken = wanted, np.clip(step, -self.reach, self.reach)
        # One that keeps pressing one way gets its reach back.
        self.reach[~back & (np.abs(wanted) > self.reach)] *= 1.5
        self.reach = np.minimum(self.reach, self.longest)
        return np.asarray(precision * np.exp(self.taken))


def _is_settled(structure: Structure, quadratic: Quadratic, precision: Floats, proposed: Floats) -> bool:
    change = quadratic.degrees_of_freedom(proposed) - quadratic.degrees_of_freedom(precision)
    return all(abs(change[t.places].sum()) < _SETTLED_DEGREES * np.sqrt(len(t.places)) for t in structure.penalised)


def _refit(objective: Penalised, theta: Floats, quadratic: Quadratic) -> Tuned:
    """By Newton's steps, or where they do not suffice, by the full climb."""
    metric = quadratic.arrow.plus_diagonal(quadratic.information, objective.precision)[None]
    ends = climb(
        lambda points, *_: objective(points)._replace(information=metric),
        theta[None],
        _NEWTON_STEPS,
        blocks=quadratic.arrow.blocks,
    )
    if not ends.converged[0]:
        ends = maximise(objective, ends.theta)
    (theta,), _, (converged,) = ends
    return Tuned(theta, objective.precision, quadratic.moved_to(objective.likelihood, theta), bool(converged))
