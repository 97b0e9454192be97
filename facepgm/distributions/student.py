"""Heavy tails: a multivariate Student's t with a diagonal scale, which outliers hardly move."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from facepgm.arrays import Bools, Floats, Ints
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import Arrays, PlainFamily
from facepgm.distributions.protocol import UNUSED_MASS, Node, irregular_direction
from facepgm.errors import ModelError

# At the upper end it is as good as Gaussian.
LEAST_DEGREES, MOST_DEGREES = 0.5, 1000.0
_PROBE = 0.02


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
        present = ~np.isnan(data)
        volumes = np.log(distribution.scales).reshape(-1, data.shape[1]) @ present.T
        distances = _distances(distribution, data)
        standard = _standard(distribution.degrees.ravel(), distances, present.sum(axis=1))
        return np.asarray(standard - volumes)

    def fitted(
        self, distribution: Student, data: Floats, weights: Floats, moments: Moments
    ) -> Student:
        """Centres and scales by one reweighting; then the degrees, on the likelihood itself."""
        old, present = distribution, ~np.isnan(data)
        seen, degrees = present.sum(axis=1), old.degrees.reshape(-1, 1)
        trusted = weights * (degrees + seen) / (degrees + _distances(old, data))
        means, scatter = old.means.reshape(len(weights), -1).copy(), []
        for mean, own, total in zip(means, trusted, trusted @ present, strict=True):
            mean += own @ _errors(data, mean) / np.where(total > UNUSED_MASS, total, np.inf)
            scatter.append(own @ _errors(data, mean) ** 2)
        mass = self.pooled((weights @ present).reshape(old.means.shape))
        squares = self.pooled(np.reshape(scatter, mass.shape)) / np.maximum(mass, UNUSED_MASS)
        scales = np.sqrt(np.maximum(squares, np.minimum(moments.floor, old.scales**2)))
        scales = np.where(mass > UNUSED_MASS, scales, old.scales)
        moved = Student(means.reshape(mass.shape), scales, old.degrees)
        return replace(moved, degrees=self._degrees(moved, _distances(moved, data), seen, weights))

    def _degrees(self, old: Student, distances: Floats, seen: Ints, weights: Floats) -> Floats:
        """A Newton step on their logs, from a parabola through three points, where it gains."""

        def score(degrees: Floats) -> Floats:
            rows = np.einsum("rt,rt->r", weights, _standard(degrees.ravel(), distances, seen))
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
        distances = ((_errors(values, means) / scales) ** 2).sum(axis=1)
        widths = np.sqrt((degrees + distances) / rng.chisquare(degrees + seen))
        return np.asarray(means + scales * widths[:, None] * rng.standard_normal(values.shape))


def _errors(values: Floats, means: Floats) -> Floats:
    errors = values - means
    errors[np.isnan(errors)] = 0
    return errors


def _distances(distribution: Student, values: Floats) -> Floats:
    """(rows, frames) squared distances in units of the scales, over the values that are seen."""
    d = values.shape[1]
    pairs = zip(distribution.means.reshape(-1, d), distribution.scales.reshape(-1, d), strict=True)
    return np.array([_errors(values, mean) ** 2 @ scale**-2 for mean, scale in pairs])


def _standard(degrees: Floats, distances: Floats, seen: Ints) -> Floats:
    """(rows, frames) log-densities at unit scale, of frames with `seen` values each."""
    nu, counts = degrees[:, None], np.arange(seen.max() + 1)
    constants = gammaln((nu + counts) / 2) - gammaln(nu / 2) - counts / 2 * np.log(math.pi * nu)
    return np.asarray(constants[:, seen] - (nu + seen) / 2 * np.log1p(distances / nu))
