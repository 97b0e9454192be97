"""exp and log of whole vectors, right to the last bit or two. libm takes one value at a time."""

import math

from facepgm.compute.compiled import inlined
from facepgm.compute.simd import Vector, biased_exponent, if_above, low_bits_as_exponent, splat

# Below this, exp is taken as 0 so that no product runs on slow subnormal numbers.
LEAST_EXPONENT = -690.0
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_BIAS = 1023
# Adding this rounds to a whole number and leaves it, plus the exponent's bias, in the low bits.
_ROUNDER = 2.0**52 + 2.0**51 + _BIAS
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_EXP_LEADING = 1 / math.factorial(12)
# In pairs, which halves the chain of steps that wait for each other.
_ATANH_SERIES = tuple((2 / power, 2 / (power + 2)) for power in range(13, 0, -4))


@inlined
def exp_negative(x: Vector) -> Vector:
    """For x <= 0; NaN gives 0."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    halvings = rounded - _ROUNDER
    remainder = x - halvings * _LN2_HIGH - halvings * _LN2_LOW
    series = splat(_EXP_LEADING)
    for coefficient in _EXP_SERIES:
        series = series * remainder + coefficient
    return if_above(x, LEAST_EXPONENT, series * low_bits_as_exponent(rounded), 0.0)


@inlined
def log_positive(x: Vector) -> Vector:
    doublings = biased_exponent(x * math.sqrt(2)) - _BIAS
    near_one = x * low_bits_as_exponent(_ROUNDER - doublings)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    square = ratio * ratio
    series = square * (2 / 19) + 2 / 17
    for low, high in _ATANH_SERIES:
        series = series * (square * square) + (square * high + low)
    return doublings * math.log(2) + ratio * series
