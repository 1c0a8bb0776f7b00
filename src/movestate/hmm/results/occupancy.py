"""The long-run share of time in each state at given covariates."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.hmm.core.structure import Structure

# A chain keeps up with a cycle longer than this many rows, so the stationary distribution serves.
_LONGEST_CYCLE = 1500


def occupancy_at(structure: Structure, covariates: pd.DataFrame, *, periodic: bool) -> Callable[[Floats], Floats]:
    """From theta to [B, rows, N]: the stationary distribution at each row or, if `periodic`, what a cycle leads up to.

    Where a covariate goes round like a clock, behaviour lags behind it. The occupancy at an hour is then where the
    process settles when it is taken again and again through one cycle that ends at that hour.
    """
    chain, n_rows = structure.chain, len(covariates)
    clocks = {column: clock for column, clock in structure.learnt.clocks.items() if column in chain.covariates}
    fastest = min((clock.period / clock.step for clock in clocks.values()), default=np.inf)
    length = _rows_to_come_round(fastest) if periodic and fastest <= _LONGEST_CYCLE else 1
    if length == 1:
        return chain.occupancy_after(covariates, 1)
    cycles = covariates.iloc[np.repeat(np.arange(n_rows), length)].reset_index(drop=True)
    lags = np.tile(np.arange(length)[::-1], n_rows)
    factors = [factor for design in structure.learnt.designs.values() for factor in design.formula.factors]
    for column, (low, period, step, whole) in clocks.items():
        if period / step < 1.05 * fastest:
            earlier = cycles[column].to_numpy(dtype=float) - lags * step
            if whole and any(factor.kind == "C" and column in factor.columns for factor in factors):
                earlier = np.round(earlier)
            cycles[column] = ((earlier - low + step / 100) % period + low - step / 100).round(9)
    return chain.occupancy_after(cycles, length)


def _rows_to_come_round(rows_per_cycle: float) -> int:
    """Fixes five hours apart return to the same hour only after five days."""
    lengths = rows_per_cycle * np.arange(1, 13)
    return int(lengths.round()[np.argmax(np.abs(lengths - lengths.round()) < 0.01 * rows_per_cycle + 0.01)])
