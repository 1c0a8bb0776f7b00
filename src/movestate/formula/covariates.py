"""The columns that formulas read: made where the data lack them, rid of missing-value codes, and short gaps filled."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.arrays import Integers
from movestate.common.errors import DataError
from movestate.common.ties import missing_codes
from movestate.formula.expressions import lag_of
from movestate.formula.parsing import Formula

FILLED_ROWS = 3
# Stale values weaken an effect. Gaps are not filled at all if that would take more than this share of it.
_MOST_WEAKENING = 0.02


def covariate_table(
    frame: pd.DataFrame,
    needs: Sequence[Formula | str],
    bounds: Integers | None = None,
    missed: Integers | None = None,
) -> pd.DataFrame:
    """The columns that some formulas or names ask for, from rows in time order. Long gaps stay empty.

    `utc_hour` and `day_of_year` are made from `time`, and `lag(x)` from `x`, where they are not columns. Segment s
    holds rows bounds[s] up to bounds[s + 1]; by default `id` and `segment` decide. Rows `missed` hold no observation.
    """
    formulas = [need for need in needs if isinstance(need, Formula)]
    columns = list(dict.fromkeys(c for need in needs for c in (need.columns if isinstance(need, Formula) else [need])))
    if not columns:
        return pd.DataFrame(index=frame.index)
    labels = {"id"}.union(*(formula.columns_in("C", "re") for formula in formulas))
    directions = set[str]().union(*(formula.columns_in("toward") for formula in formulas))
    segments = _runs(frame, ["id", "segment"]) if bounds is None else np.repeat(bounds[:-1], np.diff(bounds))
    table = {}
    for column in columns:
        source, rows_back = (column, 0) if column in frame else lag_of(column)
        values = _column(frame, source).reset_index(drop=True)
        if column not in labels and pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
            codes = missing_codes(values.to_numpy(float, na_value=np.nan))
            values = values.mask(values.isin(codes)) if len(codes) else values
        if values.hasnans:
            animals = _runs(frame, ["id"])
            _require_some(values, source, frame, animals if not rows_back and column not in directions else 0 * animals)
        if rows_back:
            is_missed = np.isin(np.arange(len(frame)), [] if missed is None else missed)
            values = values.mask(is_missed).groupby(segments).shift(rows_back)
        elif values.hasnans and column not in directions:
            values = _filled(values, animals, segments)
        table[column] = values.infer_objects() if values.dtype == object else values
    return pd.DataFrame(table).set_axis(frame.index)


def _runs(frame: pd.DataFrame, keys: list[str]) -> Any:
    present = [key for key in keys if key in frame]
    if not present:
        return np.zeros(len(frame), int)
    return frame[present].reset_index(drop=True).groupby(present, sort=False, dropna=False).ngroup().to_numpy()


def _require_some(values: pd.Series, column: str, frame: pd.DataFrame, animals: Integers) -> None:
    if (empty := values.groupby(animals).transform("count").to_numpy() == 0).any():
        whose = f" for the animal {frame['id'].to_numpy()[empty][0]!r}" if "id" in frame else ""
        advice = " Leave out the covariate, or the animal (--exclude ANIMAL)." if whose else ""
        raise DataError(f"The covariate {column!r} has no value at all{whose}.{advice}")


def _filled(values: pd.Series, animals: Integers, segments: Integers) -> pd.Series:
    """A trait such as sex holds throughout. Anything else holds for a few rows on, or back at a segment's start."""
    for groups in (animals, segments):
        by_group = values.groupby(groups)
        if by_group.nunique().max() == 1 and groups.max() > 0:
            return by_group.transform("first")
    by_segment = values.groupby(segments)
    has_begun = values.notna().groupby(segments).cummax()
    filled = by_segment.ffill(limit=FILLED_ROWS).where(has_begun, by_segment.bfill(limit=FILLED_ROWS))
    share_filled = 1 - values.count() / filled.count()
    return values if share_filled * _changeability(values, by_segment.shift()) > _MOST_WEAKENING else filled


def _changeability(values: pd.Series, before: pd.Series) -> float:
    """0 if a value never changes from one row to the next, and 1 if it changes as much as between any two rows."""
    both = values.notna() & before.notna()
    if not both.any():
        return 0
    if pd.api.types.is_numeric_dtype(values):
        change, spread = (values.astype(float) - before.astype(float)).pow(2).mean(), 2 * values.astype(float).var()
    else:
        change, spread = (values[both] != before[both]).mean(), 1 - values.value_counts(normalize=True).pow(2).sum()
    return float(change / spread) if spread > 0 else 0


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
