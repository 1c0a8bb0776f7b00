"""One round of limited-memory BFGS with a backtracking line search, for many independent climbers."""

from typing import NamedTuple, Self

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part

CLIMBING, CONVERGED, STUCK = 0, 1, 2
# No coordinate moves further in one step, so a probability cannot leap to where its gradient has vanished.
_LONGEST_STEP = 2.0
# A climber has converged when a step is expected to gain less than a share of the value, within these limits.
_TOLERANCE, _LEAST_TOLERANCE, _MOST_TOLERANCE = 1e-10, 1e-8, 1e-4
_MAX_FAILURES = 12
# A step on the base metric alone is one of EM, which falls short.
_OVERSHOOT = 1.3
_FAR_AWAY = 0.04
# Keeps the metric steady where the data say almost nothing about a coordinate.
_RIDGE = 0.02


class Climbers(NamedTuple):
    theta: Floats
    value: Floats
    gradient: Floats
    trial: Floats
    """Where each is to be evaluated next."""
    factor: Floats
    """The Cholesky factor of the base metric, held as that is: [P, width] in the shape of an arrow."""
    blocks: Integers
    border: Integers
    """The places of the arrow."""
    moves: Floats
    changes: Floats
    """A ring of recent moves and the falls in gradient they caused, scaled to an inner product of 1."""
    n_moves: Integers
    failures: Integers
    stretch: Floats
    status: Integers
    tolerance: float
    """The expected gain below which a climber has converged, or 0 to have it follow the value."""

    @classmethod
    def at(cls, starts: Floats, memory: int, tolerance: float = 0.0, blocks: Integers | None = None) -> Self:
        n, size = starts.shape
        blocks = np.empty((0, 0), dtype=np.int64) if blocks is None else blocks
        border = np.flatnonzero(np.bincount(blocks[blocks >= 0], minlength=size) == 0)
        n_moves, failures, status = np.zeros((3, n), dtype=np.int64)
        moves, changes = np.empty((2, n, memory, size))
        position = starts.copy(), np.full(n, -np.inf), np.zeros((n, size)), starts.copy()
        return cls(
            *position,
            np.empty((n, size, blocks.shape[1] + len(border))),
            blocks,
            border,
            moves,
            changes,
            n_moves,
            failures,
            np.ones(n),
            status,
            float(tolerance),
        )


@kernel
def advance(climbers: Climbers, active: Integers, value: Floats, gradient: Floats, information: Floats) -> Integers:
    """Take in the evaluations at the active climbers' trials, set new trials, and return those still climbing.

    `information` is empty in rounds that keep the earlier metric.
    """
    still, n_still = np.empty(len(active), np.int64), 0
    step = np.empty(gradient.shape[1])
    for a in range(len(active)):
        b = active[a]
        theta, trial = climbers.theta[b], climbers.trial[b]
        for i in range(len(step)):
            step[i] = trial[i] - theta[i]
        slope, gain = _dot(climbers.gradient[b], step), value[a] - climbers.value[b]
        tolerance = min(max(_TOLERANCE * abs(value[a]), _LEAST_TOLERANCE), _MOST_TOLERANCE)
        tolerance = climbers.tolerance if climbers.tolerance > 0 else tolerance
        finite = np.isfinite(value[a] + _dot(gradient[a], gradient[a]))
        if finite and gain >= 1e-4 * slope - 0.1 * tolerance:
            _accept(climbers, b, step, value[a], gradient[a])
            if len(information):
                _factorise(climbers, b, information[a], gradient[a])
            _propose(climbers, b, step, tolerance)
        else:
            climbers.failures[b] += 1
            climbers.stretch[b] = 1.0
            if climbers.failures[b] > _MAX_FAILURES or climbers.value[b] == -np.inf:
                climbers.status[b] = STUCK
            # To the top of the parabola through both ends.
            share = max(0.1, slope / (2 * (slope - gain))) if finite else 0.1
            for i in range(len(step)):
                trial[i] = theta[i] + share * step[i]
        if climbers.status[b] == CLIMBING:
            still[n_still] = b
            n_still += 1
    return still[:n_still]


@part
def _accept(climbers: Climbers, b: int, step: Floats, value: float, gradient: Floats) -> None:
    before, after = _dot(climbers.gradient[b], step), _dot(gradient, step)
    if before > _FAR_AWAY * abs(value) + 100:
        # A move this large says little about the curvature where it ended.
        climbers.n_moves[b] = 0
    elif before - after > 0.01 * before > 0:
        slot, scale = climbers.n_moves[b] % climbers.moves.shape[1], 1 / np.sqrt(before - after)
        for i in range(len(step)):
            climbers.moves[b, slot, i] = scale * step[i]
            climbers.changes[b, slot, i] = scale * (climbers.gradient[b, i] - gradient[i])
        climbers.n_moves[b] += 1
        climbers.stretch[b] = 1.0
    elif before > 0:
        # The slope did not ease, as when leaving a saddle, so longer steps are safe.
        climbers.stretch[b] = min(3 * climbers.stretch[b], 1e6)
    if climbers.failures[b] > 2:
        climbers.n_moves[b] = 0
    climbers.value[b], climbers.failures[b] = value, 0
    for i in range(len(step)):
        climbers.theta[b, i], climbers.gradient[b, i] = climbers.trial[b, i], gradient[i]


