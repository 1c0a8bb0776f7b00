"""Columns as numbers."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError


def numbers_in(column: pd.Series) -> Floats:
    """A copy of a column as floats, with NaN where it is empty. Anything else is refused by its row."""
    numbers = column
    if not pd.api.types.is_numeric_dtype(column):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if (wrong := np.flatnonzero(numbers.isna() & column.notna())).size:
            value, row = column.iloc[wrong[0]], column.index[wrong[0]]
            raise DataError(f"Column {column.name!r} holds {value!r} at row {row}: it needs numbers.")
    return np.asarray(numbers.to_numpy(float, copy=True, na_value=np.nan))
