"""Row by row: scaled densities and forecasts, for recursions that take one row at a time."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel
from movestate.kernels.machine import exponentiate
from movestate.kernels.products import TILE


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


@kernel
def forecast_segment(
    density: Floats, matrices: Floats, matrix_of_row: Integers, first: int, stop: int, predicted: Floats
) -> float:
    """Fill `predicted` onwards from its row `first`; return the log-likelihood of these rows."""
    n_states = len(density)
    log_likelihood, likelihood = 0.0, 1.0
    for t in range(first, stop):
        total = 0.0
        for i in range(n_states):
            total += predicted[t, i] * density[i, t]
        if 1e-100 < likelihood * total < 1e100:
            likelihood *= total
        else:
            log_likelihood, likelihood = log_likelihood + np.log(likelihood) + np.log(total), 1.0
        if t + 1 < stop:
            u, inverse = matrix_of_row[t + 1], 1.0 / total
            for j in range(n_states):
                arriving = 0.0
                for i in range(n_states):
                    arriving += predicted[t, i] * density[i, t] * matrices[u, i, j]
                predicted[t + 1, j] = arriving * inverse
    return float(log_likelihood + np.log(likelihood))
