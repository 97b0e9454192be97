"""Diagonal Gaussians, with their densities and statistics on tiles."""

import math
from functools import cached_property

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.products import (
    RUN,
    Four,
    four_from,
    less_squares,
    load_four,
    plus_times,
    splat_four,
    store_four,
)
from facepgm.compute.simd import (
    Vector,
    if_above,
    item,
    load,
    splat,
    store,
    total_of,
)
from facepgm.compute.tiles import Span
from facepgm.distributions.frames import Tiled
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import UNUSED_MASS

# The last axis of `coefficients`.
SCALE, SHIFT, CONSTANT = range(3)


class DiagonalEmission:
    def __init__(
        self, means: Floats, variances: Floats, options: GaussianOptions, moments: Moments
    ) -> None:
        self.options, self.moments = options, moments
        self._shape, d = means.shape, means.shape[-1]
        # Copies, since a read-only array would have every kernel compiled again.
        self._means, self._variances = means.reshape(-1, d).copy(), variances.reshape(-1, d).copy()
        self._terms = coefficients(self._means, self._variances, moments.mean)

    @cached_property
    def distribution(self) -> Gaussian:
        return Gaussian(self._means.reshape(self._shape), self._variances.reshape(self._shape))

    def prepare(self, values: Floats) -> Tiled:
        return Tiled.of(values, self.moments.mean)

    def log_density(self, prepared: Tiled, rows: Ints, out: Span) -> None:
        densities(*prepared, self._terms, rows, out.tiles, out.first)

    def statistics(self, prepared: Tiled, rows: Ints, weights: Span) -> Floats:
        """(rows, 3d): weighted sums of x, of x² and of presence."""
        sums = np.zeros((len(self._means), 3 * self._shape[-1]))
        weighted_sums(*prepared, rows, weights.tiles, weights.first, sums)
        return sums

    def mass(self, statistics: Floats) -> Floats:
        counts: Floats = statistics[:, 2 * self._shape[-1] :].max(axis=1)
        return counts.reshape(self._shape[:-1])

    def updated(self, statistics: Floats) -> "DiagonalEmission":
        options, moments = self.options, self.moments
        fitted = fit_means(statistics, self._means, moments.mean, options.frozen_means)
        means, scatter, mass = (part.reshape(self._shape) for part in fitted)
        variances = self._variances.reshape(self._shape)
        if not options.frozen_covariances:
            scatter, mass = pooled(scatter, mass, 1, options, moments)
            variances = floored(scatter, mass, variances, moments.floor)
        return DiagonalEmission(means, variances, options, moments)

    def log_prior(self) -> float:
        frames, target = self.options.prior(self.moments)
        if not frames:
            return 0.0
        cost = np.log(self._variances) + target / self._variances
        return -0.5 * frames * float(cost.sum(axis=1).mean())


def pooled(
    scatter: Floats,
    mass: Floats,
    own_axes: int,
    options: GaussianOptions,
    moments: Moments,
) -> tuple[Floats, Floats]:
    """Scatter and mass summed over the tied parents, with each covariance's share of the prior."""
    if options.tied_axes:
        scatter = scatter.sum(axis=options.tied_axes, keepdims=True)
        mass = mass.sum(axis=options.tied_axes, keepdims=True)
    if options.shrinkage:
        frames, target = options.prior(moments)
        target = target if own_axes == 1 else np.diag(target)
        share = frames / math.prod(scatter.shape[:-own_axes])
        scatter, mass = scatter + share * target, mass + share
    return scatter, mass


def floored(scatter: Floats, mass: Floats, old: Floats, floor: Floats) -> Floats:
    """New variances. One given below the floor may stay there, or EM could lower its objective."""
    fitted = np.maximum(scatter / np.maximum(mass, UNUSED_MASS), np.minimum(floor, old))
    return np.where(mass > UNUSED_MASS, fitted, old)


