"""Numbers as a reader wants them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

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
    """A parameter's estimate and interval, with enough digits to tell them apart, and only one place to wrap."""
    if getattr(row, "note", "") == "fixed":
        return f"{number(row.estimate)} (fixed)"
    width = row.upper - row.lower
    digits = int(np.clip(2 + np.log10(abs(row.estimate) / width), 3, 8)) if row.estimate and 0 < width < np.inf else 3
    estimate, lower, upper = (number(value, digits) for value in (row.estimate, row.lower, row.upper))
    return f"{estimate} ({lower}\u00a0to\u00a0{upper})"


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def share_of_time(share: float, lower: float, upper: float) -> str:
    interval = f" ({percent(lower).removesuffix('%')}–{percent(upper)})" if lower < upper else ""
    return f"{percent(share)} of the time{interval}"


def duration(seconds: float) -> str:
    unit = next((unit for unit, size in _TIME_UNITS.items() if seconds >= (2 if unit == "days" else 1) * size), "s")
    return f"{number(seconds / _TIME_UNITS[unit], 2).removesuffix('.0')} {unit}"


def joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def period(table: pd.DataFrame) -> str:
    """Such as ", from 1 May 2024 to 30 May 2024", or nothing where there are no dates."""
    if not pd.api.types.is_datetime64_any_dtype(table.get("time")):
        return ""
    first, last = (f"{time.day} {time:%B %Y}" for time in (table["time"].min(), table["time"].max()))
    return f", on {first}" if first == last else f", from {first} to {last}"
