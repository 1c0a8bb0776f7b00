"""Which optima describe states, and which only use a state to patch something else."""

from itertools import combinations

import numpy as np

from movestate.common.arrays import Floats
from movestate.inference.search import Fault
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.estimation.structure import Structure, stationary
from movestate.walk.continuous.kernels.arrays import Course

_FEWEST_INTERVALS = 5
# In logarithms.
_SAME_SPEED, _SAME_PERSISTENCE = 0.1, 0.3
_MOST_ROWS = 2000


def fault_of(likelihood: Likelihood, theta: Floats) -> Fault | None:
    structure, course = likelihood.structure, likelihood.nodes.course
    if structure.n_states == 1:
        return None
    shares, dwell = stays(structure, theta, course)
    if dwell.min() < structure.interval:
        return Fault("flickering", f"state {dwell.argmin() + 1} lasts less than the time between fixes")
    held = shares * course.elapsed.clip(0).sum() / structure.interval
    if held.min() < _FEWEST_INTERVALS:
        return Fault("empty", f"state {held.argmin() + 1} is hardly ever used")
    parts = structure.split(theta)
    for i, j in combinations(range(structure.n_states), 2):
        if np.ptp(parts.speed[[i, j]]) < _SAME_SPEED and np.ptp(parts.persistence[[i, j]]) < _SAME_PERSISTENCE:
            return Fault("collapsed", f"states {i + 1} and {j + 1} move alike")
    return None


def stays(structure: Structure, theta: Floats, course: Course) -> tuple[Floats, Floats]:
    """Each state's long-run share of the time and its mean stay in seconds, over the covariates of the course."""
    generators = structure.generators(theta, course.design[course.design_row[:: 1 + len(course.fix) // _MOST_ROWS]])
    shares = stationary(generators)
    return shares.mean(axis=0), shares.sum(axis=0) / -np.einsum("ri,rii->i", shares, generators)
