"""How far the parameters could be from their estimate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from movestate.common.arrays import Floats
from movestate.inference.curvature import Curvature
from movestate.walk.continuous.estimation.landscape import WalkLandscape

# The furthest draw, in standard errors, should cost 4.5 in log-likelihood. Along a short axis it nearly does.
_FURTHEST, _MOST_FALL, _SHORT, _LONGEST = 3.0, 7.0, 0.15, 2.0
_SHRINK, _TRIES = 0.7, 12


@dataclass(frozen=True)
class Uncertainty:
    curvature: Curvature
    sides: Floats
    """[2, directions, P] one standard error each way, cut short where the likelihood falls faster than its curvature
    says. It does so near a boundary, where a normal draw could make a resting animal run."""

    @classmethod
    def at(cls, landscape: WalkLandscape, theta: Floats) -> Self:
        curvature, structure = landscape.curvature(theta), landscape.likelihood.structure
        axes = np.vstack([curvature.axes, curvature.flats])
        axes *= np.minimum(1, _LONGEST / np.abs(axes).max(axis=1, keepdims=True, initial=0))
        sides = np.vstack([axes, curvature.edges / _FURTHEST, -axes, 0 * curvature.edges])
        doubtful = np.flatnonzero(np.abs(sides).max(axis=1) > _SHORT)
        for _ in range(_TRIES):
            if len(doubtful):
                values = landscape.heights(structure.near(theta, np.vstack([0 * theta, _FURTHEST * sides[doubtful]])))
                doubtful = doubtful[~(values[0] - values[1:] < _MOST_FALL)]
                sides[doubtful] *= _SHRINK
        return cls(curvature, sides.reshape(2, -1, len(theta)))

    @property
    def steps(self) -> Floats:
        """[directions, P] independent errors of one standard deviation."""
        return np.asarray(self.sides[0])

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """[n, P] plausible errors in theta."""
        normal = rng.normal(size=(n, self.sides.shape[1]))
        return np.asarray(normal.clip(0, _FURTHEST) @ self.sides[0] - normal.clip(-_FURTHEST, 0) @ self.sides[1])
