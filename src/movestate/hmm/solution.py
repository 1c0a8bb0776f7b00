"""A model at its maximum, with how well that is determined. Every result is a function of this."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError, MovestateError
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.data.table import Table
from movestate.hmm.estimation.ascent import Penalised
from movestate.hmm.estimation.quadratic import Quadratic
from movestate.hmm.results.budget import StateDraws
from movestate.hmm.results.provenance import Sampling, fingerprint, new_series
from movestate.hmm.results.simulation import bootstrap
from movestate.hmm.results.state_odds import StateOdds
from movestate.hmm.uncertainty.profile import profile_intervals
from movestate.hmm.uncertainty.twins import Twins, closest_twins
from movestate.inference.curvature import Curvature
from movestate.inference.intervals import Intervals, Quantities, delta_intervals, percentile_intervals, wald_intervals

METHODS = ("delta", "wald", "bootstrap", "profile")


class Outcome(NamedTuple):
    log_likelihood: float
    n_parameters: float
    n_observations: int
    converged: bool
    optima: pd.DataFrame
    seed: int | None


@dataclass(frozen=True)
class Bootstrap:
    """A parametric bootstrap, for `method=`. The plain word "bootstrap" means these defaults.

    replicates: how many series are simulated and refitted.
    seed: decides them.

    >>> ms.Bootstrap(replicates=200)
    Bootstrap(replicates=200, seed=0)
    """

    replicates: int = 500
    seed: int | None = 0


Method = str | Bootstrap


@dataclass(repr=False, eq=False)
class Solution:
    structure: Structure
    theta: Floats
    precision: Floats
    """Of the penalty on each coefficient."""
    outcome: Outcome
    quadratic: Quadratic | None
    fitted: Likelihood | None = None
    table: Table | None = None
    names: tuple[str, ...] | None = None
    _replicates: dict[Bootstrap, Floats] = field(default_factory=dict)
    _paths: dict[Any, Integers] = field(default_factory=dict, init=False)

    def scored(self, data: Any = None) -> tuple[Table, Likelihood]:
        """A table and its likelihood under this model; by default, the fitted one."""
        if data is not None:
            table = self.table_of(data)
            return table, Likelihood(self.structure, new_series(self.structure, self.theta, self.sampling, table))
        if self.table is None or self.fitted is None:
            raise DataError("A loaded model holds no data: pass the table to use, or fit again with init=model.")
        return self.table, self.fitted

    def table_of(self, data: Any) -> Table:
        model, scales = self.structure.model, self.structure.learnt.scales
        table = Table(data, as_given=model.time is not None)
        if (
            model.time == "continuous"
            and "time" in table.frame
            and scales.dated != (table.frame["time"].dtype.kind == "M")
        ):
            raise DataError(f"The model's rates are for times given as {'dates' if scales.dated else 'numbers'}.")
        return table

    def draws(self, data: Any = None) -> StateDraws:
        return StateDraws(*self.scored(data), self.theta, self.curvature, self._paths if data is None else {})

    def regrouped(self, groups: Sequence[int] | None) -> "Solution":
        """The same maximum, with each state in the given behaviour, from 0, or by default in one of its own."""
        structure = Structure(self.structure.model, self.structure.learnt, groups)
        structure.inner_shares = self.structure.inner_shares
        if structure.is_grouped and structure.chain.covariates and self.fitted is not None:
            structure.inner_shares = self.fitted.smoothed(self.theta).mean(axis=1)
        other = copy(self)
        other.structure, other.names, other._paths = structure, None, {}
        other.fitted = self.fitted and Likelihood(structure, self.fitted.series)
        return other

    def intervals(self, wanted: Quantities, level: float, method: Method = "delta") -> Intervals:
        if method not in METHODS and not isinstance(method, Bootstrap):
            raise MovestateError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
        found = (wald_intervals if method == "wald" else delta_intervals)(wanted, self.theta, self.curvature, level)
        if method == "profile":
            return profile_intervals(self.objective, wanted, self.theta, self.curvature, found, level)
        if isinstance(settings := Bootstrap() if method == "bootstrap" else method, Bootstrap):
            if settings not in self._replicates:
                refits = bootstrap(self._cautious_objective, self.theta, settings.replicates, settings.seed)
                self._replicates[settings] = refits
            return percentile_intervals(wanted, self._replicates[settings], found, level)
        return found

    def state_intervals(self, odds: StateOdds, level: float, method: Method) -> Intervals:
        if method not in ("delta", "wald"):
            return self.intervals(odds.quantities, level, method)
        find = wald_intervals if method == "wald" else delta_intervals
        return odds.intervals_in_pieces(
            partial(find, theta=self.theta, curvature=self.curvature, level=level), self.theta
        )

    @property
    def objective(self) -> Penalised:
        return Penalised(self.scored()[1], self.precision)

    @property
    def _cautious_objective(self) -> Penalised:
        if self.quadratic is None:
            return self.objective
        return self.objective._replace(precision=self.quadratic.cautious_precision(self.precision, self.structure))

    @cached_property
    def curvature(self) -> Curvature:
        chain = self.structure.chain
        together = chain.transitions.intercept_sets(True) + chain.initial.intercept_sets()
        return Curvature.at(self._cautious_objective, self.theta, together, self.structure.arrow)

    @cached_property
    def inner_twins(self) -> Twins | None:
        return closest_twins(self.scored()[1], self.theta, self.outcome.log_likelihood)

    @property
    def twins(self) -> Twins | None:
        return self.inner_twins and self.inner_twins.between(self.structure.chain.behaviour_of_state)

    @cached_property
    def sampling(self) -> Sampling:
        sampling = Sampling.of(self.scored()[0])
        return sampling if self.structure.model.time is None else sampling._replace(seconds=None)

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        return fingerprint(self.scored()[1])
