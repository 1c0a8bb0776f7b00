"""What a fitted walk tells its user."""

from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.common.durations import format_interval
from movestate.common.errors import ModelError
from movestate.common.wording import counted
from movestate.geo.geojson import geojson
from movestate.walk.switching import export
from movestate.walk.switching.results.intervals import Intervals
from movestate.walk.switching.results.paths import summarise_paths, tabulate_paths
from movestate.walk.switching.results.simulation import simulate_fixes
from movestate.walk.switching.sampler.convergence import Convergence
from movestate.walk.switching.sampler.diagnostics import diagnose
from movestate.walk.switching.sampler.problem import Draws
from movestate.walk.switching.setup.parameters import flatten
from movestate.walk.switching.setup.setting import Setting
from movestate.walk.switching.setup.specification import Specification

_OUTLIER_CHANCE = 0.001
_FLEETING_STAY = 0.65
_ROWS_SHOWN = 40
_MAX_DRAWN_ROWS = 20_000_000


class Posterior:
    """The result of `SwitchingWalk.fit`.

    Attributes
    ----------
    convergence
        The verdict: `str()` of it is a sentence, and its `table` has the slowest quantities.
    notes
        Sentences on what was split, left out or assumed.
    """

    def __init__(
        self, model: Specification, setting: Setting, draws: Draws, verdict: Convergence, seed: int | None
    ) -> None:
        self.model, self.convergence, self.seed = model, verdict, seed
        self.interval: pd.Timedelta = setting.grid.interval
        self.distance_unit = "km" if setting.geographic else "units"
        self.speed_unit = "m/s" if setting.geographic else "units/s"
        self.notes = list(setting.notes)
        self._setting, self._draws = setting, draws
        self._paths = draws.paths.reshape(-1, setting.grid.n_nodes)
        self._states = draws.states.reshape(self._paths.shape)
        self._variables = setting.variables(draws.values)

    @property
    def converged(self) -> bool:
        return self.convergence.converged

    def doubts(self) -> list[str]:
        """Reasons not to read the states as behaviours."""
        if self.model.n_states == 1:
            return []
        stays = self._variables["stay"].draws.reshape(-1, self.model.n_states).T
        return [
            f"State {state} lasts only about {1 / (1 - np.median(stay)):.1f} steps. Such a state usually stands in for "
            "sudden moves, not for a behaviour. Compare the fit with fewer states."
            for state, stay in enumerate(stays, start=1)
            if np.quantile(stay, 0.95) < _FLEETING_STAY
        ]

    def track(self, level: float = 0.95, interval: str = "hdi") -> pd.DataFrame:
        """A row for each node of the grid, with highest-density ("hdi") or equal-tailed ("eti") intervals.

        Position, `distance` and `speed` are posterior means, each with `_median`, `_lower` and `_upper`. Distance,
        speed and state describe the step that ends at the row.
        """
        intervals = Intervals(level, interval)
        return summarise_paths(self._setting, self._paths, self._states, self.model.n_states, intervals)

    def parameters(self, level: float = 0.95, interval: str = "hdi") -> pd.DataFrame:
        """A row for each parameter. `estimate` is the posterior mean, and `id` is empty where animals share it."""
        table, draws = flatten(self._variables)
        pooled = draws.reshape(-1, len(table)).T
        summary = Intervals(level, interval).summarise(pooled)
        table = table.assign(estimate=summary.pop("mean"), sd=pooled.std(axis=1, ddof=1), **summary)
        return pd.concat([table, diagnose(draws)], axis=1)

    def draws(self, n: int = 50) -> pd.DataFrame:
        """`n` whole paths, evenly spaced through the chains: a row for each `draw` and node."""
        most = min(len(self._paths), _MAX_DRAWN_ROWS // self._setting.grid.n_nodes)
        chosen = _evenly(n, len(self._paths), most)
        return tabulate_paths(self._setting, self._paths[chosen], self._states[chosen])

    def fixes(self) -> pd.DataFrame:
        """Every fix that was given, with its mean `weight` and whether it is an `outlier`.

        Weights average 1, and one near 0 means the fix was all but ignored. Fixes that were left out have none.
        """
        sums, df = self._draws.weight_sums.sum(axis=0), self.model.df
        weight = pd.Series(sums[:-1] / sums[-1], self._setting.grid.rows).reindex(self._setting.table.index)
        # The mean weight of an error so large that the t distribution gives it this chance.
        limit = (1 + 2 / df) * _OUTLIER_CHANCE ** (2 / df) if np.isfinite(df) else 0
        return self._setting.table.assign(weight=weight, outlier=weight < limit)

    def simulate(self, seed: int | None = None) -> pd.DataFrame:
        """New fixes at the same times and with the same errors, from a new walk under one draw of the parameters.

        The `true_` columns hold the position and state behind each fix.
        """
        rng = np.random.default_rng(seed)
        values = self._draws.values.reshape(len(self._paths), -1)
        drawn = rng.integers(len(values))
        return simulate_fixes(self._setting, values[drawn], self._paths[drawn], rng)

    def to_arviz(self, path_draws: int | None = None) -> Any:
        """Parameters in the group `posterior` and paths in the group `paths`, as the installed ArviZ holds them.

        `path_draws` is for each chain; by default, as many as take about 30 MB.
        """
        return export.as_arviz(self._tree(path_draws))

    def to_netcdf(self, path: str | Path, path_draws: int | None = None) -> None:
        """Save what `to_arviz` returns, for `arviz.from_netcdf`."""
        self._tree(path_draws).to_netcdf(path, engine="h5netcdf")

    def to_geojson(self, path: str | Path | None = None) -> dict[str, Any]:
        """The mean track as a line for each segment and a point for each node, also written to `path` if given."""
        return geojson(self.track(), path)

    def __repr__(self) -> str:
        table = self._shown().to_string(index=False, max_rows=_ROWS_SHOWN, float_format="{:.3g}".format)
        return "\n".join([self._title(), str(self.convergence), *self.doubts(), "", table, "", *self.notes]).rstrip()

    def _repr_html_(self) -> str:
        table = self._shown().to_html(index=False, max_rows=_ROWS_SHOWN, float_format="{:.3g}".format, border=0)
        sentences = "".join(f"<p>{escape(text)}</p>" for text in [str(self.convergence), *self.doubts(), *self.notes])
        return f"<div><p><strong>{escape(self._title())}</strong></p>{sentences}{table}</div>"

    def _title(self) -> str:
        grid = self._setting.grid
        return (
            f"Switching walk with {counted(self.model.n_states, 'state')}: {grid.n_nodes:,} positions, one every "
            f"{format_interval(self.interval)}, from {len(grid.rows):,} fixes of {counted(len(grid.tracks), 'animal')}"
        )

    def _shown(self) -> pd.DataFrame:
        table = self.parameters().loc[:, "component":"upper"].drop(columns="median")
        labels = {name: table[name].astype(object).fillna("") for name in ("id", "state")}
        return table.assign(**labels).rename(columns={"lower": "95% from", "upper": "to"})

    def _tree(self, path_draws: int | None) -> Any:
        chains, length, n_nodes = self._draws.paths.shape
        if path_draws is None:
            path_draws = min(length, max(1, export.PATH_POSITIONS // (chains * n_nodes)))
        return export.tree(self._setting, self._variables, self._draws, _evenly(path_draws, length, length))


def _evenly(n: int, available: int, most: int) -> Integers:
    if not (isinstance(n, int | np.integer) and 1 <= n <= most):
        raise ModelError(f"The number of paths must be a whole number from 1 to {most:,}, not {n!r}.")
    return np.arange(n) * available // n
