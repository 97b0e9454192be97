"""Gaussians with full covariances or with lags or inputs, as one linear regression.

A frame is the centred vector u = [1, lags, inputs, x], or all zeros if it gives no evidence. A
row's residual is a linear map of u, and its statistics are the weighted sum of u uᵀ.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.products import (
    RUN,
    four_from,
    less_squares,
    load_four,
    plus_times,
    splat_four,
    store_four,
)
from facepgm.compute.simd import (
    WIDTH,
    aligned,
    if_above,
    item,
    load,
    splat,
    store,
    total_of,
    vectors,
)
from facepgm.compute.tiles import Span, padded
from facepgm.distributions.diagonal import floored, pooled
from facepgm.distributions.frames import Tiled
from facepgm.distributions.gaps import Gaps, correct_densities, correct_sums
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import UNUSED_MASS

# The columns of `members`: the rows asked for, sorted by group, each with its place in the tiles.
GROUP, ROW, PLACE = range(3)


class FullTiles(NamedTuple):
    """Tiles of u. A missing value is 0 there, which `gaps` corrects."""

    frames: Floats
    gaps: Gaps | None


class FullEmission:
    def __init__(self, distribution: Gaussian, options: GaussianOptions, moments: Moments) -> None:
        self.distribution = distribution
        self.options = options
        self.moments = moments
        d = self._dimension = len(moments.mean)
        shape = distribution.means.shape[:-1]
        self._lag_centre = np.append(np.tile(moments.mean, options.order), moments.inputs)
        self._diagonal = distribution.covariances is None
        self._inputs = 1 + len(self._lag_centre)

        count = math.prod(shape)
        lags = distribution.coefficients
        lags = np.empty((count, d, 0)) if lags is None else lags.reshape(count, d, -1)
        intercepts = distribution.means.reshape(-1, d) - moments.mean + lags @ self._lag_centre
        self._regression = np.concatenate([intercepts[..., None], lags], axis=2)

        # Rows that differ only in their intercept form a group, which is whitened once.
        leaders = self._group = np.arange(count)
        if self._inputs == 1 and options.tied_axes:
            leaders, self._group = options.distinct(shape)
        roots = np.linalg.cholesky(distribution.matrices.reshape(-1, d, d)[leaders])
        self._whiteners = np.linalg.inv(roots)
        self._log_roots = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
        constants = -0.5 * d * math.log(math.tau) - self._log_roots[self._group]
        maps = np.concatenate([-self._whiteners @ lags[leaders], self._whiteners], 2)
        offsets = (self._whiteners[self._group] @ intercepts[..., None])[..., 0]
        self._terms = maps, offsets, constants

    def prepare(self, values: Floats) -> FullTiles:
        """`values` is (frames, [lags, inputs, x]); a frame with a lost lag gives no evidence."""
        tiled = Tiled.of(values, np.append(self._lag_centre, self.moments.mean), before=1)
        tiled.values[:, 0] = 1
        gaps = Gaps.of(tiled, self._dimension) if len(tiled.presence) else None
        return FullTiles(tiled.values, gaps)

    def log_density(self, prepared: FullTiles, rows: Ints, out: Span) -> None:
        members = self._members(rows, out)
        densities(prepared.frames, *self._terms, members, self._diagonal, out.tiles)
        if prepared.gaps:
            maps, offsets, constants = self._terms
            for group, own in self._groups(members):
                correct_densities(prepared.gaps, *own, out.tiles, maps[group], offsets, constants)

    def statistics(self, prepared: FullTiles, rows: Ints, weights: Span) -> Floats:
        """(rows, len(u), len(u)). A group's x xᵀ is only ever summed, so one member holds it.

        Of a diagonal Gaussian's x xᵀ, only the diagonal is right.
        """
        size, members = self._inputs + self._dimension, self._members(rows, weights)
        sums = np.zeros((len(self._group), size, size))
        whole = self._inputs if self._diagonal else size
        weighted_sums(prepared.frames, members, weights.tiles, whole, sums)
        sums += np.tril(sums, -1).mT
        if prepared.gaps:
            firsts, x = np.zeros((len(sums), self._dimension)), slice(self._inputs, None)
            for _, own in self._groups(members):
                half = correct_sums(prepared.gaps, *own, weights.tiles, firsts)[:, : size - 1]
                leader = sums[own[3][0]]
                leader[x, 1:] += half
                leader[1:, x] += half.T
            sums[:, x, 0] += firsts
            sums[:, 0, x] += firsts
        return sums

    def _members(self, rows: Ints, span: Span) -> Ints:
        members = np.column_stack([self._group[rows], rows, np.arange(span.first, span.last)])
        return members[np.argsort(members[:, GROUP], kind="stable")]

    @cached_property
    def _pulls(self) -> tuple[Floats, Floats]:
        """The groups' pulls and the rows' intercepts, as `gaps` takes them."""
        maps, offsets, _ = self._terms
        pulls = aligned(*maps.shape[:2], padded(maps.shape[2]))
        pulls[..., maps.shape[2] :], pulls[..., : maps.shape[2]] = 0, self._whiteners.mT @ maps
        return pulls, (offsets[:, None] @ self._whiteners[self._group])[:, 0]

    def _groups(
        self, members: Ints
    ) -> Iterator[tuple[int, tuple[Floats, Floats, int, Ints, Ints]]]:
        """Each group, and what the kernels of `gaps` need of it."""
        (groups, rows, places), (pulls, intercepts) = members.T.copy(), self._pulls
        for begin, end in pairwise([*np.flatnonzero(np.diff(groups, prepend=-1)), len(groups)]):
            group, own = groups[begin], slice(begin, end)
            yield group, (pulls[group], intercepts, self._inputs - 1, rows[own], places[own])

    def mass(self, statistics: Floats) -> Floats:
        return statistics[:, 0, 0].reshape(self.distribution.means.shape[:-1])

    def updated(self, statistics: Floats) -> "FullEmission":
        options, moments, old, d = self.options, self.moments, self.distribution, self._dimension
        if not moments.frames:
            return self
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
        frames, target = self.options.prior(self.moments)
        if not frames:
            return 0.0
        cost = 2 * self._log_roots + (self._whiteners**2 @ target).sum(axis=1)
        return -0.5 * frames * float(cost.mean())


def _least_squares_step(statistics: Floats, regression: Floats) -> Floats:
    """The change of (rows, d, inputs) that fits best; what the data leaves open does not move."""
    inputs = regression.shape[2]
    gram = statistics[:, :inputs, :inputs]
    gradient = statistics[:, inputs:, :inputs] - regression @ gram
    squares = np.diagonal(gram, axis1=1, axis2=2)[:, None]
    # An input that is constant in a row must not be scaled up, or rounding would pass for a slope.
    constant = gram[:, :1] ** 2 / np.maximum(gram[:, :1, :1], UNUSED_MASS)
    constant[..., 0] = 0
    unit = (squares - constant > 1e-12 * squares + 1e-250) / np.sqrt(np.maximum(squares, 1e-250))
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


@inlined
def _opens_group(members: Ints, k: int) -> bool:
    return bool(k == 0 or members[k, GROUP] != members[k - 1, GROUP])


@kernel
def densities(
    frames: Floats,
    maps: Floats,
    offsets: Floats,
    constants: Floats,
    members: Ints,
    diagonal: bool,
    out: Floats,
) -> None:
    """`maps` (groups, d, len(u) - 1) whiten a frame, and `offsets` (rows, d) are whitened means."""
    d, inputs = offsets.shape[1], frames.shape[1] - offsets.shape[1]
    white, four = vectors(4 * d).reshape(4, d, WIDTH), (0, 1, 2, 3)
    for tile in range(0, len(frames), 4):
        some = four_from(tile, len(frames))
        for k in range(len(members)):
            group, row, place = members[k, GROUP], members[k, ROW], members[k, PLACE]
            for i0 in range(0, d if _opens_group(members, k) else 0, 2):
                i1, skipped = min(i0 + 1, d - 1), i0 if diagonal else 0
                a = b = splat_four(0.0)
                for step in range(inputs + i1 - skipped):  # The rest of the map is 0.
                    j = step + skipped * (step >= inputs - 1)
                    x = load_four(frames, some, j + 1)
                    a = plus_times(a, x, item(maps, (group, i0, j)))
                    b = plus_times(b, x, item(maps, (group, i1, j)))
                store_four(white, four, i0, a)
                store_four(white, four, i1, b)
            logs = splat_four(2 * item(constants, (row,)))
            for i in range(d):
                mean = splat_four(item(offsets, (row, i)))
                logs = less_squares(logs, plus_times(mean, load_four(white, four, i), -1.0))
            for step in range(4):
                usable = load(frames, (some[step], 0))
                store(out, (some[step], place), if_above(usable, 0.0, 0.5 * logs[step], 0.0))


@inlined
def _add_products(sums: Floats, column: int, squares: bool, weights: Floats, run: Floats) -> None:
    """Add a column from the diagonal down or, with `squares`, the diagonal from that column on."""
    for first in range(column, len(sums), 4):
        some = four_from(first, len(sums))
        a = b = c = e = splat(0.0)
        for tile in range(len(run)):
            w, x = load(run, (tile, some[0])), load(run, (tile, some[1]))
            y, z = load(run, (tile, some[2])), load(run, (tile, some[3]))
            weight = load(weights, (tile,))
            if squares:
                w, x, y, z = w * w, x * x, y * y, z * z
            else:
                weight *= load(run, (tile, column))
            a, b, c, e = a + weight * w, b + weight * x, c + weight * y, e + weight * z
        for step, total in enumerate((a, b, c, e)):
            if first + step < len(sums):
                sums[first + step, first + step if squares else column] += total_of(total)


@kernel
def weighted_sums(frames: Floats, members: Ints, weights: Floats, whole: int, sums: Floats) -> None:
    """Add the lower triangle of the weighted u uᵀ: `whole` columns, and the diagonal of the rest.
    Past the first column, a group's last member holds the sum for all of it.
    """
    size = frames.shape[1]
    own, pooled = vectors(RUN), vectors(RUN)
    for begin in range(0, len(frames), RUN):
        end = min(begin + RUN, len(frames))
        for k in range(len(members)):
            row, place, opens = members[k, ROW], members[k, PLACE], _opens_group(members, k)
            for tile in range(begin, end):
                weight = store(own, (tile - begin,), load(weights, (tile, place)))
                store(
                    pooled,
                    (tile - begin,),
                    weight if opens else weight + load(pooled, (tile - begin,)),
                )
            closes = k + 1 == len(members) or _opens_group(members, k + 1)
            for column in range(min(whole + 1, size) if closes else 1):
                shares = pooled if column else own
                _add_products(sums[row], column, column == whole, shares, frames[begin:end])
