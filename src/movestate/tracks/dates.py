"""Calendar dates in any common spelling, with day and month never swapped by a guess."""

import re
from datetime import date

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.errors import DataError
from movestate.common.wording import option

ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = {
    name: number
    for number, names in enumerate(
        (
            *("january", "february", "march", "april", "may", "june", "july", "august"),
            *("september", "october", "november", "december"),
        ),
        1,
    )
    for name in (names, names[:3], names[:4])
}
_WEEKDAY = re.compile(r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(?:st|nd|rd|th)\b")
_EPOCH = date(1970, 1, 1).toordinal()


def parse_dates(texts: list[str], column: str, order: str | None, usual_order: str | None = None) -> Floats:
    """Days since 1970 for distinct dates, NaN where unreadable. `usual_order` is the vendor's habit."""
    if order is not None and order not in ORDERS:
        raise DataError(f"The order of dates is one of {', '.join(ORDERS)}, as in {option('date_order', 'dmy')}.")
    readings = np.array([_readings(text) for text in texts]).reshape(-1, len(ORDERS)).T
    days = dict(zip(ORDERS, readings, strict=True))
    readable = ~np.isnan(readings).all(axis=0)
    failures = {name: readable & np.isnan(values) for name, values in days.items()}
    if order is not None:
        if failures[order].any():
            raise DataError(f"In column {column!r}, {texts[failures[order].argmax()]!r} is not in {order} order.")
        return days[order]
    possible = [name for name in ORDERS if not failures[name].any()]
    if not possible:
        raise DataError(
            f"Column {column!r} mixes orders of day and month: it has both {texts[failures['dmy'].argmax()]!r} and "
            f"{texts[failures['mdy'].argmax()]!r}. A spreadsheet may have altered some dates; export the file again."
        )
    if all(np.array_equal(days[name], days[possible[0]], equal_nan=True) for name in possible):
        return days[possible[0]]
    spans = {name: np.ptp(days[name][readable]) for name in possible}
    # Any two-digit year could also be a day. The wrong reading scatters a track over decades.
    if spans.get("ymd", 0) > 10 * min(spans.values()):
        possible.remove("ymd")
    if len(possible) == 1:
        return days[possible[0]]
    if usual_order in possible and 10 * spans[usual_order] < sorted(spans.values())[1]:
        return days[usual_order]
    first, second = possible[:2]
    at = int((readable & (days[first] != days[second])).argmax())
    choices = [
        f"{option('date_order', name)} for {date.fromordinal(int(days[name][at]) + _EPOCH):%d %B %Y}"
        for name in possible
    ]
    raise DataError(
        f"The dates in column {column!r} can be read in more than one order. "
        f"For {texts[at]!r}, use {' or '.join(choices)}."
    )


def _readings(text: str) -> list[float]:
    """The day under each of the orders. A date that shows its own order reads the same under all."""
    text = _WEEKDAY.sub("", text.lower())
    parts = re.findall(r"\d+|[^\W\d_]+", re.sub(r"^\s*(\d{4})(\d\d)(\d\d)\s*$", r"\1-\2-\3", text))
    if len(parts) == 2 and len(parts[0]) == 4 and parts[0].isdigit():
        parts.append("1")  # A monthly series.
    if len(parts) != 3:
        return [np.nan] * 3
    if len(parts[0]) == 4 and parts[0].isdigit():
        return [_day(parts, "ymd")] * 3
    if parts[0] in _MONTHS:
        return [_day(parts, "mdy")] * 3
    # No country writes the month first between dots.
    if parts[1] in _MONTHS or (len(parts[2]) == 4 and text.count(".") == 2):
        return [_day(parts, "dmy")] * 3
    return [_day(parts, order) for order in ORDERS]


def _day(parts: list[str], order: str) -> float:
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2 or (order == "mdy" and day in _MONTHS):
        return np.nan
    try:
        century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
        return date(int(year) + century, _MONTHS.get(month) or int(month), int(day)).toordinal() - _EPOCH
    except (ValueError, OverflowError):
        return np.nan
