"""The scale of the training data, from which floors, priors and flat starts take their units."""

import math
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats
from facepgm.compiled import kernel
from facepgm.distributions.gaussian import GaussianOptions

# A feature that never varies has no scale. One variance for every state favours none of them.
CONSTANT_VARIANCE = 1e-6


@dataclass(frozen=True)
class Moments:
    """Per-dimension mean, variance, variance floor and shrinkage target, each (d,)."""

    mean: Floats
    variance: Floats
    floor: Floats
    target: Floats
    prior_frames: float
    frames: int

    @classmethod
    def of(cls, values: Floats, options: GaussianOptions) -> "Moments":
        """From (frames, d), with NaN for missing values."""
        anchor, counts, first, second = _sums(np.ascontiguousarray(values))
        shift = first / np.maximum(counts, 1)
        mean, variance = anchor + shift, second / np.maximum(counts, 1) - shift**2

        varies = variance > (1e-14 * mean) ** 2 + 1e-180
        floor = np.where(varies, options.variance_floor * variance, CONSTANT_VARIANCE)
        variance = np.maximum(variance, floor)
        spherical = options.shrink_towards == "spherical"
        target = np.full_like(variance, variance.mean()) if spherical else variance
        prior_frames = options.shrinkage / (1 - options.shrinkage) * counts.max()
        return cls(mean, variance, floor, target, float(prior_frames), int(counts.max()))

    @classmethod
    def for_scoring(cls, means: Floats) -> "Moments":
        """Only a centre, taken from the model so that no score depends on other clips."""
        rows = means.reshape(-1, means.shape[-1])
        # The mean nearest to 0 costs no state more precision than its own size does.
        centre = rows[np.abs(rows).argmin(axis=0), np.arange(rows.shape[1])]
        unit = np.ones_like(centre)
        return cls(centre, unit, 0 * unit, unit, 0.0, 0)


@kernel
def _sums(values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each dimension's first value, and the count, sum and sum of squares measured from it.

    Measured so, a constant feature has a variance of exactly 0.
    """
    frames, d = values.shape
    anchor, counts, first, second = np.zeros(d), np.zeros(d), np.zeros(d), np.zeros(d)
    for i in range(d):
        for t in range(frames):
            if not math.isnan(values[t, i]):
                anchor[i] = values[t, i]
                break
    for t in range(frames):
        for i in range(d):
            present = not math.isnan(values[t, i])
            x = values[t, i] - anchor[i] if present else 0.0
            counts[i] += present
            first[i] += x
            second[i] += x * x
    return anchor, counts, first, second
