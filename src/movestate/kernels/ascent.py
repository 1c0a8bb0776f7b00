"""The linear algebra of one limited-memory BFGS step whose base metric is a given information matrix."""

import numpy as np

from movestate.arrays import Floats, Integers
from movestate.kernels.compiling import kernel


@kernel
def factorise(information: Floats, damping: Floats) -> None:
    """Overwrite the lower triangle of `information` [P, P] with the Cholesky factor of it plus a diagonal."""
    for i in range(len(information)):
        row = information[i]
        for j in range(i + 1):
            remainder = row[j] - dot(row[:j], information[j, :j])
            row[j] = remainder / information[j, j] if j < i else np.sqrt(max(remainder, 0.0) + damping[i])


@kernel
def solve(factor: Floats, vector: Floats) -> None:
    """Overwrite `vector` with the solution of factor @ factor.T @ x = vector."""
    for i in range(len(vector)):
        vector[i] = (vector[i] - dot(factor[i, :i], vector[:i])) / factor[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] /= factor[i, i]
        add_multiple(vector[:i], -vector[i], factor[i, :i])


@kernel
def bend(factor: Floats, moves: Floats, changes: Floats, recent: Integers, vector: Floats) -> None:
    """Overwrite a gradient with the quasi-Newton step, using the pairs `recent`, newest first.

    Each move and the fall in gradient that it caused are stored scaled to an inner product of 1.
    """
    shares = np.empty(len(recent))
    for k in range(len(recent)):
        shares[k] = dot(moves[recent[k]], vector)
        add_multiple(vector, -shares[k], changes[recent[k]])
    solve(factor, vector)
    for k in range(len(recent) - 1, -1, -1):
        add_multiple(vector, shares[k] - dot(changes[recent[k]], vector), moves[recent[k]])


@kernel
def dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def add_multiple(total: Floats, multiple: float, vector: Floats) -> None:
    for i in range(len(total)):
        total[i] += multiple * vector[i]
