"""Each fix's error as a sum of parts, so that the size of each kind of part can be estimated."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from movestate.arrays import Floats, Integers
from movestate.errors import DataError
from movestate.walk.fixes import numbers

# The standard deviation of the logarithm of each factor's prior. Its median is 1.
_FACTOR_SPREAD = {"class": 1.0, "ellipse_major": 1.0, "ellipse_minor": 1.0, "gps": 1.0, "unstated": 2.0}
# Smaller scales, relative to the animal's steps, would cost the likelihood all its digits.
_FINEST = 1e-5


@dataclass(frozen=True)
class FixErrors:
    axes: Floats  # [fixes, parts] each part is normal along this vector, east + i north
    part_factor: Integers  # [fixes, parts] counted from 1; 0 is a factor fixed at one
    factor_names: list[str]
    unstated_scale: float  # stands in for the scale of fixes that state none

    @classmethod
    def of(cls, fixes: pd.DataFrame, typical_step: float) -> "FixErrors":
        x, y, correlation = (numbers(fixes, name) for name in ("x_scale", "y_scale", "xy_correlation"))
        model = fixes.get("error_model", pd.Series("given", fixes.index)).astype(object).to_numpy()
        unstated = np.isnan(x) | np.isnan(y)
        x, y = (np.where(unstated, typical_step / 10, scale) for scale in (x, y))
        correlation = np.where(unstated, 0.0, np.nan_to_num(correlation))
        if not np.all((x >= 0) & (y >= 0) & np.isfinite(x + y) & (np.abs(correlation) <= 1)):
            raise DataError(
                "`x_scale` and `y_scale` must be finite and not negative, and `xy_correlation` within ±1."
            )
        # The principal axes of the scale matrix.
        skew = (x**2 - y**2) / 2 + 1j * correlation * x * y
        variances = (x**2 + y**2)[:, None] / 2 + np.abs(skew)[:, None] * [1, -1]
        lengths = np.sqrt(np.maximum(variances, (_FINEST * typical_step) ** 2))
        axes = lengths * np.exp(0.5j * np.angle(skew))[:, None] * [1, 1j]

        kind = np.where(unstated, "unstated", pd.Series(model).fillna("given").to_numpy(str))[:, None]
        kinds = np.where(kind == "ellipse", ["ellipse_major", "ellipse_minor"], kind)
        names = [name for name in _FACTOR_SPREAD if (kinds == name).any()]
        part_factor = np.zeros(kinds.shape, np.int32)
        for number, name in enumerate(names, start=1):
            part_factor[kinds == name] = number
        return cls(axes, part_factor, names, typical_step / 10)

    @property
    def prior_spreads(self) -> list[float]:
        return [_FACTOR_SPREAD[name] for name in self.factor_names]

    @property
    def notes(self) -> list[str]:
        if "unstated" not in self.factor_names:
            return []
        count = np.sum(self.part_factor[:, 0] == 1 + self.factor_names.index("unstated"))
        return [f"One error scale was estimated for the fixes that state none ({count:,})."]

    def unit_of(self, name: str) -> float:
        """What a factor is multiplied by for users: most are reported as they are, one as a distance."""
        return self.unstated_scale if name == "unstated" else 1.0

    def parts(self, east: Floats) -> Floats:
        """[fixes, parts, 3]: xx, xy and yy on a plane where `east` points east at each fix."""
        axes = self.axes * east[:, None]
        return np.stack([axes.real**2, axes.real * axes.imag, axes.imag**2], axis=-1)
