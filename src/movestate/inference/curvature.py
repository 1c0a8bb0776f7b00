"""The shape of the likelihood around its maximum: what is well determined, on a boundary, or not identified."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.inference.arrows import Arrow, Parts, over_blocks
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
    blocks: Integers = field(default_factory=lambda: np.empty((0, 0), dtype=np.int64))
    """[M, q] places, as in an `Arrow`. Each of the last q axes holds a separate error for every block."""

    @classmethod
    def at(
        cls, objective: Objective, theta: Floats, together: Sequence[Integers] = (), arrow: Arrow | None = None
    ) -> Self:
        """`together` lists sets of places in theta that may run off to a boundary as one."""
        arrow = arrow or Arrow(len(theta))
        information, complete = observed_information(objective, theta, arrow)
        (own, cross, corner), border = arrow.parts(information), arrow.border
        # Known ways to reach a boundary come first, since eigenvectors would mix them. A penalty keeps blocks from any.
        sets = [np.isin(border, row) for row in together if len(row) > 1]
        candidates = np.vstack([np.eye(len(border)), *sets])
        is_loose = np.sum(candidates @ corner * candidates, axis=1) < _LOOSE
        loose = np.zeros((np.count_nonzero(is_loose), len(theta)))
        loose[:, border] = candidates[is_loose]
        kept, edges = np.ones(len(border), dtype=bool), []
        for direction, edge in zip(loose, _edges(objective, theta, loose), strict=True):
            if edge.any() and len(free := np.flatnonzero(kept & (direction[border] != 0))):
                kept[free[np.argmax(theta[border][free])]] = False
                edges.append(edge)
        values, vectors = _scaled_eigen(own, arrow.by_block(complete))
        local = vectors / np.sqrt(np.maximum(np.abs(values), _FLAT))[:, None]
        following = -local @ (local.mT @ cross)
        remaining = corner + over_blocks(cross, following)
        values, vectors = _scaled_eigen(remaining[np.ix_(kept, kept)], complete[border][kept])
        directions = arrow.by_place(following[..., kept] @ vectors, np.eye(len(border))[:, kept] @ vectors).T
        firm = values > _FLAT
        flats = directions[~firm] / np.abs(directions[~firm]).max(axis=1, keepdims=True, initial=0)
        ends = _edges(objective, theta, flats)
        axes = directions[firm] / np.sqrt(values[firm, None])
        axes = np.vstack([axes, arrow.by_place(local, np.zeros((len(border), arrow.depth))).T])
        return cls(axes, np.vstack([*edges, ends[ends.any(axis=1)]]), flats[~ends.any(axis=1)], arrow.blocks)

    def directions(self) -> dict[str, Floats]:
        return {"axes": self.axes, "edges": self.edges, "flats": self.flats}

    def axes_apart(self, meeting: Integers) -> Floats:
        """The axes, with the errors of these blocks on rows of their own, for functions that several of them affect."""
        if not len(meeting):
            return self.axes
        arrow, axes = Arrow(self.axes.shape[1], self.blocks), self.axes.copy()
        local = self.axes[len(axes) - arrow.depth :]
        axes[len(axes) - arrow.depth :, np.isin(arrow.block_of, meeting)] = 0
        return np.vstack([axes, *(local * (arrow.block_of == block) for block in meeting)])

    def edges_at(self, z: float | Floats) -> Floats:
        """The edges for an interval of z standard errors. The fall grows about exponentially along each."""
        lengths = np.abs(self.edges).max(axis=1, keepdims=True, initial=0)
        return np.asarray(self.edges * np.maximum(1 + np.log(z**2 / 2 / EDGE_FALL) / lengths, 0))

    def draw(self, rng: np.random.Generator) -> Floats:
        """A plausible error in theta, [P]."""
        (shared, local), is_filled = self._reachable_axes, self.blocks >= 0
        error = rng.normal(size=len(shared)) @ shared
        if self.blocks.size:
            by_block = np.einsum("am,amq->mq", rng.normal(size=self.blocks.T.shape), local)
            error[self.blocks[is_filled]] += by_block[is_filled]
        error += rng.normal(size=len(self.flats)) @ self.flats
        return np.asarray(error + self.edges_at(np.abs(rng.normal(size=(len(self.edges), 1))) + 1e-9).sum(axis=0))

    @cached_property
    def _reachable_axes(self) -> tuple[Floats, Floats]:
        """Those that all blocks share, and each block's own."""
        shared, local = np.split(self.axes, [len(self.axes) - self.blocks.shape[1]])
        return _within_reach(shared), _within_reach(local[:, self.blocks] * (self.blocks >= 0))


def observed_information(objective: Objective, theta: Floats, arrow: Arrow) -> tuple[Floats, Floats]:
    """Minus the Hessian, by differences of the exact gradient; and the information's diagonal given the states."""
    centre = objective(theta[None], information=True)
    complete = arrow.diagonal(centre.information[0])
    if len(theta) == 0:
        return np.empty((0, 0)), complete
    steps = (theta + np.maximum(_STEP / np.sqrt(complete + 1e-2), 1e4 * np.spacing(np.abs(theta)))) - theta
    own, cross, corner = arrow.parts((centre.gradient - objective(theta + arrow.moves * steps).gradient).T)
    own = own / np.where(arrow.is_filled, arrow.by_block(steps), 1)[:, None]
    cross, corner = cross / steps[arrow.border], corner / steps[arrow.border]
    return arrow.joined(Parts((own + own.mT) / 2, cross, (corner + corner.T) / 2)), complete


def _scaled_eigen(information: Floats, complete: Floats) -> tuple[Floats, Floats]:
    """Directions, as columns, and the share of the information given the states that each keeps."""
    scale = 1 / np.sqrt(complete + 1)[..., None]
    values, vectors = np.linalg.eigh(information * scale * scale.mT)
    return values, vectors * scale


def _within_reach(axes: Floats) -> Floats:
    """The normal approximation says nothing about tails that are many link units away."""
    return np.asarray(axes * 3 / np.abs(axes).max(axis=-1, keepdims=True, initial=3))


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
