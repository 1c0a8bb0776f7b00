"""Transition matrices of a chain in continuous time, and their derivatives by its rates.

Rates are given times the time that passes, as [B, N, N-1, U]. A tile of matrices is worked on together, with the
tile's axis last, so that every loop vectorises. No term is negative, so small probabilities keep their digits.
"""

import numpy as np

from movestate.common.arrays import Floats
from movestate.kernels.compiling import kernel, part
from movestate.kernels.machine import exponentiate

_TILE = 64
# The series is good to 1e-14 once time has been halved until no state is left at over this rate.
_LONGEST, _TERMS = 0.25, 10


@kernel
def exponentials(rates: Floats) -> Floats:
    """The matrices [B, U, N, N]."""
    n_batch, n, _, n_matrices = rates.shape
    matrices = np.empty((n_batch, n_matrices, n, n))
    work = np.empty((6, n, n, _TILE))
    for b in range(n_batch):
        for start in range(0, n_matrices, _TILE):
            _exponential(rates[b], start, work, False)
            for u in range(min(_TILE, n_matrices - start)):
                for i in range(n):
                    for j in range(n):
                        matrices[b, start + u, i, j] = work[1, i, j, u]
    return matrices


@kernel
def rate_derivatives(rates: Floats, slopes: Floats) -> tuple[Floats, Floats]:
    """From derivatives by the matrices' entries: each move's expected count given the data, and at these rates.

    Their difference is the derivative by the log of the rate.
    """
    n_batch, n, _, n_matrices = rates.shape
    made, expected = np.empty(rates.shape), np.empty(rates.shape)
    work = np.zeros((6, n, n, _TILE))
    for b in range(n_batch):
        for start in range(0, n_matrices, _TILE):
            size = min(_TILE, n_matrices - start)
            for u in range(size):
                for i in range(n):
                    for j in range(n):
                        work[3, j, i, u] = slopes[b, start + u, i, j]
            _exponential(rates[b], start, work, True)
            for i in range(n):
                for k in range(n - 1):
                    for u in range(size):
                        rate = rates[b, i, k, start + u]
                        made[b, i, k, start + u] = rate * work[4, k + (k >= i), i, u]
                        expected[b, i, k, start + u] = rate * work[4, i, i, u]
    return made, expected


@part
def _exponential(rates: Floats, start: int, work: Floats, differentiate: bool) -> None:
    """Into work[1]; and into work[4] its derivative in the direction work[3]."""
    n, size = len(rates), min(_TILE, rates.shape[2] - start)
    shifted, power, spare, direction, change, other = work[0], work[1], work[2], work[3], work[4], work[5]
    leaving, decay, fastest = np.zeros((n, size)), np.zeros(size), _LONGEST
    for i in range(n):
        for k in range(n - 1):
            for u in range(size):
                leaving[i, u] += rates[i, k, start + u]
        for u in range(size):
            decay[u] = max(decay[u], leaving[i, u])
            fastest = max(fastest, leaving[i, u])
    halvings = int(np.ceil(np.log2(fastest / _LONGEST)))
    step = 0.5**halvings
    for i in range(n):
        for j in range(n):
            for u in range(size):
                rate = decay[u] - leaving[i, u] if i == j else rates[i, j - (j > i), start + u]
                shifted[i, j, u], power[i, j, u], change[i, j, u] = rate, i == j, 0.0
    for order in range(_TERMS, 0, -1):
        if differentiate:
            _multiply(direction, power, other, size, False)
            _multiply(shifted, change, other, size, True)
            _scaled(other, step / order, 0.0, change, size)
        _multiply(shifted, power, spare, size, False)
        _scaled(spare, step / order, 1.0, power, size)
    for u in range(size):
        decay[u] *= -step
    exponentiate(decay)
    for i in range(n):
        for j in range(n):
            for u in range(size):
                power[i, j, u] *= decay[u]
                change[i, j, u] *= decay[u]
    for _ in range(halvings):
        if differentiate:
            _multiply(power, change, other, size, False)
            _multiply(change, power, other, size, True)
            _scaled(other, 1.0, 0.0, change, size)
        _multiply(power, power, spare, size, False)
        # Squaring doubles any error in a row's sum.
        for i in range(n):
            for u in range(size):
                decay[u] = 0.0
            for j in range(n):
                for u in range(size):
                    decay[u] += spare[i, j, u]
            for j in range(n):
                for u in range(size):
                    power[i, j, u] = spare[i, j, u] / decay[u]


@part
def _multiply(left: Floats, right: Floats, product: Floats, size: int, add: bool) -> None:
    for i in range(len(left)):
        for j in range(len(left)):
            for u in range(0 if add else size):
                product[i, j, u] = 0.0
            for k in range(len(left)):
                for u in range(size):
                    product[i, j, u] += left[i, k, u] * right[k, j, u]


@part
def _scaled(matrix: Floats, factor: float, diagonal: float, result: Floats, size: int) -> None:
    for i in range(len(matrix)):
        for j in range(len(matrix)):
            for u in range(size):
                result[i, j, u] = matrix[i, j, u] * factor + diagonal * (i == j)
