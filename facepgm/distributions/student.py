"""Heavy tails: a multivariate Student's t with a diagonal scale, which outliers hardly move."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import kernel, reduction
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import Arrays, PlainFamily
from facepgm.distributions.protocol import UNUSED_MASS, Node, irregular_direction
from facepgm.errors import ModelError

# At the upper end it is as good as Gaussian.
LEAST_DEGREES, MOST_DEGREES = 0.5, 1000.0
_PROBE = 0.02
_CACHED_FRAMES = 512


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
class StudentOptions(PlainFamily):
    tied_axes: tuple[int, ...] = ()
    variance_floor: float | None = None

    title, parameters, tied_parts = "Student's t", Student, ("scales", "degrees")
    closed_form = False

    def started(self, centres: Floats, moments: Moments, node: Node) -> Student:
        return Student(centres, np.sqrt(moments.variance), np.array([10.0]))

    def parted(self, distribution: Student, signs: Floats, size: int) -> Student:
        shifts = distribution.scales * irregular_direction(distribution.means.shape[-1], size)
        return replace(distribution, means=distribution.means + signs[..., None] * shifts)

    def log_density(self, distribution: Student, data: Floats) -> Floats:
        columns = data.T.copy()
        present = columns == columns
        volumes = np.log(distribution.scales).reshape(-1, len(columns)) @ present
        degrees, seen = distribution.degrees.reshape(-1, 1), present.sum(axis=0)
        tails = (degrees + seen) / 2 * np.log1p(_distances(distribution, columns) / degrees)
        return np.asarray(_constants(degrees, len(columns)).take(seen, axis=1) - tails - volumes)

    def fitted(
        self, distribution: Student, data: Floats, weights: Floats, moments: Moments
    ) -> Student:
        """Centres and scales by one reweighting; then the degrees, on the likelihood itself."""
        old, columns = distribution, data.T.copy()
        present = 1.0 * (columns == columns)
        seen, degrees = present.sum(axis=0).astype(np.intp), old.degrees.reshape(-1, 1)
        trusted = weights * (degrees + seen) / (degrees + _distances(old, columns))
        means, total = old.means.reshape(len(weights), -1).copy(), trusted @ present.T
        means += _sums(columns, means, trusted)[0] / np.where(total > UNUSED_MASS, total, np.inf)
        scatter = _sums(columns, means, trusted)[1]
        mass = self.pooled((weights @ present.T).reshape(old.means.shape))
        squares = self.pooled(np.reshape(scatter, mass.shape)) / np.maximum(mass, UNUSED_MASS)
        scales = np.sqrt(np.maximum(squares, np.minimum(moments.floor, old.scales**2)))
        scales = np.where(mass > UNUSED_MASS, scales, old.scales)
        moved = Student(means.reshape(mass.shape), scales, old.degrees)
        return replace(
            moved, degrees=self._degrees(moved, _distances(moved, columns), seen, weights)
        )

    def _degrees(self, old: Student, distances: Floats, seen: Ints, weights: Floats) -> Floats:
        """A Newton step on their logs, from a parabola through three points, where it gains."""

        d = old.means.shape[-1]
        masses = np.array([np.bincount(seen, own, d + 1) for own in weights])
        by_seen, logs = weights * seen, np.empty(weights.shape)

        def score(degrees: Floats) -> Floats:
            nu = degrees.reshape(-1, 1)
            np.log1p(np.divide(distances, nu, out=logs), out=logs)
            tails = nu[:, 0] * np.vecdot(weights, logs) + np.vecdot(by_seen, logs)
            rows = np.vecdot(masses, _constants(nu, d)) - tails / 2
            return self.pooled(rows.reshape(degrees.shape))

        low, here, high = (score(old.degrees * math.exp(k * _PROBE)) for k in (-1, 0, 1))
        slope, bend = (high - low) / (2 * _PROBE), (2 * here - high - low) / _PROBE**2
        step = slope / np.maximum(bend, np.abs(slope) + UNUSED_MASS)
        trial = np.clip(old.degrees * np.exp(step), LEAST_DEGREES, MOST_DEGREES)
        return np.where(score(trial) > here + UNUSED_MASS, trial, old.degrees)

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


def _constants(degrees: Floats, d: int) -> Floats:
    """(rows, d + 1) from (rows, 1): the peak log-density at unit scale, by values seen."""
    half, counts = degrees / 2, np.arange(d + 1) / 2
    return np.asarray(gammaln(half + counts) - gammaln(half) - counts * np.log(math.pi * degrees))


def _distances(distribution: Student, columns: Floats) -> Floats:
    """(rows, frames) squared distances in units of the scales, over the values that are seen."""
    means = distribution.means.reshape(-1, len(columns)).copy()
    return _squares(columns, means, 1 / distribution.scales.reshape(means.shape))


@kernel
def _squares(columns: Floats, means: Floats, units: Floats) -> Floats:
    result = np.zeros((len(means), columns.shape[1]))
    for begin in range(0, columns.shape[1], _CACHED_FRAMES):
        for row in range(len(means)):
            own = result[row, begin : begin + _CACHED_FRAMES]
            for i in range(len(columns)):
                values, mean, unit = columns[i, begin:], means[row, i], units[row, i]
                for t in range(len(own)):
                    error = (values[t] - mean) * unit
                    own[t] += error * error if error == error else 0.0
    return result


@reduction
def _sums(columns: Floats, means: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """(rows, d) weighted sums of the errors of (d, frames) values, and of their squares."""
    firsts, seconds = np.zeros(means.shape), np.zeros(means.shape)
    for begin in range(0, columns.shape[1], _CACHED_FRAMES):
        for row in range(len(means)):
            own = weights[row, begin : begin + _CACHED_FRAMES]
            for i in range(len(columns)):
                values, mean, first, second = columns[i, begin:], means[row, i], 0.0, 0.0
                for t in range(len(own)):
                    error = values[t] - mean if values[t] == values[t] else 0.0
                    first += own[t] * error
                    second += own[t] * error * error
                firsts[row, i] += first
                seconds[row, i] += second
    return firsts, seconds
