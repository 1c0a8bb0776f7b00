"""A fitted model, and everything that can be asked of it."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import ModelError, MovestateError
from movestate.hmm import storage, summary
from movestate.hmm.checks import Checks, check
from movestate.hmm.core.terms import require_possible
from movestate.hmm.methods import methods
from movestate.hmm.results import quantities, simulation, tables
from movestate.hmm.results.decoding import Decoding
from movestate.hmm.results.residuals import residual_table
from movestate.hmm.results.stays import stay_table
from movestate.hmm.results.wild import outlier_state_findings, wild_table
from movestate.hmm.solution import Method, Solution
from movestate.inference.intervals import z_for
from movestate.results.display import as_html, as_text
from movestate.results.findings import Finding, search_findings
from movestate.results.names import checked_names, with_names
from movestate.results.timeline import check_drawing


@dataclass(repr=False, eq=False)
class Fit:
    """The result of `HMM.fit` or `load`.

    Wherever there is an interval, `level` is its confidence, and `method` is "delta" (symmetric on the logit or log
    scale), "wald" (the estimate ± z standard errors, clipped), "bootstrap" or a `Bootstrap`, or "profile" (not for
    `decode`). Wherever there is `data`, it is another table to use in place of the fitted one.

    >>> counts = pd.DataFrame({"count": np.random.default_rng(1).poisson(np.repeat([1, 9, 1, 9], 50))})
    >>> fit = ms.HMM({"count": ms.Poisson()}, n_states=2).fit(counts).named(["quiet", "busy"])
    >>> fit.bouts()[["state_name", "duration"]].to_numpy().tolist()
    [['quiet', 50.0], ['busy', 50.0], ['quiet', 50.0], ['busy', 50.0]]
    """

    solution: Solution

    @property
    def model(self) -> Any:
        """The `HMM` that was fitted. Where behaviours are made of inner states, it has a state for each behaviour."""
        return replace(self.solution.structure.model.resized(self.n_states), state_names=self.state_names)

    @property
    def n_states(self) -> int:
        return self.solution.structure.n_behaviours

    @property
    def state_names(self) -> tuple[str, ...] | None:
        return self.solution.names

    @property
    def state_descriptions(self) -> tuple[str, ...]:
        """A few plain words on each state, such as "slow, turning"."""
        return summary.descriptions(self.solution)

    @property
    def data(self) -> pd.DataFrame:
        """The table that was fitted. A loaded model has none."""
        return self.solution.scored()[0].given

    @property
    def covariates(self) -> pd.DataFrame:
        """The columns that the formulas read, as they were fitted."""
        return self.solution.scored()[1].series.covariates.copy()

    @property
    def typical(self) -> dict[str, Any]:
        """The covariates at which `parameters` are given, and at which `predict` holds those that it does not vary."""
        return dict(self.solution.structure.learnt.typical)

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

    @property
    def seed(self) -> int | None:
        return self.solution.outcome.seed

    @property
    def inner(self) -> "Fit":
        """The same fit with each inner state shown on its own."""
        return type(self)(self.solution.regrouped(None)) if self.solution.structure.is_grouped else self

    @property
    def behaviour_of_state(self) -> list[int]:
        """For each state of `inner`, the state of this fit that it is a part of."""
        return [int(behaviour) + 1 for behaviour in self.solution.structure.chain.behaviour_of_state]

    def grouped(self, groups: Sequence[int]) -> "Fit":
        """The same fit with its inner states joined into behaviours. `groups` gives each one's behaviour, from 1."""
        model = self.solution.structure.model
        if len(groups) != model.n_states or set(groups) != set(range(1, len(set(groups)) + 1)):
            raise ModelError(
                f"groups must give each of the {model.n_states} states a behaviour 1, 2, ..., not {groups}."
            )
        if pins := model.pins():
            raise ModelError(f"The states of a model with {' and '.join(pins)} cannot be grouped.")
        return type(self)(self.solution.regrouped([group - 1 for group in groups]))

    def named(self, names: Sequence[str] | None) -> "Fit":
        """The same fit with a name for each state, which tables give in `state_name`."""
        solution = copy(self.solution)
        solution.names = checked_names(names, self.n_states)
        return type(self)(solution)

    def parameters(self, level: float = 0.95, method: Method = "delta") -> pd.DataFrame:
        """Each parameter on its natural scale, at typical covariates, and each formula's coefficients.

        `note` names those that are fixed, on the boundary or not identified.
        """
        at = self.solution
        table = tables.parameter_table(at.structure, at.theta, self._estimator(level, method))
        spreads = tables.random_sds(at.structure, at.precision, at.quadratic, z_for(level)) if at.quadratic else []
        return self._named(pd.concat([table, spreads], ignore_index=True) if len(spreads) else table)

    @np.errstate(all="ignore")
    def values(self) -> dict[str, Any]:
        """The estimates as arrays by state: `["step"]["mean"]`, `["transition_matrix"]`, `["stationary"]`, ..."""
        at = self.solution
        return quantities.natural_values(quantities.parameter_entries(at.structure)(at.theta[None]), at.structure)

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
        at = self.solution
        return tables.function_table(at.structure, at.theta, function, scale, self._estimator(level, method))

    def predict(
        self, covariates: Mapping[str, Any] | pd.DataFrame | None = None, level: float = 0.95, method: Method = "delta"
    ) -> pd.DataFrame:
        """Parameters, transition probabilities, occupancy and dwell times along covariates.

        A dict gives every combination of its values, and a data frame its own rows. Other covariates are held
        at typical values.
        """
        at = self.solution
        return self._named(tables.prediction_table(at.structure, at.theta, covariates, self._estimator(level, method)))

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's departure from the population, on the link scale."""
        at = self.solution
        return self._named(tables.random_effect_table(at.structure, at.theta, self._estimator(level)))

    def penalised_terms(self) -> pd.DataFrame:
        """The effective degrees of freedom of each smooth and random effect, by inner state."""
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
        at, every = self.solution, range(1, self.n_states + 1)
        if states is not None and not set(states) <= set(every):
            raise MovestateError(f"states must be numbers from 1 to {self.n_states}, not {states}.")
        if method == "profile":
            raise MovestateError('State probabilities take method="delta", "wald" or "bootstrap".')
        decoding, intervals = Decoding(*at.scored(data), slice(None) if rows is None else rows, past_only), None
        if level is not None:
            intervals = at.state_intervals(decoding.odds, level, method)
            if method != "wald" and at.twins:
                at.twins.widen(intervals.lower, intervals.upper, self.n_states, level)
        return self._named(decoding.frame(at.theta, list(every if states is None else states), intervals))

    def time_budget(
        self,
        by: str | Sequence[str] = (),
        data: Any = None,
        *,
        level: float = 0.95,
        draws: int = 500,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """Each state's share of the time, number of bouts and mean bout, overall or `by` columns.

        The intervals come from so many `draws` of the parameters and then the states. They describe these animals
        over this period, not the population that they come from.
        """
        check_drawing(level, draws)
        table = self.solution.draws(data).budget([by] if isinstance(by, str) else list(by or ()), level, draws, seed)
        if twins := self.solution.twins:
            limits = [table[name].to_numpy(copy=True) for name in ("share_lower", "share_upper")]
            twins.widen(limits[0], limits[1], self.n_states, level)
            table["share_lower"], table["share_upper"] = limits
        return self._named(table)

    def bouts(self, data: Any = None, *, level: float = 0.95, draws: int = 200, seed: int | None = 0) -> pd.DataFrame:
        """A row for each decoded stay in one state: its start, end and duration with their limits, and its place."""
        check_drawing(level, draws)
        return self._named(self.solution.draws(data).bouts(level, draws, seed))

    def stays(self, *, seed: int | None = 0) -> pd.DataFrame:
        """By `state` and `length` in rows: the share of stays under the model (`fitted`), and of the `decoded` ones."""
        return self._named(stay_table(self.solution.scored()[1], self.solution.theta, seed))

    def residuals(self, data: Any = None, *, seed: int | None = 0) -> pd.DataFrame:
        """One-step pseudo-residuals of each stream: independent standard normals if the model is right."""
        return residual_table(*self.solution.scored(data), self.solution.theta, seed)

    def check(self, *, level: float = 0.95, seed: int | None = 0) -> Checks:
        """Residual and simulation checks: `qq`, `autocorrelation` and `simulated` tables, and `sentences` on them."""
        return check(self, level, seed)

    def wild_values(self, data: Any = None) -> pd.DataFrame:
        """The values that were treated as missing because they lie far from all others, each with its reason."""
        at = self.solution
        return wild_table(at.structure, at.theta, at.scored()[0] if data is None else at.table_of(data))

    def score(self, data: Any) -> float:
        """The log-likelihood of other data."""
        return require_possible(float(self.solution.scored(data)[1](self.solution.theta[None]).value[0]))

    def simulate(
        self, rows: Any = None, *, seed: int | None = None, places: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """New states and streams, for a number of rows or on the keys and covariates of a table.

        A model of `step` and `angle` gives whole tracks, whose landmarks and rasters follow the simulated animal.
        `places` gives, by name, any landmark or raster that is to differ from the table's.
        """
        at = self.solution
        if isinstance(rows, int | np.integer):
            on: Any = simulation.rows_to_simulate(int(rows), at.structure, at.table)
        else:
            on = at.scored()[0] if rows is None else at.table_of(rows)
        return self._named(simulation.simulate_table(at.structure, at.theta, on, np.random.default_rng(seed), places))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, its uncertainty and its search as JSON. No rows of the data are included."""
        storage.save(self.solution, path)

    def findings(self) -> list[Finding]:
        """What a reader of the results should know, as records with a `kind`, a `sentence` and `is_doubt`."""
        return [*self._on_search(), *summary.remarks(self.solution, self.parameters())]

    def notes(self) -> list[str]:
        """The findings in plain sentences."""
        return [finding.sentence for finding in self.findings()]

    def doubts(self) -> list[str]:
        """Reasons to think that this may not be the best fit."""
        return [finding.sentence for finding in self._on_search() if finding.is_doubt]

    def methods(self) -> str:
        """The model, its fitting and its intervals, in sentences for a paper."""
        return methods(self.solution)

    def __repr__(self) -> str:
        return as_text(summary.heading(self.solution, self.aic, self.bic), self.parameters(), self.notes())

    def _repr_html_(self) -> str:
        return as_html(summary.heading(self.solution, self.aic, self.bic), self.parameters(), self.notes())

    def _on_search(self) -> list[Finding]:
        at = self.solution
        found = list(search_findings(self.optima, self.converged, at.structure.n_states))
        return found + ([] if at.fitted is None else list(outlier_state_findings(at.fitted, at.theta)))

    def _estimator(self, level: float, method: Method = "delta") -> tables.Estimator:
        return partial(self.solution.intervals, level=level, method=method)

    def _named(self, table: pd.DataFrame) -> pd.DataFrame:
        return with_names(table, self.state_names)
