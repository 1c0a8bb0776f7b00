"""Two things that Numba lacks and the recursions' speed depends on."""

from typing import Any

import numpy as np
from numba import carray, types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from movestate.arrays import Floats
from movestate.kernels.compiling import kernel

_LOG_2 = float(np.log(2.0))
_VANISHES_BELOW = -650.0


def unrolled(n_states: int) -> tuple[int, ...]:
    """A tuple's length is part of its type, so a kernel given one is compiled for that number of states."""
    return (0,) * n_states


@intrinsic
def _stack_memory(typing_context: Any, states: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(types.float64), size=len(states))

    return types.CPointer(types.float64)(states), generate


@register_jitable(inline="always")
def registers(states: tuple[int, ...]) -> Floats:
    """A vector over states that lives on the stack, from where the compiler lifts it into registers."""
    vector: Floats = carray(_stack_memory(states), len(states))
    return vector


@intrinsic
def _float_with_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_data_type(types.float64))

    return types.float64(types.int64), generate


@kernel
def exponentiate(values: Floats) -> None:
    """Replace values below 700 by their exponentials, several at a time, which the C library cannot do."""
    for i in range(len(values)):
        value = values[i]
        bounded = value if value > _VANISHES_BELOW else _VANISHES_BELOW
        exponent = np.floor(bounded * (1 / _LOG_2) + 0.5)
        rest = bounded - exponent * _LOG_2
        series = 1.0
        for order in range(12, 0, -1):
            series = 1.0 + series * (rest * (1.0 / order))
        power = series * _float_with_bits((np.int64(np.int32(exponent)) + 1023) << 52)
        values[i] = power if value > _VANISHES_BELOW else 0.0 if value <= _VANISHES_BELOW else value
