"""States row by row: the most probable path, and each state's probability."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import MovestateError
from movestate.common.memory import reusing_memory
from movestate.hmm.core.likelihood import Likelihood
from movestate.hmm.data.table import KEYS, Table
from movestate.hmm.results.state_odds import StateOdds
from movestate.inference.intervals import Intervals

COORDINATES = ("lon", "lat", "x", "y")


@dataclass
class Decoding:
    """The rows that were asked for, as positions in the user's table and in the chain."""

    table: Table
    likelihood: Likelihood
    wanted: Any
    past_only: bool

    def __post_init__(self) -> None:
        if not isinstance(self.wanted, slice):
            self.wanted = np.atleast_1d(self.wanted)

    @cached_property
    def rows(self) -> Integers:
        try:
            return np.ascontiguousarray(self.table.positions()[self.wanted])
        except (IndexError, TypeError) as error:
            raise MovestateError(f"rows must be a slice, positions or a mask of the table's rows: {error}") from error

    @property
    def odds(self) -> StateOdds:
        return StateOdds(self.likelihood, self.rows, self.past_only)

    def frame(self, theta: Floats, states: list[int], intervals: Intervals | None) -> pd.DataFrame:
        n_states = self.likelihood.structure.n_behaviours
        is_whole = self.table.order is None and isinstance(self.wanted, slice) and self.wanted == slice(None)
        in_order = self.wanted if is_whole else self.rows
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
