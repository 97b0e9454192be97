"""Heavy tails: a multivariate Student's t with a diagonal scale, which outliers hardly move."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln, zeta

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import log_positive
from facepgm.compute.products import RUN
from facepgm.compute.simd import (
    WIDTH,
    Vector,
    if_above,
    item,
    load,
    scratch,
    splat,
    store,
    total_of,
)
from facepgm.compute.tiles import Span
from facepgm.distributions.diagonal import (
    CONSTANT,
    add_presence,
    coefficients,
    densities,
    fit_means,
    floored,
    weighted_sums,
)
from facepgm.distributions.frames import Piece, Tiled, WeightedFrames
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import Arrays, FramewiseFamily
from facepgm.distributions.protocol import UNUSED_MASS, Emission, Node, irregular_direction
from facepgm.errors import ModelError

# At the upper end it is as good as Gaussian.
LEAST_DEGREES, MOST_DEGREES = 0.5, 1000.0


@dataclass(frozen=True, eq=False)
class Student(Arrays):
    """One multivariate t for each configuration of the parents.

    means:   (*parents, d) its centres
    scales:  (*parents, d), or (d,) for all, in the units of the data
    degrees: (*parents,) degrees of freedom, or one number for all; (1,) without parents
    """

    means: Floats
    scales: Floats
    degrees: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "degrees", np.atleast_1d(self.degrees))
        super().__post_init__()
        self.spread("scales", self.means.shape)
        self.spread("degrees", self.means.shape[:-1] or (1,))
        if min(self.scales.min(), self.degrees.min()) <= 0:
            raise ModelError("a Student's scales and degrees must be positive")


@dataclass(frozen=True)
class StudentOptions(FramewiseFamily):
    tied_axes: tuple[int, ...] = ()
    variance_floor: float | None = None

    title, parameters, tied_parts = "Student's t", Student, ("scales", "degrees")
    closed_form = False

    def started(self, centres: Floats, moments: Moments, node: Node) -> Student:
        return Student(centres, np.sqrt(moments.variance), np.array([10.0]))

    def parted(self, distribution: Student, signs: Floats, size: int) -> Student:
        shifts = distribution.scales * irregular_direction(distribution.means.shape[-1], size)
        return replace(distribution, means=distribution.means + signs[..., None] * shifts)

    def emission(self, distribution: Student, node: Node, moments: Moments | None) -> Emission:
        self.check_values(distribution, node)
        scale = moments or Moments.for_scoring(distribution.means, 0)
        return StudentEmission(distribution, self, scale)

    def floored(self, distribution: Student, moments: Moments) -> Bools:
        return moments.at_floor(distribution.scales**2)

    def means(self, distribution: Student, regressors: Floats) -> Floats:
        return distribution.means.reshape(-1, distribution.means.shape[-1], 1)

    def draw(
        self,
        distribution: Student,
        rows: Ints,
        values: Floats,
        inputs: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """The values that a frame has tell how wide its lost ones are."""
        means = distribution.means.reshape(-1, values.shape[1])[rows]
        scales = distribution.scales.reshape(-1, values.shape[1])[rows]
        degrees, seen = distribution.degrees.ravel()[rows], (~np.isnan(values)).sum(axis=1)
        distances = np.nansum(((values - means) / scales) ** 2, axis=1)
        widths = np.sqrt((degrees + distances) / rng.chisquare(degrees + seen))
        return np.asarray(means + scales * widths[:, None] * rng.standard_normal(values.shape))


class StudentEmission:
    """A t is a Gaussian whose frames are trusted less the farther they lie, so it runs on the
    kernels of `diagonal`. With no constants, their log-density is the closeness, -δ² / 2.
    """

    def __init__(self, distribution: Student, options: StudentOptions, moments: Moments) -> None:
        self.distribution, self.options, self.moments = distribution, options, moments
        d = self._dimension = len(moments.mean)
        # Copies, since a read-only array would have every kernel compiled again.
        self._means = distribution.means.reshape(-1, d).copy()
        self._degrees = distribution.degrees.flatten()
        self._volumes = np.log(scales := distribution.scales.reshape(-1, d))
        self._terms = coefficients(self._means, scales**2, moments.mean)
        self._terms[..., CONSTANT] = 0

    def prepare(self, values: Floats) -> Tiled:
        return Tiled.of(values, self.moments.mean)

    def log_density(self, prepared: Tiled, rows: Ints, out: Span) -> None:
        densities(*prepared, self._terms, rows, out.tiles, out.first)
        terms = self._degrees, self._peaks, self._volumes
        _flatten_tails(prepared.gaps, prepared.presence, *terms, rows, out.tiles, out.first)

    @cached_property
    def _peaks(self) -> Floats:
        return np.asarray(_peaks(self._degrees, self._dimension)[0])

    def statistics(self, prepared: Tiled, rows: Ints, weights: Span) -> WeightedFrames:
        return WeightedFrames.of(prepared, rows, weights)

    def mass(self, statistics: WeightedFrames) -> Floats:
        return statistics.mass(self.distribution.means.shape[:-1])

    def updated(self, statistics: WeightedFrames) -> "StudentEmission":
        """Centres and scales by one reweighting; then the degrees, on the likelihood itself."""
        old, options, moments, d = self.distribution, self.options, self.moments, self._dimension
        if not moments.frames:
            return self
        sums = statistics.total(self._trusted_sums)
        means, scatter, _ = fit_means(sums, self._means, moments.mean, False)
        scatter, mass = (
            options.pooled(e.reshape(old.means.shape)) for e in (scatter, sums[:, 3 * d :])
        )
        scales = np.sqrt(floored(scatter, mass, old.scales**2, moments.floor))
        moved = Student(means.reshape(old.means.shape), scales, old.degrees)
        degrees = StudentEmission(moved, options, moments)._better_degrees(statistics)
        return StudentEmission(replace(moved, degrees=degrees), options, moments)

    def log_prior(self) -> float:
        return 0.0

    def _trusted_sums(self, piece: Piece) -> Floats:
        """(rows, 4d): as the Gaussian's with the trusted weights, and then presence with theirs."""
        sums = np.zeros((len(self._means), 4 * self._dimension))
        tiled: Tiled = piece.data
        _add_trusted(*tiled, self._terms, self._degrees, piece.rows, piece.weights, sums)
        return sums

    def _better_degrees(self, statistics: WeightedFrames) -> Floats:
        """A Newton step on their logs, where it gains."""

        def score(degrees: Floats) -> Floats:
            nu = degrees.flatten()
            terms = self._terms, nu, _peaks(nu, self._dimension)
            sums = statistics.total(lambda e: _scores(*Tiled(*e.data), *terms, e.rows, e.weights))
            return np.moveaxis(self.options.pooled(sums.reshape(*degrees.shape, 3)), -1, 0)

        old = self.distribution.degrees
        here, slope, bend = score(old)
        step = slope / np.maximum(-bend, np.abs(slope) + UNUSED_MASS)
        trial = np.clip(old * np.exp(step), LEAST_DEGREES, MOST_DEGREES)
        return np.where(score(trial)[0] > here + UNUSED_MASS, trial, old)


