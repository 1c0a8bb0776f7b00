"""From a column of text, numbers or timestamps to instants in UTC."""

import re
from collections.abc import Callable
from datetime import timedelta, tzinfo
from datetime import timezone as fixed_zone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from movestate.common.arrays import Floats, Integers
from movestate.common.errors import DataError
from movestate.common.wording import option
from movestate.io.cells import as_arrow_text, as_numbers
from movestate.tracks.dates import parse_dates

# An abbreviation shows that a clock is local, but not where: CST is in America, China and Cuba.
LOCAL_ZONE = r"(?:[ACEHMNP][SD]T|A[CEKW][SD]T|NZ[SD]T|[CEM]ES?T|WET|[BIJ]ST|SAST|EAT)"
CLOCK = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\s*(?P<half>[AP]\.?M\.?)?"
    r"\s*(?P<utc>Z|UTC|GMT)?\s*(?P<offset>[-+]\d{1,2}(?::?\d\d)?)?"
    rf"{LOCAL_ZONE}?"
)
_STAMP = rf"^(?P<before>.*?)T?{CLOCK}(?P<after>\s.*)?$"
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([-+])(\d{1,2})(?::?([0-5]\d))?", re.IGNORECASE)
_UNITS = {"seconds": 1.0, "milliseconds": 1e-3, "minutes": 60.0, "hours": 3600.0, "days": 86400.0}
_EXCEL_1970 = 25569
_NO_TIME = np.datetime64("NaT", "us")
# The years 1700 to 2250, which pandas holds at any resolution.
_EARLIEST, _LATEST = -8.5e9, 8.8e9


def parse_times(
    column: pd.Series,
    *,
    timezone: str | None = None,
    date_order: str | None = None,
    time_format: str | None = None,
    usual_order: str | None = None,
    animals: Integers | None = None,
) -> pd.Series:
    """Instants in UTC, NaT where a value is blank or unreadable. Times with no offset are in `timezone`, or UTC.

    `animals` numbers each row's animal, whose own order of rows settles the hour that repeats in autumn.
    """
    zone = parse_zone(timezone)
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert("UTC").dt.as_unit("us")
    offsets = np.broadcast_to(np.nan, len(column))
    if pd.api.types.is_datetime64_dtype(column):
        clock = column.dt.as_unit("us").to_numpy()
    elif time_format is not None and "%" in time_format:
        clock, offsets = _by_format(column, time_format)
    elif time_format is not None or pd.api.types.is_numeric_dtype(column):
        clock, offsets = _from_numbers(as_numbers(column), str(column.name), time_format)
    else:
        clock, offsets = _from_text(as_arrow_text(column), str(column.name), date_order, usual_order)
    local = np.isnan(offsets)
    instants = clock.copy()
    instants[~local] -= (offsets[~local] * 1e6).astype("timedelta64[us]")
    if zone is not None:
        instants[local] = _from_local(clock[local], zone, None if animals is None else animals[local])
    return pd.Series(instants, column.index, name=column.name, copy=False).dt.tz_localize("UTC")


def epoch_seconds(times: pd.Series) -> Floats:
    seconds: Floats = times.dt.as_unit("us").to_numpy("datetime64[us]").view(np.int64) / 1e6
    return seconds


def seconds_of(times: pd.Series) -> Floats:
    """Dates as seconds since 1970 and numbers as they are, with NaN for none."""
    if times.dtype.kind != "M":
        return as_numbers(times)
    return np.where(times.isna(), np.nan, epoch_seconds(times))


def parse_zone(name: str | tzinfo | None) -> tzinfo | None:
    if name is None or isinstance(name, tzinfo):
        return name
    if abs(offset := _offset_seconds(name)) < 86400:
        return fixed_zone(timedelta(seconds=offset))
    try:
        return ZoneInfo("UTC" if name.upper() in ("UTC", "GMT", "Z") else name)
    except (KeyError, ValueError, OSError) as error:
        raise DataError(
            f"{name!r} is not a time zone. Use a name, as in {option('timezone', 'Europe/Oslo')}, or for a clock "
            f"that never changes an offset, as in {option('timezone', 'UTC+1')}."
        ) from error


def calendar_unit(numbers: Floats, column: str) -> str | None:
    """How numbers count time, where their size shows it. None for a mere index or an elapsed time."""
    known = numbers[~np.isnan(numbers)]
    typical = np.median(known) if len(known) else 0
    for digits, pattern in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if 1950 <= typical / 10 ** (digits - 4) < 2100:
            return pattern
    for scale in (0, 3, 6, 9):
        if 3e8 < typical / 10**scale < 4e9:
            return f"e{scale}"
    # Seconds since midnight are of this size too, but whole.
    if 29000 < typical < 60000 and ("date" in column.lower() or (known % 1).any()) and np.ptp(known) < 15000:
        return "excel"
    return None


def _from_numbers(numbers: Floats, column: str, unit: str | None) -> tuple[Floats, Floats]:
    if unit is not None and unit not in (*_UNITS, "excel"):
        raise DataError(
            f"{unit!r} is not a time format. Give a pattern, as in {option('time_format', '%d/%m/%Y %H:%M')}, "
            f"or one of {', '.join(_UNITS)}, excel."
        )
    unit = unit or calendar_unit(numbers, column)
    if unit is None:
        raise DataError(
            f"Column {column!r} holds numbers, not dates. Name their unit, as in {option('time_format', 'hours')}, "
            f"choose another column with {option('time', 'COLUMN')}, or use the order of the rows with "
            f"{option('time', 'none')}."
        )
    if unit.startswith("%"):
        return _by_format(pd.Series(numbers), unit)
    if unit == "excel":
        return _instants(np.round((numbers - _EXCEL_1970) * 86400, 2)), np.full(len(numbers), np.nan)
    scale = _UNITS.get(unit) or 10.0 ** -int(unit[1:])
    return _instants(numbers * scale), np.zeros(len(numbers))