@kernel
def fit_means(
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


@kernel
def coefficients(means: Floats, variances: Floats, centre: Floats) -> Floats:
    """(rows, d, [SCALE, SHIFT, CONSTANT]): a log-density is constant - (x scale + shift)²."""
    rows, d = means.shape
    result = np.empty((rows, d, 3))
    for row in range(rows):
        for i in range(d):
            scale = result[row, i, SCALE] = math.sqrt(0.5 / variances[row, i])
            result[row, i, SHIFT] = (centre[i] - means[row, i]) * scale
            result[row, i, CONSTANT] = math.log(scale / math.sqrt(math.pi))
    return result


@inlined
def _deviations(x: Four, terms: Floats, row: int, i: int) -> Four:
    return plus_times(splat_four(item(terms, (row, i, SHIFT))), x, item(terms, (row, i, SCALE)))


@kernel
def densities(
    values: Floats, gaps: Ints, presence: Floats, terms: Floats, rows: Ints, out: Floats, first: int
) -> None:
    """Write the log-densities of `rows` to `out`, from its row `first` on."""
    d, last = values.shape[1], len(rows) - 1
    constants = np.empty(len(rows))
    for k in range(len(rows)):
        constant = 0.0
        for i in range(d):
            constant += terms[rows[k], i, CONSTANT]
        constants[k] = constant
    for tile in range(0, len(values), 4):
        some, whole = four_from(tile, len(values)), False
        for each in some:
            whole |= item(gaps, (each,)) < 0
        for k0 in range(0, len(rows) if whole else 0, 2):
            k1 = min(k0 + 1, last)
            r0, r1 = item(rows, (k0,)), item(rows, (k1,))
            a, b = splat_four(item(constants, (k0,))), splat_four(item(constants, (k1,)))
            for i in range(d):
                x = load_four(values, some, i)
                a = less_squares(a, _deviations(x, terms, r0, i))
                b = less_squares(b, _deviations(x, terms, r1, i))
            store_four(out, some, first + k0, a)
            store_four(out, some, first + k1, b)
    for tile in range(len(values)):
        for k in range(len(rows) if gaps[tile] >= 0 else 0):
            row, log = item(rows, (k,)), splat(0.0)
            for i in range(d):
                z = load(values, (tile, i)) * item(terms, (row, i, SCALE)) + item(
                    terms, (row, i, SHIFT)
                )
                present = load(presence, (item(gaps, (tile,)), i))
                log += if_above(present, 0.0, item(terms, (row, i, CONSTANT)) - z * z, 0.0)
            store(out, (tile, first + k), log)


@inlined
def _plus_powers(sums: Four, x: Vector, v: Vector, w: Vector) -> Four:
    return sums[0] + v * x, sums[1] + v * (x * x), sums[2] + w * x, sums[3] + w * (x * x)


@inlined
def _add(sums: Floats, r0: int, r1: int, i: int, d: int, parts: Four) -> None:
    sums[r0, i] += total_of(parts[0])
    sums[r0, d + i] += total_of(parts[1])
    if r1 != r0:
        sums[r1, i] += total_of(parts[2])
        sums[r1, d + i] += total_of(parts[3])


@inlined
def add_presence(
    gaps: Ints,
    presence: Floats,
    begin: int,
    end: int,
    rows: Ints,
    weights: Floats,
    first: int,
    sums: Floats,
    column: int,
) -> None:
    """Add the weighted presence in tiles `begin` to `end` to d columns of `sums`."""
    gappy = False
    for tile in range(begin, end):
        gappy |= item(gaps, (tile,)) >= 0
    for k in range(len(rows)):
        mass = 0.0
        for i in range(presence.shape[1]):
            if gappy or not i:
                total = splat(0.0)
                for tile in range(begin, end):
                    weight, gap = load(weights, (tile, first + k)), item(gaps, (tile,))
                    total += weight if gap < 0 else weight * load(presence, (gap, i))
                mass = total_of(total)
            sums[rows[k], column + i] += mass


@kernel
def weighted_sums(
    values: Floats,
    gaps: Ints,
    presence: Floats,
    rows: Ints,
    weights: Floats,
    first: int,
    sums: Floats,
) -> None:
    """Add weighted x, x² and presence to `sums` (all rows, 3d)."""
    d, last = values.shape[1], len(rows) - 1
    for begin in range(0, len(values), RUN):
        end = min(begin + RUN, len(values))
        for k0 in range(0, len(rows), 2):
            k1 = min(k0 + 1, last)
            r0, r1 = item(rows, (k0,)), item(rows, (k1,))
            for i0 in range(0, d, 2):
                i1, a, b = min(i0 + 1, d - 1), splat_four(0.0), splat_four(0.0)
                for tile in range(begin, end):
                    v, w = load(weights, (tile, first + k0)), load(weights, (tile, first + k1))
                    a = _plus_powers(a, load(values, (tile, i0)), v, w)
                    b = _plus_powers(b, load(values, (tile, i1)), v, w)
                _add(sums, r0, r1, i0, d, a)
                if i1 > i0:
                    _add(sums, r0, r1, i1, d, b)
        add_presence(gaps, presence, begin, end, rows, weights, first, sums, 2 * d)
