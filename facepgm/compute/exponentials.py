"""exp and log of whole vectors, right to the last bit or two. libm takes one value at a time."""

import math

from facepgm.compute.compiled import inlined
from facepgm.compute.simd import Vector, biased_exponent, if_above, low_bits_as_exponent

# Below this, exp is taken as 0 so that no product runs on slow subnormal numbers.
LEAST_EXPONENT = -690.0
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_BIAS = 1023
# Adding this rounds to a whole number and leaves it, plus the exponent's bias, in the low bits.
_ROUNDER = 2.0**52 + 2.0**51 + _BIAS
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, 0, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@inlined
def _polynomial(x: Vector, coefficients: tuple[float, ...]) -> Vector:
    """An even number of them, the highest power's first. Taken in pairs, they wait half as long."""
    total, square = x * coefficients[0] + coefficients[1], x * x
    for k in range(2, len(coefficients), 2):
        total = total * square + (x * coefficients[k] + coefficients[k + 1])
    return total


@inlined
def exp_finite(x: Vector) -> Vector:
    """For x below 709, where it cannot overflow. NaN gives 0."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    halvings = rounded - _ROUNDER
    remainder = x - halvings * _LN2_HIGH - halvings * _LN2_LOW
    series = 1.0 + remainder * _polynomial(remainder, _EXP_SERIES)
    return if_above(x, LEAST_EXPONENT, series * low_bits_as_exponent(rounded), 0.0)


@inlined
def log_positive(x: Vector) -> Vector:
    doublings = biased_exponent(x * math.sqrt(2)) - _BIAS
    near_one = x * low_bits_as_exponent(_ROUNDER - doublings)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    return doublings * math.log(2) + ratio * _polynomial(ratio * ratio, _ATANH_SERIES)
