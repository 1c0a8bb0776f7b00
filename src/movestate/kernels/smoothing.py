"""The forward-backward pass that gives the likelihood and all its derivatives.

Vectors are rescaled only when they grow small, which keeps division off the path from one row to the next.
"""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.kernels.machine import exponentiate, registers
from movestate.kernels.products import TILE

_RESCALE_BELOW = 1e-15


@kernel
def forward_backward(
    states: tuple[int, ...],
    density: Floats,
    matrices: Floats,
    matrix_of_row: Integers,
    initial: Floats,
    initial_of_segment: Integers,
    bounds: Integers,
    smoothed: Floats,
    slopes: Floats,
) -> tuple[Floats, Floats]:
    """Log-likelihoods [B], and their derivatives by each entry of `initial`. Those by `matrices` are added to `slopes`.

    `density` [B, N, T] holds log-densities, and is overwritten. `smoothed` [B, N, T] receives the state
    probabilities given all rows, which are also the derivatives by the log-densities.
    """
    log_likelihood = np.empty(len(density))
    start_slopes = np.zeros(initial.shape)
    for b in range(len(density)):
        log_likelihood[b] = scale_densities(density[b]) + _forward(
            states, density[b], matrices[b], matrix_of_row, initial[b], initial_of_segment, bounds, smoothed[b]
        )
        firsts = _backward(states, density[b], matrices[b], matrix_of_row, bounds, smoothed[b], slopes[b])
        for s in range(len(firsts)):
            start, total = initial_of_segment[s], 0.0
            for j in range(len(states)):
                total += initial[b, start, j] * firsts[s, j]
            for j in range(len(states)):
                start_slopes[b, start, j] += firsts[s, j] / total
    return log_likelihood, start_slopes


@kernel
def scale_densities(density: Floats) -> float:
    """Turn log-densities [N, T] into densities whose largest in each row is 1; return the log of the factor."""
    log_factor = 0.0
    buffer = np.empty(TILE)
    for start in range(0, density.shape[1], TILE):
        largest = buffer[: min(TILE, density.shape[1] - start)]
        for t in range(len(largest)):
            largest[t] = -np.inf
        for j in range(len(density)):
            values = density[j, start : start + TILE]
            for t in range(len(largest)):
                largest[t] = values[t] if values[t] > largest[t] else largest[t]
        for j in range(len(density)):
            values = density[j, start : start + TILE]
            for t in range(len(largest)):
                values[t] -= largest[t]
            exponentiate(values)
        subtotal = 0.0
        for t in range(len(largest)):
            subtotal += largest[t]
        log_factor += subtotal
    return log_factor


@part
def _forward(
    states: tuple[int, ...],
    density: Floats,
    matrices: Floats,
    matrix_of_row: Integers,
    initial: Floats,
    initial_of_segment: Integers,
    bounds: Integers,
    forward: Floats,
) -> float:
    n_states = len(states)
    current, predicted = registers(states), registers(states)
    log_likelihood = 0.0
    for s in range(len(bounds) - 1):
        first, stop = np.uint64(bounds[s]), np.uint64(bounds[s + 1])
        total = 1.0
        for j in range(n_states):
            predicted[j] = initial[initial_of_segment[s], j]
        for t in range(first, stop):
            if t > first:
                u = np.uint64(matrix_of_row[t])
                for j in range(n_states):
                    predicted[j] = 0.0
                    for i in range(n_states):
                        predicted[j] += current[i] * matrices[u, i, j]
            total = 0.0
            for j in range(n_states):
                current[j] = predicted[j] * density[j, t]
                total += current[j]
            if total < _RESCALE_BELOW:
                log_likelihood += np.log(total)
                for j in range(n_states):
                    current[j] /= total
                total = 1.0
            for j in range(n_states):
                forward[j, t] = current[j]
        log_likelihood += np.log(total)
    return log_likelihood


@part
def _backward(
    states: tuple[int, ...],
    density: Floats,
    matrices: Floats,
    matrix_of_row: Integers,
    bounds: Integers,
    forward: Floats,
    slopes: Floats,
) -> Floats:
    """Turn `forward` into smoothed probabilities. Returns [S, N]: each segment's likelihood by first state.

    Only the recursion itself goes row by row. The rest is done a tile at a time, several rows at once.
    """
    n_states, s = len(states), len(bounds) - 2
    backward, ahead = registers(states), registers(states)
    firsts, backwards, aheads = np.empty((s + 1, n_states)), np.empty((n_states, TILE)), np.empty((n_states, TILE))
    scratch = np.empty(TILE)
    for j in range(n_states):
        backward[j], ahead[j] = 1.0, 0.0
    for start in range((density.shape[1] - 1) // TILE * TILE, -1, -TILE):
        for row in range(min(start + TILE, density.shape[1]) - 1, start - 1, -1):
            t, place, size = np.uint64(row), np.uint64(row - start), 0.0
            for j in range(n_states):
                backwards[j, place], aheads[j, place] = backward[j], ahead[j]
                ahead[j] = density[j, t] * backward[j]
                size += ahead[j]
            # A loop, because the compiler would turn a single test into arithmetic that every row waits for.
            while 0 < size < _RESCALE_BELOW:
                size *= 1 / _RESCALE_BELOW
                for j in range(n_states):
                    ahead[j] *= 1 / _RESCALE_BELOW
            if row == bounds[s]:
                for j in range(n_states):
                    firsts[s, j], backward[j], ahead[j] = ahead[j], 1.0, 0.0
                s -= 1
            else:
                u = np.uint64(matrix_of_row[t])
                for i in range(n_states):
                    backward[i] = 0.0
                    for j in range(n_states):
                        backward[i] += matrices[u, i, j] * ahead[j]
        _finish_tile(start, forward, backwards, aheads, matrix_of_row, slopes, scratch)
    return firsts


@part
def _finish_tile(
    start: int,
    forward: Floats,
    backwards: Floats,
    aheads: Floats,
    matrix_of_row: Integers,
    slopes: Floats,
    scale: Floats,
) -> None:
    """`aheads` holds the likelihood of the rows after each one, by the next state; `backwards`, by its own."""
    size = min(TILE, forward.shape[1] - start)
    for t in range(size):
        scale[t] = 0.0
    for i in range(len(forward)):
        weight, backward = forward[i, start:], backwards[i]
        for t in range(size):
            scale[t] += weight[t] * backward[t]
    for t in range(size):
        scale[t] = 1.0 / scale[t]
    following = matrix_of_row[start + 1 : start + 1 + size]
    for i in range(len(forward)):
        weight, backward = forward[i, start:], backwards[i]
        for t in range(size):
            weight[t] *= scale[t]
        for j in range(len(forward)):
            ahead, total = aheads[j], 0.0
            if len(slopes) == 1:
                for t in range(size):
                    total += weight[t] * ahead[t]
                slopes[0, i, j] += total
            else:
                for t in range(len(following)):
                    slopes[np.uint64(following[t]), i, j] += weight[t] * ahead[t]
        for t in range(size):
            weight[t] *= backward[t]
