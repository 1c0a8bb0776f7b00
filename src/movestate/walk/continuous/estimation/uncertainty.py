"""How far the parameters could be from their estimate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from movestate.common.arrays import Floats
from movestate.inference.curvature import Curvature
from movestate.walk.continuous.estimation.landscape import WalkLandscape

# Two standard errors should cost 2 in log-likelihood. Along a shorter axis they nearly do.
_MOST_FALL, _SHORT, _LONGEST = 3.0, 0.15, 2.0
_SHRINK, _TRIES = 0.7, 12


@dataclass(frozen=True)
class Uncertainty:
    curvature: Curvature
    sides: Floats
    """[2, axes, P] one standard error each way along each axis, cut short where the likelihood falls faster than
    its curvature says. It does so near a boundary, where a normal draw could make a resting animal run."""

    @classmethod
    def at(cls, landscape: WalkLandscape, theta: Floats) -> Self:
        curvature = landscape.curvature(theta)
        axes = np.vstack([curvature.axes, curvature.flats])
        reach = np.abs(axes).max(axis=1, keepdims=True, initial=0)
        sides = np.vstack([axes, -axes]) * np.tile(np.minimum(1, _LONGEST / reach), (2, 1))
        doubtful = np.flatnonzero(np.tile(reach[:, 0], 2) > _SHORT)
        for _ in range(_TRIES):
            if len(doubtful):
                values = landscape.likelihood.values(np.vstack([theta, theta + 2 * sides[doubtful]]))
                doubtful = doubtful[~(values[0] - values[1:] < _MOST_FALL)]
                sides[doubtful] *= _SHRINK
        return cls(curvature, sides.reshape(2, *axes.shape))

    @property
    def steps(self) -> Floats:
        """[directions, P] independent errors of one standard deviation, each on its shorter side."""
        shorter = np.abs(self.sides).sum(axis=2).argmin(axis=0)
        return np.vstack([self.sides[shorter, np.arange(len(shorter))], self.curvature.edges_at(1.0)])

    def draw(self, rng: np.random.Generator) -> Floats:
        """A plausible error in theta, [P]."""
        normal = rng.normal(size=self.sides.shape[1])
        error = normal.clip(0) @ self.sides[0] - normal.clip(None, 0) @ self.sides[1]
        for edge in range(len(self.curvature.edges)):
            error += self.curvature.edges_at(abs(rng.normal()) + 1e-9)[edge]
        return np.asarray(error)
