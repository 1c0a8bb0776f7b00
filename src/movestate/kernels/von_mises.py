"""The area under a von Mises density, which has no closed form."""

import math

import numpy as np

from movestate.common.arrays import Floats
from movestate.kernels.compiling import kernel
from movestate.kernels.machine import quick_exp

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_SINE_SERIES = tuple((-1) ** order / math.factorial(2 * order + 1) for order in range(10, -1, -1))


@kernel
def area_from_mean(offsets: Floats, concentrations: Floats) -> Floats:
    """The integral of exp(κ (cos x - 1)) from 0 to each offset in [-π, π], by Gauss-Legendre quadrature."""
    areas = np.zeros(len(offsets))
    for node in range(len(_NODES)):
        for i in range(len(offsets)):
            # cos x - 1 is -2 sin²(x / 2), and a series lets the compiler take many rows at a time.
            half, series = offsets[i] * (_NODES[node] + 1) / 4, 0.0
            for term in _SINE_SERIES:
                series = series * half * half + term
            areas[i] += _WEIGHTS[node] * offsets[i] / 2 * quick_exp(-2 * concentrations[i] * (half * series) ** 2)
    return areas