def _peaks(degrees: Floats, d: int) -> Floats:
    """(3, rows, d + 1): the peak log-density at unit scale, by the number of values seen, and its
    two derivatives in the log of the degrees.
    """
    half, counts = degrees[:, None] / 2, np.arange(d + 1) / 2
    logs, firsts, seconds = (f(half + counts) for f in (gammaln, digamma, lambda x: zeta(2, x)))
    value = logs - logs[:, :1] - counts * np.log(math.tau * half)
    slope = half * (firsts - firsts[:, :1])
    return np.array([value, slope - counts, slope + half**2 * (seconds - seconds[:, :1])])


@inlined
def _seen(presence: Floats, gap: int) -> Vector:
    count = splat(presence.shape[1] if gap < 0 else 0)
    for i in range(0 if gap < 0 else presence.shape[1]):
        count += load(presence, (gap, i))
    return count


@inlined
def _stretch(closeness: Vector, degrees: float) -> Vector:
    """1 + δ² / ν, short of overflow."""
    stretch = 1.0 + closeness * (-2 / degrees)
    return if_above(stretch, 1e300, 1e300, stretch)


@kernel
def _flatten_tails(
    gaps: Ints,
    presence: Floats,
    degrees: Floats,
    peaks: Floats,
    volumes: Floats,
    rows: Ints,
    out: Floats,
    first: int,
) -> None:
    """Turn closeness into log-densities. `volumes` (rows, d) are the logs of the scales."""
    d, counts, own = presence.shape[1], scratch(WIDTH), scratch(WIDTH)
    complete = np.empty(len(rows))
    for k in range(len(rows)):
        complete[k] = peaks[rows[k], d]
        for i in range(d):
            complete[k] -= volumes[rows[k], i]
    for tile in range(len(gaps)):
        gap = gaps[tile]
        seen = store(counts, (0,), _seen(presence, gap))
        for k in range(len(rows)):
            row, peak = item(rows, (k,)), splat(complete[k])
            if gap >= 0:
                for place in range(WIDTH):
                    own[place] = item(peaks, (row, int(counts[place])))
                peak = load(own, (0,))
                for i in range(d):
                    peak -= load(presence, (gap, i)) * item(volumes, (row, i))
            nu = item(degrees, (row,))
            tail = log_positive(_stretch(load(out, (tile, first + k)), nu))
            store(out, (tile, first + k), peak - 0.5 * (nu + seen) * tail)


