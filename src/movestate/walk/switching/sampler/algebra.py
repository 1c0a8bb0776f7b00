"""2 × 2 matrices as tuples in row order, which stay in registers, acting on vectors held as x + iy."""

import math

from movestate.common.arrays import Floats
from movestate.kernels.compiling import part

Matrix = tuple[float, float, float, float]


@part
def plus(a: Matrix, b: Matrix) -> Matrix:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@part
def scaled(factor: float, a: Matrix) -> Matrix:
    return factor * a[0], factor * a[1], factor * a[2], factor * a[3]


@part
def product(a: Matrix, b: Matrix) -> Matrix:
    return (
        a[0] * b[0] + a[1] * b[2],
        a[0] * b[1] + a[1] * b[3],
        a[2] * b[0] + a[3] * b[2],
        a[2] * b[1] + a[3] * b[3],
    )


@part
def transposed(a: Matrix) -> Matrix:
    return a[0], a[2], a[1], a[3]


@part
def symmetric(a: Matrix) -> Matrix:
    """A matrix that is symmetric but for rounding, made exactly so."""
    return a[0], a[1], a[1], a[3]


@part
def determinant(a: Matrix) -> float:
    return a[0] * a[3] - a[1] * a[2]


@part
def inverse(a: Matrix) -> Matrix:
    return scaled(1 / determinant(a), (a[3], -a[1], -a[2], a[0]))


@part
def square_root(a: Matrix) -> Matrix:
    """The lower Cholesky factor."""
    first = math.sqrt(a[0])
    return first, 0.0, a[2] / first, math.sqrt(determinant(a)) / first


@part
def with_axes(along: float, across: float, direction: complex) -> Matrix:
    """The symmetric matrix with eigenvalue `along` in a unit direction, and `across` at right angles."""
    x, y, excess = direction.real, direction.imag, along - across
    return across + excess * x * x, excess * x * y, excess * x * y, across + excess * y * y


@part
def apply(a: Matrix, v: complex) -> complex:
    return complex(a[0] * v.real + a[1] * v.imag, a[2] * v.real + a[3] * v.imag)


@part
def stretched(factor: float, v: complex) -> complex:
    return complex(factor * v.real, factor * v.imag)


@part
def dot(u: complex, v: complex) -> float:
    return u.real * v.real + u.imag * v.imag


@part
def symmetric_at(table: Floats, row: int, column: int) -> Matrix:
    """The matrix that three neighbouring entries hold as xx, xy and yy."""
    return table[row, column], table[row, column + 1], table[row, column + 1], table[row, column + 2]


@part
def vector_at(table: Floats, row: int, column: int) -> complex:
    return complex(table[row, column], table[row, column + 1])


@part
def log_product(logarithm: float, running: float, factor: float) -> tuple[float, float]:
    """Multiply exp(logarithm) × running by a factor, taking a slow logarithm only when the range requires it."""
    running *= factor
    if 1e-100 < running < 1e100:
        return logarithm, running
    return logarithm + math.log(running), 1.0