@part
def _propose(climbers: Climbers, b: int, step: Floats, tolerance: float) -> None:
    gradient, moves, changes = climbers.gradient[b], climbers.moves[b], climbers.changes[b]
    n_moves, memory = climbers.n_moves[b], len(moves)
    shares = np.empty(min(n_moves, memory))
    for i in range(len(step)):
        step[i] = gradient[i]
    for k in range(len(shares)):
        slot = (n_moves - 1 - k) % memory
        shares[k] = _dot(moves[slot], step)
        _add_multiple(step, -shares[k], changes[slot])
    _solve(climbers, b, step)
    for k in range(len(shares) - 1, -1, -1):
        slot = (n_moves - 1 - k) % memory
        _add_multiple(step, shares[k] - _dot(changes[slot], step), moves[slot])
    expected, longest = climbers.stretch[b] * _dot(gradient, step), 0.0
    for i in range(len(step)):
        longest = max(longest, abs(step[i]))
    length = min(max(climbers.stretch[b], 1.0 if n_moves else _OVERSHOOT), _LONGEST_STEP / longest)
    for i in range(len(step)):
        climbers.trial[b, i], step[i] = climbers.theta[b, i] + length * step[i], gradient[i]
    if expected < tolerance:
        # The gradient test proper does not rely on the remembered moves.
        _solve(climbers, b, step)
        if _dot(gradient, step) < 100 * tolerance:
            climbers.status[b] = CONVERGED
        else:
            climbers.n_moves[b] = 0


@part
def _factorise(climbers: Climbers, b: int, information: Floats, gradient: Floats) -> None:
    """Cholesky, blocks first, with a floor on the diagonal that keeps each coordinate's base step within bounds."""
    factor, depth = climbers.factor[b], climbers.blocks.shape[1]
    for place in range(len(factor)):
        for column in range(factor.shape[1]):
            factor[place, column] = information[place, column]
    for block in range(len(climbers.blocks) + 1):
        first, last = (0, depth) if block < len(climbers.blocks) else (depth, factor.shape[1])
        for column in range(first, last):
            place = _place(climbers, block, column)
            if place < 0:
                continue
            row, least = factor[place], abs(gradient[place]) / _LONGEST_STEP
            row[column] = np.sqrt(max(row[column], least) + 1e-10 * information[place, column] + _RIDGE)
            # A row's last zeros stay zeros, so the parameters of one state cost only their own number.
            stop = len(row)
            while row[stop - 1] == 0:
                stop -= 1
            for later in range(column + 1, stop):
                row[later] /= row[column]
            for later in range(column + 1, stop):
                _add_multiple(factor[_place(climbers, block, later), later:stop], -row[later], row[later:stop])


@part
def _place(climbers: Climbers, block: int, column: int) -> int:
    depth = climbers.blocks.shape[1]
    return int(climbers.blocks[block, column] if column < depth else climbers.border[column - depth])


@part
def _solve(climbers: Climbers, b: int, vector: Floats) -> None:
    """`part` holds the vector as a row of the factor does: at one block's places, and then at the border's."""
    factor, blocks, border = climbers.factor[b], climbers.blocks, climbers.border
    depth, part = blocks.shape[1], np.zeros(factor.shape[1])
    for block in range(len(blocks) + 1):
        first, stop = (0, depth) if block < len(blocks) else (depth, len(part))
        for column in range(first, stop):
            place = _place(climbers, block, column)
            if place >= 0:
                vector[place] = (vector[place] + part[column]) / factor[place, column]
                _add_multiple(part[column + 1 :], -vector[place], factor[place, column + 1 :])
            part[column] = 0.0
    for block in range(len(blocks), -1, -1):
        first, stop = (0, depth) if block < len(blocks) else (depth, depth + len(border))
        for column in range(stop - 1, first - 1, -1):
            place = _place(climbers, block, column)
            if place >= 0:
                rest = _dot(factor[place, column + 1 :], part[column + 1 :])
                vector[place] = part[column] = (vector[place] - rest) / factor[place, column]


@part
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@part
def _add_multiple(total: Floats, multiple: float, vector: Floats) -> None:
    for i in range(len(total)):
        total[i] += multiple * vector[i]
