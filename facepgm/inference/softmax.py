"""The engine's inner loop: shifted exponentials along one axis, vectorised over frames."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from facepgm.arrays import Floats
from facepgm.compiled import inlined, kernel, reduction

# Below this, exp is taken as 0 so that no product runs on slow subnormal numbers.
LEAST_EXPONENT = -690.0
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number and leaves it, plus the exponent's bias, in the low bits.
_ROUNDER = 2.0**52 + 2.0**51 + 1023
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


@intrinsic  # type: ignore[untyped-decorator]
def _low_bits_as_exponent(context: Any, value: Any) -> Any:
    def build(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = target.get_value_type(types.int64)
        bits = builder.shl(builder.bitcast(arguments[0], whole), whole(52))
        return builder.bitcast(bits, arguments[0].type)

    return types.float64(types.float64), build


@inlined
def exp_negative(x: float) -> float:
    """exp(x) for x <= 0, to the last bit or two. Unlike a call to libm, it vectorises."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    halvings = rounded - _ROUNDER
    remainder = x - halvings * _LN2_HIGH - halvings * _LN2_LOW
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * remainder + coefficient
    return series * _low_bits_as_exponent(rounded) if x > LEAST_EXPONENT else 0.0


@kernel
def exponentiate(table: Floats, offsets: Floats) -> tuple[Floats, Floats]:
    """Overwrite logs (rows, states, frames) with exp(table + offsets - peak).

    `offsets` is (rows, states). Returns the peak over states and the sum over states, each
    (rows, frames); where every state is impossible they are -inf and 1.
    """
    rows, states, frames = table.shape
    peaks, totals = np.full((rows, frames), -1e308), np.zeros((rows, frames))
    for row in range(rows):
        peak, total = peaks[row], totals[row]
        for state in range(states):
            logs, offset = table[row, state], offsets[row, state]
            for t in range(frames):
                peak[t] = max(peak[t], logs[t] + offset)
        for state in range(states):
            logs, offset = table[row, state], offsets[row, state]
            for t in range(frames):
                logs[t] = exp_negative(logs[t] + offset - peak[t])
                total[t] += logs[t]
        for t in range(frames):
            peak[t] = peak[t] if total[t] > 0 else -np.inf
            total[t] = max(total[t], 1.0)
    return peaks, totals


@reduction
def distribute(table: Floats, totals: Floats, posterior: Floats) -> Floats:
    """Scale what `exponentiate` left so that it sums over states to `posterior` (rows, frames).

    Returns its sums over frames, (rows, states).
    """
    rows, states, frames = table.shape
    counts, scale = np.empty((rows, states)), np.empty(frames)
    for row in range(rows):
        for t in range(frames):
            scale[t] = posterior[row, t] / totals[row, t]
        for state in range(states):
            shares, count = table[row, state], 0.0
            for t in range(frames):
                share = shares[t] * scale[t]
                shares[t] = share if share > 1e-290 else 0.0
                count += shares[t]
            counts[row, state] = count
    return counts
