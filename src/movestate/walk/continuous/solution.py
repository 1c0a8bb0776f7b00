"""The estimate, and the fixes to which it is applied."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.inference.search import Fault, optima_table
from movestate.walk.continuous.data.nodes import Nodes
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.estimation.fitting import Found
from movestate.walk.continuous.estimation.landscape import WalkLandscape
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.estimation.structure import Structure
from movestate.walk.continuous.estimation.uncertainty import Uncertainty


class Outcome(NamedTuple):
    log_likelihood: float
    n_observations: int
    converged: bool
    seed: int | None
    optima: pd.DataFrame
    fault: Fault | None
    """What is wrong with the estimate, if the search found no sound one."""


@dataclass(frozen=True)
class Solution:
    structure: Structure
    theta: Floats
    outcome: Outcome
    shape: WalkLandscape | Uncertainty
    """The uncertainty, or what it follows from when it is first needed."""

    @classmethod
    def of(cls, found: Found, seed: int | None) -> Self:
        likelihood, optima, best = found
        value = float(likelihood.values(best.theta[None])[0])
        outcome = Outcome(
            value, likelihood.n_observations, best.converged, seed, optima_table(optima, best), best.fault
        )
        return cls(likelihood.structure, best.theta, outcome, WalkLandscape(likelihood))

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return self.shape if isinstance(self.shape, Uncertainty) else Uncertainty.at(self.shape, self.theta)

    def plausible(self, n: int, rng: np.random.Generator) -> Floats:
        """[n, P] draws of the parameters."""
        return self.structure.near(self.theta, self.uncertainty.draw(n, rng))


@dataclass(frozen=True)
class Applied:
    solution: Solution
    record: Record
    nodes: Nodes

    @classmethod
    def to(cls, solution: Solution, record: Record) -> Self:
        structure = solution.structure
        structure.require_fit(record)
        nodes = Nodes.of(record, structure.n_states)
        covariates = nodes.covariates(record, structure.design.formula)
        return cls(solution, record, nodes.with_design(structure.design, covariates))

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.solution.structure, self.nodes, self.record.errors)

    @cached_property
    def error_table(self) -> Floats:
        """[N_ERROR_COLUMNS, fixes] at the estimate."""
        errors = self.record.errors
        return self.solution.structure.values(self.solution.theta[None], errors).errors[errors.kind, :, 0].T
