"""Runs Student's t: a Gaussian whose frames are trusted less the farther they lie.

With no constants, a log-density of `diagonal` is the closeness, -δ² / 2. With ν degrees, a frame's
stretch is 1 + δ² / ν; with p values seen, its log-density has the term -(ν + p) / 2 · log stretch.
"""

import math
from functools import cached_property

import numpy as np
from scipy.special import digamma, gammaln, zeta

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import log_positive
from facepgm.compute.products import RUN, run_of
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
    vectors,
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
from facepgm.distributions.frames import Tiled, WeightedFrames
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import UNUSED_MASS
from facepgm.distributions.student import Student, StudentOptions

# At the upper end it is as good as Gaussian.
LEAST_DEGREES, MOST_DEGREES = 0.5, 1000.0


class StudentEmission:
    def __init__(
        self,
        means: Floats,
        scales: Floats,
        degrees: Floats,
        options: StudentOptions,
        moments: Moments,
    ) -> None:
        self.options, self.moments = options, moments
        self._shape, d = means.shape, means.shape[-1]
        # Copies, since a read-only array would have every kernel compiled again.
        self._means, self._scales = means.reshape(-1, d).copy(), scales.reshape(-1, d)
        self._degrees, self._halves = degrees.flatten(), np.arange(d + 1) / 2
        self._terms = coefficients(self._means, self._scales**2, moments.mean)
        self._terms[..., CONSTANT] = 0

    @cached_property
    def distribution(self) -> Student:
        means, scales = self._means.reshape(self._shape), self._scales.reshape(self._shape)
        return Student(means, scales, self._degrees.reshape(self._shape[:-1]))

    def prepare(self, values: Floats) -> Tiled:
        return Tiled.of(values, self.moments.mean)

    def log_density(self, prepared: Tiled, rows: Ints, out: Span) -> None:
        densities(*prepared, self._terms, rows, out.tiles, out.first)
        _flatten_tails(prepared.gaps, prepared.presence, *self._shaping, rows, out.tiles, out.first)

    @cached_property
    def _shaping(self) -> tuple[Floats, Floats, Floats]:
        return self._degrees, self._peaks(self._degrees), np.log(self._scales)

    def _peaks(self, degrees: Floats) -> Floats:
        """(rows, d + 1): the peak log-density at unit scale, by the number of values seen."""
        half = degrees[:, None] / 2
        logs = gammaln(half + self._halves)
        return np.asarray(logs - logs[:, :1] - self._halves * np.log(math.tau * half))

    def statistics(self, prepared: Tiled, rows: Ints, weights: Span) -> WeightedFrames:
        return WeightedFrames.of(prepared, rows, weights)

    def mass(self, statistics: WeightedFrames) -> Floats:
        return statistics.mass(self._shape[:-1])

    def updated(self, statistics: WeightedFrames) -> "StudentEmission":
        """Centres and scales by one reweighting; then the degrees, on the likelihood itself."""
        options, moments, d = self.options, self.moments, self._shape[-1]
        if not moments.frames:
            return self
        sums = statistics.total(lambda piece: _trusted_sums(self._terms, self._degrees, *piece))
        means, scatter, _ = fit_means(sums, self._means, moments.mean, False)
        scatter, mass = self._pooled(scatter), self._pooled(sums[:, 3 * d :])
        scales = np.sqrt(floored(scatter, mass, self._scales**2, moments.floor))
        moved = StudentEmission(means.reshape(self._shape), scales, self._degrees, options, moments)
        moved._degrees = moved._better_degrees(statistics)
        return moved

    def log_prior(self) -> float:
        return 0.0

    def _pooled(self, sums: Floats) -> Floats:
        return self.options.pooled(sums.reshape(*self._shape[:-1], -1)).reshape(sums.shape)

    def _better_degrees(self, statistics: WeightedFrames) -> Floats:
        """A Newton step on their logs, where it gains."""

        def sums_at(nu: Floats) -> Floats:
            return self._pooled(statistics.total(lambda each: _tail_sums(self._terms, nu, *each)))

        def score(nu: Floats, logs: Floats) -> Floats:
            return np.asarray(np.vecdot(masses, self._peaks(nu)) - (nu * logs[0] + logs[1]) / 2)

        nu, sums = self._degrees, sums_at(self._degrees)
        (logs, far, squares), masses = sums[:, :6].T.reshape(3, 2, -1), sums[:, 6:]
        half = nu[:, None] / 2
        firsts, seconds = digamma(half + self._halves), zeta(2, half + self._halves)
        firsts, seconds = half * (firsts - firsts[:, :1]), half**2 * (seconds - seconds[:, :1])
        slope = np.vecdot(masses, firsts - self._halves) + (nu * (far[0] - logs[0]) + far[1]) / 2
        bend = np.vecdot(masses, firsts + seconds)
        bend += (nu * (far[0] + squares[0] - logs[0]) + squares[1] - far[1]) / 2
        step = slope / np.maximum(-bend, np.abs(slope) + UNUSED_MASS)
        trial = np.clip(nu * np.exp(step), LEAST_DEGREES, MOST_DEGREES)

        # A log stretch rises by log(1 + change · far), which its series bounds. So a short step is
        # known to gain without another pass over the frames.
        change, needed = nu / trial - 1, score(nu, logs) + UNUSED_MASS
        most = logs + change * far + change**2 * (np.maximum(change, 0) / 3 - 0.5) * squares
        gains = score(trial, most) > needed
        if (~gains & (np.abs(slope * change) > UNUSED_MASS)).any():
            gains = score(trial, sums_at(trial).T) > needed
        return np.where(gains, trial, nu)


