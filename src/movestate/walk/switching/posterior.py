"""What a fitted walk tells its user."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.durations import format_interval
from movestate.common.errors import MovestateWarning
from movestate.common.files import whole_file
from movestate.common.wording import counted
from movestate.geo.geojson import geojson
from movestate.geo.surfaces import Globe
from movestate.results.descriptions import describe_states
from movestate.results.findings import Finding
from movestate.results.names import with_names
from movestate.results.residuals import ResidualChecks, check_residuals
from movestate.tracks.coordinates import axes_of
from movestate.walk.paths.intervals import Intervals
from movestate.walk.paths.results import PathResults
from movestate.walk.switching import export
from movestate.walk.switching.results.drawing import StoredPaths
from movestate.walk.switching.results.evenness import is_uneven
from movestate.walk.switching.results.findings import findings_of, methods_of
from movestate.walk.switching.results.forecasts import Forecasts, forecast
from movestate.walk.switching.results.sample import Sample
from movestate.walk.switching.results.simulation import simulate_fixes
from movestate.walk.switching.results.states import chance_limits, prediction_table
from movestate.walk.switching.sampler.diagnostics import diagnose
from movestate.walk.switching.setup.parameters import flatten

_OUTLIER_CHANCE = 0.001
_ROWS_SHOWN = 40


class Posterior(PathResults):
    """The result of `SwitchingWalk.fit`.

    convergence: the verdict. `str()` of it is a sentence, and its `table` has the slowest quantities.
    notes: sentences on what was split, left out or assumed.

    >>> time = pd.date_range("2024-01-01", periods=12, freq="h")
    >>> fixes = pd.DataFrame({"time": time, "x": np.arange(12), "y": np.arange(12) % 2, "x_scale": 1, "y_scale": 1})
    >>> posterior = ms.SwitchingWalk(1).fit(fixes)
    >>> len(posterior.track(at="30min")), list(posterior.residuals())
    (23, ['id', 'time', 'east', 'north'])
    """

    def __init__(self, sample: Sample) -> None:
        self.sample, self.model, self.seed, self._source = sample, sample.model, sample.seed, StoredPaths(sample)
        super().__init__(self._source, self.model.state_names, self.model.avoid, stored=len(sample.offsets))
        self.convergence, self.converged, self.notes = sample.convergence, sample.convergence.converged, sample.notes
        self.interval: pd.Timedelta = sample.grid.interval
        self.shared_persistence = sample.shared_persistence
        geographic = isinstance(sample.guide.surface, Globe)
        self.distance_unit, self.speed_unit = ("km", "m/s") if geographic else ("units", "units/s")

    @property
    def state_descriptions(self) -> tuple[str, ...]:
        """A few words on each state, from its persistence."""
        return describe_states(straightness=self.sample.persistence.mean(axis=(0, 1)))

    @property
    def covariates(self) -> pd.DataFrame:
        """Those of the transitions, a row for each step."""
        return pd.DataFrame() if self.sample.setting is None else self.sample.setting.covariates

    @property
    def typical(self) -> dict[str, Any]:
        """The values at which `predict` holds the covariates that it is not given."""
        return {} if self.sample.setting is None else self.sample.setting.typical

    def _wanders(self) -> bool:
        return is_uneven(self.sample)

    def findings(self) -> list[Finding]:
        """What a reader of the results should know, as records with a `kind`, a `sentence` and `is_doubt`."""
        return findings_of(self.sample) + super().findings()

    def doubts(self) -> list[str]:
        """Reasons not to rely on the path, or not to read the states as behaviours."""
        return [str(finding) for finding in self.findings() if finding.is_doubt]

    def methods(self) -> str:
        """The model, its priors and its estimation, in sentences for a paper."""
        return methods_of(self.sample)

    def parameters(self, level: float = 0.95, interval: str = "hdi") -> pd.DataFrame:
        """A row for each parameter, with highest-density ("hdi") or equal-tailed ("eti") intervals.

        `estimate` is the posterior mean, `se` and `sd` are both its standard deviation, and `id` is empty where
        animals share it.
        """
        labels, draws = flatten(self.sample.variables)
        pooled = draws.reshape(-1, len(labels)).T
        summary, sd = Intervals(level, interval).summarise(pooled), pooled.std(axis=1, ddof=1)
        table = labels.loc[:, :"state"].assign(estimate=summary.pop("mean"), sd=sd, **summary)
        table = pd.concat([table, diagnose(draws).assign(se=sd, note=""), labels[["to_state", "term"]]], axis=1)
        return with_names(table, self.state_names)

    def predict(self, covariates: Mapping[str, Any] | pd.DataFrame | None = None, level: float = 0.95) -> pd.DataFrame:
        """Posterior medians of the transition probabilities, occupancy and dwell times (in steps) along covariates.

        A dict gives every combination of its values, and a data frame its own rows. Other covariates are held at
        their median or commonest value, which the table shows.
        """
        return with_names(prediction_table(self.sample, covariates, Intervals(level, "eti")), self.state_names)

    def decode(self, *, level: float | None = None) -> pd.DataFrame:
        """A row for each fix that was used, with the estimated position and the state of the step that holds it.

        With a `level`, limits show how each state's probability varies over the drawn paths and parameters.
        """
        grid, fixes = self.sample.fitted("Decoding").grid, self._source.fixes
        table = self.track(at=fixes[["id", "time"]])[["id", "time", *axes_of(fixes)]]
        # A segment's first step has no state, and takes that of the second.
        node = grid.node + (grid.place_in_segment[grid.node] < 2)
        chances = np.array([(self.sample.states == state).mean(axis=0)[node] for state in range(self.n_states)])
        limits = None if level is None else chance_limits(self.sample, node, Intervals(level, "eti"))
        table["state"] = chances.argmax(axis=0) + 1
        for state, chance in enumerate(chances):
            table[f"p{state + 1}"] = chance
            if limits:
                table[f"p{state + 1}_lower"] = np.minimum(limits["lower"][state], chance)
                table[f"p{state + 1}_upper"] = np.maximum(limits["upper"][state], chance)
        return with_names(table, self.state_names)

    def fixes(self) -> pd.DataFrame:
        """Every fix that was given, with its mean `weight` and whether it is an `outlier`.

        Weights average 1, and one near 0 means the fix was all but ignored. Fixes that were left out have none.
        """
        setting, df = self.sample.setting, self.model.df
        if setting is None:
            warnings.warn("This posterior's file holds no fixes.", MovestateWarning, stacklevel=2)
            return self._source.fixes.assign(weight=np.nan, outlier=False)
        weight = pd.Series(self.sample.weights, setting.grid.rows).reindex(setting.table.index)
        # The mean weight of an error so large that the t distribution gives it this chance.
        limit = (1 + 2 / df) * _OUTLIER_CHANCE ** (2 / df) if np.isfinite(df) else 0
        return setting.table.assign(weight=weight, outlier=weight < limit)

    @cached_property
    def forecasts(self) -> Forecasts:
        return forecast(self.sample, "Checking or comparing a walk")

    def residuals(self) -> pd.DataFrame:
        """Where each fix lies in its forecast from the fixes before it, `east` and `north`, as a normal score.

        If the model is right they are independent and standard normal. A segment's first fix has none.
        """
        east, north = self.forecasts.residuals
        return self._source.fixes[["id", "time"]].assign(east=east, north=north)

    def check(self, level: float = 0.95) -> ResidualChecks:
        """Whether the residuals are normal and independent: sentences, and the tables `qq` and `autocorrelation`."""
        east, north = self.forecasts.residuals
        return check_residuals({"east": east, "north": north}, self.sample.grid.segment_of_fix, level)

    def simulate(self, seed: int | None = None) -> pd.DataFrame:
        """New fixes at the same times and with the same errors, from a new walk under one draw of the parameters.

        The `true_` columns hold the position and state behind each fix.
        """
        sample, rng = self.sample, np.random.default_rng(seed)
        drawn = rng.integers(len(sample.offsets))
        return simulate_fixes(sample.fitted("Simulation"), sample.values[drawn], sample.offsets[drawn], rng)

    def to_arviz(self, path_draws: int | None = None) -> Any:
        """Parameters in the group `posterior` and paths in the group `paths`, as the installed ArviZ holds them.

        `path_draws` is for each chain; by default, as many as take about 30 MB.
        """
        return export.as_arviz(self.sample, path_draws)

    def save(self, path: str | Path, path_draws: int | None = None) -> None:
        """Write a netCDF file for `ms.load` and `arviz.from_netcdf`.

        It holds every drawn path, or for a smaller file only `path_draws` of each chain's.
        """
        tree = export.tree(self.sample, path_draws, replace(self.model, state_names=self.state_names))
        with whole_file(path) as draft:
            tree.to_netcdf(draft, engine="h5netcdf")

    to_netcdf = save

    def to_geojson(self, path: str | Path | None = None) -> dict[str, Any]:
        """The mean track as a line for each segment and a point for each node, also written to `path` if given."""
        return geojson(self.track(), path)

    def __repr__(self) -> str:
        table = self._shown().to_string(index=False, max_rows=_ROWS_SHOWN, float_format="{:.3g}".format)
        return "\n".join([self._title(), *self._verdicts(), "", table, "", *self.notes]).rstrip()

    def _repr_html_(self) -> str:
        table = self._shown().to_html(index=False, max_rows=_ROWS_SHOWN, float_format="{:.3g}".format, border=0)
        sentences = "".join(f"<p>{escape(text)}</p>" for text in [*self._verdicts(), *self.notes])
        return f"<div><p><strong>{escape(self._title())}</strong></p>{sentences}{table}</div>"

    def _verdicts(self) -> list[str]:
        return [str(self.convergence)] * self.converged + self.doubts()

    def _title(self) -> str:
        grid = self.sample.grid
        return (
            f"Switching walk with {counted(self.n_states, 'state')}: {grid.n_nodes:,} positions, one every "
            f"{format_interval(self.interval)}, {f'from {len(grid.rows):,} fixes ' * bool(len(grid.rows))}"
            f"of {counted(len(grid.tracks), 'animal')}"
        )

    def _shown(self) -> pd.DataFrame:
        table = self.parameters().loc[:, "component":"upper"].drop(columns="median")
        labels = table.loc[:, :"estimate"].iloc[:, :-1].astype(object).fillna("")
        return table.assign(**labels).rename(columns={"lower": "95% from", "upper": "to"})
