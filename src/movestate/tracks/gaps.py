"""Whether a series keeps a schedule, and where it missed an observation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.durations import format_interval, round_interval
from movestate.common.limits import MAX_ROWS, check_limit
from movestate.common.rows import spread_rows
from movestate.common.wording import counted

# By default a gap of more than this many intervals starts a new segment.
MAX_GAP_INTERVALS = 10
# In intervals: how far a gap may be from a whole number of them, and two schedules from each other.
_TOLERANCE = 0.25
# With more gaps than these shares off the schedule, or far shorter than it, the rows are events, such as dives.
_MOST_UNEVEN, _MOST_SHORT = 0.2, 0.05
# Chance misses never give so many equal gaps in a row, or so many with hardly one on time.
_STEADY_RUN, _NEVER_ON_TIME = 12, 30
_WAYS_ON = (
    'give the HMM time="continuous" (--clock continuous), which allows for the time that passes, or time="rows" '
    "(--clock rows), which moves the chain once a row."
)


@dataclass
class Spacing:
    """The gaps from each row to the next, in seconds if `is_dated`. They are NaN where a segment ends."""

    gaps: Floats
    is_dated: bool

    def __post_init__(self) -> None:
        self._known = known = self.gaps[~np.isnan(self.gaps)]
        sample = known[:: 1 + len(known) // 1000]
        self.usual = float(np.median(sample)) if len(known) else None
        self.is_even = self.usual is None or max(known.max() - self.usual, self.usual - known.min()) < self.usual / 2
        if not self.is_even and not self._keeps_to(self.usual) and (sample := sample[sample > 0]).size:
            # Where half the rows are missed, the median gap is more than one interval.
            shortest = float(np.median(sample[sample < 1.5 * np.quantile(sample, 0.15)]))
            self.usual = shortest if self._keeps_to(shortest) else self.usual

    def fault(self) -> str | None:
        """Why a chain that moves once an interval does not suit these rows."""
        if other := self._other_schedule():
            first, second = (self._written(interval) for interval in sorted([self.usual or 0, other]))
            return (
                f"Some rows are {first} apart and others {second}, and values logged on different schedules are not "
                "alike. If they are sums or means over the interval, as counts are, bring them to one interval or fit "
                f"them apart. If each is a reading at an instant, {_WAYS_ON}"
            )
        if self.is_even or self._keeps_to(self.usual):
            return None
        short, long = (self._written(gap) for gap in np.quantile(self._known, [0.05, 0.95]))
        return f"The rows keep no schedule: most are from {short} to {long} apart. For events such as dives, {_WAYS_ON}"

    def fill(self, times: pd.Series, account: Account) -> tuple[Integers, Booleans, pd.Series, Booleans]:
        """A row for each time that was due: its source, whether it was missed, its time, and where segments begin."""
        spans = np.r_[self.gaps / (self.usual or 1), np.nan]
        is_break = (spans > MAX_GAP_INTERVALS + _TOLERANCE) | (spans < 0.5)
        is_last = is_break | np.isnan(spans)
        sizes = np.where(is_last, 1, np.floor(spans + 0.5)).astype(int)
        check_limit(int(sizes.sum()), MAX_ROWS, "Rows, with missed ones", "Split the series.")
        if is_break.any():
            account.cautions.append(
                f"A new segment starts at {counted(int(is_break.sum()), 'gap')} of over {MAX_GAP_INTERVALS} intervals, "
                "or under half of one."
            )
        if added := int(sizes.sum()) - len(sizes):
            account.cautions.append(f"Added {counted(added, 'empty row')} for missed times.")
        rows, missed, due = spread_rows(times.array, sizes)
        return rows, missed, pd.Series(due), np.r_[True, is_last[rows[:-1]]]

    def _keeps_to(self, interval: float | None) -> bool:
        if not interval:
            return False
        spans = self._known / interval
        near = spans[spans <= MAX_GAP_INTERVALS + _TOLERANCE]
        return bool(
            2 * len(near) >= len(spans)
            and np.sum(np.abs(near - np.maximum(near.round(), 1)) > _TOLERANCE) <= max(1, _MOST_UNEVEN * len(near))
            and np.sum(near < 0.75) <= max(1, _MOST_UNEVEN * len(near))
            and np.sum(near <= 0.5) <= max(1, _MOST_SHORT * len(near))
        )

    def _other_schedule(self) -> float | None:
        """An interval that some segment, or a steady run of rows, keeps instead of the usual one."""
        if not self.usual:
            return None
        ends = np.r_[-1, np.flatnonzero(np.isnan(self.gaps)), len(self.gaps)]
        if self.is_even and len(ends) == 2:
            return None
        is_off = np.abs(self.gaps - self.usual) > _TOLERANCE * self.usual
        if not is_off.any():
            return None
        runs = np.r_[0, np.cumsum(~(np.abs(np.diff(self.gaps)) <= self.gaps[1:] / 10))]
        steady = self.gaps[is_off & (np.bincount(runs)[runs] >= _STEADY_RUN) & (self.gaps > 0)]
        if len(steady) >= _STEADY_RUN:
            return float(np.quantile(steady, 0.5, method="lower"))
        if self.is_even or self._keeps_to(self.usual):
            for start, end in zip(ends[:-1] + 1, ends[1:], strict=True):
                if end - start >= _NEVER_ON_TIME and is_off[start:end].mean() > 0.95:
                    return float(np.quantile(self.gaps[start:end], 0.25, method="lower"))
        return None

    def _written(self, gap: float) -> str:
        return format_interval(round_interval(gap) if gap else 0) if self.is_dated else f"{gap:.3g}"


def with_missed_rows(series: pd.DataFrame, account: Account) -> pd.DataFrame:
    """A series in order of animal and time, with an empty row for each miss and a new segment at each long gap.

    One that keeps no single schedule stays as it is, for the model to take or refuse.
    """
    keys = [key for key in ("id", "segment") if key in series]
    groups = series.groupby(keys, dropna=False, sort=False).ngroup().to_numpy() if keys else np.zeros(len(series), int)
    if (np.diff(groups) < 0).any():
        order = np.argsort(groups, kind="stable")
        series, groups = series.iloc[order], groups[order]
    gaps, is_dated = series["time"].diff(), series["time"].dtype.kind == "M"
    gaps = (gaps.dt.total_seconds() if is_dated else gaps).to_numpy(float, na_value=np.nan)[1:]
    spacing = Spacing(np.where(np.diff(groups) == 0, gaps, np.nan), is_dated)
    if fault := spacing.fault():
        account.remarks.append(fault)
    if fault or spacing.is_even:
        return series
    rows, missed, times, is_first = spacing.fill(series["time"], account)
    filled = series.iloc[rows].reset_index(drop=True)
    values = filled.columns.difference(["id", "segment", "time"]) if missed.any() else []
    filled = filled.assign(time=times, **{name: filled[name].where(~missed) for name in values})
    return filled.assign(segment=np.cumsum(is_first)) if is_first.sum() > groups[-1] + 1 else filled
