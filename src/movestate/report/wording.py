"""Numbers as a reader wants them."""

from typing import Any

import numpy as np
import pandas as pd

from movestate.common.wording import joined

_TIME_UNITS = {"days": 86400, "h": 3600, "min": 60, "s": 1}


def number(value: float, digits: int = 3) -> str:
    """To some significant digits, with no exponent unless it is extreme."""
    if not np.isfinite(value):
        return {np.inf: "∞", -np.inf: "−∞"}.get(value, "")
    if value and not 1e-5 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}".replace("-", "−")
    decimals = max(0, digits - 1 - int(np.floor(np.log10(abs(float(f"{value:.{digits}g}")))))) if value else 0
    return f"{value:,.{decimals}f}".replace("-", "−")


def with_interval(row: Any) -> str:
    """A parameter's estimate and interval, with enough digits to tell them apart."""
    if getattr(row, "note", "") == "fixed":
        return f"{number(row.estimate)} (fixed)"
    if np.isnan(row.lower + row.upper) and not np.isinf(row.lower):
        return f"{number(row.estimate)} (no interval)"
    width = row.upper - row.lower
    digits = int(np.clip(2 + np.log10(abs(row.estimate) / width), 3, 8)) if row.estimate and 0 < width < np.inf else 3
    # A chance of 1e-19 is 0 beside its interval.
    least = 1e-6 * width if np.isfinite(width) else 0
    estimate, lower, upper = (number(v if abs(v) >= least else 0, digits) for v in (row.estimate, row.lower, row.upper))
    return f"{estimate} ({lower} to {upper})"


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    share = round(share, 9)
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def share_with_interval(share: float, lower: float, upper: float, of: str = "") -> str:
    if percent(lower) == percent(upper) and f"{lower:.1%}" != f"{upper:.1%}" and 0.005 <= lower < upper < 0.995:
        return f"{share:.1%}{of} ({100 * lower:.1f}–{upper:.1%})"
    interval = f" ({percent(lower).removesuffix('%')}–{percent(upper)})" if percent(lower) != percent(upper) else ""
    return f"{percent(share)}{of}{interval}"


def duration(seconds: float, *limits: float) -> str:
    """In the unit that suits it, with any limits in brackets."""
    unit = next((unit for unit, size in _TIME_UNITS.items() if seconds >= (2 if unit == "days" else 1) * size), "s")
    value, *ends = (number(each / _TIME_UNITS[unit], 2).removesuffix(".0") for each in (seconds, *limits))
    return f"{value}\u00a0{unit}" + (f" ({'–'.join(ends)})" if len(set(ends)) > 1 else "")


def length(value: float, unit: str, digits: int = 2) -> str:
    value, unit = (1000 * value, "m") if unit == "km" and value < 1 else (value, unit)
    return f"{number(value, digits)}\u00a0{unit}".strip()


def moment(time: Any) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if isinstance(time, pd.Timestamp) else f"{time:,.10g}"


def tried(sizes: list[int]) -> str:
    unbroken = len(sizes) > 2 and sizes[-1] - sizes[0] == len(sizes) - 1
    return f"{sizes[0]} to {sizes[-1]}" if unbroken else joined(list(map(str, sizes)))


def period(table: pd.DataFrame) -> str:
    """Such as ", from 1 May 2024 to 30 May 2024", or nothing where there are no dates."""
    if not pd.api.types.is_datetime64_any_dtype(table.get("time")):
        return ""
    first, last = (f"{time.day} {time:%B %Y}" for time in (table["time"].min(), table["time"].max()))
    return f", on {first}" if first == last else f", from {first} to {last}"
