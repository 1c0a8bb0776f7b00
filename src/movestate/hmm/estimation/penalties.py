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
_LONGEST_STEP = 3.0
# The curvature changes slowly and is costly, so each one serves for several rounds.
_MAX_CURVATURES, _ROUNDS_PER_CURVATURE = 25, 4
_NEWTON_STEPS = 12
# The quadratic has the exact gradient, so only the last refit need come closer to its maximum than this gain.
_ROUGH = 0.001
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
    structure = likelihood.structure
    pace = _Pace(structure, _LONGEST_STEP * _ROUNDS_PER_CURVATURE)
    for _ in range(_MAX_CURVATURES):
        quadratic = Quadratic.at(likelihood, theta, precision)
        wish = _wish(structure, quadratic, precision)
        reach = pace.reach_for(wish)
        proposed = precision * np.exp(np.clip(wish, -reach, reach))
        # One that keeps turning back is at a jump between two peaks of its marginal likelihood, and has no exact rest.
        if _is_settled(structure, quadratic, precision, proposed, 2.0 ** np.maximum(pace.turns - 1, 0)):
            return _refit(Penalised(likelihood, proposed), theta, quadratic, tolerance=0)
        tuned = _tuned_on(Penalised(likelihood, precision), theta, quadratic, wish, reach)
        pace.taken = _log_ratio(tuned.precision, precision)
        theta, precision = tuned.theta, tuned.precision
    return tuned._replace(converged=False)


def _tuned_on(objective: Penalised, theta: Floats, quadratic: Quadratic, wish: Floats, within: Floats) -> Tuned:
    """With the curvature held as it is, and the log of each precision `within` so much of where it began."""
    likelihood, precision = objective
    structure, pace, moved = likelihood.structure, _Pace(likelihood.structure, _LONGEST_STEP), np.zeros(len(theta))
    for turn in range(_ROUNDS_PER_CURVATURE):
        wish = np.clip(moved + (_wish(structure, quadratic, precision) if turn else wish), -within, within) - moved
        reach = pace.reach_for(wish)
        pace.taken = np.clip(wish, -reach, reach)
        moved, proposed = moved + pace.taken, precision * np.exp(pace.taken)
        settled = _is_settled(structure, quadratic, precision, proposed, np.ones(len(theta)))
        theta, precision, quadratic, _ = tuned = _refit(Penalised(likelihood, proposed), theta, quadratic)
        if settled:
            break
    return tuned


class _Pace:
    """How far the log of each precision may move, since the quadratic holds only nearby."""

    def __init__(self, structure: Structure, longest: float) -> None:
        self.longest, self.reach = longest, np.full(structure.size, longest)
        self.wished: Floats = np.zeros(structure.size)
        self.taken: Floats = np.zeros(structure.size)
        self.turns = np.zeros(structure.size, int)

    def reach_for(self, wish: Floats) -> Floats:
        back, pressing = wish * self.taken < 0, np.abs(self.taken) > 0.99 * self.reach
        self.reach = np.where(back, np.maximum(np.abs(self.taken) / 2, self.reach / 4), self.reach)
        self.reach = np.where(pressing & ~back, np.minimum(1.5 * self.reach, self.longest), self.reach)
        # One that turns back has passed its rest, which lies about where a line between its two wishes is at 0.
        reach = self.reach.copy()
        reach[back] = np.abs(self.taken * wish)[back] / (np.abs(wish) + np.abs(self.wished))[back]
        self.wished, self.turns = wish, self.turns + back
        return np.asarray(np.minimum(reach, self.reach))


def _wish(structure: Structure, quadratic: Quadratic, precision: Floats) -> Floats:
    """The step in the logs of the precisions to the top of the marginal likelihood, or towards it."""
    return np.clip(_log_ratio(quadratic.best_precision(precision, structure), precision), -_LONGEST_STEP, _LONGEST_STEP)


def _log_ratio(new: Floats, old: Floats) -> Floats:
    return np.asarray(np.log(np.divide(new, old, out=np.ones(len(new)), where=old > 0)))


def _is_settled(structure: Structure, quadratic: Quadratic, precision: Floats, proposed: Floats, slack: Floats) -> bool:
    change = (quadratic.degrees_of_freedom(proposed) - quadratic.degrees_of_freedom(precision)) / slack
    return all(abs(change[t.places].sum()) < _SETTLED_DEGREES * np.sqrt(len(t.places)) for t in structure.penalised)


def _refit(objective: Penalised, theta: Floats, quadratic: Quadratic, tolerance: float = _ROUGH) -> Tuned:
    """By Newton's steps, or where they do not suffice, by the full climb."""
    metric = quadratic.arrow.plus_diagonal(quadratic.information, objective.precision)[None]
    ends = climb(
        lambda points, *_: objective(points)._replace(information=metric),
        theta[None],
        _NEWTON_STEPS,
        tolerance,
        blocks=quadratic.arrow.blocks,
    )
    if not ends.converged[0]:
        ends = maximise(objective, ends.theta, tolerance)
    (theta,), _, (converged,) = ends
    return Tuned(theta, objective.precision, quadratic.moved_to(objective.likelihood, theta), bool(converged))
