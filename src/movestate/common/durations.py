"""Durations as users write and read them."""

import re
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from movestate.common.errors import DataError
from movestate.common.wording import option

_SECONDS = {
    unit: seconds
    for units, seconds in {
        "ms": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86400,
        "w week weeks": 604800,
    }.items()
    for unit in units.split()
}
_TERM = r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*"
_LONGEST = 3e8


def parse_interval(value: Any, name: str = "interval") -> pd.Timedelta:
    """A positive duration from text such as "90s", "2min", "1h 30min" or "1d", or from a timedelta."""
    seconds = np.nan
    if isinstance(value, timedelta | np.timedelta64):
        seconds = pd.Timedelta(value).total_seconds()
    elif isinstance(value, str) and re.fullmatch(f"(?:{_TERM})+", value.lower()):
        seconds = sum(float(n) * _SECONDS.get(unit, np.nan) for n, unit in re.findall(_TERM, value.lower()))
    if not 0.001 <= seconds <= _LONGEST:
        raise DataError(f"{value!r} is not a usable duration. Give a number and a unit, as in {option(name, '30min')}.")
    return pd.Timedelta(milliseconds=round(seconds * 1000))


def format_interval(interval: pd.Timedelta | float) -> str:
    """A duration, or a number of seconds, as text that `parse_interval` reads."""
    seconds = interval.total_seconds() if isinstance(interval, timedelta) else float(interval)
    unit = next((unit for unit in ("d", "h", "min") if seconds and seconds % _SECONDS[unit] == 0), "s")
    return f"{round(seconds / _SECONDS[unit], 3):.10g}{unit}"


def round_interval(seconds: float, within: float = 0.03) -> float:
    """The roundest duration that lies within a share of this one."""
    for unit in (86400, 43200, 3600, 1800, 600, 300, 60, 30, 10, 5, 1, 0.1, 0.01):
        count = round(seconds / unit)
        # Some multiple of half an hour is near any long duration, so a large count of one must be nearly exact.
        allowed = min(within * seconds, unit / 10 if unit > 60 and count > 12 else np.inf)
        if abs(count * unit - seconds) <= allowed:
            return round(float(count * unit), 3)
    return max(round(seconds, 3), 0.001)
