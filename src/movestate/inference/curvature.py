"""The shape of the likelihood around its maximum: what is well determined, on a boundary, or not identified."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.inference.objective import Objective

EDGE_FALL = 1.920729410347062
"""The fall in log-likelihood at a 95% limit."""
# Finite differences step by this share of a standard error.
_STEP = 1e-5
# A direction whose standard error on the link scale exceeds about 7 may run off to a boundary.
_LOOSE = 0.02
# A direction that keeps less than this share of the information that known states would give is flat.
_FLAT = 1e-5
_FAR = 64.0


@dataclass
class Curvature:
    """Three kinds of direction in theta, each a row, which between them span it."""

    axes: Floats
    """Independent errors of one standard deviation, so that `axes.T @ axes` is the covariance."""
    edges: Floats
    """Moves away from a boundary, up to where the log-likelihood has fallen by `EDGE_FALL`."""
    flats: Floats
    """Moves that the data cannot tell from staying put."""

    @classmethod
    def at(
        cls, objective: Objective, theta: Floats, together: Sequence[Integers] = (), apart: Integers | None = None
    ) -> Self:
        """`together` lists sets of places in theta that may run off to a boundary as one."""
        information, complete = observed_information(objective, theta, apart)
        # Known ways to reach a boundary come first, since eigenvectors would mix them.
        single = np.eye(len(theta))
        candidates = np.vstack([single, *(single[row].sum(axis=0) for row in together if len(row) > 1)])
        loose = candidates[np.einsum("dp,pq,dq->d", candidates, information, candidates, optimize=True) < _LOOSE]
        kept, edges = np.ones(len(theta), dtype=bool), []
        for direction, edge in zip(loose, _edges(objective, theta, loose), strict=True):
            if edge.any() and len(free := np.flatnonzero(kept & (direction != 0))):
                kept[free[np.argmax(theta[free])]] = False
                edges.append(edge)
        scale = 1 / np.sqrt(complete + 1)[kept]
        values, vectors = np.linalg.eigh(information[np.ix_(kept, kept)] * scale * scale[:, None])
        directions = np.zeros((len(values), len(theta)))
        directions[:, kept] = vectors.T * scale
        firm = values > _FLAT
        flats = directions[~firm] / np.abs(directions[~firm]).max(axis=1, keepdims=True, initial=0)
        ends = _edges(objective, theta, flats)
        axes = directions[firm] / np.sqrt(values[firm, None])
        return cls(axes, np.vstack([*edges, ends[ends.any(axis=1)]]), flats[~ends.any(axis=1)])

    def edges_at(self, z: float) -> Floats:
        """The edges for an interval of z standard errors. The fall grows about exponentially along each."""
        lengths = np.abs(self.edges).max(axis=1, keepdims=True, initial=0)
        return np.asarray(self.edges * np.maximum(1 + np.log(z**2 / 2 / EDGE_FALL) / lengths, 0))

    def draw(self, rng: np.random.Generator) -> Floats:
        """A plausible error in theta, [P]."""
        # The normal approximation says nothing about tails that are many link units away.
        reach = np.abs(self.axes).max(axis=1, keepdims=True, initial=0)
        error = rng.normal(size=len(self.axes)) @ (self.axes * np.minimum(1, 3 / reach))
        error += rng.normal(size=len(self.flats)) @ self.flats
        for edge in range(len(self.edges)):
            error += self.edges_at(abs(rng.normal()) + 1e-9)[edge]
        return np.asarray(error)


def observed_information(objective: Objective, theta: Floats, apart: Integers | None = None) -> tuple[Floats, Floats]:
    """Minus the Hessian, by differences of the exact gradient; and the information's diagonal given the states.

    The columns of `apart` are sets of places in theta that touch no data in common, so a whole row can move at once.
    """
    centre = objective(theta[None], information=True)
    complete = np.diag(centre.information[0])
    if len(theta) == 0:
        return np.empty((0, 0)), complete
    steps = (theta + np.maximum(_STEP / np.sqrt(complete + 1e-2), 1e4 * np.spacing(np.abs(theta)))) - theta
    apart = np.empty((0, 0), dtype=int) if apart is None else apart
    alone = np.setdiff1d(np.arange(len(theta)), apart)
    moves = np.zeros((len(alone) + len(apart), len(theta)))
    for move, places in zip(moves, [*alone, *apart], strict=True):
        move[places] = steps[places]
    falls, differences = centre.gradient - objective(theta + moves).gradient, np.zeros((len(theta), len(theta)))
    differences[alone] = falls[: len(alone)] / steps[alone, None]
    for places, fall in zip(apart, falls[len(alone) :], strict=True):
        differences[places, apart] = fall[apart] / steps[places]
        differences[np.ix_(places, alone)] = differences[np.ix_(alone, places)].T
    return (differences + differences.T) / 2, complete


def _edges(objective: Objective, theta: Floats, directions: Floats) -> Floats:
    """For each direction in which the likelihood falls on one side only, the move to that fall; otherwise 0."""
    edges = np.zeros(directions.shape)
    if len(directions) == 0:
        return edges
    top = objective(theta[None]).value

    def fall(moves: Floats) -> Floats:
        return np.asarray(np.nan_to_num(top - objective(theta + moves).value, nan=np.inf))

    ahead, behind = (fall(side * _FAR * directions) > EDGE_FALL for side in (1, -1))
    if (one_sided := ahead != behind).any():
        inwards = directions[one_sided] * np.where(ahead[one_sided, None], 1, -1)
        distance = np.full((len(inwards), 1), _FAR / 2)
        for halving in range(2, 10):
            distance += np.where(fall(distance * inwards)[:, None] > EDGE_FALL, -1, 1) * _FAR / 2**halving
        remainder = np.log(EDGE_FALL / np.clip(fall(distance * inwards), 1.0, 4.0))
        edges[one_sided] = np.maximum(distance + remainder[:, None], 0.01) * inwards
    return edges
