"""Metropolis steps on a block of the values: random walks that learn their shape, and independence proposals."""

import math

import numpy as np

from movestate.common.arrays import Floats
from movestate.kernels.compiling import part
from movestate.walk.switching.sampler.problem import ARCSINE_BETA, LOG_HALF_NORMAL, NORMAL, ChainState, Layout, Tuning

_TARGET_ACCEPTANCE = 0.3
_INDEPENDENT_STEPS = 2
_PROPOSAL_DF = 8.0


@part
def count_steps(size: int, rate: float) -> int:
    """Independence proposals are tuned on warm-up, so until it ends random walks do all the work."""
    return size if rate > 0 else _INDEPENDENT_STEPS + max(1, size // 3)


@part
def propose(
    chain: ChainState, tuning: Tuning, block: tuple[int, int], step: int, rate: float, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Move a range of the values. Returns the move, and the log ratio of the proposal's densities."""
    start, size = block[0], block[1] - block[0]
    move = np.empty((2, size))
    direction, before = move[0], move[1]
    squares = 0.0
    for i in range(size):
        direction[i], before[i] = rng.standard_normal(), chain.values[start + i]
        squares += direction[i] ** 2
    if rate > 0 or step >= _INDEPENDENT_STEPS:
        # Steps of nearly one length waste no evaluation on tiny moves.
        cholesky, length, log_ratio = chain.proposals, 0.6 + 0.8 * rng.random(), 0.0
    else:
        # A multivariate t, whatever the present values.
        cholesky, length = (
            tuning.cholesky,
            math.sqrt(squares * _PROPOSAL_DF / 2 / rng.standard_gamma(_PROPOSAL_DF / 2)),
        )
        present = _squared_distance(tuning, start, before)
        log_ratio = (_PROPOSAL_DF + size) / 2 * math.log((_PROPOSAL_DF + length**2) / (_PROPOSAL_DF + present))
        for i in range(start, start + size):
            chain.values[i] = tuning.centre[i]
    for k in range(size):
        direction[k] /= math.sqrt(squares)
        for i in range(start, start + size):
            chain.values[i] += length * cholesky[i, k] * direction[k]
    return move, log_ratio


@part
def _squared_distance(tuning: Tuning, start: int, values: Floats) -> float:
    whitened, total = np.empty(len(values)), 0.0
    for i in range(len(values)):
        rest = values[i] - tuning.centre[start + i]
        for k in range(i):
            rest -= tuning.cholesky[start + i, k] * whitened[k]
        whitened[i] = rest / tuning.cholesky[start + i, i]
        total += whitened[i] ** 2
    return total


@part
def accept_or_reject(
    chain: ChainState, start: int, move: Floats, log_ratio: float, rate: float, rng: np.random.Generator
) -> bool:
    """Accept a move or undo it, and stretch or shrink random walks along it (robust adaptive Metropolis)."""
    size = move.shape[1]
    chance = math.exp(min(log_ratio, 0.0)) if math.isfinite(log_ratio) else 0.0
    growth = math.sqrt(1 + rate * (chance - _TARGET_ACCEPTANCE)) - 1
    accepted = rng.random() < chance
    for i in range(size):
        along = 0.0
        for k in range(size):
            along += chain.proposals[start + i, k] * move[0, k]
        for k in range(size):
            chain.proposals[start + i, k] += growth * along * move[0, k]
        if not accepted:
            chain.values[start + i] = move[1, i]
    return accepted


@part
def log_prior(layout: Layout, values: Floats, start: int, stop: int) -> float:
    """Of values[start:stop], Jacobians included. Neighbouring persistences must be in order."""
    total = 0.0
    for i in range(start, stop):
        kind, a, b = layout.prior_kind[i], layout.prior_shape[i, 0], layout.prior_shape[i, 1]
        if kind == ARCSINE_BETA:
            lowest = values[i - 1] if i > start and layout.prior_kind[i - 1] == ARCSINE_BETA else 0.0
            if not lowest < values[i] < math.pi / 2:
                return -np.inf
            total += (2 * a - 1) * math.log(math.sin(values[i])) + (2 * b - 1) * math.log(math.cos(values[i]))
        elif kind == LOG_HALF_NORMAL:
            total += values[i] - 0.5 * (math.exp(values[i]) / a) ** 2
        elif kind == NORMAL:
            total -= 0.5 * ((values[i] - a) / b) ** 2
    return total


@part
def natural(layout: Layout, values: Floats, i: int) -> float:
    """A persistence, noise or size of error, from its value."""
    return math.sin(values[i]) ** 2 if layout.prior_kind[i] == ARCSINE_BETA else math.exp(values[i])
