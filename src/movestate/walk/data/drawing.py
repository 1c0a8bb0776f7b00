"""What a fitted walk must supply, for every derived number to follow."""

from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from movestate.common.arrays import Floats, Integers


class DrawnPaths(NamedTuple):
    """Each [draws, times]."""

    x: Floats
    """Longitudes in [-180, 180), or planar x."""
    y: Floats
    states: Integers
    """From 0, with -1 for none."""


class PathSource(Protocol):
    @property
    def n_states(self) -> int: ...

    @property
    def fixes(self) -> pd.DataFrame:
        """Those that were used, by `id` and `time` (UTC), with `lon` and `lat` or `x` and `y`, and other columns."""

    @property
    def nodes(self) -> pd.DataFrame:
        """`id`, `segment` and `time`, in that order, of the moments at which the model follows position and state.

        A segment lasts from its first node to its last, and nothing is known between segments.
        """

    def draw(self, at: pd.DataFrame, n: int, rng: np.random.Generator) -> DrawnPaths:
        """`n` whole paths given the data, each under its own plausible parameters.

        `at` has `id`, `segment` and `time`, lies within the segments of `nodes`, in their order, and may repeat.
        """

    def draw_states(self, at: pd.DataFrame, n: int, rng: np.random.Generator) -> Integers:
        """As `draw`, for when only the states are needed."""
