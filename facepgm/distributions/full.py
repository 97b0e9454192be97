"""Gaussians with full covariances or autoregressive means, as one linear regression.

A frame is the centred vector u = [1, lags, x]; a row's residual is a linear map of u, and its
statistics are the weighted sum of u uᵀ.
"""

import math
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compiled import kernel
from facepgm.distributions.diagonal import floored, pooled
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import UNUSED_MASS
from facepgm.distributions.tiles import Span

PIECE_FRAMES = 512


class Piece(NamedTuple):
    """Frames that lack the same number of values, few enough to stay in the cache."""

    frames: Ints
    vectors: Floats  # (len(u), frames), 0 where missing
    patterns: Ints  # (patterns, missing): which dimensions are missing
    pattern_of: Ints  # (frames,)


class Prepared(NamedTuple):
    frame_count: int
    pieces: list[Piece]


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
        self._leaders = np.ravel(leaders)
        self._group = np.broadcast_to(np.arange(leaders.size).reshape(leaders.shape), shape).ravel()
        roots = np.linalg.cholesky(distribution.matrices.reshape(-1, d, d)[self._leaders])
        self._whiteners = np.linalg.inv(roots)
        self._log_roots = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        self._constants = -0.5 * d * math.log(math.tau) - self._log_roots[self._group]
        self._maps = np.concatenate([-self._whiteners @ lags[self._leaders], self._whiteners], 2)
        self._offsets = (self._whiteners[self._group] @ intercepts[..., None])[..., 0]

    def prepare(self, values: Floats) -> Prepared:
        """`values` is (frames, [lags, x]); a frame whose lags are incomplete gives no evidence."""
        d = self._dimension
        centred = values - np.append(self._lag_centre, self.moments.mean)
        missing = np.isnan(centred)
        centred[missing] = 0
        lacking = np.where(missing[:, :-d].any(axis=1), d, missing[:, -d:].sum(axis=1))
        pieces = []
        for count in np.unique(lacking[lacking < d]):
            alike = np.flatnonzero(lacking == count)
            for first in range(0, len(alike), PIECE_FRAMES):
                frames = alike[first : first + PIECE_FRAMES]
                vectors = np.ones((self._inputs + d, len(frames)))
                vectors[1:] = centred[frames].T
                patterns = np.nonzero(missing[frames, -d:])[1].reshape(len(frames), count)
                pattern_of = frames
                if count:
                    patterns, pattern_of = np.unique(patterns, axis=0, return_inverse=True)
                pieces.append(Piece(frames, vectors, patterns, pattern_of.ravel()))
        return Prepared(len(values), pieces)

    def log_density(self, prepared: Prepared, rows: Ints, out: Span) -> None:
        result = np.zeros((len(rows), prepared.frame_count))
        groups, group_of = np.unique(self._group[rows], return_inverse=True)
        maps = self._maps[groups].reshape(-1, self._maps.shape[2])
        for piece in prepared.pieces:
            if piece.patterns.size:
                residuals, _, spread = self._completed(piece, rows)
                white = self._whiteners[self._group[rows]] @ residuals
                volume = np.linalg.slogdet(math.tau * spread).logabsdet[:, piece.pattern_of]
                distances = np.einsum("rdn,rdn->rn", white, white) - volume
            else:
                white = (maps @ piece.vectors[1:]).reshape(len(groups), self._dimension, -1)
                distances = _squared_distances(white, group_of, self._offsets[rows])
            result[:, piece.frames] = self._constants[rows, None] - 0.5 * distances
        out.write(result)

    def _completed(self, piece: Piece, rows: Ints) -> tuple[Floats, Floats, Floats]:
        """Residuals and x, (rows, d, frames), with missing values at their conditional means.

        Also their conditional covariance, (rows, patterns, missing, missing).
        """
        whiteners = self._whiteners[self._group[rows]]
        precisions = whiteners.mT @ whiteners
        spread = np.linalg.inv(precisions[:, piece.patterns[:, :, None], piece.patterns[:, None]])
        predicted = self._regression[rows] @ piece.vectors[: self._inputs]
        residuals = piece.vectors[self._inputs :] - predicted
        gaps = np.s_[:, piece.patterns[piece.pattern_of], np.arange(len(piece.frames))[:, None]]
        residuals[gaps] = 0
        pull = (precisions @ residuals)[gaps]
        residuals[gaps] = -np.einsum("rnij,rnj->rni", spread[:, piece.pattern_of], pull)
        return residuals, predicted + residuals, spread

    def statistics(self, prepared: Prepared, rows: Ints, weights: Span) -> Floats:
        """(rows, len(u), len(u)). A group's x xᵀ is only ever summed, so one member holds it."""
        size = self._inputs + self._dimension
        sums = np.zeros((len(rows), size, size))
        _, holders, group_of = np.unique(self._group[rows], return_index=True, return_inverse=True)
        members = (group_of == np.arange(len(holders))[:, None]).astype(np.float64)
        posteriors = weights.read()
        for piece in prepared.pieces:
            share = posteriors[:, piece.frames]
            if piece.patterns.size:
                sums += self._expected_sums(piece, rows, share)
                continue
            sums[:, 0] += share @ piece.vectors.T
            pooled_share = share[holders] if len(holders) == len(rows) else members @ share
            for holder, group_share in zip(holders, pooled_share, strict=True):
                sums[holder, 1:, 1:] += (piece.vectors[1:] * group_share) @ piece.vectors[1:].T
        sums[:, :, 0] = sums[:, 0]
        result = np.zeros((len(self._group), size, size))
        result[rows] = sums
        return result

    def _expected_sums(self, piece: Piece, rows: Ints, share: Floats) -> Floats:
        _, completed, spread = self._completed(piece, rows)
        vectors = np.repeat(piece.vectors[None], len(rows), axis=0)
        vectors[:, self._inputs :] = completed
        sums: Floats = (vectors * share[:, None]) @ vectors.mT
        mass = np.zeros(spread.shape[:2])
        np.add.at(mass.T, piece.pattern_of, share.T)
        places = self._inputs + piece.patterns
        np.add.at(
            sums, np.s_[:, places[:, :, None], places[:, None]], spread * mass[..., None, None]
        )
        return sums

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
    scale = np.sqrt(np.maximum(np.diagonal(gram, axis1=1, axis2=2), 1e-300))[:, None]
    inverse = np.linalg.pinv(gram / scale / scale.mT, rcond=1e-12, hermitian=True)
    return np.where(gram[:, :1, :1] > UNUSED_MASS, (gradient / scale) @ inverse / scale, 0.0)


def raised_to_floor(matrices: Floats, previous: Floats, floor: Floats) -> Floats:
    """The likeliest covariances with no direction narrower than the floor, or than before."""
    unit = np.sqrt(np.outer(floor, floor))
    scaled = (matrices + matrices.mT) / (2 * unit)
    try:
        np.linalg.cholesky(scaled - np.eye(len(floor)))
    except np.linalg.LinAlgError:
        least = np.minimum(np.linalg.eigvalsh(previous / unit)[..., :1], 1)
        widths, directions = np.linalg.eigh(scaled)
        scaled = (directions * np.maximum(widths, least)[..., None, :]) @ directions.mT
    result: Floats = (scaled + scaled.mT) * (unit / 2)
    return result


@kernel
def _squared_distances(white: Floats, group_of: Ints, offsets: Floats) -> Floats:
    """(rows, frames) from whitened frames (groups, d, frames) and intercepts (rows, d)."""
    result = np.zeros((len(offsets), white.shape[2]))
    for row in range(len(offsets)):
        for i in range(white.shape[1]):
            source, offset, total = white[group_of[row], i], offsets[row, i], result[row]
            for t in range(len(total)):
                total[t] += (source[t] - offset) ** 2
    return result