@inlined
def _seen(presence: Floats, gap: int) -> Vector:
    count = splat(presence.shape[1] if gap < 0 else 0)
    for i in range(0 if gap < 0 else presence.shape[1]):
        count += load(presence, (gap, i))
    return count


@inlined
def _stretch(closeness: Vector, unit: float) -> Vector:
    """1 + δ² / ν, short of overflow, where `unit` is 2 / ν."""
    stretch = 1.0 - closeness * unit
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
    complete, units = np.empty(len(rows)), np.empty(len(rows))
    for k in range(len(rows)):
        complete[k], units[k] = peaks[rows[k], d], 2 / degrees[rows[k]]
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
            tail = log_positive(_stretch(load(out, (tile, first + k)), units[k]))
            store(out, (tile, first + k), peak - 0.5 * (nu + seen) * tail)


@kernel
def _trusted_sums(
    terms: Floats, degrees: Floats, data: Tiled, rows: Ints, weights: Floats
) -> Floats:
    """(all rows, 4d): the Gaussian's sums with trusted weights, and presence with plain ones."""
    (values, gaps, presence), d = data, terms.shape[1]
    sums, trusted = np.zeros((len(terms), 4 * d)), run_of(len(rows))
    for begin in range(0, len(values), RUN):
        end = min(begin + RUN, len(values))
        densities(values[begin:end], gaps[begin:end], presence, terms, rows, trusted, 0)
        for tile in range(begin, end):
            seen = _seen(presence, item(gaps, (tile,)))
            for k in range(len(rows)):
                nu, at = item(degrees, (item(rows, (k,)),)), (tile - begin, k)
                trust = (nu + seen) / (nu - 2 * load(trusted, at))
                store(trusted, at, trust * load(weights, (tile, k)))
        weighted_sums(values[begin:end], gaps[begin:end], presence, rows, trusted, 0, sums)
        add_presence(gaps, presence, begin, end, rows, weights, 0, sums, 3 * d)
    return sums


@kernel
def _tail_sums(terms: Floats, degrees: Floats, data: Tiled, rows: Ints, weights: Floats) -> Floats:
    """(all rows, 6 + d + 1): weighted log stretch, far = 1 - 1 / stretch, and far², each plain and
    times p; then the weight of the frames with each p.
    """
    (values, gaps, presence), d = data, terms.shape[1]
    sums, counts = np.zeros((len(terms), 6 + d + 1)), vectors(RUN)
    close = run_of(len(rows))
    for begin in range(0, len(values), RUN):
        end = min(begin + RUN, len(values))
        densities(values[begin:end], gaps[begin:end], presence, terms, rows, close, 0)
        for tile in range(begin, end):
            store(counts, (tile - begin,), _seen(presence, gaps[tile]))
        for k in range(len(rows)):
            row, unit = rows[k], 2 / degrees[rows[k]]
            a = b = c = ap = bp = cp = complete = splat(0.0)
            for tile in range(begin, end):
                stretch, weight = (
                    _stretch(load(close, (tile - begin, k)), unit),
                    load(weights, (tile, k)),
                )
                far, p = 1.0 - 1.0 / stretch, load(counts, (tile - begin,))
                x, y, z = weight * log_positive(stretch), weight * far, weight * far * far
                a, b, c, ap, bp, cp = a + x, b + y, c + z, ap + x * p, bp + y * p, cp + z * p
                if item(gaps, (tile,)) < 0:
                    complete += weight
                    continue
                for place in range(WIDTH):
                    sums[row, 6 + int(counts[tile - begin, place])] += weights[tile, k, place]
            for column, part in enumerate((a, ap, b, bp, c, cp)):
                sums[row, column] += total_of(part)
            sums[row, 6 + d] += total_of(complete)
    return sums
