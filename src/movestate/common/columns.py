"""Columns as numbers."""

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats
from movestate.common.errors import DataError


def numbers_in(column: pd.Series) -> Floats:
    """A copy of a column as floats, with NaN where it is empty. Anything else is refused by its row."""
    numbers = column
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub":
        return np.array(column.array, dtype=float)
    if not pd.api.types.is_numeric_dtype(column):
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        if (wrong := np.flatnonzero(numbers.isna() & column.notna())).size:
            value, row = column.iloc[wrong[0]], column.index[wrong[0]]
            raise DataError(f"Column {column.name!r} holds {value!r} at row {row}: it needs numbers.")
    return np.asarray(numbers.to_numpy(float, copy=True, na_value=np.nan))


def side_by_side(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """The user's columns and then ours. One of theirs whose name we need gets the suffix `_original`."""
    renamed = theirs.rename(columns={name: f"{name}_original" for name in ours}).set_axis(ours.index)
    return pd.concat([renamed, ours], axis=1)
