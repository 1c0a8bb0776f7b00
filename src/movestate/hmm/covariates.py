"""What a fit remembers of its covariates: their typical values, and which of them go round like a clock."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.formula import Design
from movestate.formula.bases import level_names, period_of
from movestate.hmm.series import Series


class Clock(NamedTuple):
    """A covariate that advances by `step` each row, and returns to `low` after a `period`."""

    low: float
    period: float
    step: float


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
    """Covariates that nearly always rise by one step, and otherwise fall back by most of their range."""
    stated = {f.columns[0]: period_of(f) for d in designs for f in d.formula.factors if period_of(f)}
    clocks = {}
    for column, values in series.covariates.select_dtypes("number").items():
        changes = np.delete(np.diff(values.to_numpy(dtype=float)), series.bounds[1:-1] - 1)
        if len(changes) == 0 or (step := float(np.median(changes))) <= 0:
            continue
        falls = -changes[changes < -step]
        steady = np.mean(np.abs(changes - step) < step / 4) + len(falls) / len(changes)
        period = stated.get(column) or (float(np.median(falls)) + step if len(falls) > 1 else 0.0)
        if steady > 0.8 and period > 0.9 * (values.max() - values.min()):
            clocks[column] = Clock(float(values.min()), period, step)
    return clocks
