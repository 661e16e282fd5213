"""exp and the sigmoid in a form that the compiler vectorises, good to the last digit or two."""

from math import factorial
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from unitdelta.arrays import Floats
from unitdelta.solvers.compiling import compiled

_EVEN, _ODD = (tuple(1 / factorial(power) for power in range(top, -1, -2)) for top in (12, 11))
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_LIMIT = 708.0


@intrinsic
def _power_of_two(context: Any, rounded: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        word = context.get_value_type(types.int64)
        exponent = builder.add(builder.bitcast(arguments[0], word), word(1023))
        return builder.bitcast(builder.shl(exponent, word(52)), arguments[0].type)

    return types.float64(types.float64), generate


@compiled
def exponentials(values: Floats, sigmoid: bool) -> Floats:
    out, sign = np.empty(len(values)), -1.0 if sigmoid else 1.0
    for place in range(len(values)):
        x = sign * values[place]
        huge = x > _LIMIT
        x = _LIMIT if huge else -_LIMIT if x < -_LIMIT else x
        rounded = x * 1.4426950408889634 + _ROUNDER
        whole = rounded - _ROUNDER
        rest = x - whole * _LN2_HIGH - whole * _LN2_LOW
        square, even, odd = rest * rest, _EVEN[0], 0.0  # two short chains overlap in the processor
        for term in range(len(_ODD)):
            even, odd = even * square + _EVEN[term + 1], odd * square + _ODD[term]
        series = even + odd * rest
        power = np.inf if huge else series * _power_of_two(rounded)
        out[place] = 1 / (1 + power) if sigmoid else power
    return out
