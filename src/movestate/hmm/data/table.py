"""The user's table, in the order of the chain."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Floats, Integers
from movestate.common.columns import numbers_in
from movestate.common.errors import DataError, MovestateWarning
from movestate.common.rows import row_order
from movestate.hmm.spec.model import stream_columns
from movestate.tracks.gaps import with_missed_rows

MAX_ROWS = 100_000_000
KEYS = ("id", "segment", "time")


class Table:
    """The user's table, put in the order of the chain: by animal, segment and time.

    Where times keep a schedule, the chain gets a row for each one that was missed, unless `as_given`.
    """

    def __init__(self, data: Any, *, as_given: bool = False) -> None:
        frame = as_frame(data)
        if not 0 < len(frame) <= MAX_ROWS:
            raise DataError(f"The data must have from 1 to {MAX_ROWS:,} rows, not {len(frame):,}.")
        if frame.columns.has_duplicates:
            raise DataError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
        # moveHMM's `ID` must separate animals just as `id` does.
        spelt = {str(column).strip().lower(): column for column in frame.columns}
        self.given = frame.assign(**{key: frame[spelt[key]] for key in KEYS if key in spelt and key not in frame})
        if "time" in self.given:
            self.given = self.given.assign(time=_ordered_times(self.given["time"]))
        self.order, self.bounds = _chain_order(self.given)
        """Row k of `frame` is row order[k] of `given`. It is None where the two are the same."""
        self.frame = self.given if self.order is None else self.given.iloc[self.order]
        self.missed = np.empty(0, dtype=np.int64)
        """The rows of `frame` that stand for missed times. Each repeats the row before, but has no observations."""
        self.usual_interval, is_even = _spacing(self.frame, self.bounds)
        if not (is_even or as_given):
            self._allow_for_gaps()
        self._columns: dict[Any, pd.DataFrame] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def positions(self) -> Integers:
        """Where each row of the user's table lies in the chain."""
        if self.order is None:
            return np.arange(len(self))
        present = np.delete(np.arange(len(self)), self.missed)
        return present[np.argsort(self.order[present])]

    def columns_of(self, stream: Any) -> pd.DataFrame:
        for column in stream_columns(stream):
            if column not in self.frame:
                have = ", ".join(map(str, self.frame.columns))
                hint = " Steps and turns come from make_steps(tracks)." if column in ("step", "angle") else ""
                raise DataError(f"The data have no column {column!r}. They have {have}.{hint}")
        if stream not in self._columns:
            is_several = isinstance(stream, tuple)
            self._columns[stream] = self.frame[list(stream)] if is_several else self.frame[stream].to_frame()
        return self._columns[stream]

    def _allow_for_gaps(self) -> None:
        account = Account()
        segments = np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))
        order = np.arange(len(self)) if self.order is None else self.order
        keys = pd.DataFrame({"segment": segments, "time": self.frame["time"].array, "row": order})
        filled = with_missed_rows(keys, account)
        self.missed, self.order = np.flatnonzero(filled["row"].isna()), filled["row"].ffill().to_numpy(np.int64)
        self.frame = self.given.iloc[self.order].assign(time=filled["time"].array)
        self.bounds = np.r_[0, np.flatnonzero(np.diff(filled["segment"])) + 1, len(filled)]
        advice = "To move the chain once a row whatever the times, rename `time`."
        warnings.warn(" ".join([*account.cautions, advice]), MovestateWarning, stacklevel=5)

    def emptied(self, values: Floats) -> Floats:
        """Values [..., rows] with none on the rows that stand for missed times."""
        if len(self.missed):
            values = values.copy()
            values[..., self.missed] = np.nan
        return values


def as_frame(data: Any) -> pd.DataFrame:
    if not isinstance(data, pd.DataFrame | Mapping) and not hasattr(data, "to_pandas"):
        raise DataError(f"The data must be a data frame, not {type(data).__name__}.")
    return pd.DataFrame(data.to_pandas() if hasattr(data, "to_pandas") else data)


def side_by_side(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    """The user's columns and then ours. One of theirs whose name we need gets the suffix `_original`."""
    renamed = theirs.rename(columns={name: f"{name}_original" for name in ours}).set_axis(ours.index)
    return pd.concat([renamed, ours], axis=1)


def _ordered_times(time: pd.Series) -> pd.Series:
    """Dates or numbers, wherever the column can be read as one of them without a guess."""
    if pd.api.types.is_datetime64_any_dtype(time) or pd.api.types.is_numeric_dtype(time):
        return time
    if pd.api.types.is_timedelta64_dtype(time):
        return time.dt.total_seconds()
    text = (time.dt.start_time if isinstance(time.dtype, pd.PeriodDtype) else time).astype(str).where(time.notna())
    for read in (pd.to_numeric, partial(pd.to_datetime, format="ISO8601", utc=True)):
        with suppress(ValueError):
            return read(text)
    raise DataError(
        f"Column 'time' holds values such as {time.iloc[0]!r}, whose order is not certain. Read the file with "
        "ms.inspect(file).steps, convert the column to dates or numbers, or rename it to use the rows as they stand."
    )


def _times(frame: pd.DataFrame) -> Floats | None:
    time = frame.get("time")
    if pd.api.types.is_datetime64_any_dtype(time):
        return np.asarray((time - time.min()).dt.total_seconds())
    return numbers_in(time) if pd.api.types.is_numeric_dtype(time) else None


def _spacing(frame: pd.DataFrame, bounds: Integers) -> tuple[float | None, bool]:
    """The usual time from a row to the next in its segment, in seconds for dates, and whether all are near it."""
    times = _times(frame)
    if times is None or not len(gaps := np.delete(np.diff(times), bounds[1:-1] - 1)):
        return None, True
    usual = float(np.median(gaps[:: 1 + len(gaps) // 1000]))
    return usual, bool(np.all(np.abs(gaps - usual) <= usual / 2))


def _chain_order(frame: pd.DataFrame) -> tuple[Integers | None, Integers]:
    if not any(key in frame for key in KEYS):
        return None, np.array([0, len(frame)])
    group = np.zeros(len(frame), dtype=np.int64)
    for key in ("id", "segment"):
        if key in frame:
            codes, names = pd.factorize(frame[key])
            if codes.min() < 0:
                raise DataError(f"Column {key!r} is empty at row {frame.index[np.argmin(codes)]}.")
            group = group * len(names) + codes
    times = _times(frame)
    if times is not None and np.isnan(times).any():
        raise DataError(f"Column 'time' is empty at row {frame.index[np.argmax(np.isnan(times))]}.")
    order = row_order(group, times)
    changes = np.diff(group if order is None else group[order])
    if order is not None and times is not None and (tied := (np.diff(times[order]) == 0) & (changes == 0)).any():
        raise DataError(
            f"Rows are out of 'time' order, and some share one, as at row {frame.index[order[np.argmax(tied)]]}. "
            "Add an `id` column if they are several series, or rename 'time' if it does not order them."
        )
    return order, np.concatenate([[0], np.flatnonzero(changes) + 1, [len(frame)]])
