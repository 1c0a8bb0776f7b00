"""Time budgets: shares of time, bouts and bout lengths, from paths drawn under plausible parameters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.errors import DataError
from movestate.common.jobs import run_jobs
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.table import Table, side_by_side
from movestate.hmm.uncertainty.twins import Twins
from movestate.inference.curvature import Curvature
from movestate.kernels.products import sum_by_group

MAX_GROUPS = 100_000


class Budget(NamedTuple):
    likelihood: Likelihood
    theta: Floats
    curvature: Curvature
    groups: pd.DataFrame
    group_of_row: Integers
    opens: Booleans
    """The rows that begin a bout whatever their state: the first of a segment or of a run of one group."""

    @classmethod
    def of(
        cls, table: Table, likelihood: Likelihood, theta: Floats, curvature: Curvature, by: Sequence[str]
    ) -> "Budget":
        groups, group_of_row = pd.DataFrame(index=[0]), np.zeros(len(table), dtype=np.int32)
        if by:
            grouped = table.columns_of(tuple(by)).reset_index(drop=True).groupby(list(by), dropna=False, observed=True)
            groups, group_of_row = (
                grouped.size().index.to_frame(index=False),
                grouped.ngroup().to_numpy(np.int32, copy=True),
            )
        if len(groups) > MAX_GROUPS:
            raise DataError(f"{', '.join(by)} makes {len(groups):,} groups; the limit is {MAX_GROUPS:,}.")
        opens = np.diff(group_of_row, prepend=-1) != 0
        opens[table.bounds[:-1]] = True
        return cls(likelihood, theta, curvature, groups, group_of_row, opens)

    def table(self, level: float, draws: int, seed: int | None, twins: Twins | None) -> pd.DataFrame:
        n_states, n_groups = self.likelihood.structure.n_states, len(self.groups)
        expected = sum_by_group(self.likelihood.terms(self.theta).smoothed(), self.group_of_row, n_groups).T.ravel()
        sizes = np.repeat(np.bincount(self.group_of_row), n_states)
        seeds = np.random.SeedSequence(seed).spawn(draws)
        rows, bouts = np.stack(run_jobs(Budget._tally, self, seeds, "Drawing paths"), axis=1)
        # A state that no path visits has bouts of length 0.
        lengths = np.where(bouts > 0, rows / np.maximum(bouts, 1), np.where(bouts.any(axis=0), np.nan, 0))
        columns: dict[str, Floats] = {"state": np.tile(np.arange(n_states) + 1, n_groups), "rows": sizes}
        for name, estimate, drawn in (
            ("share", expected / sizes, rows / sizes),
            ("bouts", bouts.mean(axis=0), bouts),
            ("bout_length", np.nanmedian(lengths, axis=0), lengths),
        ):
            lower, upper = np.nanquantile(drawn, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull")
            columns |= {
                name: estimate,
                f"{name}_lower": np.minimum(lower, estimate),
                f"{name}_upper": np.maximum(upper, estimate),
            }
        if twins:
            twins.widen(columns["share_lower"], columns["share_upper"], n_states, level)
        return side_by_side(self.groups.iloc[np.repeat(np.arange(n_groups), n_states)], pd.DataFrame(columns))

    def _tally(self, seed: np.random.SeedSequence) -> Integers:
        """Rows and bouts of one drawn path, [2, groups * N]."""
        rng, n_states = np.random.default_rng(seed), self.likelihood.structure.n_states
        terms = self.likelihood.terms(self.theta + self.curvature.draw(rng))
        if not np.isfinite(terms.log_density.max(axis=0)).all():
            # The draw left the parameters' joint range, as correlations can.
            terms = self.likelihood.terms(self.theta)
        path = terms.drawn_path(rng.random(len(self.opens)))
        cells = self.group_of_row * n_states + path
        firsts = self.opens | (np.diff(path, prepend=path[:1]) != 0)
        return np.stack(
            [np.bincount(chosen, minlength=len(self.groups) * n_states) for chosen in (cells, cells[firsts])]
        )
