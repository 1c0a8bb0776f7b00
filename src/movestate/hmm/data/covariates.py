"""What a fit remembers of its covariates: their typical values, and which of them go round like a clock."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.formula import Design
from movestate.formula.bases import level_names, period_of
from movestate.hmm.data.series import Series


class Clock(NamedTuple):
    """A covariate that advances by `step` each row, and returns to `low` after a `period`."""

    low: float
    period: float
    step: float
    whole: bool
    """Whether it takes only whole values."""


def typical_values(covariates: pd.DataFrame, designs: Iterable[Design]) -> dict[str, Any]:
    """The mean of each number and the commonest level of each category. A random group is left unnamed."""
    typical = dict.fromkeys(covariates)
    for design in designs:
        for factor in design.formula.factors:
            for column in factor.columns:
                values = covariates[column]
                if factor.kind == "re":
                    continue
                if "levels" in design.memories[factor.label] or pd.api.types.is_bool_dtype(values):
                    commonest = values.mode().tolist()[0]
                    typical[column] = commonest if isinstance(commonest, int | float) else level_names([commonest])[0]
                elif typical[column] is None:
                    typical[column] = float(values.mean())
    return typical


def clocks_in(series: Series, designs: Iterable[Design]) -> dict[str, Clock]:
    """Covariates that only ever move forward round a cycle, whose period a formula states or their falls show."""
    cyclic = {f.columns[0]: f for d in designs for f in d.formula.factors if period_of(f) and len(f.columns) == 1}
    clocks = {}
    for column, values in series.covariates.select_dtypes("number").items():
        numbers = values.to_numpy(dtype=float)
        changes = np.delete(np.diff(numbers), series.bounds[1:-1] - 1)
        if not (changes > 0).any():
            continue
        if factor := cyclic.get(column):
            period = (period_of(factor) or 0) * np.ptp(numbers) / np.ptp(factor.values(series.covariates))
        else:
            period = _period_shown_by(changes, float(np.ptp(numbers)))
        advances = (changes + period / 4) % period - period / 4
        if np.mean(advances >= 0) > 0.95 and advances.mean() > 0:
            clocks[column] = Clock(
                float(numbers.min()), float(period), float(advances.mean()), bool((numbers % 1 == 0).all())
            )
    return clocks


def _period_shown_by(changes: Floats, extent: float) -> float:
    """A clock rises by one step, and now and then falls back. NaN for anything else."""
    step = np.median(changes[changes > 0])
    falls = -changes[changes < 0]
    if len(falls) < 2 or np.mean(np.abs(changes[changes > 0] - step) < step / 4) < 0.8:
        return np.nan
    period = float(np.median(falls) + step)
    return period if period > max(0.9 * extent, 2.5 * float(step)) else np.nan
