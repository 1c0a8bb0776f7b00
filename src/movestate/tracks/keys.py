"""Which animal each row belongs to, and when it was recorded."""

import re

import numpy as np
import pandas as pd

from movestate.errors import DataError
from movestate.tracks.account import Account
from movestate.tracks.cells import as_numbers, as_text
from movestate.tracks.names import chosen_column, column_for, columns_for, name_key
from movestate.tracks.options import ReadOptions
from movestate.tracks.times import CLOCK, calendar_unit, parse_times
from movestate.tracks.wording import listed, option

NONE = "none"
_PARTS = ("year", "month", "day", "hour", "minute", "second")
_DATE = r"\d{1,4}[-/.](?:\d{1,2}|[A-Z]{3})[-/.]\d{2,4}"
_DAMAGED_SHARE = 0.01


def find_animals(table: pd.DataFrame, name: str | None) -> str | None:
    """The column that names the animals."""
    if name is not None:
        return None if name == NONE and name not in table else chosen_column(table, name)
    for column in columns_for(table, "id"):
        values = table[column]
        # An `id` that differs on every row numbers the rows.
        is_row_number = len(values) > 3 and values[:1000].nunique() == len(values[:1000]) and values.is_unique
        if values.notna().any() and not is_row_number:
            return column
    return None


def find_times(table: pd.DataFrame, options: ReadOptions) -> list[str]:
    """The columns that give the time: one, a date and a clock, a year and its parts, or none."""
    asked = options.get("time")
    if asked == NONE and asked not in table:
        return []
    if isinstance(asked, str):
        asked = [asked] if asked in table else asked.split(",")
    chosen = [chosen_column(table, name) for name in asked or []]
    named = [column for column in columns_for(table, "time") if table[column].notna().any()]
    if len(chosen) > 1 or any(_shape(table[column]) == "stamp" for column in (chosen or named)[:1]):
        return chosen or named[:1]
    shapes = {column: _shape(table[column]) for column in table}
    dated = [column for column in named if shapes[column] != "clock"]
    if not options.get("time_format"):
        # An index or a duration called `time` yields to a real date.
        dated.sort(key=lambda column: shapes[column] == "number")
    unnamed = [column for column in table if shapes[column] in ("stamp", "date") and column not in named]
    stamps = [column for column in unnamed if shapes[column] == "stamp"]
    clocks = [column for column in dict.fromkeys([*named, *table]) if shapes[column] == "clock"]
    parts = [column_for(table, part) for part in _PARTS]
    if chosen and shapes[chosen[0]] == "clock":
        clocks, chosen = chosen, []
    if not chosen and not dated and all(parts[:3]):
        return [part for part in parts[:3] if part] + (clocks[:1] or _leading(parts[3:]))
    if not chosen and not dated and len(stamps or unnamed) > 1:
        raise DataError(f"Columns {listed(stamps or unnamed)} all hold dates. Choose with {option('time', 'COLUMN')}.")
    first = next(iter(chosen or dated or stamps or unnamed), None)
    if first is None:
        if set(clocks) & set(named):
            raise DataError(
                f"Column {clocks[0]!r} has times of day but no dates. Name both columns with "
                f"{option('time', 'DATE,TIME')}, or use the order of the rows with {option('time', NONE)}."
            )
        return []
    if shapes[first] != "date":
        return [first]
    # A `Date` may sit beside a full `Time`.
    if not chosen and (full := [column for column in dated if shapes[column] == "stamp"]):
        return full[:1]
    clocks = [column for column in clocks if _zone_word(column) == _zone_word(first)] or clocks
    return [first, *(clocks[:1] or _leading(parts[3:]))]


def _leading(parts: list[str | None]) -> list[str]:
    return [part for at, part in enumerate(parts) if part and all(parts[:at])]


def _shape(column: pd.Series) -> str:
    """What a column seems to hold: a stamp, a date, a clock, a number, or other things."""
    if pd.api.types.is_numeric_dtype(column):
        if not column_for([str(column.name)], "time"):
            return "other"
        numbers = as_numbers(column)
        unit = calendar_unit(numbers, str(column.name))
        is_date = unit == "%Y%m%d" or (unit == "excel" and not np.nan_to_num(numbers % 1).any())
        return "number" if unit is None else "date" if is_date else "stamp"
    # Irregular places, so that no schedule can put every sampled fix at midnight.
    is_sampled = np.zeros(len(column), bool)
    is_sampled[(np.arange(200) * 0.6180339887 % 1 * len(column)).astype(int)] = True
    sample = as_text(column[is_sampled]).dropna().str.upper()
    if sample.empty:
        return "other"
    if sample.str.fullmatch(rf"(?:0 DAYS )?{CLOCK}").mean() > 0.5:
        return "clock"
    is_dated = sample.str.contains(_DATE).mean() > 0.5 and sample.str.len().median() < 40
    if not is_dated and not column_for([str(column.name)], "time"):
        return "other"
    has_clock = sample.str.contains(r"\d:\d\d|\d{12}|T\d{6}") & ~sample.str.contains(r"[ T]0?0:00(?::00)?(?:\.0+)?$")
    return "stamp" if has_clock.any() else "date"


def _zone_word(column: str) -> str | None:
    key = name_key(column)
    return "utc" if re.search("utc|gmt", key) else "local" if re.search("local|lmt", key) else None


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
    is_movebank = name_key(columns[0]) == "timestamp" and "locationlong" in map(name_key, table)
    is_utc = is_movebank or _zone_word(columns[0]) == "utc"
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
    if zone is None and _zone_word(columns[0]) == "local" and not _has_offsets(written):
        raise DataError(
            f"Column {columns[0]!r} is in local time. Name the zone, as in {option('timezone', 'Europe/Oslo')}."
        )
    if zone is None and not is_utc and not _has_offsets(written):
        account.remarks.append(f"Times were taken as UTC. If they are local, give {option('timezone', 'ZONE')}.")
    elif zone is not None:
        account.remarks.append(f"Times with no offset were converted from {zone} to UTC.")
    return times


def _has_offsets(written: pd.Series) -> bool:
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
    n_dates = 3 if column_for(columns[:1], "year") and len(columns) > 2 else 1
    pieces = [as_text(table[column]) for column in columns]
    day, clock = pieces[0], pieces[n_dates:]
    if n_dates == 3:
        day = day.where(day.str.len() != 2, "20" + day) + "-" + pieces[1] + "-" + pieces[2]
    elif pd.api.types.is_numeric_dtype(table[columns[0]]):
        day = as_text(parse_times(table[columns[0]]).dt.date)
    day = day.str.replace(r"[ T]0?0:00(?::00)?(?:\.0+)?(?:\+00:00|Z)?$", "", regex=True)
    if clock and pd.api.types.is_numeric_dtype(table[columns[n_dates]]):
        padded = [piece.str.zfill(2) for piece in clock] + ["00"] * (3 - len(clock))
        clock = [padded[0] + ":" + padded[1] + ":" + padded[2]]
    joined = day + " " + clock[0].str.removeprefix("0 days ") if clock else day
    return joined.rename(" + ".join(columns))
