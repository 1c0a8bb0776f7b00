"""From the columns that give the time to instants in UTC."""

import re

import numpy as np
import pandas as pd

from movestate.common.account import Account
from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.common.wording import option
from movestate.io.cells import as_numbers, as_text
from movestate.io.names import column_for, name_key
from movestate.tracks.options import ReadOptions
from movestate.tracks.times import LOCAL_ZONE, calendar_unit, parse_times

_DAMAGED_SHARE = 0.01


def is_headed_utc(table: pd.DataFrame, column: str) -> bool:
    is_movebank = name_key(column) == "timestamp" and "locationlong" in map(name_key, table)
    return is_movebank or zone_word(column) == "utc"


def zone_word(column: str) -> str | None:
    key = name_key(column)
    return "utc" if re.search("utc|gmt|zulu", key) else "local" if re.search("local|lmt|studyloca", key) else None


def is_index(table: pd.DataFrame, columns: list[str], options: ReadOptions) -> bool:
    """Whether the time is a plain number with no calendar meaning."""
    if len(columns) != 1 or options.get("time_format") or not pd.api.types.is_numeric_dtype(table[columns[0]]):
        return False
    return calendar_unit(as_numbers(table[columns[0]]), columns[0]) is None


def read_times(
    table: pd.DataFrame, columns: list[str], animals: pd.Series | None, options: ReadOptions, account: Account
) -> pd.Series:
    """UTC times from the columns that `find_times` chose."""
    written = _joined(table, columns)
    is_utc = is_headed_utc(table, columns[0])
    zone = _zone(columns[0], is_utc, options.get("timezone"), account)
    is_lotek = name_key(columns[0]) == "gmttime"
    times = parse_times(
        written,
        timezone=zone,
        date_order=options.get("date_order"),
        time_format=options.get("time_format"),
        usual_order="mdy" if is_lotek else None,
        animals=None if animals is None or zone is None else pd.factorize(animals)[0],
    )
    unreadable = written[times.isna() & written.notna()]
    if times.isna().all() or len(unreadable) > max(4, _DAMAGED_SHARE * len(times)):
        example = f"{unreadable.iloc[0]!r} in row {unreadable.index[0] + 1}" if len(unreadable) else "a blank"
        raise DataError(
            f"Column {written.name!r} cannot be read as times, such as {example}. Give the pattern, as in "
            f"{option('time_format', '%d/%m/%Y %H:%M')}, or another column with {option('time', 'COLUMN')}."
        )
    if zone is None and not is_utc and _is_local(table, written) and not has_offsets(written):
        raise DataError(
            f"Column {columns[0]!r} is in local time. Name the zone, as in {option('timezone', 'Europe/Oslo')}."
        )
    if zone is None and not is_utc and not has_offsets(written):
        account.remarks.append(f"Times were taken as UTC. If they are local, give {option('timezone', 'ZONE')}.")
    elif zone is not None:
        account.remarks.append(f"Times with no offset were converted from {zone} to UTC.")
    if pd.api.types.is_numeric_dtype(written) and not options.get("time_format"):
        _refuse_doubtful_serials(as_numbers(written), columns[0])
    return times


def _refuse_doubtful_serials(numbers: Floats, column: str) -> None:
    """Seconds since midnight are of the size of a spreadsheet's days, whose hours and minutes have more decimals."""
    is_round = np.allclose(numbers, numbers.round(3), rtol=0, atol=1e-7, equal_nan=True)
    if is_round and "date" not in column.lower() and calendar_unit(numbers, column) == "excel":
        raise DataError(
            f"Column {column!r} could hold a spreadsheet's dates or count seconds. "
            f"Say which with {option('time_format', 'excel')} or {option('time_format', 'seconds')}."
        )


def _is_local(table: pd.DataFrame, written: pd.Series) -> bool:
    """Whether the heading, the values or a column of time zones says that the clock is not on UTC."""
    heading = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(written.name))
    said = f"{heading} {written.loc[written.first_valid_index()]}".upper()
    if zone_word(str(written.name)) == "local" or re.search(rf"(?<![A-Z]){LOCAL_ZONE}(?![A-Z])", said):
        return True
    zones = column_for(table, "timezone")
    return zones is not None and not as_text(table[zones]).dropna().str.upper().isin(["UTC", "GMT", "Z", "0"]).all()


