"""The scale of a variable's training data, from which its starts and floors are taken."""

from dataclasses import dataclass, field

import numpy as np

from facepgm.arrays import Bools, Floats
from facepgm.compute.compiled import kernel

# A feature that never varies has no scale. One variance for every state favours none of them.
CONSTANT_VARIANCE = 1e-6
# A value is wild if it lies this many times the width of the bulk outside it.
WILD = 30
_SAMPLED_FRAMES, _FEWEST_FRAMES = 512, 20


@dataclass(frozen=True)
class Moments:
    """Per-dimension mean, variance and variance floor, each (d,). Wild values count in none.

    varies: (d,) false for a constant feature
    frames: how many had a value
    inputs: (inputs,) the mean of the variable's inputs
    """

    mean: Floats
    variance: Floats
    floor: Floats
    varies: Bools
    frames: int
    inputs: Floats = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, values: Floats, inputs: Floats, share: float | None) -> "Moments":
        """From (frames, d), with NaN for missing values, and (frames, inputs).

        share: the floor as a share of the variance; None keeps it below the tightest cluster's
        """
        sample = np.sort(values[:: len(values) // _SAMPLED_FRAMES + 1], axis=0)
        anchor, counts, first, second = _sums(np.ascontiguousarray(values), *_tame_range(sample))
        shift = first / np.maximum(counts, 1)
        mean, variance = anchor + shift, second / np.maximum(counts, 1) - shift**2
        varies = variance > (1e-14 * mean) ** 2 + 1e-180
        if share is None:
            # Below the lower bound, a variance is lost in the rounding of its sums.
            floor = np.clip(1e-4 * _tightest(sample) ** 2, 1e-12 * variance, 1e-6 * variance)
        else:
            floor = share * variance
        floor = np.where(varies, floor, CONSTANT_VARIANCE)
        centre = np.einsum("ti->i", inputs) / max(len(inputs), 1)
        return cls(mean, np.maximum(variance, floor), floor, varies, int(counts.max()), centre)

    @classmethod
    def for_scoring(cls, means: Floats, inputs: int) -> "Moments":
        """Only a centre, taken from the model so that no score depends on other clips."""
        rows = means.reshape(-1, means.shape[-1])
        # The mean nearest to 0 costs no state more precision than its own size does.
        centre = rows[np.abs(rows).argmin(axis=0), np.arange(rows.shape[1])]
        unit = np.ones_like(centre)
        return cls(centre, unit, 0 * unit, unit < 0, 0, np.zeros(inputs))

    def at_floor(self, variances: Floats) -> Bools:
        """Which of (..., d) variances the floor holds up."""
        return (variances <= self.floor * (1 + 1e-6)) & self.varies


def _tame_range(ordered: Floats) -> tuple[Floats, Floats]:
    """(d,) bounds far outside the middle 98% of sorted (frames, d) values; infinite if in doubt."""
    everything = np.full(ordered.shape[1], np.inf)
    if len(ordered) < _FEWEST_FRAMES:
        return -everything, everything
    counts, columns = (ordered == ordered).sum(axis=0), np.arange(ordered.shape[1])
    tail = counts // 100 + 1
    low, high = ordered[tail, columns], ordered[counts - 1 - tail, columns]
    known = (counts >= _FEWEST_FRAMES) & (high > low)
    reach = WILD * (high - low)
    return np.where(known, low - reach, -everything), np.where(known, high + reach, everything)


def _tightest(ordered: Floats) -> Floats:
    """(d,): the least width, above 0, that holds a twentieth of sorted (frames, d) values."""
    run = max(len(ordered) // 20, 5)
    widths = ordered[run:] - ordered[:-run]
    return np.asarray(np.min(widths, axis=0, where=widths > 0, initial=1e120))


@kernel
def _sums(values: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each dimension's first value in range, and the count, sum and sum of squares about it.

    Measured so, a constant feature has a variance of exactly 0.
    """
    frames, d = values.shape
    anchor, counts, first, second = np.zeros(d), np.zeros(d), np.zeros(d), np.zeros(d)
    for i in range(d):
        for t in range(frames):
            if low[i] <= values[t, i] <= high[i]:
                anchor[i] = values[t, i]
                break
    for t in range(frames):
        for i in range(d):
            present = (values[t, i] >= low[i]) & (values[t, i] <= high[i])
            x = values[t, i] - anchor[i] if present else 0.0
            counts[i] += present
            first[i] += x
            second[i] += x * x
    return anchor, counts, first, second
