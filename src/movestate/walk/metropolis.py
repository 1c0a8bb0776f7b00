"""Random-walk Metropolis steps on a block of the unbounded values, with proposals that learn their shape."""

import math

import numpy as np

from movestate.arrays import Floats
from movestate.kernels.compiling import kernel
from movestate.walk.problem import LOG_HALF_NORMAL, LOGIT_BETA, NORMAL, Chain, Layout

_TARGET_ACCEPTANCE = 0.3


@kernel
def propose(chain: Chain, start: int, stop: int, rng: np.random.Generator) -> Floats:
    """Move values[start:stop]. Returns the move's unit direction and the values before it, for `settle`."""
    size = stop - start
    move = np.empty((2, size))
    squares = 0.0
    for i in range(size):
        move[0, i] = rng.standard_normal()
        move[1, i] = chain.values[start + i]
        squares += move[0, i] ** 2
    # Steps of nearly one length waste no evaluation on tiny moves.
    length = 0.6 + 0.8 * rng.random()
    for k in range(size):
        move[0, k] /= math.sqrt(squares)
        for i in range(size):
            chain.values[start + i] += length * chain.proposals[start + i, k] * move[0, k]
    return move


@kernel
def settle(
    chain: Chain, start: int, move: Floats, log_ratio: float, learning_rate: float, rng: np.random.Generator
) -> bool:
    """Accept a move or undo it, and stretch or shrink proposals along it (robust adaptive Metropolis)."""
    size = move.shape[1]
    chance = math.exp(min(log_ratio, 0.0)) if math.isfinite(log_ratio) else 0.0
    growth = math.sqrt(1 + learning_rate * (chance - _TARGET_ACCEPTANCE)) - 1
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


@kernel
def log_prior(layout: Layout, values: Floats, start: int, stop: int) -> float:
    """Of values[start:stop], Jacobians included. Neighbouring persistences must be in order."""
    total = 0.0
    for i in range(start, stop):
        kind, a, b = layout.prior_kind[i], layout.prior_shape[i, 0], layout.prior_shape[i, 1]
        if kind == LOGIT_BETA:
            if i > start and layout.prior_kind[i - 1] == LOGIT_BETA and values[i] <= values[i - 1]:
                return -np.inf
            total += a * values[i] - (a + b) * math.log1p(math.exp(values[i]))
        elif kind == LOG_HALF_NORMAL:
            total += values[i] - 0.5 * (math.exp(values[i]) / a) ** 2
        elif kind == NORMAL:
            total -= 0.5 * (values[i] / a) ** 2
    return total
