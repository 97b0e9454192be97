"""Diagonal Gaussians."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compiled import kernel
from facepgm.distributions import diagonal_kernels as kernels
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import UNUSED_MASS
from facepgm.distributions.tiles import Span, padded
from facepgm.simd import WIDTH, aligned


class Prepared(NamedTuple):
    """Centred tiles, and their gaps as `fill_tiles` gives them."""

    values: Floats
    gaps: Ints
    presence: Floats


class DiagonalEmission:
    def __init__(
        self, means: Floats, variances: Floats, options: GaussianOptions, moments: Moments
    ) -> None:
        self.options, self.moments = options, moments
        self._shape, d = means.shape, means.shape[-1]
        # Copies, since a read-only array would have every kernel compiled again.
        self._means, self._variances = means.reshape(-1, d).copy(), variances.reshape(-1, d).copy()
        self._terms = kernels.coefficients(self._means, self._variances, moments.mean)

    @cached_property
    def distribution(self) -> Gaussian:
        return Gaussian(self._means.reshape(self._shape), self._variances.reshape(self._shape))

    def prepare(self, values: Floats) -> Prepared:
        tiles = aligned(padded(len(values)) // WIDTH, values.shape[1], WIDTH)
        return Prepared(tiles, *kernels.fill_tiles(values, self.moments.mean, tiles))

    def log_density(self, prepared: Prepared, rows: Ints, out: Span) -> None:
        kernels.densities(*prepared, self._terms, rows, out.tiles, out.first)

    def statistics(self, prepared: Prepared, rows: Ints, weights: Span) -> Floats:
        """(rows, 3d): weighted sums of x, of x² and of presence."""
        sums = np.zeros((len(self._means), 3 * self._shape[-1]))
        kernels.weighted_sums(*prepared, rows, weights.tiles, weights.first, sums)
        return sums

    def mass(self, statistics: Floats) -> Floats:
        counts: Floats = statistics[:, 2 * self._shape[-1] :].max(axis=1)
        return counts.reshape(self._shape[:-1])

    def updated(self, statistics: Floats) -> "DiagonalEmission":
        options, moments = self.options, self.moments
        fitted = _fit_means(statistics, self._means, moments.mean, options.frozen_means)
        means, scatter, mass = (part.reshape(self._shape) for part in fitted)
        variances = self._variances.reshape(self._shape)
        if not options.frozen_covariances:
            scatter, mass = pooled(scatter, mass, moments.target, 1, options, moments)
            variances = floored(scatter, mass, variances, moments.floor)
        return DiagonalEmission(means, variances, options, moments)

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
            spread = second - offset * (2 * first - offset * count)
            # Less than this is only what rounding left of the subtraction.
            scatter[row, i] = spread if abs(spread) > 1e-13 * abs(second) else 0.0
    return means, scatter, mass
