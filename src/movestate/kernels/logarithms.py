"""The recursions in logarithms: slower, but exact for chains in which some moves are impossible."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel, part


@kernel
def log_recursions(
    log_density: Floats, log_matrices: Floats, matrix_of_row: Integers, log_initial: Floats, bounds: Integers
) -> tuple[float, Floats, Floats]:
    """The log-likelihood, and two arrays [T, N] of logs.

    They are each state's probability given the earlier rows, and the later rows' likelihood up to a factor.
    """
    n_states, n_rows = log_density.shape
    past, future, joint = np.empty((n_rows, n_states)), np.zeros((n_rows, n_states)), np.empty(n_states)
    log_likelihood = 0.0
    for s in range(len(bounds) - 1):
        first, last = bounds[s], bounds[s + 1] - 1
        for j in range(n_states):
            past[first, j] = log_initial[s, j]
        for t in range(first, last + 1):
            log_likelihood += _normalised_sum(past[t], log_density[:, t], joint)
            for j in range(n_states if t < last else 0):
                past[t + 1, j] = _log_dot(joint, log_matrices[matrix_of_row[t + 1], :, j])
        for t in range(last, first, -1):
            _normalised_sum(future[t], log_density[:, t], joint)
            for i in range(n_states):
                future[t - 1, i] = _log_dot(joint, log_matrices[matrix_of_row[t], i])
    return log_likelihood, past, future


@part
def _normalised_sum(left: Floats, right: Floats, total: Floats) -> float:
    scale = _log_dot(left, right)
    for i in range(len(total)):
        total[i] = left[i] + right[i] - scale
    return scale


@part
def _log_dot(left: Floats, right: Floats) -> float:
    largest, total = -np.inf, 0.0
    for i in range(len(left)):
        largest = max(largest, left[i] + right[i])
    if largest == -np.inf:
        return largest
    for i in range(len(left)):
        total += np.exp(left[i] + right[i] - largest)
    return float(largest + np.log(total))
