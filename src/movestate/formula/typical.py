"""The covariate values at which parameters are reported."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from movestate.formula.bases import level_names
from movestate.formula.design import Design


def typical_values(covariates: pd.DataFrame, designs: Iterable[Design]) -> dict[str, Any]:
    """The mean of each number or direction, and the commonest level of each category. A random group is unnamed."""
    typical = dict.fromkeys(covariates)
    for design in designs:
        for factor in (factor for factor in design.formula.factors if factor.kind != "re"):
            for column in factor.own_columns + (factor.second.columns if factor.second else []):
                values = covariates[column].dropna().infer_objects()
                if "levels" in design.memories[factor.label] or pd.api.types.is_bool_dtype(values):
                    commonest = values.mode().tolist()[0]
                    typical[column] = commonest if isinstance(commonest, int | float) else level_names([commonest])[0]
                elif factor.kind == "toward" and factor.is_a_column:
                    typical[column] = float(np.angle(np.exp(1j * values.to_numpy(float)).mean()))
                elif typical[column] is None:
                    typical[column] = float(values.mean())
    return typical
