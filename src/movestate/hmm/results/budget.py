"""Time budgets and bouts, from paths of states drawn under plausible parameters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers
from movestate.common.jobs import run_jobs
from movestate.common.memory import reusing_memory
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.table import Table
from movestate.inference.curvature import Curvature
from movestate.results.bouts import Bouts
from movestate.results.budgets import Budget
from movestate.results.timeline import Timeline, microseconds

_LONG_GAP = 20
_MOST_KEPT_ROWS = 64_000_000


class StateDraws(NamedTuple):
    table: Table
    likelihood: Likelihood
    theta: Floats
    curvature: Curvature
    kept: dict[Any, Integers]
    """The paths of the latest seed, since budgets and bouts are usually asked for together."""

    @reusing_memory()
    def path(self, rng: np.random.Generator) -> Integers:
        """States from 0, in the order of the chain."""
        terms = self.likelihood.terms(self.theta + self.curvature.draw(rng))
        if not terms.is_defined:
            # The draw left the parameters' joint range, as correlations can.
            terms = self.likelihood.terms(self.theta)
        return terms.drawn_path(rng.random(len(self.table)))

    def seeded_path(self, seed: np.random.SeedSequence) -> Integers:
        if (path := self.kept.get(key := (seed.entropy, seed.spawn_key))) is None:
            path = self.path(np.random.default_rng(seed)).astype(np.int8)
            if seed.spawn_key[0] * len(path) < _MOST_KEPT_ROWS:
                self.kept[key] = path
        return path

    def _seeds(self, draws: int, seed: int | None) -> list[np.random.SeedSequence]:
        if (seed, (0,)) not in self.kept:
            self.kept.clear()
        return np.random.SeedSequence(seed).spawn(draws)

    @property
    def timeline(self) -> Timeline:
        """A row lasts until the next. In continuous time it stands for the moments that are nearer to it."""
        frame, bounds = self.table.frame, self.table.bounds
        dated = pd.api.types.is_datetime64_any_dtype(frame.get("time"))
        closes = np.zeros(len(frame), dtype=bool)
        closes[bounds[1:] - 1] = True
        times = np.asarray(microseconds(frame["time"]) if dated else frame.get("time", np.arange(len(frame))))
        gaps = np.diff(times, append=times[-1])
        usual = np.median(gaps[~closes & (gaps > 0)]).astype(gaps.dtype) if gaps[~closes].any() else 1
        ids = frame["id"] if "id" in frame else pd.Series("1", frame.index)
        if self.likelihood.structure.model.time is not None:
            # Nothing is known of a gap that could hide a whole stay.
            closes |= gaps > usual * max(_LONG_GAP, self._shortest_stay())
        opens = np.roll(closes, 1)
        # A segment's last row lasts the usual time, unless the animal's next segment begins sooner.
        goes_on = np.append(ids.array[1:] == ids.array[:-1], False) & (gaps > 0)
        gaps[closes] = np.where(goes_on, np.minimum(gaps, usual), usual)[closes]
        if self.likelihood.series.elapsed is None:
            return Timeline(ids, times, times + gaps, opens, dated)
        halves = gaps // 2 if dated else gaps / 2
        return Timeline(ids, times - np.roll(halves, 1), times + halves, opens, dated)

    def _shortest_stay(self) -> float:
        """The least dwell time, in usual gaps."""
        structure = self.likelihood.structure
        staying = np.diag(structure.chain.matrices_at(structure.typical_row)(self.theta[None])[0, 0])
        return float(1 / max(1 - staying.min(), 1e-9))

    def budget(self, by: Sequence[str], level: float, draws: int, seed: int | None) -> pd.DataFrame:
        columns = self.table.columns_of(tuple(by)) if by else self.table.frame[[]]
        in_rows = self.likelihood.series.elapsed is None
        budget = Budget(self.timeline, columns, self.likelihood.structure.n_behaviours, in_rows)
        tallies = run_jobs(_tally, (self, budget), self._seeds(draws, seed), "Drawing paths", rows=len(self.table))
        return budget.table(tallies, level, self.likelihood.terms(self.theta).smoothed())

    def bouts(self, level: float, draws: int, seed: int | None) -> pd.DataFrame:
        bouts, frame = Bouts(self.timeline, self.likelihood.terms(self.theta).most_probable_path()), self.table.frame
        matches = run_jobs(_match, (self, bouts), self._seeds(draws, seed), "Drawing paths", rows=len(self.table))
        axes = ["lon", "lat"] if "lon" in frame else ["x", "y"]
        if not all(pd.api.types.is_numeric_dtype(frame.get(axis)) for axis in axes):
            return bouts.table(matches, level, {})
        x, y = self.table.emptied(frame[axes].to_numpy(float, na_value=np.nan).T)
        return bouts.table(matches, level, dict(zip(axes, bouts.places(x, y, "lon" in frame), strict=True)))


def _tally(shared: tuple[StateDraws, Budget], seed: np.random.SeedSequence) -> Floats:
    return shared[1].tally(shared[0].seeded_path(seed))


def _match(shared: tuple[StateDraws, Bouts], seed: np.random.SeedSequence) -> Floats:
    return shared[1].match(shared[0].seeded_path(seed), np.random.default_rng(seed.spawn(1)[0]))
