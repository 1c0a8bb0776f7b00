"""Whole sequences of states: the best through groups, a draw given densities, and a draw from the chain alone."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part
from movestate.kernels.filtering import forecast_segment


@kernel
def viterbi_of_groups(
    log_density: Floats, matrices: Floats, matrix_of_row: Integers, initial: Floats, bounds: Integers, groups: Integers
) -> Integers:
    """The best path [T] through groups of states, summing over the states within them.

    Each group keeps only its best path so far, which is exact for groups of one state and nearly so for others.
    """
    (n_states, n_rows), n_groups = log_density.shape, groups.max() + 1
    path, came_from = np.empty(n_rows, np.int8), np.zeros((n_rows, n_groups), np.uint8)
    shares, peaks, best = np.empty(n_states), np.empty(n_groups), np.empty(n_groups)
    reaching, totals = np.empty((n_groups, n_states)), np.empty((n_groups, n_groups))
    for s in range(len(bounds) - 1):
        best[:] = 0
        for t in range(bounds[s], bounds[s + 1]):
            peaks[:], reaching[:], totals[:] = -1e300, 0, 0
            for j in range(n_states):
                peaks[groups[j]] = max(peaks[groups[j]], log_density[j, t])
            for j in range(n_states):
                density = np.exp(log_density[j, t] - peaks[groups[j]])
                for i in range(n_states):
                    chance = shares[i] * matrices[matrix_of_row[t], i, j] if t > bounds[s] else initial[s, j] * (i == 0)
                    reaching[groups[i], j] += chance * density
                    totals[groups[i], groups[j]] += chance * density
            for b in range(n_groups):
                highest = -np.inf
                for a in range(n_groups):
                    candidate = best[a] + np.log(totals[a, b])
                    if candidate > highest:
                        highest, came_from[t, b] = candidate, a
                peaks[b] += highest
            for j in range(n_states):
                origin = came_from[t, groups[j]]
                shares[j], best[groups[j]] = (
                    reaching[origin, j] / max(totals[origin, groups[j]], 1e-300),
                    peaks[groups[j]],
                )
        path[bounds[s + 1] - 1] = np.argmax(best)
        for t in range(bounds[s + 1] - 1, bounds[s], -1):
            path[t - 1] = came_from[t, path[t]]
    return path


@kernel
def sample_path(
    density: Floats, matrices: Floats, matrix_of_row: Integers, initial: Floats, uniforms: Floats, path: Integers
) -> float:
    """Fill `path` with a draw of one segment's states given its densities; return the log-likelihood."""
    n_states, n_rows = density.shape
    predicted = np.empty((n_rows, n_states))
    for j in range(n_states):
        predicted[0, j] = initial[j]
    log_likelihood = forecast_segment(density, matrices, matrix_of_row, 0, n_rows, predicted)
    weights = np.empty(n_states)
    for t in range(n_rows - 1, -1, -1):
        for i in range(n_states):
            onward = matrices[matrix_of_row[t + 1], i, path[t + 1]] if t < n_rows - 1 else 1.0
            weights[i] = predicted[t, i] * density[i, t] * onward
        path[t] = choose(weights, uniforms[t])
    return log_likelihood


@kernel
def simulate_path(
    matrices: Floats, matrix_of_row: Integers, initial: Floats, bounds: Integers, uniforms: Floats
) -> Integers:
    """A draw of the states [T] from the chain alone. `initial` is [S, N]."""
    path = np.empty(len(uniforms), np.int8)
    for s in range(len(bounds) - 1):
        path[bounds[s]] = choose(initial[s], uniforms[bounds[s]])
        for t in range(bounds[s] + 1, bounds[s + 1]):
            path[t] = choose(matrices[matrix_of_row[t], path[t - 1]], uniforms[t])
    return path


@part
def choose(weights: Floats, uniform: float) -> int:
    total = 0.0
    for weight in weights:
        total += weight
    remaining, chosen = uniform * total, 0
    for i in range(len(weights)):
        if remaining >= 0 and weights[i] > 0:
            chosen = i
        remaining -= weights[i]
    return chosen
