"""The exponential of a SIMD vector, with a known bound on its error."""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from widemargin.jit.linking import Typed
from widemargin.jit.simd import CONTRACT, larger

EXP2_ROUNDINGS: dict[Any, int] = {np.float32: 6, np.float64: 24}
"""A bound on the error of `exp2`: its polynomial's, and under 2.5 more from evaluating that."""


def _polynomial(builder: Any, coefficients: list[Any], x: Any) -> Any:
    value = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = builder.fadd(builder.fmul(value, x, flags=CONTRACT), coefficient, flags=CONTRACT)
    return value


@intrinsic
def exp2(_: Any, vector: Any) -> Typed:
    """Raise 2 to each lane, to within `EXP2_ROUNDINGS`.

    With n the nearest integer to x, 2^x = 2^n · 2^(x − n): a polynomial, with n added to its
    exponent bits. Results are held above the square root of the smallest normal number, because
    arithmetic on subnormals is slow. The caller keeps x below the overflow threshold.
    """
    info = np.finfo(vector.dtype.name)
    degree = 4 if info.bits == 32 else 10
    nodes = np.cos((np.arange(32) + 0.5) * np.pi / 32) / 2
    series = np.polynomial.polynomial.polyfit(nodes, np.expm1(nodes * np.log(2)) / nodes, degree)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats, integers = vector.floats, vector.integers
        x = larger(builder, arguments[0], floats(info.minexp / 2))
        shifter = floats(1.5 * 2.0**info.nmant)  # Adding this rounds to an integer.
        shifted = builder.fadd(x, shifter)
        fraction = builder.fsub(x, builder.fsub(shifted, shifter))
        coefficients = [floats(value) for value in (1.0, *series.tolist())]
        if info.bits == 32:
            power = _polynomial(builder, coefficients, fraction)
        else:  # One chain of so many steps would leave the processor waiting.
            squared = builder.fmul(fraction, fraction)
            halves = [_polynomial(builder, coefficients[k::2], squared) for k in (0, 1)]
            power = _polynomial(builder, halves, fraction)
        exponent = builder.shl(builder.bitcast(shifted, integers), integers(int(info.nmant)))
        return builder.bitcast(builder.add(builder.bitcast(power, integers), exponent), floats)

    return vector(vector), emit
