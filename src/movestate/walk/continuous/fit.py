"""A fitted continuous walk."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd

from movestate.inference.intervals import z_for
from movestate.results.descriptions import describe_states
from movestate.results.display import as_html, as_text
from movestate.results.findings import Finding
from movestate.results.names import with_names
from movestate.results.residuals import ResidualChecks, check_residuals
from movestate.walk.continuous import storage
from movestate.walk.continuous.estimation.fitting import likelihood_of
from movestate.walk.continuous.results import parameters, summary
from movestate.walk.continuous.results.decoding import decode_table, fix_table
from movestate.walk.continuous.results.residuals import residual_table
from movestate.walk.continuous.results.simulation import simulate_table
from movestate.walk.continuous.results.source import Source
from movestate.walk.continuous.solution import Applied, Solution
from movestate.walk.continuous.specification import Specification, record_for
from movestate.walk.paths.results import PathResults


class ContinuousFit(PathResults):
    """The result of `ContinuousWalk.fit`. States are numbered from 1 in increasing speed.

    `log_likelihood` is that of each fix given the ones before it, with positions in km or in the unit of x and y.
    `converged` says whether the gradient test passed. `optima` lists the distinct ends of the search, how many starts
    reached each, and why any was rejected.

    >>> x, y = np.random.default_rng(1).normal(size=(2, 200)).cumsum(axis=1)
    >>> fixes = pd.DataFrame({"id": "a", "time": pd.date_range("2024", periods=200, freq="h"), "x": x, "y": y})
    >>> fit = ms.ContinuousWalk(1).fit(fixes)
    >>> list(fit.decode(level=None))
    ['id', 'time', 'x', 'y', 'state', 'p1']
    >>> len(fit.track(at="30min"))
    399
    """

    def __init__(self, model: Specification, solution: Solution, applied: Applied | None) -> None:
        self._source = Source(model.n_states, applied)
        super().__init__(self._source, model.state_names, model.avoid, centre="median")
        self.model, self.solution, structure = model, solution, solution.structure
        self.log_likelihood, self.n_observations, self.converged, self.seed, self.optima, _ = solution.outcome
        self.n_parameters, self.typical = structure.size, structure.typical
        self.aic = 2 * self.n_parameters - 2 * self.log_likelihood
        self.bic = float(np.log(self.n_observations)) * self.n_parameters - 2 * self.log_likelihood
        self.speed_unit, self.distance_unit = parameters.speed_unit(structure), parameters.distance_unit(structure)

    def named(self, names: Sequence[str] | None) -> Self:
        """A copy whose tables give these names, one for each state, in `state_name`."""
        other = super().named(names)
        other.model = replace(self.model, state_names=names)
        return other

    @property
    def applied(self) -> Applied:
        """The fixes, as the filter reads them."""
        return self._source.applied

    def _rivals(self) -> list[Source]:
        kinds = [replace(self.solution, rival=None), self.solution.rival] if self.solution.rival else []
        return [Source(self.n_states, replace(self.applied, solution=each)) for each in kinds]

    @property
    def state_descriptions(self) -> tuple[str, ...]:
        """A few words on how each state moves."""
        structure = self.solution.structure
        parts = structure.split(self.solution.theta)
        straightness = np.exp(-structure.interval / np.exp(parts.persistence))
        return describe_states(speed=np.exp(parts.speed), straightness=straightness)

    @property
    def covariates(self) -> pd.DataFrame:
        """The values that the transitions' covariates take along the tracks."""
        applied = self.applied
        return applied.nodes.covariates(applied.record, self.solution.structure.design.formula)

    def apply(self, tracks: Any) -> Self:
        """The same parameters on other tracks, or on any tracks after `load`. Nothing is fitted again."""
        return type(self)(self.model, self.solution, Applied.to(self.solution, record_for(self.model, tracks)))

    def parameters(self, level: float = 0.95) -> pd.DataFrame:
        """Each parameter in its `unit`, at typical covariates, and the coefficients of the log rates per hour.

        `note` names those that are on the boundary or not identified.
        """
        return with_names(parameters.parameter_table(self.solution, level), self.state_names)

    def predict(self, covariates: Mapping[str, Any] | pd.DataFrame | None = None, level: float = 0.95) -> pd.DataFrame:
        """Rates of switching per hour, occupancy and dwell times in hours, along covariates.

        A dict gives every combination of its values, and a data frame its own rows. Other covariates are held at
        typical values. Along an hour of the day, occupancy follows the daily cycle.
        """
        return with_names(parameters.prediction_table(self.solution, covariates, level), self.state_names)

    def decode(self, tracks: Any = None, *, level: float | None = 0.95, seed: int | None = 0) -> pd.DataFrame:
        """A row for each fix that was used, by animal and time: the likeliest `state`, and each state's probability.

        level: that of the intervals, which show the uncertainty of the parameters. None leaves them out.
        seed: for the drawn paths that the probabilities come from.

        Fixes are not spread evenly over time, so take shares from `time_budget`, and not by counting these rows.
        """
        if level is not None:
            z_for(level)
        return with_names(decode_table(self._applied(tracks), level, seed), self.state_names)

    def fixes(self, *, seed: int | None = 0) -> pd.DataFrame:
        """Every row, with whether it was `used`, its `weight` (1 on average), and whether it is an `outlier`."""
        return fix_table(self.applied, seed)

    def residuals(self, tracks: Any = None) -> pd.DataFrame:
        """Each fix against its forecast from the fixes before: independent standard normals if the model is right.

        They are eastward, and northward given that, under the coordinates' names. A segment's first fix has none.
        """
        return residual_table(self._applied(tracks))

    def check(self, *, level: float = 0.95) -> ResidualChecks:
        """The residuals' `qq` and `autocorrelation` tables, and `findings` on them."""
        streams = {str(name): values.to_numpy() for name, values in self.residuals().iloc[:, 2:].items()}
        return check_residuals(streams, self.applied.record.segment, level)

    def score(self, tracks: Any) -> float:
        """The log-likelihood of other tracks."""
        applied = self._applied(tracks)
        applied.record.require_movement(1)
        likelihood = likelihood_of(self.solution.structure, applied.record, applied.nodes)
        return float(likelihood.values(self.solution.theta[None])[0])

    def simulate(self, tracks: Any = None, *, seed: int | None = None) -> pd.DataFrame:
        """New fixes with the times, errors, covariates and first positions of the tracks, and the truth behind them."""
        return with_names(simulate_table(self._applied(tracks), np.random.default_rng(seed)), self.state_names)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model, its uncertainty and its search as JSON. No position is included: see `apply`."""
        storage.save(self.model, self.solution, path)

    def findings(self) -> list[Finding]:
        """What a reader of this fit should know, doubts first."""
        held = self._source.held
        return [
            *summary.doubts(self.solution),
            *summary.remarks(self.solution, held.record if held else None),
            *(super().findings() if held else []),
        ]

    def notes(self) -> list[str]:
        """The findings in plain sentences."""
        return [finding.sentence for finding in self.findings()]

    def doubts(self) -> list[str]:
        """Reasons not to rely on this fit."""
        return [finding.sentence for finding in summary.doubts(self.solution) if finding.is_doubt]

    def methods(self) -> str:
        """The model and its estimation, in sentences for a paper."""
        return summary.methods(self.solution)

    def __repr__(self) -> str:
        return as_text(summary.heading(self.solution, self.aic, self.bic), self._shown(), self.notes())

    def _repr_html_(self) -> str:
        return as_html(summary.heading(self.solution, self.aic, self.bic), self._shown(), self.notes())

    def _shown(self) -> pd.DataFrame:
        """With the units in the names, and what all states share under the first."""
        table = self.parameters()
        named = table["parameter"] + (" (" + table["unit"] + ")").where(table["unit"] != "", "")
        table = table.assign(parameter=named, state=table["state"].fillna(1)).drop(
            columns="state_name", errors="ignore"
        )
        return with_names(
            table.assign(term=table["term"].mask((table["to_state"] > 0) & (table["term"] == ""), "rate per h")),
            self.state_names,
        )

    def _applied(self, tracks: Any) -> Applied:
        return (self if tracks is None else self.apply(tracks)).applied
