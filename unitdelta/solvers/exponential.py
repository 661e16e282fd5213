"""exp and the sigmoid in a form that the compiler vectorises, good to the last digit or two."""

import numpy as np
from numba import types
from numba.extending import intrinsic

from unitdelta.arrays import Floats
from unitdelta.solvers.compiling import Codegen, compiled

# Padé's fraction of degree 6: exp(r) is nearly (even + odd) / (even − odd). These are the two
# polynomials' coefficients, the highest power first.
_EVEN = (1 / 665280, 1 / 792, 5 / 44, 1.0)  # of r^6, r^4, r^2 and 1
_ODD = (1 / 15840, 1 / 66, 1 / 2)  # of r^5, r^3 and r

_LOG2_E = 1.4426950408889634
# ln 2 as a sum of two numbers, so that a whole multiple of the first is exact.
_LN2_HIGH = 6.93147180369123816490e-01
_LN2_LOW = 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
_LIMIT = 708.0  # up to here, either way, the result is a normal float64

_EXPONENT_BIAS = 1023  # of a float64
_MANTISSA_BITS = 52


def exponentials(values: Floats, sigmoid: bool) -> Floats:
    """exp(x) for each x of a flat array, or with `sigmoid` 1 / (1 + exp(−x))."""
    results = np.empty(len(values))
    _fill_exponentials(values, sigmoid, results)
    return results


@compiled
def _fill_exponentials(values: Floats, sigmoid: bool, results: Floats) -> None:
    """Write the `exponentials` to `results`.

    x is split into n ln 2 + r, with n whole and r small. Then exp(x) = 2^n · exp(r), and a fraction
    gives exp(r). The sigmoid is a fraction too, so the two share one division.
    """
    sign = -1.0 if sigmoid else 1.0
    for index in range(len(values)):
        x = sign * values[index]
        overflows = x > _LIMIT
        if overflows:
            x = _LIMIT
        elif x < -_LIMIT:
            x = -_LIMIT
        # _ROUNDER is so large that the sum has no bits for a fraction. So adding it rounds x / ln 2
        # to the whole number n, and leaves n in the low bits of the float.
        n_in_low_bits = x * _LOG2_E + _ROUNDER
        n = n_in_low_bits - _ROUNDER
        # ln 2 is taken away in two pieces, so that the first product is exact.
        r = x - n * _LN2_HIGH - n * _LN2_LOW

        r_squared = r * r
        even = ((_EVEN[0] * r_squared + _EVEN[1]) * r_squared + _EVEN[2]) * r_squared + _EVEN[3]
        odd = ((_ODD[0] * r_squared + _ODD[1]) * r_squared + _ODD[2]) * r
        numerator = np.inf if overflows else (even + odd) * _power_of_two(n_in_low_bits)
        denominator = even - odd
        if sigmoid:
            results[index] = denominator / (denominator + numerator)
        else:
            results[index] = numerator / denominator


@intrinsic
def _power_of_two(typing_context: Codegen, float_type: Codegen) -> Codegen:
    """`_power_of_two(n + _ROUNDER)`, in a kernel, is 2^n: n moves into the exponent's bits."""

    def generate(context: Codegen, builder: Codegen, _: Codegen, arguments: Codegen) -> Codegen:
        (number,) = arguments
        int64 = context.get_value_type(types.int64)
        bits = builder.bitcast(number, int64)
        exponent = builder.add(bits, int64(_EXPONENT_BIAS))
        power_bits = builder.shl(exponent, int64(_MANTISSA_BITS))
        return builder.bitcast(power_bits, number.type)

    signature = types.float64(types.float64)
    return signature, generate
