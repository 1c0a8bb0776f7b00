"""The rows of covariates at which a prediction is asked for."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import DataError

MAX_PREDICTIONS = 100_000


def asked_rows(covariates: Any, most: int = MAX_PREDICTIONS) -> pd.DataFrame:
    """A frame's own rows, or every combination of a dict's values."""
    if not isinstance(covariates, Mapping):
        rows = pd.DataFrame(covariates.to_pandas() if hasattr(covariates, "to_pandas") else covariates).reset_index(
            drop=True
        )
        _check_count(len(rows), most)
        return rows
    if not covariates:
        return pd.DataFrame(index=[0])
    grids = [np.atleast_1d(values) for values in covariates.values()]
    _check_count(math.prod(map(len, grids)), most)
    return pd.MultiIndex.from_product(grids, names=list(covariates)).to_frame(index=False)


def _check_count(n_rows: int, most: int) -> None:
    if not 0 < n_rows <= most:
        raise DataError(f"predict takes 1 to {most:,} rows of covariates, not {n_rows:,}.")
