"""The smallest region that holds a share of some points on a plane, at whatever scale they are gathered."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from contourpy import contour_generator
from scipy.ndimage import gaussian_filter, map_coordinates

from movestate.common.arrays import Complexes, Floats, Integers
from movestate.results.timeline import quantiles

_PAD = 4
_MOST_CELLS = 4_000_000
_FIRST_CELLS, _HALVINGS = 48, 20
_GAIN = 0.99
_LOWEST = 1e-9
_SMOOTH_CELLS = 1000
"""A region of fewer cells may owe its area to how it lies on the grid."""


class _Density(NamedTuple):
    """On a grid that leaves out empty rows and columns, so that distant haunts can each have small cells."""

    x: Floats
    y: Floats
    values: Floats

    @classmethod
    def of(cls, points: Complexes, cell: float) -> "_Density | None":
        cells = [np.round(axis / cell).astype(np.int64) for axis in (points.real, points.imag)]
        x, y = (np.unique(np.add.outer(np.unique(each), np.arange(-_PAD, _PAD + 1))) for each in cells)
        if len(x) * len(y) > _MOST_CELLS:
            return None
        counts = np.bincount(y.searchsorted(cells[1]) * len(x) + x.searchsorted(cells[0]), minlength=len(x) * len(y))
        return cls(x * cell, y * cell, gaussian_filter(counts.reshape(len(y), -1).astype(float), 1, radius=_PAD - 1))

    def at(self, points: Complexes) -> Floats:
        places = [
            np.interp(each, axis, np.arange(len(axis))) for each, axis in ((points.imag, self.y), (points.real, self.x))
        ]
        return np.asarray(map_coordinates(self.values, places, order=1))

    def above(self, height: float) -> Any:
        filled: Any = contour_generator(self.x, self.y, self.values, fill_type="OuterOffset").filled(height, np.inf)
        rings = [np.split(outline, offsets[1:-1]) for outline, offsets in zip(*filled, strict=True)]
        return shapely.MultiPolygon([(shell, holes) for shell, *holes in rings])


class Contour(NamedTuple):
    shape: Any
    cell: float
    density: _Density | None = None
    """None where the points are too few to shape more than a box."""

    def limits(self, points: Complexes, draws: Integers, share: float, level: float) -> list[Any]:
        """The contours of the same map between which lies the one that holds `share` of a path's points."""
        if self.density is None:
            return [self.shape, self.shape]
        heights = pd.Series(self.density.at(points)).groupby(draws).quantile(1 - share).to_numpy()
        ends = quantiles(heights[:, None], [(1 + level) / 2, (1 - level) / 2])[:, 0]
        return [self.density.above(max(height, _LOWEST)) for height in ends]


def contour(shaping: Complexes, judging: Complexes, share: float) -> Contour:
    """A region shaped by one sample that holds `share` of another, so that it is not fitted to chance.

    Cells are halved for as long as that makes the region smaller.
    """
    both = np.concatenate([shaping, judging])
    cell = max(np.ptp(both.real), np.ptp(both.imag), 1e-6) / _FIRST_CELLS
    wanted = max(1, round(share * len(judging)))
    best = Contour(shapely.box(both.real.min(), both.imag.min(), both.real.max(), both.imag.max()), cell)
    for _ in range(_HALVINGS):
        if wanted > len(judging) or (density := _Density.of(shaping, cell)) is None:
            break
        heights = density.at(judging)
        if (height := np.partition(heights, -wanted)[-wanted]) == 0:
            break
        shape = density.above(height)
        if shape.area < _GAIN * best.shape.area:
            best = Contour(shape, cell, density)
        elif shape.area > _SMOOTH_CELLS * cell**2:
            break
        shaping, judging, cell = shaping[density.at(shaping) > height / 20], judging[heights > height / 20], cell / 2
    return best
