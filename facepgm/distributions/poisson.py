"""Counts: each dimension is Poisson, with a rate that may be log-linear in the inputs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln

from facepgm.arrays import Bools, Floats, Ints
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import Arrays, PlainFamily
from facepgm.distributions.protocol import UNUSED_MASS, Node, irregular_direction
from facepgm.distributions.regression import LARGEST_INTERCEPT, design_of, newton_step
from facepgm.errors import ModelError

# A learned rate of 0 would rule out every clip with a count.
LEAST_RATE = 1e-12


@dataclass(frozen=True, eq=False)
class Poisson(Arrays):
    """Independent Poisson counts for each configuration of the parents.

    rates:        (*parents, d), above 0; with inputs, the rates where they are all 0
    coefficients: (*parents, d, inputs): the rate is rates · exp(coefficients @ inputs)
    """

    rates: Floats
    coefficients: Floats | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rates.min() <= 0:
            raise ModelError(f"rates must be positive, not {self.rates.min():g}")
        if self.coefficients is not None and self.coefficients.shape[:-1] != self.rates.shape:
            raise ModelError(
                f"coefficients {self.coefficients.shape} do not fit rates {self.rates.shape}"
            )


@dataclass(frozen=True)
class PoissonOptions(PlainFamily):
    tied_axes: tuple[int, ...] = ()

    title, parameters, tied_parts = "Poisson", Poisson, ("rates", "coefficients")
    takes_inputs, closed_form = True, False
    expects = "a Poisson count is a whole number from 0"

    def invalid(self, values: Floats) -> Bools:
        return (values < 0) | (values > np.floor(values))

    def features(self, values: Floats) -> Floats:
        return np.sqrt(values)

    def started(self, centres: Floats, moments: Moments, node: Node) -> Poisson:
        rates = np.maximum(centres, 0.1 * moments.mean + LEAST_RATE)
        rates = self.pooled(rates) / self.pooled(np.ones(node.shape))
        return Poisson(rates, np.zeros((*node.shape, node.inputs)) if node.inputs else None)

    def parted(self, distribution: Poisson, signs: Floats, size: int) -> Poisson:
        rates = distribution.rates
        if self.tied_axes:
            signs = signs.mean(axis=self.tied_axes, keepdims=True)
        shifts = signs[..., None] * irregular_direction(rates.shape[-1], size) / np.sqrt(1 + rates)
        return replace(distribution, rates=rates * np.exp(shifts))

    def prepare(self, values: Floats, inputs: Floats) -> Floats:
        """[counts, presence, inputs, the sum of log count!]."""
        counts = np.nan_to_num(values)
        return np.column_stack([counts, ~np.isnan(values), inputs, gammaln(counts + 1).sum(axis=1)])

    def log_density(self, distribution: Poisson, data: Floats) -> Floats:
        d = distribution.rates.shape[-1]
        rates = distribution.rates.reshape(-1, d)
        if distribution.coefficients is None:
            return np.asarray(np.hstack([np.log(rates), -rates]) @ data[:, : 2 * d].T - data[:, -1])
        logs = _log_rates(distribution, data[:, 2 * d : -1])
        terms = logs * data[:, :d].T - np.exp(logs) * data[:, d : 2 * d].T
        return np.asarray(terms.sum(axis=1) - data[:, -1])

    def fitted(
        self, distribution: Poisson, data: Floats, weights: Floats, moments: Moments
    ) -> Poisson:
        old, slopes, d = distribution.rates, distribution.coefficients, len(moments.mean)
        weights = self.pooled(weights.reshape(*old.shape[:-1], -1))
        if slopes is None:
            totals, mass = weights @ data[:, :d], weights @ data[:, d : 2 * d]
            rates = np.maximum(totals / np.maximum(mass, UNUSED_MASS), np.minimum(old, LEAST_RATE))
            return Poisson(np.where(mass > UNUSED_MASS, rates, old))
        inputs = data[:, 2 * d : -1]
        both, units = np.concatenate([np.log(old)[..., None], slopes], axis=-1), design_of(inputs)
        for place in np.ndindex(old.shape):
            own = weights[place[:-1]] * data[:, d + place[-1]]
            if own.sum() > UNUSED_MASS:
                both[place] = _regressed(both[place], data[:, place[-1]], inputs, own, *units)
        return Poisson(np.exp(both[..., 0]), both[..., 1:])

    def floored(self, distribution: Poisson, moments: Moments) -> Bools:
        return np.abs(np.log(distribution.rates)) > 0.9 * LARGEST_INTERCEPT

    def advice(self, values: Floats) -> str:
        return "its rates at inputs of 0 are beyond what a float holds, so centre the inputs on 0"

    def means(self, distribution: Poisson, regressors: Floats) -> Floats:
        if distribution.coefficients is None:
            return distribution.rates.reshape(-1, distribution.rates.shape[-1], 1)
        return np.exp(_log_rates(distribution, regressors))

    def draw(
        self,
        distribution: Poisson,
        rows: Ints,
        values: Floats,
        inputs: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        means = self.means(distribution, inputs)
        return rng.poisson(means[rows, :, np.arange(len(rows)) % means.shape[2]]).astype(np.float64)


def _log_rates(distribution: Poisson, inputs: Floats) -> Floats:
    """(rows, d, frames), short of overflow."""
    assert distribution.coefficients is not None
    logs = np.log(distribution.rates)[..., None] + distribution.coefficients @ inputs.T
    return np.asarray(np.minimum(logs, LARGEST_INTERCEPT)).reshape(-1, *logs.shape[-2:])


def _regressed(
    start: Floats, counts: Floats, inputs: Floats, weights: Floats, design: Floats, back: Floats
) -> Floats:
    """One step of weighted Poisson regression from [intercept, slopes]."""

    def logs(coefficients: Floats) -> Floats:
        return np.asarray(
            np.minimum(coefficients[0, 0] + inputs @ coefficients[0, 1:], LARGEST_INTERCEPT)
        )

    def objective(coefficients: Floats) -> float:
        own = logs(coefficients)
        return float(weights @ (counts * own - np.exp(own)))

    expected = weights * np.exp(logs(start[None]))
    gradient, curvature = (weights * counts - expected) @ design, design.T * expected @ design
    return np.asarray(newton_step(start[None], gradient, curvature, back, objective)[0])
