"""What is stated about each fix's error, and which of its sizes are estimated.

Along each principal axis, an error's scale is √((factor × stated scale)² + scatter²). The user's own scales, and
those of `locate`, stand as given. Argos needs more:

- Its ellipses are too long and too thin, and even the best fixes are off by a `scatter` that they do not state.
- Its filter moves a class B fix only part of the way from the fix before towards the animal. The share that
  it keeps, the `carry_over`, is largest along the ellipse. Ignoring it would count one error many times.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from movestate.common.arrays import Booleans, Complexes, Floats, Integers
from movestate.common.errors import DataError
from movestate.common.wording import counted
from movestate.geo.surfaces import Plane
from movestate.tracks.argos import is_argos
from movestate.walk.data.fixes import numbers

_FACTORS = ["class_factor", "major_factor", "minor_factor", "gps_factor"]
_SIZES = ["zero", "one", *_FACTORS, "unstated_scale", "scatter", "carry_over"]
_SCATTER = 0.3  # km, the median of its prior
# Smaller scales, relative to the animal's steps, would cost the likelihood all its digits.
_FINEST = 1e-5


@dataclass(frozen=True)
class FixErrors:
    major_axis: Complexes  # [fixes] a unit vector, east + i north
    lengths: Floats  # [fixes, 2] the stated scales along and across it; 1 where none is stated
    argos: Booleans  # [fixes]
    before: Integers  # [fixes] the Argos fix before an Argos fix in its segment, or else the fix itself
    size_of: Integers  # [fixes, 4] the two factors, scatter and carry-over, as places in (0, 1, *the estimated sizes)
    names: list[str]  # of the estimated sizes
    typical_step: float

    @classmethod
    def of(cls, fixes: pd.DataFrame, segment: Integers, typical_step: float) -> "FixErrors":
        """`typical_step` is a usual distance between fixes. It sets the finest error, and a prior for unstated ones."""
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

        before, rows = np.arange(len(fixes)), np.flatnonzero(argos)
        together = np.diff(segment[rows]) == 0
        before[rows[1:][together]] = rows[:-1][together]
        sizes[before == np.arange(len(fixes)), 3] = 0
        axis = np.exp(0.5j * np.angle(skew))
        return cls(axis, lengths, argos, before, np.searchsorted(used, sizes), names, typical_step)

    @property
    def notes(self) -> list[str]:
        if "unstated_scale" not in self.names:
            return []
        count = int(np.sum(self.size_of[:, 0] == 2 + self.names.index("unstated_scale")))
        return [f"No error is stated for {counted(count, 'fix')}, so one scale was estimated for all of them."]

    def prior(self, name: str) -> tuple[float, float]:
        """The mean and standard deviation of the logarithm of any size but the carry-over, which is uniform."""
        median, spread = {"scatter": (_SCATTER, 1), "unstated_scale": (self.typical_step / 10, 2)}.get(name, (1, 1))
        return np.log(median), spread

    def jumps(self, surface: Plane, points: Complexes) -> Complexes:
        """From the Argos fix before to each fix, along + i across its ellipse."""
        return -surface.offset(points, points[self.before]) / self.major_axis

    @property
    def roundness(self) -> Floats:
        """The carry-over across the ellipse, relative to that along it."""
        return np.cbrt(self.lengths[:, 1] / self.lengths[:, 0])


def _text(fixes: pd.DataFrame, column: str) -> Floats:
    return np.asarray(fixes[column].to_numpy(str) if column in fixes else np.full(len(fixes), ""))
