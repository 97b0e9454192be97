"""Positive values, such as intensities: each dimension is gamma, or perhaps exactly 0."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma, gammaln, logit, zeta

from facepgm.arrays import Bools, Floats, Ints
from facepgm.distributions.linear import LinearFamily
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import Arrays
from facepgm.distributions.protocol import UNUSED_MASS, Node, irregular_direction
from facepgm.errors import ModelError

# The floor of this family: a deviation of a thousandth of the mean.
HIGHEST_SHAPE = 1e6
# A learned probability of 0 or 1 would rule out clips that differ in one value.
LEAST_CHANCE = 1e-9


@dataclass(frozen=True, eq=False)
class Gamma(Arrays):
    """Independent gamma values for each configuration of the parents.

    shapes: (*parents, d), or (d,) for all
    scales: (*parents, d); the mean of the positive values is shapes · scales
    zeros:  (*parents, d), or (d,) for all: the probability of exactly 0, if it is declared
    """

    shapes: Floats
    scales: Floats
    zeros: Floats | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.spread("shapes", self.scales.shape)
        if min(self.shapes.min(), self.scales.min()) <= 0:
            raise ModelError("a gamma's shapes and scales must be positive")
        if self.zeros is not None:
            self.spread("zeros", self.scales.shape)
            if not 0 < self.zeros.min() <= self.zeros.max() < 1:
                raise ModelError("a gamma's zeros are probabilities above 0 and below 1")

    @property
    def means(self) -> Floats:
        """(*parents, d), zeros included."""
        return self.shapes * self.scales * (1 if self.zeros is None else 1 - self.zeros)


@dataclass(frozen=True)
class GammaOptions(LinearFamily):
    zeros: bool = False
    tied_axes: tuple[int, ...] = ()

    title, parameters, tied_parts = "gamma", Gamma, ("shapes",)

    @property
    def expects(self) -> str:  # type: ignore[override]
        if self.zeros:
            return "a gamma value is not negative"
        return "a gamma value is above 0; for exact zeros, declare it with zeros=True"

    def invalid(self, values: Floats) -> Bools:
        return values < 0 if self.zeros else values <= 0

    def check_values(self, distribution: Gamma, node: Node) -> None:
        super().check_values(distribution, node)
        if (distribution.zeros is None) == self.zeros:
            raise ModelError("its Gamma has zeros exactly when it is declared with zeros=True")

    def features(self, values: Floats) -> Floats:
        return np.cbrt(values) if self.zeros else np.log(values)

    def started(self, centres: Floats, moments: Moments, node: Node) -> Gamma:
        mean = np.where(moments.mean > 0, moments.mean, 1.0)
        shapes = np.clip(mean**2 / moments.variance, 0.1, HIGHEST_SHAPE)
        zeros = np.full(node.shape, 0.5) if self.zeros else None
        return Gamma(shapes, np.maximum(centres, 0.1 * mean) / shapes, zeros)

    def parted(self, distribution: Gamma, signs: Floats, size: int) -> Gamma:
        shapes = distribution.shapes
        shifts = signs[..., None] * irregular_direction(shapes.shape[-1], size)
        return replace(
            distribution, scales=distribution.scales * np.exp(shifts / np.sqrt(1 + shapes))
        )

    def further_terms(self, values: Floats, out: Floats) -> None:
        """log x and, if there may be zeros, whether x is positive."""
        d = values.shape[1]
        np.log(values if values.min() > 0 else values + (values == 0), out=out[:, :d])
        if self.zeros:
            out[:, d:] = values > 0

    def natural(self, distribution: Gamma) -> tuple[Floats, Floats]:
        shapes, scales, zeros = distribution.shapes, distribution.scales, distribution.zeros
        slopes, constants = [-1 / scales, shapes - 1], -gammaln(shapes) - shapes * np.log(scales)
        if zeros is not None:
            slopes, constants = [*slopes, constants - logit(zeros)], np.log(zeros)
        return np.concatenate(slopes, axis=-1), constants

    def fitted(self, distribution: Gamma, sums: Floats, seen: Floats) -> Gamma:
        old, d = distribution, seen.shape[-1]
        totals, logs = sums[..., :d], sums[..., d : 2 * d]
        mass = sums[..., 2 * d :] if self.zeros else seen
        used = (mass > UNUSED_MASS) & (totals > 0)
        means = np.where(used, totals / np.maximum(mass, UNUSED_MASS), old.shapes * old.scales)
        gaps, shared = self.pooled(used * (mass * np.log(means) - logs)), self.pooled(used * mass)
        shapes = np.where(shared > 0, _shapes(gaps / np.maximum(shared, UNUSED_MASS)), old.shapes)
        zeros = old.zeros
        if zeros is not None:
            chances = (1 - mass / np.maximum(seen, UNUSED_MASS)).clip(
                LEAST_CHANCE, 1 - LEAST_CHANCE
            )
            zeros = np.where(seen > UNUSED_MASS, chances, zeros)
        return Gamma(shapes, np.where(shared > 0, means / shapes, old.scales), zeros)

    def floored(self, distribution: Gamma, moments: Moments) -> Bools:
        return (distribution.shapes >= HIGHEST_SHAPE) & moments.varies

    def means(self, distribution: Gamma, regressors: Floats) -> Floats:
        return distribution.means.reshape(-1, distribution.scales.shape[-1], 1)

    def draw(
        self,
        distribution: Gamma,
        rows: Ints,
        values: Floats,
        inputs: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        own = {n: a.reshape(-1, values.shape[1])[rows] for n, a in self.named(distribution).items()}
        drawn = np.maximum(rng.gamma(own["shapes"], own["scales"]), np.finfo(float).tiny)
        return np.asarray(drawn * (rng.random(drawn.shape) >= own.get("zeros", 0.0)))


def _shapes(gaps: Floats) -> Floats:
    """Solves log a − ψ(a) = gap, by Newton's method on 1 / a (Minka, 2002)."""
    gaps = np.maximum(gaps, 0.25 / HIGHEST_SHAPE)
    shapes = (3 - gaps + np.sqrt((gaps - 3) ** 2 + 24 * gaps)) / (12 * gaps)
    for _ in range(4):
        error = np.log(shapes) - digamma(shapes) - gaps
        shapes = 1 / (1 / shapes + error / (shapes - shapes**2 * zeta(2, shapes)))
    return np.asarray(np.minimum(shapes, HIGHEST_SHAPE))
