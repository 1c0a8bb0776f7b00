"""The solutions of all imputations, answering as one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.common.jobs import run_jobs
from movestate.hmm.results.budget import StateDraws
from movestate.hmm.solution import Method, Solution
from movestate.hmm.uncertainty.twins import Twins
from movestate.imputation.rubin import pool
from movestate.inference.intervals import Intervals, Quantities
from movestate.results.bouts import Bouts
from movestate.results.budgets import Budget
from movestate.results.findings import Finding


@dataclass(repr=False, eq=False)
class PooledSolution(Solution):
    """Its `theta` is the median of the parts', and its data are those of the first drawn path."""

    parts: list[Solution] = field(default_factory=list)
    places: dict[str, Floats] = field(default_factory=dict)
    """The mean position of each row."""
    findings: list[Finding] = field(default_factory=list)

    @classmethod
    def of(
        cls, parts: list[Solution], optima: pd.DataFrame, places: dict[str, Floats], findings: list[Finding]
    ) -> "PooledSolution":
        first, outcomes = parts[0], [part.outcome for part in parts]
        outcome = first.outcome._replace(
            log_likelihood=float(np.mean([each.log_likelihood for each in outcomes])),
            n_parameters=float(np.median([each.n_parameters for each in outcomes])),
            converged=all(each.converged for each in outcomes),
            optima=optima,
        )
        theta = np.median([part.theta for part in parts], axis=0)
        shared = first.quadratic, first.fitted, first.table, first.names
        return cls(
            first.structure, theta, first.precision, outcome, *shared, parts=parts, places=places, findings=findings
        )

    def intervals(self, wanted: Quantities, level: float, method: Method = "delta") -> Intervals:
        each = run_jobs(_intervals, (wanted, level, method), self.parts, "Pooling", local=True)
        return pool(Intervals(*map(np.array, zip(*each, strict=True))), level, wanted.link)

    def draws(self, data: Any = None) -> "PooledDraws":  # type: ignore[override]
        return PooledDraws([part.draws(data) for part in self.parts], self.places if data is None else {})

    def regrouped(self, groups: Sequence[int] | None) -> Solution:
        other = super().regrouped(groups)
        assert isinstance(other, PooledSolution)
        other.parts = [part.regrouped(groups) for part in self.parts]
        return other

    @cached_property
    def inner_twins(self) -> Twins | None:
        return self.parts[0].inner_twins

    def named_parts(self) -> list[Solution]:
        return [part if part.names == self.names else replace(part, names=self.names) for part in self.parts]


def _intervals(shared: tuple[Quantities, float, Method], part: Solution) -> Intervals:
    return part.intervals(*shared)


class PooledDraws(NamedTuple):
    """Sequences of states from each imputation in turn, which hold the error of positions as well."""

    parts: list[StateDraws]
    places: dict[str, Floats]

    def budget(self, by: Sequence[str], level: float, draws: int, seed: int | None) -> pd.DataFrame:
        first, *others = (part.table.columns_of(tuple(by)) if by else part.table.frame[[]] for part in self.parts)
        if not all(first.equals(other) for other in others):
            raise DataError("A budget cannot be grouped by a column that differs between drawn paths.")
        probabilities, rng = self._probabilities(), np.random.default_rng(seed)
        budget = Budget(
            self.parts[0].timeline, first, len(probabilities), self.parts[0].likelihood.series.elapsed is None
        )
        return budget.table((budget.tally(part.path(rng)) for part in self._in_turn(draws)), level, probabilities)

    def bouts(self, level: float, draws: int, seed: int | None) -> pd.DataFrame:
        bouts, rng = Bouts(self.parts[0].timeline, self._probabilities().argmax(axis=0)), np.random.default_rng(seed)
        matches = [bouts.match(part.path(rng), rng) for part in self._in_turn(draws)]
        if not self.places:
            return bouts.table(matches, level, {})
        x, y = self.places.values()
        return bouts.table(
            matches, level, dict(zip(self.places, bouts.places(x, y, "lon" in self.places), strict=True))
        )

    def _probabilities(self) -> Floats:
        return np.asarray(sum(part.likelihood.terms(part.theta).smoothed() for part in self.parts) / len(self.parts))

    def _in_turn(self, draws: int) -> list[StateDraws]:
        return self.parts * -(-draws // len(self.parts))
