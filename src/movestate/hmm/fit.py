"""A fitted model, and everything that can be asked of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import MovestateError
from movestate.families import LOGIT
from movestate.hmm import storage, summary
from movestate.hmm.checks import Checks, check
from movestate.hmm.core.likelihood import BATCH_ROWS
from movestate.hmm.core.terms import require_possible
from movestate.hmm.data.table import Table
from movestate.hmm.results import quantities, simulation, tables
from movestate.hmm.results.budget import Budget
from movestate.hmm.results.decoding import Decoding
from movestate.hmm.results.residuals import residual_table
from movestate.hmm.solution import Method, Solution
from movestate.hmm.spec.model import Specification
from movestate.inference.estimates import interval_table
from movestate.inference.intervals import (
    Quantities,
    z_for,
)
from movestate.results.findings import Finding, search_findings


@dataclass(repr=False, eq=False)
class Fit:
    """The result of `HMM.fit` or `load`.

    Wherever there is an interval, `method` is "delta" (symmetric on the logit or log scale), "wald" (the
    estimate ± z standard errors, clipped), "bootstrap" or a `Bootstrap`, or "profile" (not for `decode`).
    """

    solution: Solution

    @property
    def model(self) -> Specification:
        return self.solution.structure.model

    @property
    def n_states(self) -> int:
        return self.solution.structure.n_states

    @property
    def data(self) -> pd.DataFrame:
        """The table that was fitted. A loaded model has none."""
        return self.solution.scored()[0].given

    @property
    def log_likelihood(self) -> float:
        return self.solution.outcome.log_likelihood

    @property
    def n_parameters(self) -> float:
        """Estimated parameters. Smooths and random effects count by their effective degrees of freedom."""
        return self.solution.outcome.n_parameters

    @property
    def n_observations(self) -> int:
        """Rows on which any stream was observed."""
        return self.solution.outcome.n_observations

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.n_observations)) * self.n_parameters - 2 * self.log_likelihood

    @property
    def converged(self) -> bool:
        """Whether the gradient test passed."""
        return self.solution.outcome.converged

    @property
    def optima(self) -> pd.DataFrame:
        """The distinct ends of the search, how many starts reached each, and why any was rejected."""
        return self.solution.outcome.optima

    def parameters(self, level: float = 0.95, method: Method = "delta") -> pd.DataFrame:
        """Each parameter on its natural scale, at typical covariates, and each formula's coefficients.

        `note` names those that are fixed, on the boundary or not identified.
        """
        entries = quantities.parameter_entries(self.solution.structure)
        table = interval_table(entries, self.solution.theta, self._estimator(level, method))
        spreads = tables.random_sds(
            self.solution.structure, self.solution.precision, self.solution.quadratic, z_for(level)
        )
        return pd.concat([table, spreads], ignore_index=True) if len(spreads) else table

    def values(self) -> dict[str, Any]:
        """The estimates as arrays by state: `["step"]["mean"]`, `["transition_matrix"]`, `["stationary"]`, ..."""
        with np.errstate(all="ignore"):
            return quantities.natural_values(
                quantities.parameter_entries(self.solution.structure)(self.solution.theta[None]), self.n_states
            )

    def interval(
        self,
        function: Callable[[dict[str, Any]], Any],
        level: float = 0.95,
        method: Method = "delta",
        scale: str = "identity",
    ) -> pd.DataFrame:
        """An interval for any function of `values()`, which may return a number, an array or a dict of numbers.

        `scale` is the one on which the delta interval is symmetric: "identity", "log" or "logit".
        """
        return tables.function_table(
            self.solution.structure, self.solution.theta, function, scale, self._estimator(level, method)
        )

    def predict(
        self, covariates: Mapping[str, Any] | pd.DataFrame | None = None, level: float = 0.95, method: Method = "delta"
    ) -> pd.DataFrame:
        """Parameters, transition probabilities, occupancy and dwell times along covariates.

        A dict gives every combination of its values, and a data frame its own rows. Other covariates are held
        at typical values.
        """
        return tables.prediction_table(
            self.solution.structure, self.solution.theta, covariates, self._estimator(level, method)
        )

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's departure from the population, on the link scale."""
        return tables.random_effect_table(self.solution.structure, self.solution.theta, self._estimator(level))

    def penalised_terms(self) -> pd.DataFrame:
        """The effective degrees of freedom of each smooth and random effect."""
        return tables.term_table(self.solution.structure, self.solution.precision, self.solution.quadratic)

    def decode(
        self,
        data: Any = None,
        *,
        level: float | None = None,
        method: Method = "delta",
        rows: Any = None,
        states: Sequence[int] | None = None,
        past_only: bool = False,
    ) -> pd.DataFrame:
        """The most probable path (`state`) and each state's probability, on the rows and index of the data.

        level: adds a standard error and interval to each probability, and to that of the most probable state.
        rows, states: return only these positions (a slice, list or mask) and states. The values are unchanged.
        past_only: use no later row, as for a live feed. `state` is then each row's most probable state.
        """
        every = range(1, self.n_states + 1)
        if states is not None and not set(states) <= set(every):
            raise MovestateError(f"states must be numbers from 1 to {self.n_states}, not {states}.")
        if method == "profile":
            raise MovestateError('State probabilities take method="delta", "wald" or "bootstrap".')
        decoding = Decoding(*self.solution.scored(data), slice(None) if rows is None else rows, past_only)
        intervals = None
        if level is not None:
            odds = Quantities(decoding.odds, LOGIT, max(1, BATCH_ROWS // 4 // len(decoding.table)))
            intervals = self.solution.intervals(odds, level, method)
            if method != "wald" and self.solution.twins:
                self.solution.twins.widen(intervals.lower, intervals.upper, self.n_states, level)
        return decoding.frame(self.solution.theta, list(every if states is None else states), intervals)

    def time_budget(
        self,
        by: str | Sequence[str] = (),
        data: Any = None,
        *,
        level: float = 0.95,
        draws: int = 500,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """Each state's share of the rows, number of bouts and mean bout length in rows, overall or `by` columns.

        The intervals hold the uncertainty of both the parameters and the states. They describe these animals
        over this period, not the population that they come from.
        """
        z_for(level)
        if not 20 <= draws <= simulation.MAX_REPLICATES:
            raise MovestateError(f"draws must be from 20 to {simulation.MAX_REPLICATES:,}, not {draws}.")
        columns = [by] if isinstance(by, str) else list(by or ())
        return Budget.of(*self.solution.scored(data), self.solution.theta, self.solution.curvature, columns).table(
            level, draws, seed, self.solution.twins
        )

    def residuals(self, data: Any = None, *, seed: int | None = 0) -> pd.DataFrame:
        """One-step pseudo-residuals of each stream: independent standard normals if the model is right."""
        return residual_table(*self.solution.scored(data), self.solution.theta, seed)

    def check(self, *, level: float = 0.95, seed: int | None = 0) -> Checks:
        """Residual and simulation checks: `qq`, `autocorrelation` and `simulated` tables, and `sentences` on them."""
        return check(self, level, seed)

    def score(self, data: Any) -> float:
        """The log-likelihood of other data."""
        return require_possible(float(self.solution.scored(data)[1](self.solution.theta[None]).value[0]))

    def simulate(self, rows: Any = None, *, seed: int | None = None) -> pd.DataFrame:
        """New states and streams, for a number of rows or on the keys and covariates of a table."""
        if isinstance(rows, int | np.integer):
            table = simulation.rows_to_simulate(int(rows), self.solution.structure, self.solution.table)
        else:
            table = self.solution.scored()[0] if rows is None else Table(rows)
        return simulation.simulate_table(
            self.solution.structure, self.solution.theta, table, np.random.default_rng(seed)
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, its uncertainty and its search as JSON. No rows of the data are included."""
        storage.save(self.solution, path)

    def findings(self) -> list[Finding]:
        """What a reader of the results should know, as records with a `kind`, a `sentence` and `is_doubt`."""
        searched = search_findings(self.optima, self.converged, self.n_states)
        return [*searched, *summary.remarks(self.solution, self.parameters())]

    def notes(self) -> list[str]:
        """The findings in plain sentences."""
        return [finding.sentence for finding in self.findings()]

    def doubts(self) -> list[str]:
        """Reasons to think that this may not be the best fit."""
        return [each.sentence for each in search_findings(self.optima, self.converged, self.n_states) if each.is_doubt]

    def __repr__(self) -> str:
        return summary.as_text(summary.heading(self.solution, self.aic, self.bic), self.parameters(), self.notes())

    def _repr_html_(self) -> str:
        return summary.as_html(summary.heading(self.solution, self.aic, self.bic), self.parameters(), self.notes())

    def _estimator(self, level: float, method: Method = "delta") -> tables.Estimator:
        return partial(self.solution.intervals, level=level, method=method)

    def __getattr__(self, name: str) -> Any:
        if name == "solution" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.solution, name)
