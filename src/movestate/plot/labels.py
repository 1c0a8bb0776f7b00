"""What columns are called on an axis, with their units."""

from collections.abc import Mapping

import pandas as pd

Units = Mapping[str, str] | None
"""The unit of any column, as in `{"step": "m", "temperature": "°C"}`."""

_NAMES = {
    "step": "Step length",
    "angle": "Turning angle",
    "solar_hour": "Local solar time",
    "utc_hour": "Time of day",
    "day_of_year": "Day of the year",
    "id": "Animal",
    "dwell": "Length of stay",
    "east": "East",
    "north": "North",
    "lon": "Longitude",
    "lat": "Latitude",
}
_UNITS = {"angle": "radians", "solar_hour": "h", "utc_hour": "h, UTC", "lon": "°", "lat": "°"}


def unit_of(column: str, data: pd.DataFrame, units: Units) -> str:
    known = _UNITS | dict(units or {})
    if "lon" in data:
        # A label cannot make these steps anything else.
        known["step"] = "km"
    elif "x" in data and "y" in data:
        known = dict.fromkeys(["step", "x", "y"], known.get("step", "map units")) | known
    return known.get(column, "")


def name_of(column: str) -> str:
    return _NAMES.get(column, str(column))


def label(column: str, data: pd.DataFrame, units: Units = None) -> str:
    unit = unit_of(column, data, units)
    return name_of(column) + f" ({unit})" * bool(unit)


def numbered(n_states: int) -> list[str]:
    return [f"State {state}" for state in range(1, n_states + 1)]


def shorten(name: object, length: int = 28) -> str:
    """A name from the user's file on one line, cut in the middle so that it cannot crowd out its panel."""
    text = " ".join("".join(c if c.isprintable() else " " for c in str(name)).split())
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-length // 2 + 1 :]}"
