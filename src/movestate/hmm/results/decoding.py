"""States row by row: the most probable path, and each state's probability."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import MovestateError
from movestate.common.memory import reusing_memory
from movestate.families import LOGIT
from movestate.hmm.core.blocks import blocks_that_meet
from movestate.hmm.core.likelihood import BATCH_ROWS, Likelihood
from movestate.hmm.data.table import KEYS, Table
from movestate.inference.intervals import Intervals, Quantities

COORDINATES = ("lon", "lat", "x", "y")


@dataclass
class StateOdds:
    """Each state's log-odds on some rows, as a function of theta: [B, rows * N]."""

    likelihood: Likelihood
    rows: Integers
    past_only: bool

    def __call__(self, theta: Floats) -> Floats:
        odds = np.empty((len(theta), len(self.rows), self.likelihood.structure.n_behaviours))
        for each, own in zip(theta, odds, strict=True):
            with reusing_memory():
                self.likelihood.terms(each).fill_log_odds(self.rows, self.past_only, own)
        return odds.reshape(len(theta), -1)


@dataclass
class Decoding:
    """The rows that were asked for, as positions in the user's table and in the chain."""

    table: Table
    likelihood: Likelihood
    wanted: Any
    past_only: bool

    def __post_init__(self) -> None:
        try:
            self.wanted = self.wanted if isinstance(self.wanted, slice) else np.atleast_1d(self.wanted)
            self.rows = self.table.positions()[self.wanted]
        except (IndexError, TypeError) as error:
            raise MovestateError(f"rows must be a slice, positions or a mask of the table's rows: {error}") from error
        self.odds = StateOdds(self.likelihood, np.ascontiguousarray(self.rows), self.past_only)
        self.quantities = Quantities(self.odds, LOGIT, max(1, BATCH_ROWS // 4 // len(self.table)))
        if blocks := self.likelihood.structure.learnt.blocks:
            series = self.likelihood.series
            self.quantities.meeting = blocks_that_meet(blocks, series.covariates, series.segment_of_row)

    def frame(self, theta: Floats, states: list[int], intervals: Intervals | None) -> pd.DataFrame:
        n_states = self.likelihood.structure.n_behaviours
        in_order = self.wanted if self.table.order is None else self.rows
        with reusing_memory():
            terms = self.likelihood.terms(theta)
            path, probabilities = terms.most_probable_path()[in_order], terms.smoothed()[:, in_order]
        if intervals is not None:
            probabilities = intervals.estimate.reshape(-1, n_states).T
        elif self.past_only:
            probabilities = expit(self.odds(theta[None])).reshape(-1, n_states).T
        # The best path uses later rows too, so it has no place in a decoding from the past.
        columns = {"state": np.add(probabilities.argmax(axis=0) if self.past_only else path, 1, dtype=np.int64)}
        columns |= {f"p{state}": probabilities[state - 1] for state in states}
        if intervals is not None:
            parts = {name: getattr(intervals, name).reshape(-1, n_states) for name in ("se", "lower", "upper")}
            columns |= {f"p{s}_{name}": values[:, s - 1] for s in states for name, values in parts.items()}
            top = np.arange(len(path)), probabilities.argmax(axis=0)
            columns |= {"most_probable": top[1] + 1, "p_max": probabilities.T[top]}
            columns |= {f"p_max_{name}": values[top] for name, values in parts.items()}
        given = self.table.given
        keys = {name: given[name].array[self.wanted].copy() for name in (*KEYS, *COORDINATES) if name in given}
        return pd.DataFrame(keys | columns, index=given.index[self.wanted], copy=False)
