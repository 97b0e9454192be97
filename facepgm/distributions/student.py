"""Heavy tails: a multivariate Student's t with a diagonal scale, which outliers hardly move."""

from dataclasses import dataclass, replace

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import Arrays, FramewiseFamily
from facepgm.distributions.protocol import Emission, Node, irregular_direction
from facepgm.errors import ModelError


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
        from facepgm.distributions.tails import StudentEmission  # It builds on this module.

        self.check_values(distribution, node)
        scale = moments or Moments.for_scoring(distribution.means, 0)
        return StudentEmission(
            distribution.means, distribution.scales, distribution.degrees, self, scale
        )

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
