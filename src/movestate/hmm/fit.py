"""A fitted model, and everything that can be asked of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError, MovestateError
from movestate.families import LOGIT
from movestate.hmm.checks import Checks, check
from movestate.hmm.core.likelihood import BATCH_ROWS, Likelihood
from movestate.hmm.core.structure import Structure
from movestate.hmm.core.terms import require_possible
from movestate.hmm.data.series import Series
from movestate.hmm.data.table import Table
from movestate.hmm.estimation.ascent import Penalised
from movestate.hmm.estimation.penalties import Quadratic
from movestate.hmm.results import quantities, simulation, summary, tables
from movestate.hmm.results.budget import Budget
from movestate.hmm.results.decoding import Decoding
from movestate.hmm.results.provenance import Sampling, fingerprint
from movestate.hmm.results.residuals import residual_table
from movestate.hmm.spec.model import HMM
from movestate.hmm.uncertainty.profile import profile_intervals
from movestate.hmm.uncertainty.twins import Twins, closest_twins
from movestate.inference.curvature import Curvature
from movestate.inference.estimates import interval_table
from movestate.inference.intervals import (
    Intervals,
    Quantities,
    delta_intervals,
    percentile_intervals,
    wald_intervals,
    z_for,
)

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
    """A parametric bootstrap, for `method=`. The plain word "bootstrap" means these defaults."""

    replicates: int = 500
    seed: int | None = 0


Method = str | Bootstrap


@dataclass(repr=False, eq=False)
class Fit:
    """The result of `HMM.fit` or `load`.

    Wherever there is an interval, `method` is "delta" (symmetric on the logit or log scale), "wald" (the
    estimate ± z standard errors, clipped), "bootstrap" or a `Bootstrap`, or "profile" (not for `decode`).
    """

    structure: Structure
    theta: Floats
    precision: Floats
    outcome: Outcome
    quadratic: Quadratic | None
    fitted: Likelihood | None = None
    table: Table | None = None
    _replicates: dict[Bootstrap, Floats] = field(default_factory=dict)

    @property
    def model(self) -> HMM:
        return self.structure.model

    @property
    def n_states(self) -> int:
        return self.structure.n_states

    @property
    def data(self) -> pd.DataFrame:
        """The table that was fitted. A loaded model has none."""
        return self.scored(None)[0].given

    @property
    def log_likelihood(self) -> float:
        return self.outcome.log_likelihood

    @property
    def n_parameters(self) -> float:
        """Estimated parameters. Smooths and random effects count by their effective degrees of freedom."""
        return self.outcome.n_parameters

    @property
    def n_observations(self) -> int:
        """Rows on which any stream was observed."""
        return self.outcome.n_observations

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.n_observations)) * self.n_parameters - 2 * self.log_likelihood

    @property
    def converged(self) -> bool:
        """Whether the gradient test passed."""
        return self.outcome.converged

    @property
    def optima(self) -> pd.DataFrame:
        """The distinct ends of the search, how many starts reached each, and why any was rejected."""
        return self.outcome.optima

    def parameters(self, level: float = 0.95, method: Method = "delta") -> pd.DataFrame:
        """Each parameter on its natural scale, at typical covariates, and each formula's coefficients.

        `note` names those that are fixed, on the boundary or not identified.
        """
        entries = quantities.parameter_entries(self.structure)
        table = interval_table(entries, self.theta, partial(self.intervals, level=level, method=method))
        spreads = tables.random_sds(self.structure, self.precision, self.quadratic, z_for(level))
        return pd.concat([table, spreads], ignore_index=True) if len(spreads) else table

    def values(self) -> dict[str, Any]:
        """The estimates as arrays by state: `["step"]["mean"]`, `["transition_matrix"]`, `["stationary"]`, ..."""
        with np.errstate(all="ignore"):
            return quantities.natural_values(
                quantities.parameter_entries(self.structure)(self.theta[None]), self.n_states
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
            self.structure, self.theta, function, scale, partial(self.intervals, level=level, method=method)
        )

    def predict(
        self, covariates: Mapping[str, Any] | pd.DataFrame | None = None, level: float = 0.95, method: Method = "delta"
    ) -> pd.DataFrame:
        """Parameters, transition probabilities, occupancy and dwell times along covariates.

        A dict gives every combination of its values, and a data frame its own rows. Other covariates are held
        at typical values.
        """
        return tables.prediction_table(
            self.structure, self.theta, covariates, partial(self.intervals, level=level, method=method)
        )

    def random_effects(self, level: float = 0.95) -> pd.DataFrame:
        """Each group's departure from the population, on the link scale."""
        return tables.random_effect_table(
            self.structure, self.theta, partial(self.intervals, level=level, method="delta")
        )

    def penalised_terms(self) -> pd.DataFrame:
        """The effective degrees of freedom of each smooth and random effect."""
        return tables.term_table(self.structure, self.precision, self.quadratic)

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
        decoding = Decoding(*self.scored(data), slice(None) if rows is None else rows, past_only)
        intervals = None
        if level is not None:
            odds = Quantities(decoding.odds, LOGIT, max(1, BATCH_ROWS // 4 // len(decoding.table)))
            intervals = self.intervals(odds, level, method)
            if method != "wald" and self.twins:
                self.twins.widen(intervals.lower, intervals.upper, self.n_states, level)
        return decoding.frame(self.theta, list(every if states is None else states), intervals)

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
        return Budget.of(*self.scored(data), self.theta, self.curvature, columns).table(level, draws, seed, self.twins)

    def residuals(self, data: Any = None, *, seed: int | None = 0) -> pd.DataFrame:
        """One-step pseudo-residuals of each stream: independent standard normals if the model is right."""
        return residual_table(*self.scored(data), self.theta, seed)

    def check(self, *, level: float = 0.95, seed: int | None = 0) -> Checks:
        """Residual and simulation checks: `qq`, `autocorrelation` and `simulated` tables, and `sentences` on them."""
        return check(self, level, seed)

    def score(self, data: Any) -> float:
        """The log-likelihood of other data."""
        return require_possible(float(self.scored(data)[1](self.theta[None]).value[0]))

    def simulate(self, rows: Any = None, *, seed: int | None = None) -> pd.DataFrame:
        """New states and streams, for a number of rows or on the keys and covariates of a table."""
        if isinstance(rows, int | np.integer):
            table = simulation.rows_to_simulate(int(rows), self.structure, self.table)
        else:
            table = self.scored(None)[0] if rows is None else Table(rows)
        return simulation.simulate_table(self.structure, self.theta, table, np.random.default_rng(seed))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, its uncertainty and its search as JSON. No rows of the data are included."""
        from movestate.hmm.storage import save

        save(self, path)

    def notes(self) -> list[str]:
        """What a reader of the results should know, in plain sentences."""
        return self.doubts() + summary.remarks(self)

    def doubts(self) -> list[str]:
        """Reasons to think that this may not be the best fit."""
        return summary.doubts(self)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def starting_values(self) -> dict[str, Any]:
        """The estimates in the form that `init` takes."""
        return tables.starting_values(self.structure, self.theta)

    def scored(self, data: Any) -> tuple[Table, Likelihood]:
        """A table and its likelihood under this model; by default, the fitted one."""
        if data is not None:
            table = Table(data)
            self.sampling.check(Sampling.of(table))
            return table, Likelihood(self.structure, Series.of(table, self.model, self.structure.learnt.families))
        if self.table is None or self.fitted is None:
            raise DataError("A loaded model holds no data: pass the table to use, or fit again with init=model.")
        return self.table, self.fitted

    def intervals(self, wanted: Quantities, level: float, method: Method) -> Intervals:
        if method not in METHODS and not isinstance(method, Bootstrap):
            raise MovestateError(f"method must be one of {', '.join(METHODS)}, not {method!r}.")
        found = (wald_intervals if method == "wald" else delta_intervals)(wanted, self.theta, self.curvature, level)
        if method == "profile":
            return profile_intervals(self.objective, wanted, self.theta, self.curvature, found, level)
        if isinstance(settings := Bootstrap() if method == "bootstrap" else method, Bootstrap):
            if settings not in self._replicates:
                self._replicates[settings] = simulation.bootstrap(
                    self._cautious_objective, self.theta, settings.replicates, settings.seed
                )
            return percentile_intervals(wanted, self._replicates[settings], found, level)
        return found

    @property
    def objective(self) -> Penalised:
        return Penalised(self.scored(None)[1], self.precision)

    @property
    def _cautious_objective(self) -> Penalised:
        if self.quadratic is None:
            return self.objective
        return self.objective._replace(precision=self.quadratic.cautious_precision(self.precision, self.structure))

    @cached_property
    def curvature(self) -> Curvature:
        chain = self.structure.chain
        rows = [row[row >= 0] for block in (chain.transitions, chain.initial) for row in block.index[..., 0]]
        return Curvature.at(self._cautious_objective, self.theta, rows)

    @cached_property
    def twins(self) -> Twins | None:
        return closest_twins(self.scored(None)[1], self.theta, self.log_likelihood)

    @cached_property
    def sampling(self) -> Sampling:
        return Sampling.of(self.scored(None)[0])

    @cached_property
    def fingerprint(self) -> dict[str, str]:
        return fingerprint(self.scored(None)[1])
