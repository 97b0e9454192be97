"""The scale of the training data, from which floors, priors and flat starts take their units."""

from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats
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

    @classmethod
    def of(cls, values: Floats, options: GaussianOptions) -> "Moments":
        """From (frames, d), with NaN for missing values."""
        columns = np.array(values.T, order="C")
        missing = np.isnan(columns)
        counts = np.maximum(len(values) - np.count_nonzero(missing, axis=1), 1)
        # Measured from one of its own values, a constant feature has a variance of exactly 0.
        anchor = np.nan_to_num(np.fmax.reduce(columns, axis=1))
        columns -= anchor[:, None]
        columns[missing] = 0
        shift = columns.sum(axis=1) / counts
        columns -= shift[:, None]
        columns[missing] = 0
        variance = np.einsum("dn,dn->d", columns, columns) / counts
        mean = anchor + shift

        varies = variance > (1e-14 * mean) ** 2 + 1e-180
        floor = np.where(varies, options.variance_floor * variance, CONSTANT_VARIANCE)
        variance = np.maximum(variance, floor)
        spherical = options.shrink_towards == "spherical"
        target = np.full_like(variance, variance.mean()) if spherical else variance
        prior_frames = options.shrinkage / (1 - options.shrinkage) * counts.max()
        return cls(mean, variance, floor, target, float(prior_frames))

    @classmethod
    def for_scoring(cls, means: Floats) -> "Moments":
        """Only a centre, taken from the model so that no score depends on other clips."""
        centre = means.reshape(-1, means.shape[-1]).mean(axis=0)
        unit = np.ones_like(centre)
        return cls(centre, unit, 0 * unit, unit, 0.0)
