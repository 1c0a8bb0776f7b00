"""Exponentials of many values at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import extending, types

from movestate.common.arrays import Floats
from movestate.kernels.compiling import kernel

# Callers leave out an intrinsic's first argument, which its annotations cannot say.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_LOG_2 = math.log(2)
_SERIES = tuple(1 / math.factorial(order) for order in range(12))
_VANISHES_BELOW = -650.0


@intrinsic
def _shift_bits_into_exponent(typing_context: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], context.get_data_type(types.int64))
        return builder.bitcast(builder.shl(bits, bits.type(52)), arguments[0].type)

    return types.float64(types.float64), generate


@kernel
def exponentiate(values: Floats) -> None:
    """Replace values below 700 by their exponentials, several at a time, which the C library cannot do.

    exp(x) = 2^k exp(r) with |r| < 0.35, where twelve terms of the series are good to 3e-14.
    """
    c = _SERIES
    for i in range(len(values)):
        k = np.floor(values[i] * (1 / _LOG_2) + 0.5)
        r = values[i] - k * _LOG_2
        r2 = r * r
        low = c[0] + c[1] * r + r2 * (c[2] + c[3] * r)
        middle = c[4] + c[5] * r + r2 * (c[6] + c[7] * r)
        high = c[8] + c[9] * r + r2 * (c[10] + c[11] * r)
        # Adding 2^52 leaves the biased exponent, as an integer, in the lowest bits.
        power = _shift_bits_into_exponent(k + (2.0**52 + 1023))
        exponential = power * (low + r2 * r2 * (middle + r2 * r2 * high))
        values[i] = 0.0 if values[i] < _VANISHES_BELOW else exponential
