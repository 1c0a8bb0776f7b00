"""Profile-likelihood intervals for any function of the parameters.

A stiff spring pulls the function towards a target while the likelihood is maximised. Wherever that comes to
rest is exactly a point of the profile, and the target is moved until the point has fallen far enough.
"""

from typing import NamedTuple

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.common.jobs import run_jobs
from movestate.hmm.estimation.ascent import Penalised, Roots
from movestate.inference.climbing import climb
from movestate.inference.curvature import Curvature
from movestate.inference.intervals import BOUNDARY, REGULAR, Intervals, Quantities, z_for
from movestate.inference.objective import Evaluation

_STIFFNESS = 50.0
_STEP = 1e-7
_MAX_MOVES = 20
_LIMITS_PER_JOB = 8
# A profile that has not fallen by this many standard errors, and link units, never will.
_UNBOUNDED = 15.0


class _Problem(NamedTuple):
    objective: Penalised
    quantities: Quantities
    top: float
    z: float
    moved: Integers
    """The coordinates on which the quantities may depend."""


class _Limit(NamedTuple):
    quantity: int
    side: int
    start: Floats
    scale: float
    """About how far the quantity moves for each unit of z."""


@np.errstate(all="ignore")
def profile_intervals(
    objective: Penalised, quantities: Quantities, theta: Floats, curvature: Curvature, delta: Intervals, level: float
) -> Intervals:
    z = z_for(level)
    centre = quantities.linked(theta[None])
    slopes = (quantities.linked(np.vstack([theta, theta + 1e-5 * curvature.axes]))[1:] - centre) / 1e-5
    edges = np.vstack([theta, theta + curvature.edges_at(z)])
    reaches = quantities.linked(edges) - centre
    limits = []
    for q in np.flatnonzero(np.isin(delta.kind, (REGULAR, BOUNDARY))).tolist():
        if delta.kind[q] == BOUNDARY or (sd := float(np.linalg.norm(slopes[:, q]))) == 0:
            edge = np.argmax(np.abs(reaches[:, q]))
            limits.append(_Limit(q, int(np.sign(reaches[edge, q])), edges[edge], 1.0))
        else:
            move = z * slopes[:, q] @ curvature.axes / sd
            move /= max(1, np.abs(move).max())
            limits += [_Limit(q, side, theta + side * move, sd) for side in (-1, 1)]
    arrow = Roots(objective.likelihood.structure).arrow
    by_block = quantities.linked(theta + np.sin(np.arange(len(theta))) * (arrow.block_of[None, : len(theta)] >= 0))
    moved = arrow.border if np.allclose(by_block, centre, 1e-12, 0, equal_nan=True) else np.arange(arrow.size)
    problem = _Problem(objective, quantities, float(objective(theta[None]).value[0]), z, moved)
    tasks = [limits[first : first + _LIMITS_PER_JOB] for first in range(0, len(limits), _LIMITS_PER_JOB)]
    rows = _LIMITS_PER_JOB * len(objective.likelihood.series)
    found = [end for ends in run_jobs(_find, problem, tasks, "Profiling", rows=rows) for end in ends]
    lower, upper = delta.lower.copy(), delta.upper.copy()
    for limit, end in zip(limits, found, strict=True):
        (upper if limit.side > 0 else lower)[limit.quantity] = quantities.link.inverse(centre[0] * 0 + end)[
            limit.quantity
        ]
    return delta._replace(lower=lower, upper=upper)


@np.errstate(all="ignore")
def _find(problem: _Problem, limits: list[_Limit]) -> Floats:
    """Each limit on the link scale."""
    roots = Roots(problem.objective.likelihood.structure)
    quantity, side, theta, scale = (np.array(field) for field in zip(*limits, strict=True))
    spring = _Spring(problem, roots, quantity, _STIFFNESS / np.minimum(scale, 1) ** 2)
    # Positions count outwards. The nearest found inside and outside the limit bracket it.
    origin = side * problem.quantities.linked(theta)[np.arange(len(limits)), quantity]
    target, ends = origin.copy(), side * np.inf
    inside = np.c_[np.full(len(limits), -np.inf), np.zeros(len(limits))]
    outside = np.c_[np.full(len(limits), np.inf), np.zeros(len(limits))]
    active = np.arange(len(limits))
    for move in range(_MAX_MOVES):
        theta[active], reached = spring.settle(theta[active], active, (side * target)[active])
        depth = np.sqrt(2 * np.maximum(problem.top - problem.objective(theta[active]).value, 0))
        miss = depth - problem.z
        ends[active] = reached
        for bracket, belongs in ((inside, miss < 0), (outside, miss >= 0)):
            bracket[active[belongs]] = np.c_[target[active], miss][belongs]
        (near, short), (far, over) = inside[active].T, outside[active].T
        between = near + (far - near) * np.clip(short / (short - over), 0.05, 0.95)
        onwards = target[active] - miss * scale[active] * 1.5**move
        target[active] = np.where(np.isfinite(far - near), between, onwards)
        unbounded = np.isinf(far) & (near - origin[active] > _UNBOUNDED * np.maximum(scale[active], 1))
        ends[active[unbounded]] = side[active[unbounded]] * np.inf
        active = active[(np.abs(miss) > 1e-3) & ~unbounded]
        if len(active) == 0:
            break
    unfinished = active[np.isinf(outside[active, 0])]
    ends[unfinished] = side[unfinished] * np.inf
    return np.asarray(ends)


class _Spring(NamedTuple):
    problem: _Problem
    roots: Roots
    quantity: Integers
    stiffness: Floats

    def settle(self, theta: Floats, members: Integers, target: Floats) -> tuple[Floats, Floats]:
        """Where each of the members comes to rest, and its quantity's value there."""

        def objective(points: Floats, which: Integers, information: bool) -> Evaluation:
            value, gradient, metric = self.roots.evaluate(self.problem.objective, points, information)
            moved, slope = self.problem.moved, np.zeros(points.shape)
            nearby = points[:, None] + _STEP * (np.r_[-1, moved][:, None] == np.arange(points.shape[1]))
            values = self._values(self.roots.theta(nearby.reshape(-1, points.shape[1])), members[which])
            slope[:, moved], stretch = (values[:, 1:] - values[:, :1]) / _STEP, values[:, 0] - target[which]
            stiffness = self.stiffness[members[which]]
            if information:
                metric = metric + stiffness[:, None, None] * self.roots.arrow.outer(slope)
            return Evaluation(
                value - stiffness * stretch**2 / 2, gradient - (stiffness * stretch)[:, None] * slope, metric
            )

        rest = self.roots.theta(climb(objective, self.roots.of(theta), blocks=self.roots.arrow.blocks).theta)
        return rest, self._values(rest, members)[:, 0]

    def _values(self, thetas: Floats, members: Integers) -> Floats:
        """[members, thetas for each]"""
        values = self.problem.quantities.linked(thetas).reshape(len(members), len(thetas) // len(members), -1)
        return values[np.arange(len(members)), :, self.quantity[members]]
