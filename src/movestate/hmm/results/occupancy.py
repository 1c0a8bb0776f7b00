"""The long-run share of time in each state at given covariates."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.hmm.core.structure import Structure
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
        fastest = min((clock.period / clock.step for clock in clocks.values()), default=np.inf)
        self.length = _rows_to_come_round(fastest) if periodic and fastest <= _LONGEST_CYCLE else 1
        history = covariates.iloc[np.repeat(np.arange(self.n_rows), self.length)].reset_index(drop=True)
        lags = np.tile(np.arange(self.length)[::-1], self.n_rows)
        factors = [factor for design in self.chain.transitions.designs for factor in design.formula.factors]
        for column, (low, period, step, whole) in clocks.items():
            if self.length > 1 and period / step < 1.05 * fastest:
                earlier = history[column].to_numpy(dtype=float) - lags * step
                if whole and any(factor.kind == "C" and column in factor.columns for factor in factors):
                    earlier = np.round(earlier)
                history[column] = ((earlier - low + step / 100) % period + low - step / 100).round(9)
        self.basis, self.matrix_of_row = self.chain.transitions.distinct_rows(history)

    def __call__(self, theta: Floats) -> Floats:
        """[B, rows, N]"""
        matrices, cycles = self.chain.matrices(theta, self.basis), self.matrix_of_row.reshape(self.n_rows, -1)
        product = matrices[:, cycles[:, 0]]
        for moment in cycles.T[1:]:
            product = product @ matrices[:, moment]
        return stationary_distributions(np.ascontiguousarray(product), np.arange(self.n_rows))


def _rows_to_come_round(rows_per_cycle: float) -> int:
    """Fixes five hours apart return to the same hour only after five days."""
    lengths = rows_per_cycle * np.arange(1, 13)
    return int(lengths.round()[np.argmax(np.abs(lengths - lengths.round()) < 0.01 * rows_per_cycle + 0.01)])
