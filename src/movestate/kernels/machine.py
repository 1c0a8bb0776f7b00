"""The exponential and the logarithm in plain arithmetic, of which a processor can do many at a time.

The C library's take one value a call. Each `emit` function writes the instructions for a number or a vector of them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from movestate.common.arrays import Floats
from movestate.kernels.compiling import kernel

# Callers leave out an intrinsic's first argument, which its annotations cannot say.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic

_LOG_2 = math.log(2)
_EXP_SERIES = [1 / math.factorial(order) for order in range(13)]
_LOG_SERIES = [2 / (2 * order + 1) for order in range(10)]
_VANISHES_BELOW = -650.0
_BITS_OF_ONE, _BITS_OF_ROOT_HALF, _BITS_OF_2_TO_52 = 0x3FF0000000000000, 0x3FE6A09E667F3BCD, 0x4330000000000000


def emit_library(name: str, builder: Any, value: Any) -> Any:
    suffix = f"v{value.type.count}f64" if isinstance(value.type, ir.VectorType) else "f64"
    kind = ir.FunctionType(value.type, [value.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}"), [value])


def emit_if_below(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


def emit_exp(builder: Any, value: Any) -> Any:
    """For values below 700. exp(x) = 2^k exp(r) with |r| < 0.35, where the series is good to the last digit."""
    real, whole = value.type, _whole(value.type)
    k = emit_library("floor", builder, _fused(builder, value, real(1 / _LOG_2), real(0.5)))
    series = _polynomial(builder, _EXP_SERIES, _fused(builder, k, real(-_LOG_2), value))
    # Adding 2^52 leaves the biased exponent, as an integer, in the lowest bits.
    bits = builder.bitcast(builder.fadd(k, real(2.0**52 + 1023)), whole)
    exponential = builder.fmul(series, builder.bitcast(builder.shl(bits, whole(52)), real))
    return emit_if_below(builder, value, real(_VANISHES_BELOW), real(0.0), exponential)


def emit_log(builder: Any, value: Any) -> Any:
    """log(2^k m) = k log(2) + 2 artanh((m - 1) / (m + 1)), with m within a factor √2 of 1."""
    real, whole = value.type, _whole(value.type)
    # The smallest numbers have no exponent of their own, so they are scaled up.
    is_tiny = builder.fcmp_ordered("<", value, real(2.0**-1000))
    bits = builder.bitcast(builder.select(is_tiny, builder.fmul(value, real(2.0**100)), value), whole)
    exponent = builder.lshr(builder.add(bits, whole(_BITS_OF_ONE - _BITS_OF_ROOT_HALF)), whole(52))
    m = builder.bitcast(builder.add(builder.sub(bits, builder.shl(exponent, whole(52))), whole(_BITS_OF_ONE)), real)
    bias = builder.select(is_tiny, real(2.0**52 + 1123), real(2.0**52 + 1023))
    k = builder.fsub(builder.bitcast(builder.or_(exponent, whole(_BITS_OF_2_TO_52)), real), bias)
    ratio = builder.fdiv(builder.fsub(m, real(1.0)), builder.fadd(m, real(1.0)))
    series = builder.fmul(ratio, _polynomial(builder, _LOG_SERIES, builder.fmul(ratio, ratio)))
    logarithm = emit_if_below(builder, value, real(math.inf), _fused(builder, k, real(_LOG_2), series), value)
    undefined = builder.select(builder.fcmp_ordered("==", value, real(0.0)), real(-math.inf), real(math.nan))
    return emit_if_below(builder, real(0.0), value, logarithm, undefined)


def _whole(real: Any) -> Any:
    return ir.VectorType(ir.IntType(64), real.count) if isinstance(real, ir.VectorType) else ir.IntType(64)


def _fused(builder: Any, left: Any, right: Any, term: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=["contract"]), term, flags=["contract"])


def _polynomial(builder: Any, coefficients: Sequence[float], power: Any) -> Any:
    """Terms are joined in pairs, so that few products wait for each other."""
    terms = [power.type(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [terms[i : i + 2] for i in range(0, len(terms), 2)]
        terms = [_fused(builder, pair[1], power, pair[0]) if pair[1:] else pair[0] for pair in pairs]
        power = builder.fmul(power, power)
    return terms[0]


@intrinsic
def quick_exp(typing_context: Any, value: Any) -> Any:
    """Of one number, in a loop that the compiler can then vectorise."""
    return types.float64(types.float64), lambda context, builder, call, values: emit_exp(builder, values[0])


@kernel
def exponentiate(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = quick_exp(values[i])
