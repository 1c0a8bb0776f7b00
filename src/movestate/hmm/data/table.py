"""The user's table, in the order of the chain."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Floats, Integers
from movestate.common.columns import numbers_in
from movestate.common.errors import DataError, MovestateWarning
from movestate.common.rows import row_order
from movestate.families import Family
from movestate.hmm.spec.model import stream_columns
from movestate.tracks.gaps import Spacing
from movestate.tracks.reading import set_aside
from movestate.tracks.roles.animals import apart_by_study, find_animals, numbers_rows
from movestate.tracks.roles.evidence import Sample
from movestate.tracks.roles.keys import Keys, find_keys, is_plain

MAX_ROWS = 100_000_000
KEYS = ("id", "segment", "time")
_MOST_TIES = 0.05


class Table:
    """The user's table, put in the order of the chain: by animal, segment and time.

    Where times keep a schedule, the chain gets a row for each one that was missed, and where they keep none or several
    the table is refused. With `as_given` neither happens.
    """

    def __init__(self, data: Any, *, as_given: bool = False) -> None:
        frame = as_frame(data)
        if not 0 < len(frame) <= MAX_ROWS:
            raise DataError(f"The data must have from 1 to {MAX_ROWS:,} rows, not {len(frame):,}.")
        if frame.columns.has_duplicates:
            raise DataError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
        self.given = _with_keys(frame)
        self.given.attrs = dict(getattr(data, "attrs", {}))
        times = _times(self.given)
        self.order, self.bounds = _chain_order(self.given, times)
        """Row k of `frame` is row order[k] of `given`. It is None where the two are the same."""
        self.frame = self.given if self.order is None else self.given.iloc[self.order]
        self.missed = np.empty(0, dtype=np.int64)
        """The rows of `frame` that stand for missed times. Each repeats the row before, but has no observations."""
        self.usual_interval: float | None = None
        """The usual time from a row to the next, in seconds for dates."""
        self._columns: dict[Any, pd.DataFrame] = {}
        if times is not None:
            gaps = np.diff(times if self.order is None else times[self.order])
            gaps[self.bounds[1:-1] - 1] = np.nan
            spacing = Spacing(gaps, self.frame["time"].dtype.kind == "M")
            self.usual_interval = spacing.usual
            if not as_given:
                self._keep_schedule(spacing)

    @cached_property
    def elapsed(self) -> Floats | None:
        """The time since the row before: in hours for dates, else in the column's unit. 0 where a segment begins."""
        if (times := _times(self.frame)) is None:
            return None
        elapsed = np.diff(times, prepend=times[0]) / (3600 if self.frame["time"].dtype.kind == "M" else 1)
        elapsed[self.bounds[:-1]] = 0
        return elapsed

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

    def read(self, stream: Any, family: Family) -> Floats:
        """A stream's values in the order of the chain, wild ones included."""
        return self.emptied(family.read(self.columns_of(stream)))

    def _keep_schedule(self, spacing: Spacing) -> None:
        if fault := spacing.fault():
            raise DataError(fault)
        if spacing.is_even:
            return
        account = Account()
        rows, missed, times, is_first = spacing.fill(self.frame["time"], account)
        self.missed, self.order = np.flatnonzero(missed), rows if self.order is None else self.order[rows]
        self.frame = self.given.iloc[self.order].assign(time=times.array)
        self.bounds = np.r_[np.flatnonzero(is_first), len(rows)]
        if account.cautions:
            advice = 'To move the chain once a row whatever the times, give the HMM time="rows".'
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


def _with_keys(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with an `id` and a `time` wherever it has animals and times, under whatever headings."""
    spelt = {str(column).strip().lower(): column for column in frame.columns}
    if "segment" in spelt and "segment" not in frame:
        frame = frame.assign(segment=frame[spelt["segment"]])
    if "id" in frame and numbers_rows(frame["id"]):
        frame = set_aside(frame, ["id"])
    if "time" in frame:
        frame = frame.assign(time=_ordered_times(frame["time"]))
    if "id" in frame and "time" in frame:
        return frame
    if "time" not in frame and isinstance(frame.index, pd.DatetimeIndex):
        return _with_keys(frame.assign(time=frame.index))
    named = frame if frame.columns.inferred_type == "string" else frame.rename(columns=str)
    if is_plain(named):
        return frame
    try:
        if "time" in frame:
            keys = Keys(find_animals(Sample(named, frame["time"], None), ["time"], Account()))
        else:
            # A series needs only the order and spacing of its times, so a local clock will do.
            keys = find_keys(named, {"timezone": "UTC", "id": "id" if "id" in frame else None}, Account())
    except DataError as error:
        raise DataError(
            f"{error} For a data frame, give the option to ms.inspect(data, ...) and fit its `steps`, or name the "
            "columns `id` and `time`."
        ) from error
    if "id" not in frame and keys.animal_columns:
        frame = frame.assign(id=apart_by_study(named[keys.animal_columns[0]], named))
    return frame if keys.times is None else frame.assign(time=keys.times)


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
        "ms.inspect(file).steps, convert the column to dates or numbers, or drop it to use the rows as they stand."
    )


def _times(frame: pd.DataFrame) -> Floats | None:
    time = frame.get("time")
    if pd.api.types.is_datetime64_any_dtype(time):
        return np.asarray((time - time.min()).dt.total_seconds())
    return numbers_in(time) if pd.api.types.is_numeric_dtype(time) else None


def _chain_order(frame: pd.DataFrame, times: Floats | None) -> tuple[Integers | None, Integers]:
    if not any(key in frame for key in KEYS):
        return None, np.array([0, len(frame)])
    group = np.zeros(len(frame), dtype=np.int64)
    for key in ("id", "segment"):
        if key in frame:
            codes, names = pd.factorize(frame[key])
            if codes.min() < 0:
                raise DataError(f"Column {key!r} is empty at row {frame.index[np.argmin(codes)]}.")
            group = group * len(names) + codes
    if times is not None and np.isnan(times).any():
        raise DataError(f"Column 'time' is empty at row {frame.index[np.argmax(np.isnan(times))]}.")
    order = row_order(group, times)
    changes = np.diff(group if order is None else group[order])
    if (
        order is not None
        and times is not None
        and (tied := (np.diff(times[order]) == 0) & (changes == 0)).mean() > _MOST_TIES
    ):
        raise DataError(
            f"Rows are out of 'time' order, and some share one, as at row {frame.index[order[np.argmax(tied)]]}. "
            "Add an `id` column if they are several series, or drop 'time' if it does not order them."
        )
    return order, np.concatenate([[0], np.flatnonzero(changes) + 1, [len(frame)]])
