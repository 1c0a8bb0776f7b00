"""Missed observations in a dated series, which get the treatment that missed fixes do."""

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.limits import MAX_ROWS, check_limit
from movestate.common.rows import spread_rows
from movestate.common.wording import counted

# By default a gap of more than this many intervals starts a new segment.
MAX_GAP_INTERVALS = 10
_TOLERANCE = 0.2
# With more uneven gaps than this share, the rows are events, such as dives, and keep no schedule to be missed.
_MOST_UNEVEN = 0.2


def with_missed_rows(series: pd.DataFrame, account: Account) -> pd.DataFrame:
    """A series in order of animal and time, with an empty row for each miss and a new segment at each long gap."""
    keys = [key for key in ("id", "segment") if key in series]
    gaps = (series.groupby(keys, dropna=False) if keys else series)["time"].diff()
    if gaps.isna().all():
        return series
    if not gaps.median():
        account.cautions.append("Most rows share their time with the row before, yet the chain moves once a row.")
        return series
    spans = (gaps / gaps.median()).to_numpy(dtype=float, na_value=np.nan)
    is_long = spans > MAX_GAP_INTERVALS + _TOLERANCE
    is_whole = (np.abs(spans - spans.round()) <= _TOLERANCE) & (spans > 0.5)
    if uneven := int(np.sum(~(is_long | is_whole | np.isnan(spans)))):
        account.cautions.append(
            f"The rows are modelled as evenly spaced, but {counted(uneven, 'gap')} between them are no multiple of "
            "the usual one. Put the values on a regular schedule, or add a `segment` column to mark breaks."
        )
    if is_long.any():
        series = series.assign(segment=np.cumsum(is_long | np.isnan(spans)))
        account.cautions.append(
            f"A new segment starts at {counted(int(is_long.sum()), 'gap')} of over {MAX_GAP_INTERVALS} intervals."
        )
    sizes = np.where(is_whole & ~is_long & (uneven <= _MOST_UNEVEN * len(series)), spans.round(), 1).astype(int)
    if sizes.sum() == len(series):
        return series
    check_limit(int(sizes.sum()), MAX_ROWS, "Rows, with missed ones", "Split the series.")
    account.cautions.append(f"Added {counted(int(sizes.sum()) - len(series), 'empty row')} for missed times.")
    rows, missed, times = spread_rows(series["time"].array, np.roll(sizes, -1))
    filled = series.iloc[rows].reset_index(drop=True)
    values = filled.columns.difference(["id", "segment", "time"])
    return filled.assign(time=times, **{name: filled[name].where(~missed) for name in values})
