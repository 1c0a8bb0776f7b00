"""Summaries of draws."""

from dataclasses import dataclass

import numpy as np

from movestate.common.arrays import Floats
from movestate.common.errors import ModelError

# From so many draws, an interval needs no allowance for their number.
_MANY_DRAWS = 400


@dataclass(frozen=True)
class Intervals:
    level: float
    kind: str  # "hdi" for highest density, "eti" for equal tails

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            raise ModelError(f"The level of an interval must lie between 0 and 1, not {self.level}.")
        if self.kind not in ("hdi", "eti"):
            raise ModelError(f'An interval is "hdi" (highest density) or "eti" (equal tails), not {self.kind!r}.')

    def summarise(self, draws: Floats) -> dict[str, Floats]:
        """The mean, median, lower and upper of each row of draws[quantities, draws]."""
        ordered = np.sort(draws, axis=1)
        rows, count = np.arange(len(ordered)), ordered.shape[1]
        # A span of k gaps holds a further draw with chance k / (count + 1), and the shortest holds a little less.
        allowance = (self.level + 0.5 + 2 * (self.kind == "hdi")) * (count < _MANY_DRAWS)
        span = min(int(self.level * count + allowance), count - 1)
        if self.kind == "hdi":
            first = np.argmin(ordered[:, span:] - ordered[:, : count - span], axis=1)
        else:
            first = np.full(len(rows), (count - 1 - span) // 2)
        return {
            "mean": ordered.mean(axis=1),
            "median": (ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2,
            "lower": ordered[rows, first],
            "upper": ordered[rows, first + span],
        }
