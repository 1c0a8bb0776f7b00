"""Forecasts of the state, and state probabilities as log-odds, which hold however near to 0 or 1 they are."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel

# Below this a product of scaled densities may have lost terms, so the row is done in logarithms.
_SAFELY_POSITIVE = 1e-200


@kernel
def forecast(density: Floats, matrices: Floats, matrix_of_row: Integers, initial: Floats, bounds: Integers) -> Floats:
    """Each row's state probabilities given the earlier rows, [T, N], from `initial` [S, N]."""
    n_states = len(density)
    predicted = np.empty((density.shape[1], n_states))
    for s in range(len(bounds) - 1):
        for j in range(n_states):
            predicted[bounds[s], j] = initial[s, j]
        forecast_segment(density, matrices, matrix_of_row, bounds[s], bounds[s + 1], predicted)
    return predicted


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


@kernel
def weigh_by_future(
    density: Floats, matrices: Floats, matrix_of_row: Integers, bounds: Integers, predicted: Floats
) -> None:
    """Multiply `predicted` [T, N] by the likelihood of the later rows, up to a factor for each row."""
    n_states = len(density)
    ahead, backward = np.empty(n_states), np.empty(n_states)
    for s in range(len(bounds) - 1):
        for j in range(n_states):
            backward[j] = 1.0
        for t in range(bounds[s + 1] - 1, bounds[s], -1):
            total = 0.0
            for j in range(n_states):
                ahead[j] = density[j, t] * backward[j]
                total += ahead[j]
            u, inverse = matrix_of_row[t], 1.0 / total
            for i in range(n_states):
                leaving = 0.0
                for j in range(n_states):
                    leaving += matrices[u, i, j] * ahead[j]
                backward[i] = leaving * inverse
                predicted[t - 1, i] *= backward[i]


@kernel
def fill_log_odds(
    prior: Floats, density: Floats, log_density: Floats, rows: Integers, groups: Integers, odds: Floats
) -> None:
    """The log-odds [len(rows), groups] of each group of states, from `prior` [T, N] and the row's density."""
    n_states = len(density)
    weight = np.empty(n_states)
    for r, t in enumerate(rows):
        smallest = 1.0
        for j in range(n_states):
            weight[j] = prior[t, j] * density[j, t]
            smallest = min(smallest, weight[j])
        if smallest > _SAFELY_POSITIVE:
            for g in range(odds.shape[1]):
                own, rest = 0.0, 0.0
                for j in range(n_states):
                    own += weight[j] if groups[j] == g else 0.0
                    rest += weight[j] if groups[j] != g else 0.0
                odds[r, g] = np.log(own / rest)
        else:
            for j in range(n_states):
                weight[j] = np.log(prior[t, j]) + log_density[j, t]
            for g in range(odds.shape[1]):
                own, rest = -np.inf, -np.inf
                for j in range(n_states):
                    own = np.logaddexp(own, weight[j]) if groups[j] == g else own
                    rest = np.logaddexp(rest, weight[j]) if groups[j] != g else rest
                odds[r, g] = own - rest
