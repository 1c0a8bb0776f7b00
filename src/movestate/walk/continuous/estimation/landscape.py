"""The likelihood as the search and the intervals see it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.inference.climbing import Ends, climb
from movestate.inference.curvature import Curvature
from movestate.inference.objective import Evaluation
from movestate.inference.search import Fault, Optimum
from movestate.walk.continuous.estimation.likelihood import Likelihood
from movestate.walk.continuous.estimation.soundness import fault_of

_STIFFNESS = 25.0
# Rounding spoils a gradient from a smaller nudge, and spoils the differences of gradients from the first.
_NUDGE, _WIDE_NUDGE = 1e-5, 5e-4
_STRETCH = 400
# A gain so small moves no estimate by a twentieth of its standard error.
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class WalkLandscape:
    likelihood: Likelihood
    batch_size: int = 1
    rounds: int | None = None

    @property
    def n_rows(self) -> int:
        return len(self.likelihood.nodes.clock)

    @property
    def description(self) -> str:
        return f"Fitting a {self.likelihood.structure.n_states}-state walk"

    def sample(self, n_rows: int, rng: np.random.Generator) -> Self:
        """Stretches spread evenly over all the tracks."""
        nodes, n_stretches = self.likelihood.nodes, max(1, n_rows // _STRETCH)
        fixes = np.flatnonzero(nodes.course.fix >= 0)
        wanted = (np.arange(n_stretches) + rng.random(n_stretches)) * (self.n_rows - _STRETCH) / n_stretches
        kept = np.unique(fixes[np.searchsorted(fixes, wanted)][:, None] + np.arange(_STRETCH))
        return replace(self, likelihood=replace(self.likelihood, nodes=nodes.taking(kept[kept < self.n_rows])))

    def heights(self, theta: Floats) -> Floats:
        return np.asarray(self.likelihood.values(theta) - _STIFFNESS / 2 * np.sum(self._beyond(theta) ** 2, axis=1))

    def maximise(self, starts: Floats) -> Ends:
        return climb(self._objective, starts, self.rounds, tolerance=_TOLERANCE)

    def end_from(self, start: Floats) -> Optimum:
        theta, value, converged = self.maximise(start[None])
        end = Optimum(theta[0], float(value[0]), 1, bool(converged[0]))
        end.theta, end.fault = self.judge(end)
        return end

    def judge(self, optimum: Optimum) -> tuple[Floats, Fault | None]:
        theta = self.likelihood.structure.ordered(optimum.theta)
        if not np.isfinite(optimum.value):
            return theta, Fault("impossible", "the likelihood is not finite")
        return theta, fault_of(self.likelihood, theta)

    def curvature(self, theta: Floats) -> Curvature:
        """A wall counts only where the estimate leans on it, so that the data set the other boundaries."""
        likelihood, centre = self.likelihood, theta
        found = likelihood.evaluate(np.vstack([theta, theta + _WIDE_NUDGE * np.eye(len(theta))]), _WIDE_NUDGE)
        bending = (found.gradient[0] - found.gradient[1:]) / _WIDE_NUDGE
        precision = _STIFFNESS * (self._beyond(theta) != 0)

        def objective(theta: Floats, information: bool = False) -> Evaluation:
            # Slopes are asked for a hair's breadth apart, where those of the filter would differ only by rounding.
            slopes = (centre - theta) @ (bending + bending.T) / 2
            return Evaluation(likelihood.values(theta), slopes, found.information[:1]).penalised(
                theta - centre, precision
            )

        return Curvature.at(objective, theta)

    def _beyond(self, theta: Floats) -> Floats:
        return np.asarray(theta - np.clip(theta, *self.likelihood.structure.walls))

    def _objective(self, theta: Floats, starts: Integers, information: bool) -> Evaluation:
        found, beyond = self.likelihood.evaluate(theta, _NUDGE), self._beyond(theta)
        walls = _STIFFNESS * (beyond != 0)[:, None] * np.eye(theta.shape[1])
        value = found.value - _STIFFNESS / 2 * np.sum(beyond**2, axis=1)
        return Evaluation(value, found.gradient - _STIFFNESS * beyond, found.information + walls)
