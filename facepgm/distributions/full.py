"""Gaussians with full covariances or autoregressive means, as one linear regression.

A frame is the centred vector u = [1, lags, x]; a row's residual is a linear map of u, and its
statistics are the weighted sum of u uᵀ.
"""

import math
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.distributions import full_kernels as kernels
from facepgm.distributions.diagonal import floored, pooled
from facepgm.distributions.diagonal_kernels import fill_tiles
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import UNUSED_MASS
from facepgm.distributions.tiles import Span, padded
from facepgm.simd import WIDTH, aligned

_NO_SUMS = np.empty((0, 0, 0))


class Prepared(NamedTuple):
    """Tiles of u. Those in which single values are missing are zeros there, and kept in `gaps`."""

    frames: Floats
    gaps: tuple[Ints, Floats, Floats]  # their places, their u, and the presence of each x


class FullEmission:
    def __init__(self, distribution: Gaussian, options: GaussianOptions, moments: Moments) -> None:
        self.distribution = distribution
        self.options = options
        self.moments = moments
        d = self._dimension = len(moments.mean)
        shape = distribution.means.shape[:-1]
        self._inputs = 1 + options.order * d
        self._lag_centre = np.tile(moments.mean, options.order)

        count = math.prod(shape)
        lags = distribution.coefficients
        lags = np.empty((count, d, 0)) if lags is None else lags.reshape(count, d, -1)
        intercepts = distribution.means.reshape(-1, d) - moments.mean + lags @ self._lag_centre
        self._regression = np.concatenate([intercepts[..., None], lags], axis=2)

        # Rows that differ only in their intercept form a group, which is whitened once.
        shared = () if options.order else options.tied_axes
        leaders = np.arange(count).reshape(shape)[
            tuple(slice(1) if axis in shared else slice(None) for axis in range(len(shape)))
        ]
        self._group = np.broadcast_to(np.arange(leaders.size).reshape(leaders.shape), shape).ravel()
        self._covariances = distribution.matrices.reshape(-1, d, d)[np.ravel(leaders)]
        roots = np.linalg.cholesky(self._covariances)
        self._whiteners = np.linalg.inv(roots)
        self._log_roots = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        constants = -0.5 * d * math.log(math.tau) - self._log_roots[self._group]
        maps = np.concatenate([-self._whiteners @ lags[np.ravel(leaders)], self._whiteners], 2)
        offsets = (self._whiteners[self._group] @ intercepts[..., None])[..., 0]
        self._terms = maps, offsets, constants

    def prepare(self, values: Floats) -> Prepared:
        """`values` is (frames, [lags, x]); a frame whose lags are incomplete gives no evidence."""
        d, centre = self._dimension, np.append(self._lag_centre, self.moments.mean)
        centred = aligned(padded(len(values)) // WIDTH, len(centre), WIDTH)
        gaps, presence = fill_tiles(values, centre, centred)
        frames = aligned(len(centred), 1 + len(centre), WIDTH)
        frames[:, 0], frames[:, 1:] = 1, centred
        places = np.flatnonzero(gaps >= 0)
        if len(places):
            usable = np.asarray(presence[:, :-d].all(axis=1) & presence[:, -d:].any(axis=1))
            frames[places] *= usable[:, None]
            partial = (usable & ~presence.all(axis=1)).any(axis=1)
            places, presence = places[partial], (presence[:, -d:] * usable[:, None])[partial]
        apart = frames[places]
        frames[places] = 0
        return Prepared(frames, (places, apart, presence))

    def log_density(self, prepared: Prepared, rows: Ints, out: Span) -> None:
        members = self._members(rows, out)
        kernels.densities(prepared.frames, *self._terms, members, out.tiles)
        self._fill_gaps(prepared, members, out, _NO_SUMS)

    def statistics(self, prepared: Prepared, rows: Ints, weights: Span) -> Floats:
        """(rows, len(u), len(u)). A group's x xᵀ is only ever summed, so one member holds it."""
        size, members = self._inputs + self._dimension, self._members(rows, weights)
        sums = np.zeros((len(self._group), size, size))
        kernels.weighted_sums(prepared.frames, members, weights.tiles, sums)
        self._fill_gaps(prepared, members, weights, sums)
        return sums + np.tril(sums, -1).mT

    def _members(self, rows: Ints, span: Span) -> Ints:
        members = np.column_stack([self._group[rows], rows, np.arange(span.first, span.last)])
        return members[np.argsort(members[:, 0], kind="stable")]

    def _fill_gaps(self, prepared: Prepared, members: Ints, span: Span, sums: Floats) -> None:
        if len(prepared.gaps[0]):
            values = self._covariances, self._regression
            kernels.with_gaps(*prepared.gaps, *values, members, span.tiles, sums)

    def mass(self, statistics: Floats) -> Floats:
        return statistics[:, 0, 0].reshape(self.distribution.means.shape[:-1])

    def updated(self, statistics: Floats) -> "FullEmission":
        options, moments, old, d = self.options, self.moments, self.distribution, self._dimension
        regression, means, lags = self._regression, old.means, old.coefficients
        if not options.frozen_means:
            step = _least_squares_step(statistics, regression)
            regression = regression + step
            means = means + (step[..., 0] - step[..., 1:] @ self._lag_centre).reshape(means.shape)
            lags = None if lags is None else regression[..., 1:].reshape(lags.shape)
        if options.frozen_covariances:
            return FullEmission(
                Gaussian(means, old.variances, old.covariances, lags), options, moments
            )

        inputs = self._inputs
        cross = regression @ statistics[:, :inputs, inputs:]
        explained = regression @ statistics[:, :inputs, :inputs] @ regression.mT
        scatter = statistics[:, inputs:, inputs:] - cross - cross.mT + explained
        scatter, mass = pooled(
            scatter.reshape(*means.shape, d),
            statistics[:, 0, 0].reshape(*means.shape[:-1], 1, 1),
            np.diag(moments.target),
            2,
            options,
            moments,
        )
        if old.covariances is None:
            diagonal = np.diagonal(scatter, axis1=-2, axis2=-1)
            fitted = Gaussian(
                means, floored(diagonal, mass[..., 0], old.variances, moments.floor), None, lags
            )
        else:
            previous = old.covariances[tuple(map(slice, scatter.shape))]
            matrices = np.where(
                mass > UNUSED_MASS, scatter / np.maximum(mass, UNUSED_MASS), previous
            )
            matrices = raised_to_floor(matrices, previous, moments.floor)
            fitted = Gaussian(means, None, np.broadcast_to(matrices, old.covariances.shape), lags)
        return FullEmission(fitted, options, moments)

    def log_prior(self) -> float:
        if not self.moments.prior_frames:
            return 0.0
        cost = 2 * self._log_roots + (self._whiteners**2 @ self.moments.target).sum(axis=1)
        return -0.5 * self.moments.prior_frames * float(cost.mean())


def _least_squares_step(statistics: Floats, regression: Floats) -> Floats:
    """The change of (rows, d, inputs) that fits best; what the data leaves open does not move."""
    inputs = regression.shape[2]
    gram = statistics[:, :inputs, :inputs]
    gradient = statistics[:, inputs:, :inputs] - regression @ gram
    squares = np.diagonal(gram, axis1=1, axis2=2)[:, None]
    # An input that is always 0 must not be scaled up, or rounding would pass for a slope.
    unit = (squares > 1e-250) / np.sqrt(np.maximum(squares, 1e-250))
    inverse = np.linalg.pinv(gram * unit * unit.mT, rcond=1e-12, hermitian=True)
    return np.where(gram[:, :1, :1] > UNUSED_MASS, (gradient * unit) @ inverse * unit, 0.0)


def raised_to_floor(matrices: Floats, previous: Floats, floor: Floats) -> Floats:
    """The likeliest covariances with no direction narrower than the floor, or than before."""
    unit = np.outer(np.sqrt(floor), np.sqrt(floor))
    scaled = (matrices + matrices.mT) / (2 * unit)
    try:
        np.linalg.cholesky(scaled - np.eye(len(floor)))
    except np.linalg.LinAlgError:
        least = np.minimum(np.linalg.eigvalsh(previous / unit)[..., :1], 1)
        widths, directions = np.linalg.eigh(scaled)
        scaled = (directions * np.maximum(widths, least)[..., None, :]) @ directions.mT
    result: Floats = (scaled + scaled.mT) * (unit / 2)
    return result
