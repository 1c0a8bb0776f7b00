"""The estimate, and the fixes to which it is applied."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from movestate.common.arrays import Floats
from movestate.inference.search import Fault, optima_table
from movestate.kernels.lanes import WIDTH
from movestate.walk.continuous.data.errors import Errors
from movestate.walk.continuous.data.nodes import Nodes
from movestate.walk.continuous.data.record import Record
from movestate.walk.continuous.estimation.fitting import Found
from movestate.walk.continuous.estimation.landscape import WalkLandscape
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.estimation.structure import Structure
from movestate.walk.continuous.estimation.uncertainty import Uncertainty
from movestate.walk.continuous.kernels.arrays import CARRIES, Values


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
    rival: "Solution | None" = None
    """The estimate with the other kind of velocity at a switch, if the fixes hardly tell the two apart."""

    @classmethod
    def of(cls, found: Found, seed: int | None) -> Self:
        likelihood, optima, best, rival = found
        value = float(likelihood.values(best.theta[None])[0])
        outcome = Outcome(
            value, likelihood.n_observations, best.converged, seed, optima_table(optima, best), best.fault
        )
        return cls(likelihood.structure, best.theta, outcome, WalkLandscape(likelihood), rival and cls.of(rival, seed))

    @cached_property
    def uncertainty(self) -> Uncertainty:
        return self.shape if isinstance(self.shape, Uncertainty) else Uncertainty.at(self.shape, self.theta)

    @property
    def rival_share(self) -> float:
        """The chance that the rival is right. The two have equally many parameters."""
        return float(expit(self.rival.outcome.log_likelihood - self.outcome.log_likelihood)) if self.rival else 0.0

    def plausible(self, errors: Errors, rng: np.random.Generator) -> Values:
        """A draw of the parameters in each lane, and of the kind of velocity."""
        n_rivals = int(WIDTH * self.rival_share + rng.random())
        kinds = rng.permutation([self.rival or self] * n_rivals + [self] * (WIDTH - n_rivals))  # type: ignore[arg-type]
        theta = np.vstack([each.structure.near(each.theta, each.uncertainty.draw(1, rng)) for each in kinds])
        values = self.structure.values(theta, errors)
        values.states[:, CARRIES] = [not each.structure.fresh_velocity for each in kinds]
        return values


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
