"""The stretches of time that a sequence of states describes, and the limits of what is drawn over them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.errors import MovestateError

HOUR = 3_600_000_000
"""In microseconds."""
MAX_DRAWS = 100_000


class Timeline(NamedTuple):
    """Rows in order of animal and time. Each has one state from its `start` to its `end`."""

    ids: pd.Series
    start: Any
    """Microseconds since 1970 UTC if `dated`, or else any increasing numbers."""
    end: Any
    opens: Booleans
    """The rows that do not follow on from the one before: the first of each animal or segment."""
    dated: bool = True

    @property
    def unit(self) -> int:
        """That of `lengths`, on the scale of `start` and `end`."""
        return HOUR if self.dated else 1

    @property
    def lengths(self) -> Floats:
        """In hours if `dated`."""
        return np.asarray((self.end - self.start) / self.unit)


def run_starts(states: Integers, opens: Booleans) -> Integers:
    """The rows that open a stretch, as the first must, or that differ from the one before."""
    starts = opens.copy()
    starts[1:] |= states[1:] != states[:-1]
    return np.flatnonzero(starts)


def microseconds(times: pd.Series) -> Any:
    return times.to_numpy("M8[us]").view(np.int64)


def instants(times: Any) -> pd.Series:
    """The inverse of `microseconds`."""
    return pd.Series(np.asarray(times).astype("M8[us]")).dt.tz_localize("UTC")


def check_drawing(level: float, draws: int | None) -> None:
    if not 0 < level < 1:
        raise MovestateError(f"The level of an interval must lie between 0 and 1, not {level}.")
    if draws is not None and not (isinstance(draws, int | np.integer) and 20 <= draws <= MAX_DRAWS):
        raise MovestateError(f"draws must be a whole number from 20 to {MAX_DRAWS:,}, not {draws!r}.")


def quantiles(drawn: Floats, shares: list[float]) -> Floats:
    """Down each column, skipping NaN. A further draw falls below each with the chance that its share states."""
    ordered, counts = np.sort(drawn, axis=0), (~np.isnan(drawn)).sum(axis=0)
    places = np.clip(np.multiply.outer(shares, counts + 1) - 1, 0, np.maximum(counts - 1, 0))
    below, above = (np.take_along_axis(ordered, near(places).astype(int), 0) for near in (np.floor, np.ceil))
    return np.asarray(below + places % 1 * (above - below))


def with_limits(name: str, estimate: Floats, drawn: Floats, level: float) -> dict[str, Floats]:
    """An estimate and the equal-tailed limits of its draws, [draws, estimates], which always hold it."""
    lower, upper = quantiles(drawn, [(1 - level) / 2, (1 + level) / 2])
    return {name: estimate, f"{name}_lower": np.fmin(lower, estimate), f"{name}_upper": np.fmax(upper, estimate)}
