"""Diagonal Gaussians: densities and statistics are one matrix product each."""

import math
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compiled import kernel
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import UNUSED_MASS

# Expanding the square loses about 1e-16 times the squared distance, in standard deviations, from
# the centre to the mean. Rows beyond this are scored directly.
FARTHEST_EXPANDED = 1e5


class Prepared(NamedTuple):
    """`powers` stacks centred x, x² and presence: one row if nothing is missing, else d rows."""

    values: Floats
    powers: Floats


class DiagonalEmission:
    def __init__(self, distribution: Gaussian, options: GaussianOptions, moments: Moments) -> None:
        self.distribution = distribution
        self.options = options
        self.moments = moments
        self._dimension = len(moments.mean)
        self._means = distribution.means.reshape(-1, self._dimension)
        self._variances = distribution.variances.reshape(-1, self._dimension)
        self._with_gaps, self._without_gaps, distances = _coefficients(
            self._means, self._variances, moments.mean
        )
        self._far = distances > FARTHEST_EXPANDED if distances.max() > FARTHEST_EXPANDED else None

    def prepare(self, values: Floats) -> Prepared:
        return Prepared(values, _powers(values, self.moments.mean))

    def log_density(self, prepared: Prepared, rows: Ints) -> Floats:
        gaps = len(prepared.powers) == 3 * self._dimension
        result = (self._with_gaps if gaps else self._without_gaps).take(rows, 0) @ prepared.powers
        if self._far is not None:
            for place in np.flatnonzero(self._far[rows]):
                mean, variance = self._means[rows[place]], self._variances[rows[place]]
                _direct_density(prepared.values, mean, variance, result[place])
        return result

    def statistics(self, prepared: Prepared, rows: Ints, weights: Floats) -> Floats:
        """(rows, 3d): weighted sums of x, of x² and of presence."""
        sums = weights @ prepared.powers.T
        result = np.zeros(self._with_gaps.shape)
        result[rows, : sums.shape[1]] = sums
        result[rows, sums.shape[1] :] = sums[:, -1:]
        return result

    def mass(self, statistics: Floats) -> Floats:
        counts: Floats = statistics[:, 2 * self._dimension :].max(axis=1)
        return counts.reshape(self.distribution.means.shape[:-1])

    def updated(self, statistics: Floats) -> "DiagonalEmission":
        options, moments, old = self.options, self.moments, self.distribution
        means, scatter, mass = (
            part.reshape(old.means.shape)
            for part in _fit_means(statistics, self._means, moments.mean, options.frozen_means)
        )
        variances = old.variances
        if not options.frozen_covariances:
            scatter, mass = pooled(scatter, mass, moments.target, 1, options, moments)
            variances = floored(scatter, mass, variances, moments.floor)
        return DiagonalEmission(Gaussian(means, variances), options, moments)

    def log_prior(self) -> float:
        if not self.moments.prior_frames:
            return 0.0
        cost = np.log(self._variances) + self.moments.target / self._variances
        return -0.5 * self.moments.prior_frames * float(cost.sum(axis=1).mean())


def pooled(
    scatter: Floats,
    mass: Floats,
    target: Floats,
    own_axes: int,
    options: GaussianOptions,
    moments: Moments,
) -> tuple[Floats, Floats]:
    """Scatter and mass summed over the tied parents, with each covariance's share of the prior."""
    if options.tied_axes:
        scatter = scatter.sum(axis=options.tied_axes, keepdims=True)
        mass = mass.sum(axis=options.tied_axes, keepdims=True)
    if moments.prior_frames:
        share = moments.prior_frames / math.prod(scatter.shape[:-own_axes])
        scatter, mass = scatter + share * target, mass + share
    return scatter, mass


def floored(scatter: Floats, mass: Floats, old: Floats, floor: Floats) -> Floats:
    """New variances. One given below the floor may stay there, or EM could lower its objective."""
    fitted = np.maximum(scatter / np.maximum(mass, UNUSED_MASS), np.minimum(floor, old))
    return np.where(mass > UNUSED_MASS, fitted, old)


@kernel
def _coefficients(
    means: Floats, variances: Floats, centre: Floats
) -> tuple[Floats, Floats, Floats]:
    rows, d = means.shape
    with_gaps, without_gaps = np.empty((rows, 3 * d)), np.empty((rows, 2 * d + 1))
    distances = np.empty(rows)
    for row in range(rows):
        distance = total = 0.0
        for i in range(d):
            offset, precision = means[row, i] - centre[i], 1 / variances[row, i]
            constant = -0.5 * (offset * offset * precision + math.log(math.tau * variances[row, i]))
            with_gaps[row, i] = without_gaps[row, i] = offset * precision
            with_gaps[row, d + i] = without_gaps[row, d + i] = -0.5 * precision
            with_gaps[row, 2 * d + i] = constant
            total += constant
            distance += offset * offset * precision
        without_gaps[row, 2 * d] = total
        distances[row] = distance
    return with_gaps, without_gaps, distances


@kernel
def _powers(values: Floats, centre: Floats) -> Floats:
    frames, d = values.shape
    gaps = 0
    for t in range(frames):
        for i in range(d):
            gaps += math.isnan(values[t, i])
    powers = np.empty((3 * d if gaps else 2 * d + 1, frames))
    # Transposing in tiles keeps both sides in the cache.
    for tile in range(0, frames, 128):
        for i in range(d):
            presence = 2 * d + i if gaps else 2 * d
            for t in range(tile, min(tile + 128, frames)):
                present = not math.isnan(values[t, i])
                x = values[t, i] - centre[i] if present else 0.0
                powers[i, t], powers[d + i, t], powers[presence, t] = x, x * x, present
    return powers


@kernel
def _direct_density(values: Floats, mean: Floats, variance: Floats, result: Floats) -> None:
    result[:] = 0.0
    for i in range(len(mean)):
        constant, precision = math.log(math.tau * variance[i]), 1 / variance[i]
        for t in range(len(values)):
            error = values[t, i] - mean[i]
            if not math.isnan(error):
                result[t] -= 0.5 * (error * error * precision + constant)


@kernel
def _fit_means(
    statistics: Floats, old: Floats, centre: Floats, frozen: bool
) -> tuple[Floats, Floats, Floats]:
    """New means, the scatter about them and the mass behind it, each (rows, d)."""
    rows, d = old.shape
    means, scatter, mass = np.empty((rows, d)), np.empty((rows, d)), np.empty((rows, d))
    for row in range(rows):
        for i in range(d):
            first, second = statistics[row, i], statistics[row, d + i]
            count = mass[row, i] = statistics[row, 2 * d + i]
            keep = frozen or count <= UNUSED_MASS
            offset = old[row, i] - centre[i] if keep else first / count
            means[row, i] = old[row, i] if keep else centre[i] + offset
            scatter[row, i] = second - offset * (2 * first - offset * count)
    return means, scatter, mass
