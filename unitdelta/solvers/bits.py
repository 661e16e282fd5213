"""Whole numbers as sets of bits, inside kernels."""

from typing import Any, TypeAlias

import numpy as np
from numba.extending import intrinsic

from unitdelta.solvers.compiling import Codegen

# An unsigned 64-bit number in a kernel. It follows numba's rules, which type checkers do not know.
Word: TypeAlias = Any

# Beside a plain, signed 0 or 1, a word would stop being unsigned.
ZERO: Word = np.uint64(0)
ONE: Word = np.uint64(1)


@intrinsic
def count_bits(typing_context: Codegen, integer_type: Codegen) -> Codegen:
    """`count_bits(number)`, in a kernel, is how many of its bits are set, in one instruction."""

    def generate(context: Codegen, builder: Codegen, _: Codegen, arguments: Codegen) -> Codegen:
        return builder.ctpop(arguments[0])

    signature = integer_type(integer_type)
    return signature, generate
