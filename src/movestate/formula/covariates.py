"""The columns that formulas read, complete on every row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from movestate.common.errors import DataError


def covariate_table(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """The named columns of rows in time order, with gaps filled from the same animal.

    A gap takes the last earlier value of its segment, or else the next; other segments of the animal serve
    only if its own has none. `utc_hour` and `day_of_year` are made from `time` where they are not columns.
    """
    if not columns:
        return pd.DataFrame(index=frame.index)
    table = pd.DataFrame({column: _column(frame, column) for column in columns}, index=frame.index)
    for keys in (["id", "segment"], ["id"]):
        if table.isna().to_numpy().any():
            groups = [frame[key].to_numpy() for key in keys if key in frame] or np.zeros(len(frame))
            table = table.groupby(groups, dropna=False).ffill().groupby(groups, dropna=False).bfill()
    for column in columns:
        if (empty := table[column].isna().to_numpy()).any():
            whose = f" for the animal {frame['id'].to_numpy()[empty][0]!r}" if "id" in frame else ""
            advice = " Leave out the covariate, or the animal (--exclude ANIMAL)." if whose else ""
            raise DataError(f"The covariate {column!r} has no value at all{whose}.{advice}")
    return table


def _column(frame: pd.DataFrame, column: str) -> pd.Series:
    if column in frame:
        values = frame[column]
        return values.infer_objects() if values.dtype == object else values
    if column in ("utc_hour", "day_of_year") and pd.api.types.is_datetime64_any_dtype(frame.get("time")):
        time = pd.to_datetime(frame["time"], utc=True).dt
        hour = time.hour + time.minute / 60 + time.second / 3600
        return hour if column == "utc_hour" else time.day_of_year + hour / 24
    raise DataError(
        f"A formula needs the column {column!r}, which the data lack. "
        f"They have {', '.join(map(str, frame.columns))}. Put a name with spaces or signs in `backticks`."
    )
