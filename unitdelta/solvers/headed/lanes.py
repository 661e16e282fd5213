"""Work on 64 numbers at once, in a kernel, with the processor's vector instructions.

A plain loop over so few numbers spends half its time in getting started, and keeps nothing in the
registers. These functions are written in LLVM's vector types, which it fits to any processor.
Nothing checks that an array has LANES numbers from the index on: its owner must pad it.
"""

from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from unitdelta.solvers.compiling import Codegen

LANES = 64

# LANES whole numbers of 16 bits, in a kernel.
Lanes: TypeAlias = Any

_INTEGERS = ir.VectorType(ir.IntType(16), LANES)
_ALIGNMENT = 2  # bytes; all that a vector's address can be trusted to be a multiple of
_CACHE_LINE_BYTES = 64
_ZEROS = None  # as llvmlite spells a constant that is all zeros
_INTEGER_ARRAY = types.uint16[::1]


def padded_zeros(count: int, dtype: type[np.number[Any]]) -> np.ndarray:
    """An array of zeros with room for lanes to start at any of its first `count` numbers.

    It starts on a cache line, since a vector that straddles two takes twice as long.
    """
    item_bytes = np.dtype(dtype).itemsize
    spare = _CACHE_LINE_BYTES // item_bytes
    zeros = np.zeros(count + LANES + spare, dtype)
    first = -zeros.ctypes.data % _CACHE_LINE_BYTES // item_bytes
    return zeros[first : first + count + LANES]


class _LanesType(types.Type):
    """What numba calls `Lanes`."""

    def __init__(self) -> None:
        super().__init__(name="Lanes")


class _LanesModel(models.PrimitiveModel):
    """How numba holds `Lanes`: as one of LLVM's vectors."""

    def __init__(self, manager: Codegen, numba_type: Codegen) -> None:
        super().__init__(manager, numba_type, _INTEGERS)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType()


@intrinsic
def load(typing_context: Codegen, array: Codegen, index: Codegen) -> Codegen:
    """`load(array, index)` is the lanes of a uint16 array from this index on."""

    def generate(context: Codegen, builder: Codegen, _: Codegen, arguments: Codegen) -> Codegen:
        items = context.make_array(_INTEGER_ARRAY)(context, builder, arguments[0])
        address = _address(builder, items, arguments[1], _INTEGERS)
        return builder.load(address, align=_ALIGNMENT)

    return _LANES(_INTEGER_ARRAY, types.uint64), generate


@intrinsic
def larger(typing_context: Codegen, one: Codegen, other: Codegen) -> Codegen:
    """`larger(one, other)` has the larger of the two numbers in each lane."""

    def generate(context: Codegen, builder: Codegen, _: Codegen, lanes: Codegen) -> Codegen:
        return builder.select(builder.icmp_unsigned(">", *lanes), *lanes)

    return _LANES(_LANES, _LANES), generate


@intrinsic
def smaller(typing_context: Codegen, one: Codegen, other: Codegen) -> Codegen:
    """`smaller(one, other)` has the smaller of the two numbers in each lane."""

    def generate(context: Codegen, builder: Codegen, _: Codegen, lanes: Codegen) -> Codegen:
        return builder.select(builder.icmp_unsigned("<", *lanes), *lanes)

    return _LANES(_LANES, _LANES), generate


@intrinsic
def add_where_equal(
    typing_context: Codegen,
    array: Codegen,
    index: Codegen,
    amount: Codegen,
    one: Codegen,
    other: Codegen,
) -> Codegen:
    """`add_where_equal(array, index, amount, one, other)` adds to a float array from `index` on.

    It adds `amount` in each lane in which `one` and `other` are equal.
    """

    def generate(context: Codegen, builder: Codegen, _: Codegen, arguments: Codegen) -> Codegen:
        array_value, first, number, *compared = arguments
        floats = ir.VectorType(number.type, LANES)
        items = context.make_array(array)(context, builder, array_value)
        address = _address(builder, items, first, floats)
        is_equal = builder.icmp_unsigned("==", *compared)
        amounts = builder.select(is_equal, _in_every_lane(builder, number), floats(_ZEROS))
        sums = builder.fadd(builder.load(address, align=_ALIGNMENT), amounts)
        builder.store(sums, address, align=_ALIGNMENT)
        return context.get_dummy_value()

    return types.none(array, types.uint64, array.dtype, _LANES, _LANES), generate


def _address(builder: Codegen, items: Codegen, index: Codegen, vector_type: Codegen) -> Codegen:
    """A pointer to the vector that starts at an array's `index`."""
    first_item = builder.gep(items.data, [index])
    return builder.bitcast(first_item, vector_type.as_pointer())


def _in_every_lane(builder: Codegen, number: Codegen) -> Codegen:
    """A vector with this number in every lane."""
    zeros = ir.VectorType(number.type, LANES)(_ZEROS)
    in_lane_zero = builder.insert_element(zeros, number, ir.IntType(32)(0))
    always_lane_zero = ir.VectorType(ir.IntType(32), LANES)(_ZEROS)
    return builder.shuffle_vector(in_lane_zero, in_lane_zero, always_lane_zero)
