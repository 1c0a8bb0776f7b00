"""The long-run share of time in each state at given covariates."""

import numpy as np
import pandas as pd

from movestate.arrays import Floats
from movestate.hmm.structure import Structure
from movestate.kernels.transitions import stationary_distributions

# A chain keeps up with a cycle longer than this many rows, so the stationary distribution serves.
_LONGEST_CYCLE = 1500


class Occupancy:
    """The stationary distribution of each row's matrix or, if `periodic`, what a cycle leads up to.

    Where a covariate goes round like a clock, behaviour lags behind it. The occupancy at an hour is then the
    stationary distribution of the product of one cycle of matrices, ending at that hour.
    """

    def __init__(self, structure: Structure, covariates: pd.DataFrame, *, periodic: bool) -> None:
        self.chain, self.n_rows = structure.chain, len(covariates)
        clocks = {c: clock for c, clock in structure.learnt.clocks.items() if c in self.chain.transitions.covariates}
        lengths = {column: round(clock.period / clock.step) for column, clock in clocks.items()}
        shortest = min(lengths.values(), default=1)
        self.length = shortest if periodic and shortest <= _LONGEST_CYCLE else 1
        history = covariates.iloc[np.repeat(np.arange(self.n_rows), self.length)].reset_index(drop=True)
        lags = np.tile(np.arange(self.length)[::-1], self.n_rows)
        for column, (low, period, step) in clocks.items():
            if self.length > 1 and lengths[column] == self.length:
                history[column] = (history[column] - low - lags * step + step / 2) % period + low - step / 2
        self.basis, self.matrix_of_row = self.chain.transitions.distinct_rows(history)

    def __call__(self, theta: Floats) -> Floats:
        """[B, rows, N]"""
        matrices, cycles = self.chain.matrices(theta, self.basis), self.matrix_of_row.reshape(self.n_rows, -1)
        product = matrices[:, cycles[:, 0]]
        for moment in cycles.T[1:]:
            product = product @ matrices[:, moment]
        return stationary_distributions(np.ascontiguousarray(product), np.arange(self.n_rows))
