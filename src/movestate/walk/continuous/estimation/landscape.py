"""The likelihood as the search and the intervals see it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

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
        return np.asarray(self.likelihood.values(theta) - self._penalty(theta).cost)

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
        found, bending = likelihood.evaluate(theta[None], _WIDE_NUDGE), likelihood.bending(theta, _WIDE_NUDGE)
        precision = self._penalty(theta).bending

        def objective(theta: Floats, information: bool = False) -> Evaluation:
            # Slopes are asked for a hair's breadth apart, where those of the filter would differ only by rounding.
            slopes = (centre - theta) @ bending
            return Evaluation(likelihood.values(theta), slopes, found.information).penalised(theta - centre, precision)

        return Curvature.at(objective, theta)

    def _penalty(self, theta: Floats) -> "_Penalty":
        """Of lying beyond a wall, and of a persistence time that is shorter than the typical interval.

        The fixes show little of such a time but its product with the squared speed. On the log scale that ridge has
        no end, so the cost tends to what makes the time itself, and not its logarithm, equally likely anywhere.
        """
        structure = self.likelihood.structure
        beyond, short = theta - np.clip(theta, *structure.walls), np.zeros(theta.shape)
        structure.split(short).persistence[:] = structure.split(theta).persistence - np.log(structure.interval)
        root = np.hypot(1, short := np.minimum(short, 0))
        return _Penalty(
            np.sum(_STIFFNESS / 2 * beyond**2 + root - 1, axis=-1),
            _STIFFNESS * beyond + short / root,
            _STIFFNESS * (beyond != 0) + (short != 0) / root**3,
        )

    def _objective(self, theta: Floats, starts: Integers, information: bool) -> Evaluation:
        found, (cost, slope, bending) = self.likelihood.evaluate(theta, _NUDGE), self._penalty(theta)
        added = bending[:, None] * np.eye(theta.shape[1])
        return Evaluation(found.value - cost, found.gradient - slope, found.information + added)


class _Penalty(NamedTuple):
    cost: Floats
    slope: Floats
    bending: Floats