@kernel
def _add_trusted(
    values: Floats,
    gaps: Ints,
    presence: Floats,
    terms: Floats,
    degrees: Floats,
    rows: Ints,
    weights: Floats,
    sums: Floats,
) -> None:
    d = values.shape[1]
    trusted = scratch(RUN * len(rows) * WIDTH).reshape(RUN, len(rows), WIDTH)
    for begin in range(0, len(values), RUN):
        end = min(begin + RUN, len(values))
        densities(values[begin:end], gaps[begin:end], presence, terms, rows, trusted, 0)
        for tile in range(begin, end):
            seen = _seen(presence, gaps[tile])
            for k in range(len(rows)):
                nu, at = degrees[rows[k]], (tile - begin, k)
                trust = (1.0 + seen * (1 / nu)) / _stretch(load(trusted, at), nu)
                store(trusted, at, trust * load(weights, (tile, k)))
        weighted_sums(values[begin:end], gaps[begin:end], presence, rows, trusted, 0, sums)
        add_presence(gaps, presence, begin, end, rows, weights, 0, sums, 3 * d)


@kernel
def _scores(
    values: Floats,
    gaps: Ints,
    presence: Floats,
    terms: Floats,
    degrees: Floats,
    peaks: Floats,
    rows: Ints,
    weights: Floats,
) -> Floats:
    """(rows, 3): what the degrees add to the weighted log-likelihood, and its two derivatives."""
    d, sums = values.shape[1], np.zeros((len(degrees), 3))
    close = scratch(RUN * len(rows) * WIDTH).reshape(RUN, len(rows), WIDTH)
    counts = scratch(RUN * WIDTH).reshape(RUN, WIDTH)
    masses = np.zeros((len(rows), d + 1))  # by the number of values seen
    for begin in range(0, len(values), RUN):
        end = min(begin + RUN, len(values))
        densities(values[begin:end], gaps[begin:end], presence, terms, rows, close, 0)
        for tile in range(begin, end):
            store(counts, (tile - begin,), _seen(presence, gaps[tile]))
        for k in range(len(rows)):
            nu = degrees[rows[k]]
            value = slope = bend = complete = splat(0.0)
            for tile in range(begin, end):
                stretch = _stretch(load(close, (tile - begin, k)), nu)
                weight, power = load(weights, (tile, k)), nu + load(counts, (tile - begin,))
                tail, far = weight * log_positive(stretch), 1.0 - 1.0 / stretch
                value -= power * tail
                slope += weight * far * power - nu * tail
                bend += weight * far * (2 * nu - power * (1.0 - far)) - nu * tail
                if item(gaps, (tile,)) < 0:
                    complete += weight
                    continue
                for place in range(WIDTH):
                    masses[k, int(counts[tile - begin, place])] += weights[tile, k, place]
            masses[k, d] += total_of(complete)
            for order, part in enumerate((value, slope, bend)):
                sums[rows[k], order] += 0.5 * total_of(part)
    for k in range(len(rows)):
        for order in range(3):
            for seen in range(d + 1):
                sums[rows[k], order] += masses[k, seen] * peaks[order, rows[k], seen]
    return sums
