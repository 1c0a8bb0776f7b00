"""Which estimated sizes make up the error of each fix.

Along each principal axis, an error's scale is √((factor × stated scale^power)² + rounding²). Argos overstates how
much its fixes differ in quality, which a power below 1 puts right.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.geo.guide import Guide
from movestate.geo.surfaces import Plane
from movestate.walk.continuous.kernels import arrays
from movestate.walk.data.fix_errors import FixErrors
from movestate.walk.data.fixes import numbers

# A smaller error, relative to the animal's steps, would cost the likelihood its digits.
_FINEST = 1e-4


class Kind(NamedTuple):
    """The parameters in one kind of error. A factor or power with no name is 1, and any other size is 0."""

    major: str = ""
    minor: str = ""
    power: str = ""
    carry_over: str = ""
    tail: str = "tail"
    drifts: bool = False


_ARGOS = {"power": "argos_power", "tail": "argos_tail", "drifts": True}
KINDS = {
    "given": Kind(),
    "unstated": Kind("error_scale", "error_scale"),
    "gps": Kind("gps_factor", "gps_factor"),
    "class": Kind("class_factor", "class_factor", **_ARGOS),  # type: ignore[arg-type]
    "ellipse": Kind("major_factor", "minor_factor", **_ARGOS),  # type: ignore[arg-type]
}
_CLASS, _ELLIPSE = (list(KINDS).index(name) for name in ("class", "ellipse"))
_FEWEST = 30


@dataclass(frozen=True)
class Errors:
    columns: Floats
    """As `Course.fixes`."""
    kind: Integers
    """[fixes] the place in `kinds`."""
    kinds: list[Kind]
    floor: float
    """The least standard deviation of any error."""
    east: Complexes
    """[fixes] the unit vector of the plane that points east there."""

    @classmethod
    def of(cls, fixes: pd.DataFrame, points: Complexes, segment: Integers, guide: Guide, typical_step: float) -> Self:
        # No fix is exact, so an error that is stated as 0 is estimated like one that is not stated.
        exact = (numbers(fixes, "x_scale") == 0) & (numbers(fixes, "y_scale") == 0)
        if exact.any():
            fixes = fixes.assign(x_scale=fixes["x_scale"].mask(exact))
        stated = FixErrors.of(fixes, segment, typical_step)
        unstated = np.isnan(numbers(fixes, "x_scale") + numbers(fixes, "y_scale"))
        model = np.where(unstated, 1, 0)
        for place, name in enumerate(KINDS) if "error_model" in fixes else ():
            model[~unstated & (place > 1) & fixes["error_model"].isin([name]).to_numpy()] = place
        # A few fixes that lack their ellipse could not set a factor of their own.
        if np.sum(model == _CLASS) < min(_FEWEST, np.sum(model == _ELLIPSE)):
            model[model == _CLASS] = _ELLIPSE
        present, kind = np.unique(2 * model + (stated.size_of[:, 3] > 0), return_inverse=True)
        kinds = [list(KINDS.values())[code // 2]._replace(carry_over="carry_over" * int(code % 2)) for code in present]

        offset, east = guide.locate(points, np.arange(len(points)))
        columns = np.zeros((len(fixes), arrays.N_FIX_COLUMNS))
        pairs = {arrays.STEP: guide.step, arrays.OFFSET: offset, arrays.AXIS: stated.major_axis * east}
        if stated.argos.any():
            pairs[arrays.JUMP] = stated.jumps(guide.surface, points)
        for first, pair in pairs.items():
            columns[:, first], columns[:, first + 1] = pair.real, pair.imag
        lengths = np.where(unstated[:, None], _dilution(fixes)[:, None], stated.lengths)
        columns[:, arrays.LOG_LENGTHS : arrays.LOG_LENGTHS + 2] = np.log(lengths)
        columns[:, arrays.ROUNDNESS] = np.sqrt(stated.lengths[:, 1] / stated.lengths[:, 0])
        return cls(columns, kind, kinds, max(_rounding(guide.surface, points), _FINEST * typical_step), east)


def _dilution(fixes: pd.DataFrame) -> Floats:
    """Each fix's dilution of precision. One that has none counts as typical."""
    dop = numbers(fixes, "dop")
    known = (dop > 0) & np.isfinite(dop)
    return np.where(known, dop, np.median(dop[known]) if known.any() else 1.0)


def _rounding(surface: Plane, points: Complexes) -> float:
    """The standard deviation that writing the coordinates to so few decimals has added."""
    moves = np.diff(points[:: max(1, len(points) // 2000)]).view(float)
    for decimals in range(-3, 8):
        units = moves * 10.0**decimals
        if np.abs(units).max(initial=0) > 0.5 and np.all(np.abs(units - np.round(units)) < 1e-4):
            middle = 1j * np.clip(np.median(points.imag, keepdims=True), -80, 80)
            return float(np.abs(surface.offset(middle, middle + (1 + 1j) * 10.0**-decimals))[0] / np.sqrt(24))
    return 0.0
