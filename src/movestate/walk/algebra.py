"""2 × 2 matrices as tuples in row order, which stay in registers, acting on vectors held as x + iy."""

import math

from movestate.kernels.compiling import kernel

Matrix = tuple[float, float, float, float]


@kernel
def plus(a: Matrix, b: Matrix) -> Matrix:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@kernel
def scaled(factor: float, a: Matrix) -> Matrix:
    return factor * a[0], factor * a[1], factor * a[2], factor * a[3]


@kernel
def product(a: Matrix, b: Matrix) -> Matrix:
    return (
        a[0] * b[0] + a[1] * b[2],
        a[0] * b[1] + a[1] * b[3],
        a[2] * b[0] + a[3] * b[2],
        a[2] * b[1] + a[3] * b[3],
    )


@kernel
def transposed(a: Matrix) -> Matrix:
    return a[0], a[2], a[1], a[3]


@kernel
def symmetric(a: Matrix) -> Matrix:
    """A matrix that is symmetric but for rounding, made exactly so."""
    return a[0], a[1], a[1], a[3]


@kernel
def determinant(a: Matrix) -> float:
    return a[0] * a[3] - a[1] * a[2]


@kernel
def inverse(a: Matrix) -> Matrix:
    return scaled(1 / determinant(a), (a[3], -a[1], -a[2], a[0]))


@kernel
def square_root(a: Matrix) -> Matrix:
    """The lower Cholesky factor."""
    first = math.sqrt(a[0])
    return first, 0.0, a[2] / first, math.sqrt(determinant(a)) / first


@kernel
def with_axes(along: float, across: float, direction: complex) -> Matrix:
    """The symmetric matrix with eigenvalue `along` in a unit direction, and `across` at right angles."""
    x, y, excess = direction.real, direction.imag, along - across
    return across + excess * x * x, excess * x * y, excess * x * y, across + excess * y * y


@kernel
def apply(a: Matrix, v: complex) -> complex:
    return complex(a[0] * v.real + a[1] * v.imag, a[2] * v.real + a[3] * v.imag)


@kernel
def stretched(factor: float, v: complex) -> complex:
    return complex(factor * v.real, factor * v.imag)


@kernel
def dot(u: complex, v: complex) -> float:
    return u.real * v.real + u.imag * v.imag
