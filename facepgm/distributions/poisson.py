"""Counts: each dimension is Poisson, with a rate that may be log-linear in the inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import gammaln

from facepgm.arrays import Bools, Floats, Ints
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import Arrays, PlainFamily
from facepgm.distributions.protocol import UNUSED_MASS, Node, irregular_direction
from facepgm.distributions.regression import (
    LARGEST_INTERCEPT,
    design_of,
    newton_direction,
    newton_step,
)
from facepgm.errors import ModelError

# A learned rate of 0 would rule out every clip with a count.
LEAST_RATE = 1e-12
# Up to here eˣ ≤ 1 + x + x², so a Newton step that raises no log-rate further is sure to gain.
_SAFE_RISE = 1.79
_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)
_CACHED_RATES = 2**15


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
        counts = np.fmax(values, 0)
        small = counts.max(initial=0) < len(_LOG_FACTORIALS)
        logs = _LOG_FACTORIALS.take(counts.astype(np.intp)) if small else gammaln(counts + 1)
        return np.column_stack([counts, values == values, inputs, logs @ np.ones(logs.shape[1])])

    def log_density(self, distribution: Poisson, data: Floats) -> Floats:
        d = distribution.rates.shape[-1]
        rates = distribution.rates.reshape(-1, d)
        if distribution.coefficients is None:
            return np.asarray(np.hstack([np.log(rates), -rates]) @ data[:, : 2 * d].T - data[:, -1])
        result = np.empty((len(rates), len(data)))
        for frames, logs, expected in _pieces(distribution, data):
            logs *= data[frames, :d].T.copy()
            result[:, frames] = np.subtract(logs, expected, out=logs).sum(axis=1)
        return result - data[:, -1]

    def fitted(
        self, distribution: Poisson, data: Floats, weights: Floats, moments: Moments
    ) -> Poisson:
        old, d = distribution.rates, len(moments.mean)
        weights = self.pooled(weights.reshape(*old.shape[:-1], -1))
        if distribution.coefficients is None:
            totals, mass = np.split(weights @ data[:, : 2 * d], 2, axis=-1)
            rates = np.maximum(totals / np.maximum(mass, UNUSED_MASS), np.minimum(old, LEAST_RATE))
            fitted = [np.where(mass > UNUSED_MASS, rates, old)]
        else:
            both = _regressed(distribution, data, weights.reshape(-1, len(data)))
            fitted = [np.exp(both[..., 0]), both[..., 1:]]
        # Matrix products may round equal rows differently.
        first = tuple(slice(1 if axis in self.tied_axes else None) for axis in range(old.ndim))
        return Poisson(*(np.broadcast_to(each[first], each.shape) for each in fitted))

    def floored(self, distribution: Poisson, moments: Moments) -> Bools:
        return np.abs(np.log(distribution.rates)) > 0.9 * LARGEST_INTERCEPT

    def advice(self, values: Floats) -> str:
        return "its rates at inputs of 0 are beyond what a float holds, so centre the inputs on 0"

    def means(self, distribution: Poisson, regressors: Floats) -> Floats:
        if distribution.coefficients is None:
            return distribution.rates.reshape(-1, distribution.rates.shape[-1], 1)
        return np.exp(_log_rates(_joined(distribution), regressors))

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


def _joined(distribution: Poisson) -> Floats:
    """(rows, d, [intercept, slopes])."""
    assert distribution.coefficients is not None
    both = np.concatenate([np.log(distribution.rates)[..., None], distribution.coefficients], -1)
    return both.reshape(-1, *both.shape[-2:])


def _log_rates(coefficients: Floats, inputs: Floats) -> Floats:
    """(..., frames) from (..., [intercept, slopes]), short of overflow."""
    design = np.vstack([np.ones(len(inputs)), inputs.T])
    logs: Floats = coefficients.reshape(-1, len(design)) @ design
    if logs.max(initial=0) > LARGEST_INTERCEPT:
        logs = np.minimum(logs, LARGEST_INTERCEPT)
    return logs.reshape(*coefficients.shape[:-1], -1)


def _pieces(distribution: Poisson, data: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
    """Frames few enough for the cache, with (rows, d, frames) log-rates, and rates or 0 if lost."""
    coefficients, d = _joined(distribution), distribution.rates.shape[-1]
    step = max(_CACHED_RATES // distribution.rates.size, 64)
    for begin in range(0, len(data), step):
        frames = slice(begin, begin + step)
        logs, presence = _log_rates(coefficients, data[frames, 2 * d : -1]), data[frames, d : 2 * d]
        yield frames, logs, np.exp(logs) if presence.all() else np.exp(logs) * presence.T


def _regressed(old: Poisson, data: Floats, weights: Floats) -> Floats:
    """(*parents, d, [intercept, slopes]) after one step of each weighted Poisson regression."""
    start, d = _joined(old), old.rates.shape[-1]
    inputs, size = data[:, 2 * d : -1], start.shape[-1]
    design, back = design_of(inputs)
    curvature = np.zeros((len(weights), d, size**2))
    for frames, _, expected in _pieces(old, data):
        expected *= weights[:, None, frames]
        products = np.einsum("ti,tj->tij", design[frames], design[frames]).reshape(-1, size**2)
        curvature += (expected.reshape(-1, len(products)) @ products).reshape(curvature.shape)
    curvature = curvature.reshape(*start.shape, size)
    seen = np.stack([weights * column @ data[:, :d] for column in design.T], axis=-1)
    gradient, used = seen - curvature[..., 0], weights @ data[:, d : 2 * d] > UNUSED_MASS

    steps = newton_direction(gradient, curvature) * used[..., None]
    fitted = start + steps @ back
    rise = np.abs(steps) @ np.abs(design.T, order="C").max(axis=1)
    for row, i in np.argwhere((rise > _SAFE_RISE) | (np.abs(fitted[..., 0]) >= LARGEST_INTERCEPT)):
        gain = partial(_objective, inputs, data[:, i].copy(), weights[row] * data[:, d + i])
        fitted[row, i] = newton_step(
            start[row, i, None], gradient[row, i], curvature[row, i], back, gain
        )
    return np.asarray(fitted).reshape(*old.rates.shape, size)


def _objective(inputs: Floats, counts: Floats, weights: Floats, coefficients: Floats) -> float:
    logs = _log_rates(coefficients[0], inputs)
    return float(weights @ (counts * logs - np.exp(logs)))
