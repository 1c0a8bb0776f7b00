"""What is stated about each fix's error, and which of its sizes are estimated.

Along each principal axis, an error's scale is √((factor × stated scale)² + scatter²). The user's own scales, and
those of `locate`, stand as given. Argos needs more:

- Its ellipses are too long and too thin, and even the best fixes are off by a `scatter` that they do not state.
- Its filter moves a class B fix only part of the way from the fix before towards the animal. The share that
  it keeps, the `carry_over`, is largest along the ellipse. Ignoring it would count one error many times.
- Neighbouring fixes also share an error, which only other kinds of fix could reveal. It is taken to be as large
  as the scatter, and moves whole paths: see `add_shared_error`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Floats, Integers
from movestate.common.errors import DataError
from movestate.common.wording import counted
from movestate.tracks.argos import is_argos
from movestate.walk.data.fixes import numbers
from movestate.walk.switching.grid import Grid
from movestate.walk.switching.guide import Guide
from movestate.walk.switching.problem import ARCSINE_BETA, NORMAL, Observations

_FACTORS = ["class_factor", "major_factor", "minor_factor", "gps_factor"]
_SIZES = ["zero", "one", *_FACTORS, "unstated_scale", "scatter", "carry_over"]
_SCATTER = 0.3  # km, the median of its prior
# Smaller scales, relative to the animal's steps, would cost the likelihood all its digits.
_FINEST = 1e-5


@dataclass(frozen=True)
class FixErrors:
    major_axis: Floats  # [fixes] a unit vector, east + i north
    lengths: Floats  # [fixes, 2]
    argos: Booleans  # [fixes]
    size_of: Integers  # [fixes, 4] as in `Observations`
    names: list[str]  # of the estimated sizes
    typical_step: float

    @classmethod
    def of(cls, fixes: pd.DataFrame, typical_step: float) -> "FixErrors":
        x, y, correlation = (numbers(fixes, name) for name in ("x_scale", "y_scale", "xy_correlation"))
        unstated = np.isnan(x) | np.isnan(y)
        x, y = (np.where(unstated, 1.0, scale) for scale in (x, y))
        correlation = np.where(unstated, 0.0, np.nan_to_num(correlation))
        if not np.all((x >= 0) & (y >= 0) & np.isfinite(x + y) & (np.abs(correlation) <= 1)):
            raise DataError("`x_scale` and `y_scale` must be finite and not negative, and `xy_correlation` within ±1.")
        skew = (x**2 - y**2) / 2 + 1j * correlation * x * y
        variances = (x**2 + y**2)[:, None] / 2 + np.abs(skew)[:, None] * [1, -1]
        lengths = np.sqrt(np.maximum(variances, (_FINEST * typical_step * ~unstated[:, None]) ** 2))

        model = np.where(unstated, "unstated", _text(fixes, "error_model"))
        argos = is_argos(fixes) & ~unstated
        sizes = np.tile([1, 1, 0, 0], (len(fixes), 1))
        sizes[model == "class", :2] = _SIZES.index("class_factor")
        sizes[model == "ellipse", :2] = _SIZES.index("major_factor"), _SIZES.index("minor_factor")
        sizes[model == "gps", :2] = _SIZES.index("gps_factor")
        sizes[unstated, :2] = _SIZES.index("unstated_scale")
        sizes[argos, 2] = _SIZES.index("scatter")
        sizes[argos & (_text(fixes, "argos_class") == "B"), 3] = _SIZES.index("carry_over")
        used = np.union1d([0, 1], sizes)
        names = [_SIZES[size] for size in used[2:]]
        return cls(np.exp(0.5j * np.angle(skew)), lengths, argos, np.searchsorted(used, sizes), names, typical_step)

    @property
    def notes(self) -> list[str]:
        if "unstated_scale" not in self.names:
            return []
        count = int(np.sum(self.size_of[:, 0] == 2 + self.names.index("unstated_scale")))
        return [f"No error is stated for {counted(count, 'fix')}, so one scale was estimated for all of them."]

    def prior(self, name: str) -> tuple[int, tuple[float, float]]:
        """Its kind and shape: beta for the carry-over, log-normal for the rest."""
        if name == "carry_over":
            return ARCSINE_BETA, (1, 1)
        median, spread = {"scatter": (_SCATTER, 1), "unstated_scale": (self.typical_step / 10, 2)}.get(name, (1, 1))
        return NORMAL, (np.log(median), spread)

    def observations(self, grid: Grid, guide: Guide, points: Floats, df: float) -> Observations:
        offset, east = guide.locate(grid, points)
        before = self.fix_before(grid)
        follows = before != np.arange(len(before))
        return Observations(
            grid.node,
            np.searchsorted(grid.node, np.arange(grid.n_nodes + 1)),
            grid.share,
            offset,
            self.major_axis * east,
            self.lengths,
            -guide.surface.offset(points, points[before]) / self.major_axis,
            self.roundness,
            self.size_of * np.where(follows[:, None], 1, [1, 1, 1, 0]),
            df,
        )

    @property
    def roundness(self) -> Floats:
        return np.cbrt(self.lengths[:, 1] / self.lengths[:, 0])

    def fix_before(self, grid: Grid) -> Integers:
        """For each Argos fix, the one before it in its segment. Fixes that have none get themselves."""
        before, rows = np.arange(len(self.argos)), np.flatnonzero(self.argos)
        together = np.diff(grid.segment_of_fix[rows]) == 0
        before[rows[1:][together]] = rows[:-1][together]
        return before


def _text(fixes: pd.DataFrame, column: str) -> Floats:
    return np.asarray(fixes[column].to_numpy(str) if column in fixes else np.full(len(fixes), ""))