def has_offsets(written: pd.Series) -> bool:
    first = written.loc[[written.first_valid_index()]]
    if pd.api.types.is_numeric_dtype(first):
        return calendar_unit(as_numbers(first), "") in ("e0", "e3", "e6", "e9")
    return bool(re.search(r":\d\d(?:[.,]\d+)?\s*(?:Z|UTC|GMT|[-+]\d)", str(first.iloc[0]).upper()))


def _zone(column: str, is_utc: bool, asked: str | None, account: Account) -> str | None:
    """The time zone, which a heading such as `Time (GMT+2)` or `UTC_date` settles."""
    if offset := re.search(r"(?:UTC|GMT)\s*[-+]\d{1,2}(?::?\d\d)?", column, re.IGNORECASE):
        return asked or offset[0]
    if asked and is_utc and str(asked).upper() != "UTC":
        account.cautions.append(f"The time zone {asked} was not applied, because column {column!r} is in UTC.")
        return None
    return asked


def _joined(table: pd.DataFrame, columns: list[str]) -> pd.Series:
    if len(columns) == 1:
        return table[columns[0]]
    n_dates = 1
    if column_for(columns[:1], "year") and table[columns[0]].dtype.kind != "M":
        n_dates = 3 if column_for(columns[1:2], "month") and len(columns) > 2 else 2
    pieces = [as_text(table[column]) for column in columns]
    day, clock = pieces[0], pieces[n_dates:]
    if n_dates > 1:
        year = day.where(day.str.len() > 2, np.where(day.str.zfill(2) < "69", "20", "19") + day.str.zfill(2))
        day = year + "-" + pieces[1]
        if not column_for(columns[1:2], "month"):
            day = as_text(parse_times(day, time_format="%Y-%j").dt.date)
        elif n_dates == 3:
            day = day + "-" + pieces[2]
    elif pd.api.types.is_numeric_dtype(table[columns[0]]):
        day = as_text(parse_times(table[columns[0]]).dt.date)
    day = day.str.replace(r"[ T]0?0:00(?::00)?(?:\.0+)?(?:\+00:00|Z)?$", "", regex=True)
    if clock and pd.api.types.is_numeric_dtype(table[columns[n_dates]]):
        clock = [_clock_text([table[column] for column in columns[n_dates:]])]
    joined = day + " " + clock[0].str.removeprefix("0 days ") if clock else day
    return joined.rename(" + ".join(columns))


def _clock_text(columns: list[pd.Series]) -> pd.Series:
    """Times of day from hours, minutes and seconds, or from one number: a share of a day, 13.5, 1330 or 133000."""
    parts = [as_numbers(column) for column in columns]
    largest = np.fmax.reduce(parts[0], initial=0)
    if len(parts) == 1 and column_for([str(columns[0].name)], "second_of_day"):
        parts = [parts[0] / 3600]
    elif len(parts) == 1 and largest > 24:
        digits = parts[0] * (100 if largest <= 2400 else 1)
        parts = [digits // 10000, digits // 100 % 100, digits % 100]
        if (parts[0] > 24).any() or (parts[1] > 59).any() or (parts[2] >= 60).any() or largest < 100:
            raise DataError(
                f"Column {columns[0].name!r} is no time of day. Write it as 13:30:00, or choose the columns that "
                f"give the time with {option('time', 'COLUMN')}."
            )
    elif len(parts) == 1 and largest < 1 and not column_for([str(columns[0].name)], "hour"):
        parts = [24 * parts[0]]
    seconds = np.round(np.dot([3600, 60, 1][: len(parts)], parts), 2)
    hours, minutes = (as_text(pd.Series(part, columns[0].index)) for part in (seconds // 3600, seconds // 60 % 60))
    rest = pd.Series(seconds % 60, columns[0].index).map("{:05.2f}".format)
    return hours + ":" + minutes.str.zfill(2) + ":" + as_text(rest)
