"""The strength of each smooth's and random effect's penalty, estimated from the data.

The coefficients of a term are taken as normal with one precision. Each round replaces the log-likelihood by a
quadratic, maximises the marginal likelihood of that (the quasi-REML iteration of Koslik 2024), and refits.
"""

import numpy as np

from movestate.common.arrays import Floats
from movestate.hmm.core.structure import Structure
from movestate.hmm.estimation.ascent import Penalised, maximise
from movestate.hmm.estimation.quadratic import Quadratic
from movestate.inference.climbing import climb

_FIRST_PRECISION = 4.0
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
        quadratic, age = quadratic.moved_to(likelihood, theta), age + 1
        if settled or age == _ROUNDS_PER_CURVATURE:
            quadratic, age = Quadratic.at(likelihood, theta, precision), 0
    return theta, precision, False


def _refit(objective: Penalised, theta: Floats, quadratic: Quadratic) -> tuple[Floats, bool]:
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
    return ends.theta[0], bool(ends.converged[0])
