"""Products of a few long rows: a shape that BLAS is slow at, and would sum differently on different threads."""

import numpy as np

from movestate.common.arrays import Floats, Integers
from movestate.kernels.compiling import kernel

# Columns handled at a time, so that every row's share stays in the fastest cache.
TILE = 128


@kernel
def add_product(coefficients: Floats, basis: Floats, total: Floats) -> None:
    """total[M, T] += coefficients[M, K] @ basis[K, T]"""
    for start in range(0, basis.shape[1], TILE):
        for m in range(len(coefficients)):
            target = total[m, start : start + TILE]
            for k in range(len(basis)):
                source, coefficient = basis[k, start : start + TILE], coefficients[m, k]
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
    """basis[K, T] @ diag(w) @ basis.T for each row w of weights[M, T]."""
    grams = np.zeros((len(weights), len(basis), len(basis)))
    for start in range(0, basis.shape[1], TILE):
        for m in range(len(weights)):
            weight = weights[m, start : start + TILE]
            for k in range(len(basis)):
                first = basis[k, start : start + TILE]
                for j in range(k + 1):
                    second, total = basis[j, start : start + TILE], 0.0
                    for t in range(len(weight)):
                        total += weight[t] * first[t] * second[t]
                    grams[m, k, j] += total
                    grams[m, j, k] = grams[m, k, j]
    return grams


@kernel
def sum_by_group(values: Floats, group_of_row: Integers, n_groups: int) -> Floats:
    """Sums of values[M, T] over the rows of each group: [M, n_groups]."""
    sums = np.zeros((len(values), n_groups))
    for m in range(len(values)):
        for t in range(len(group_of_row)):
            sums[m, group_of_row[t]] += values[m, t]
    return sums


@kernel
def add_squared_change(values: Floats, centre: Floats, total: Floats) -> None:
    """total += (values - centre)², in one pass over memory."""
    for i in range(len(total)):
        total[i] += (values[i] - centre[i]) ** 2
