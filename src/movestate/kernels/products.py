"""Products of a few long rows: a shape that BLAS is slow at, and would sum differently on different threads."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel

# Columns handled at a time, so that every row's share stays in the fastest cache.
TILE = 128
_LONG_TILE = 256


def add_product(coefficients: Floats, basis: Floats, total: Floats, *, afresh: bool = False) -> None:
    """total[M, T] += coefficients[M, K] @ basis[K, T], from 0 if `afresh`."""
    # Numba would compile a kernel again for an argument that is left out.
    _add_product(coefficients, basis, total, afresh)


@kernel
def _add_product(coefficients: Floats, basis: Floats, total: Floats, afresh: bool) -> None:
    n_fours = len(basis) // 4
    for start in range(0, basis.shape[1], _LONG_TILE):
        stop = start + _LONG_TILE
        for m in range(len(coefficients)):
            target = total[m, start:stop]
            for t in range(len(target) if afresh else 0):
                target[t] = 0.0
            # Four at a time, since storing the sum costs more than adding to it.
            for k in range(0, 4 * n_fours, 4):
                a, b = basis[k, start:stop], basis[k + 1, start:stop]
                c, d = basis[k + 2, start:stop], basis[k + 3, start:stop]
                p, q, r, s = coefficients[m, k], coefficients[m, k + 1], coefficients[m, k + 2], coefficients[m, k + 3]
                for t in range(len(target)):
                    target[t] += p * a[t] + q * b[t] + r * c[t] + s * d[t]
            for k in range(4 * n_fours, len(basis)):
                source, coefficient = basis[k, start:stop], coefficients[m, k]
                for t in range(len(target)):
                    target[t] += coefficient * source[t]


@kernel
def inner_products(left: Floats, right: Floats) -> Floats:
    """left[M, T] @ right[K, T].T"""
    products = np.zeros((len(left), len(right)))
    for start in range(0, left.shape[1], TILE):
        for m in range(len(left)):
            first = left[m, start : start + TILE]
            for k in range(len(right)):
                second, total = right[k, start : start + TILE], 0.0
                for t in range(len(first)):
                    total += first[t] * second[t]
                products[m, k] += total
    return products


@kernel
def weighted_grams(weights: Floats, basis: Floats) -> Floats:
    """basis[K, T] @ diag(w) @ basis.T for each row w of weights[M, T], which are taken four at a time."""
    grams = np.zeros((len(weights) + 3, len(basis), len(basis)))
    last = len(weights) - 1
    for start in range(0, basis.shape[1], _LONG_TILE):
        stop = start + _LONG_TILE
        for m in range(0, len(weights), 4):
            a, b = weights[m, start:stop], weights[min(m + 1, last), start:stop]
            c, d = weights[min(m + 2, last), start:stop], weights[min(m + 3, last), start:stop]
            for k in range(len(basis)):
                for j in range(k + 1):
                    first, second, p, q, r, s = basis[k, start:stop], basis[j, start:stop], 0.0, 0.0, 0.0, 0.0
                    for t in range(len(first)):
                        both = first[t] * second[t]
                        p, q, r, s = p + both * a[t], q + both * b[t], r + both * c[t], s + both * d[t]
                    for row, total in enumerate((p, q, r, s)):
                        grams[m + row, k, j] += total
                        grams[m + row, j, k] = grams[m + row, k, j]
    return grams[: len(weights)]


@kernel
def sum_by_group(values: Floats, group_of_row: Integers, n_groups: int) -> Floats:
    """Sums of values[M, T] over the rows of each group: [M, n_groups]."""
    sums = np.zeros((len(values), n_groups))
    for m in range(len(values)):
        for t in range(len(group_of_row)):
            sums[m, group_of_row[t]] += values[m, t]
    return sums


@kernel
def add_level_grams(
    weights: Floats, basis: Floats, shared: Integers, index: Integers, column: Integers, depth: int, total: Floats
) -> None:
    """Add to matrices [B, P, width] in the shape of an arrow all that `weights` [B, G, K, K, U] say of random effects.

    The basis has the columns `shared`, then the value of each random effect, then which column that is on each row.
    `index` [G, K, C] has each column's place, or -1. Places whose `column` is below `depth` lie in blocks.
    """
    n_batch, n_states, n_parameters, _, n_rows = weights.shape
    n_shared, n_random = len(shared), (len(basis) - len(shared)) // 2
    for each in range(n_batch * n_states * n_parameters**2):
        b, g = divmod(each // n_parameters**2, n_states)
        k, m = divmod(each % n_parameters**2, n_parameters)
        for u in range(n_rows):
            for r in range(n_shared, n_shared + n_random):
                place, weight = index[g, k, int(basis[r + n_random, u])], weights[b, g, k, m, u] * basis[r, u]
                for c in range(n_shared + n_random if place >= 0 else 0):
                    other = index[g, m, shared[c] if c < n_shared else int(basis[c + n_random, u])]
                    if other >= 0 and (column[place] < depth or column[other] >= depth):
                        total[b, place, column[other]] += weight * basis[c, u]
                    if other >= 0 and c < n_shared and column[place] >= depth:
                        total[b, other, column[place]] += weight * basis[c, u]


@kernel
def add_squared_change(values: Floats, centre: Floats, total: Floats) -> None:
    """total += (values - centre)², in one pass over memory."""
    for i in range(len(total)):
        total[i] += (values[i] - centre[i]) ** 2
