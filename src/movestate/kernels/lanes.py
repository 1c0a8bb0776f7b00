"""A number type for kernels that holds eight values, and acts on all of them with one machine instruction.

A recursion must take its rows one after another, so its lanes hold eight parameter vectors, or eight stretches of the
rows, for about the price of one. In NumPy, lanes are the last axis of an array.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature

from movestate.common.arrays import Floats
from movestate.common.memory import aligned_zeros
from movestate.kernels.compiling import part
from movestate.kernels.machine import emit_exp, emit_if_below, emit_library, emit_log, intrinsic

Lanes = Any
"""One value in each lane, or an array of such. It exists only inside kernels."""
WIDTH = 8
ROOM = 7
"""The length of a `vector`, and the side of a `matrix`."""
_BYTES = 8 * WIDTH
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
extending.register_model(_LanesType)(lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _VECTOR))


def lane_array(*shape: int) -> Floats:
    """Zeros [*shape, WIDTH], placed so that no set of lanes straddles two lines of the cache."""
    return aligned_zeros(math.prod(shape) * WIDTH).reshape(*shape, WIDTH)


def _spread(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _define(function: Any, n_arguments: int, emit: Callable[..., Any]) -> None:
    """Let kernels call `function` on lanes, and on plain numbers mixed with them."""

    def generic(self: Any, arguments: Any, keywords: Any) -> Any:
        fits = all(each == _LANES or isinstance(each, types.Float | types.Integer) for each in arguments)
        return signature(_LANES, *arguments) if fits and _LANES in arguments else None

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return emit(builder, *(_spread(context, builder, *pair) for pair in zip(values, call.args, strict=True)))

    infer_global(function)(type("Template", (AbstractTemplate,), {"generic": generic}))
    for place in range(n_arguments):
        kinds = [types.Number] * place + [_LanesType] + [types.Any] * (n_arguments - place - 1)
        extending.lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"])


def if_below(left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, or element by element outside kernels."""
    return np.where(left < right, then, otherwise)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), 2, _arithmetic(_instruction))
    _define(getattr(operator, "i" + _name), 2, _arithmetic(_instruction))
_define(operator.neg, 1, lambda builder, value: builder.fneg(value))
_define(np.sqrt, 1, partial(emit_library, "sqrt"))
_define(np.log, 1, emit_log)
_define(np.exp, 1, emit_exp)
_define(if_below, 4, emit_if_below)


@part
def larger(left: Lanes, right: Lanes) -> Lanes:
    return if_below(left, right, right, left)


@part
def floored_exp(value: Lanes) -> Lanes:
    """Never so small that a product of three would underflow."""
    return np.exp(larger(value, -200.0))


@intrinsic
def spread(typing_context: Any, number: Any) -> Any:
    """The number in every lane."""
    return _LANES(number), lambda context, builder, call, values: _spread(context, builder, values[0], number)


@intrinsic
def lane(typing_context: Any, lanes: Any, index: Any) -> Any:
    return types.float64(lanes, index), lambda context, builder, call, values: builder.extract_element(*values)


@intrinsic
def is_zero(typing_context: Any, lanes: Any) -> Any:
    """In every lane."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_unordered("!=", values[0], _VECTOR(None)), ir.IntType(WIDTH))
        return builder.icmp_unsigned("==", mask, mask.type(0))

    return types.boolean(lanes), generate


def _array_type(n_axes: int) -> Any:
    return types.Array(_LANES, n_axes, "C", aligned=False)


def _array_at(context: Any, builder: Any, pointer: Any, shape: list[Any]) -> Any:
    array = context.make_array(_array_type(len(shape)))(context, builder)
    strides = [cgutils.intp_t(_BYTES)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(pointer, array.data.type)
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=_BYTES, meminfo=None)
    return array._getvalue()


@intrinsic
def as_lanes(typing_context: Any, array: Any) -> Any:
    """A view of contiguous floats [..., WIDTH]. It does not keep them alive: they must be used again after it is."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        floats = context.make_array(array)(context, builder, values[0])
        return _array_at(context, builder, floats.data, cgutils.unpack_tuple(builder, floats.shape)[:-1])

    return (_array_type(array.ndim - 1)(array), generate) if array.layout == "C" else None


def _on_stack(n_axes: int) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, _VECTOR, size=ROOM**n_axes)
        return _array_at(context, builder, memory, [cgutils.intp_t(ROOM)] * n_axes)

    return intrinsic(lambda typing_context: (_array_type(n_axes)(), generate))


vector, matrix = _on_stack(1), _on_stack(2)
"""Unset working space, which lasts until the calling function returns."""


def unrolled(n_states: int) -> tuple[int, ...]:
    """A tuple's length is part of its type, so a kernel given one is compiled for that number of states."""
    return (0,) * n_states


@intrinsic
def registers(typing_context: Any, states: Any) -> Any:
    """A vector over `unrolled` states that lives on the stack, from where the compiler lifts it into registers."""

    def generate(context: Any, builder: Any, call: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, _VECTOR, size=len(states))
        return _array_at(context, builder, memory, [cgutils.intp_t(len(states))])

    return _array_type(1)(states), generate
