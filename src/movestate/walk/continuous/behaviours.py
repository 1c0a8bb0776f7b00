"""Which states of one walk are one behaviour, by the marks that serve for an HMM."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import expm

from movestate.common.arrays import Floats
from movestate.results.grouping import CLEAR, LEAST_DISTINCTNESS, Grouping, Rows, group_states
from movestate.results.recommendation import EVIDENCE_ROWS
from movestate.walk.continuous.estimation.fitting import likelihood_of
from movestate.walk.continuous.estimation.structure import stationary
from movestate.walk.continuous.fit import ContinuousFit
from movestate.walk.continuous.kernels.arrays import FACTORS, FLOOR, LOG_LENGTHS, POWER

# In typical intervals between fixes. States that noise hides from one fix to the next show over several.
_SPANS = (1, 3, 10, 30)
_GRID = 2000
_MOST_ROWS = 2000


@dataclass(frozen=True)
class Behaviours:
    fit: ContinuousFit
    grouping: Grouping
    criterion: float
    """BIC of the positions alone. Whether fixes succeed helps to decode a state, but does not make it a behaviour."""

    @classmethod
    def of(cls, fit: ContinuousFit) -> Self:
        return cls(fit, _grouping(fit), _criterion(fit))

    def __len__(self) -> int:
        return len(self.grouping.groups)


def _criterion(fit: ContinuousFit) -> float:
    nodes, structure = fit.applied.nodes, fit.solution.structure
    positions = replace(nodes, course=nodes.course._replace(attempts=np.zeros_like(nodes.course.attempts)))
    (value,) = likelihood_of(structure, fit.applied.record, positions).values(fit.solution.theta[None])
    rows = min(fit.n_observations, EVIDENCE_ROWS)
    n_parameters = fit.n_parameters - structure.has_success * fit.n_states
    return float(np.log(rows) * n_parameters - 2 * value * rows / fit.n_observations)


def _grouping(fit: ContinuousFit) -> Grouping:
    """Over the span of time at which the states are most distinct."""
    applied, structure, theta = fit.applied, fit.solution.structure, fit.solution.theta
    course, animal = applied.nodes.course, pd.factorize(applied.record.fixes["id"])[0]
    path = applied.likelihood.passes(theta[None]).rough_chances(np.flatnonzero(course.fix >= 0))[0].argmax(axis=1)
    design = course.design[course.design_row[:: 1 + len(course.fix) // _MOST_ROWS]]
    rates = structure.generators(theta, design).mean(axis=0)
    shares, error = stationary(rates), _error_of_good_fixes(fit)
    # No rival here lets a state vary by degree, so a continuum is cut once, and any further cut must be clear.
    least = CLEAR if fit.n_states > 2 else LEAST_DISTINCTNESS

    def over(seconds: float) -> Grouping:
        log_density, mass = _distances(np.hypot(structure.displacements(theta, seconds), np.sqrt(2) * error))
        rows = Rows(log_density, shares[:, None] * mass, path, animal, expm(rates * seconds))
        # The errors have heavy tails of their own, so a rare and brief state is no heap of outliers.
        return group_states(rows, least, stray_share=0)

    def rank(grouping: Grouping) -> tuple[int, float]:
        return len(grouping.groups), grouping.merges[-1].distinctness if grouping.merges else grouping.distinctness

    return max((over(span * structure.interval) for span in _SPANS), key=rank)


def _distances(spreads: Floats) -> tuple[Floats, Floats]:
    """[states, grid] the log-density of the distance covered, from its spread along one axis, and its mass (mean 1)."""
    halved_squares = np.geomspace(1e-2 * spreads.min(), 6 * spreads.max(), _GRID) ** 2 / (2 * spreads[:, None] ** 2)
    log_density = np.log(halved_squares) - halved_squares
    return log_density, np.exp(log_density) / np.exp(log_density).mean(axis=1, keepdims=True)


def _error_of_good_fixes(fit: ContinuousFit) -> float:
    """The lower quartile of the errors' standard deviations. Movement far below it cannot be told from stillness."""
    table, stated = fit.applied.error_table, fit.applied.record.errors.columns[:, LOG_LENGTHS : LOG_LENGTHS + 2].T
    variances = (table[FACTORS : FACTORS + 2] * np.exp(table[POWER] * stated)) ** 2 + table[FLOOR]
    return float(np.sqrt(np.quantile(variances.mean(axis=0), 0.25)))