def _by_format(column: pd.Series, pattern: str) -> tuple[Floats, Floats]:
    try:
        times = pd.to_datetime(as_arrow_text(column).to_pandas(), format=pattern, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise DataError(f"{pattern!r} is not a time format: {error}.") from error
    has_zone = "%z" in pattern.lower()
    return _instants(epoch_seconds(times)), np.full(len(column), 0.0 if has_zone else np.nan)


def _instants(seconds: Floats) -> Floats:
    known = (seconds > _EARLIEST) & (seconds < _LATEST)
    microseconds = np.round(np.where(known, seconds, 0) * 1e6).astype(np.int64)
    return np.where(known, microseconds.view("datetime64[us]"), _NO_TIME)


def _from_text(text: pa.ChunkedArray, column: str, order: str | None, usual: str | None) -> tuple[Floats, Floats]:
    """Clock readings, and their offsets from UTC in seconds, NaN where none is written."""
    for zone, offset in ((None, np.nan), ("UTC", 0.0)):
        try:
            text[:100].cast(pa.timestamp("ns", zone))
            clock = text.cast(pa.timestamp("ns", zone)).cast(pa.timestamp("us"), safe=False).to_numpy()
            return clock, np.broadcast_to(offset, len(text))
        except pa.ArrowInvalid:
            continue
    text = pc.utf8_upper(pc.utf8_normalize(text.cast(pa.string()), "NFKC"))
    text = pc.replace_substring_regex(text, r"^(\d{8})[T _]?(\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4")
    text = pc.replace_substring_regex(text, r"( \d\d?)H(\d\d)", r"\1:\2")
    # R writes midnight as the date alone.
    text = pc.if_else(pc.match_substring(text, ":"), text, pc.binary_join_element_wise(text, "0:00", " "))
    matches = pc.extract_regex(text, _STAMP).combine_chunks()
    parts = {field.name: part.fill_null("") for field, part in zip(matches.type, matches.flatten(), strict=True)}
    dates = pc.binary_join_element_wise(parts["before"], parts["after"], " ").dictionary_encode()
    days = parse_dates([d.strip() for d in dates.dictionary.to_pylist()], column, order, usual)
    hour, minute, second = (_each(parts[name], _count) for name in ("hour", "minute", "second"))
    half = _each(parts["half"], lambda half: {"A": 0, "P": 12}.get(half[:1], np.nan))
    hour = np.where(np.isnan(half), hour, np.where(hour > 12, np.nan, hour % 12 + half))
    of_day = hour * 3600 + minute * 60 + second
    of_day[(of_day > 86400) | (minute > 59) | (second >= 61)] = np.nan
    offsets = _each(parts["offset"], _offset_seconds)
    offsets[np.isnan(offsets) & pc.not_equal(parts["utc"], "").to_numpy(zero_copy_only=False)] = 0
    return _instants(days[dates.indices.to_numpy()] * 86400 + of_day), offsets


def _each(text: pa.Array, read: Callable[[str], float]) -> Floats:
    coded = text.dictionary_encode()
    values = np.array([read(value) for value in coded.dictionary.to_pylist()], float)
    return np.asarray(values[coded.indices.to_numpy()])


def _count(text: str) -> float:
    return float(text.replace(",", ".") or 0)


def _offset_seconds(text: str) -> float:
    match = _OFFSET.fullmatch(text.strip())
    return int(match[1] + "1") * (int(match[2]) * 3600 + int(match[3] or 0) * 60) if match else np.nan


def _from_local(clock: Floats, zone: tzinfo, animals: Integers | None) -> Floats:
    """Local readings in UTC. In the hour that repeats, NaT unless the rows show the clock going back."""
    summer, winter = (
        pd.DatetimeIndex(clock)
        .tz_localize(zone, ambiguous=np.full(len(clock), is_summer), nonexistent="NaT")
        .tz_convert(None)
        .to_numpy("datetime64[us]", copy=True)
        for is_summer in (True, False)
    )
    if (skipped := np.isnat(summer) & ~np.isnat(clock)).any():
        raise DataError(
            f"{pd.Timestamp(clock[skipped][0])} never happened in {zone}, where clocks went forward. If the tag "
            f"ignores summer time, give its fixed offset, as in {option('timezone', 'UTC+1')}."
        )
    instants, late = np.minimum(summer, winter), np.maximum(summer, winter)
    doubtful = np.flatnonzero(instants < late)
    animals = np.zeros(len(clock), int) if animals is None else animals
    nights = pd.Series(doubtful).groupby([animals[doubtful], instants[doubtful].astype("datetime64[W]")])
    for (animal, _), group in nights:
        own = clock[(animals == animal) & ~np.isnat(clock)]
        rows = group.to_numpy()[:: -1 if (own[1:] < own[:-1]).mean() > 0.5 else 1] if len(own) > 1 else group
        back = np.flatnonzero(clock[rows][1:] <= clock[rows][:-1])
        if len(back) == 1:
            instants[rows[back[0] + 1 :]] = late[rows[back[0] + 1 :]]
        else:
            instants[rows] = _NO_TIME
    result: Floats = instants
    return result
