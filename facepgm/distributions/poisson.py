"""Counts: each dimension is Poisson, with a rate that may be log-linear in the inputs."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import exp_finite
from facepgm.compute.products import RUN, accumulate, run_of
from facepgm.compute.simd import (
    WIDTH,
    Vector,
    if_above,
    item,
    load,
    splat,
    store,
    total_of,
)
from facepgm.compute.tiles import Span
from facepgm.distributions.frames import Piece, WeightedFrames
from facepgm.distributions.linear import LinearFamily, Terms
from facepgm.distributions.moments import Moments
from facepgm.distributions.plain import Arrays
from facepgm.distributions.protocol import UNUSED_MASS, Emission, Node, irregular_direction
from facepgm.distributions.regression import LARGEST_INTERCEPT, Design, ascended, pairs, predicted
from facepgm.errors import ModelError

# A learned rate of 0 would rule out every clip with a count.
LEAST_RATE = 1e-12
_LOG_FACTORIALS = gammaln(np.arange(1024) + 1.0)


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
class PoissonOptions(LinearFamily):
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

    def emission(self, distribution: Poisson, node: Node, moments: Moments | None) -> Emission:
        constant = super().emission(distribution, node, moments)
        return RegressedCounts(distribution, self, node) if node.inputs else constant

    def further_terms(self, values: Floats, out: Floats) -> None:
        """The sum of log count!."""
        _log_factorials(values, out)

    def natural(self, distribution: Poisson) -> tuple[Floats, Floats]:
        rates = distribution.rates
        return np.concatenate([np.log(rates), np.full_like(rates[..., :1], -1)], axis=-1), -rates

    def fitted(self, distribution: Poisson, sums: Floats, seen: Floats) -> Poisson:
        old, totals, mass = distribution.rates, self.pooled(sums[..., :-1]), self.pooled(seen)
        rates = np.maximum(totals / np.maximum(mass, UNUSED_MASS), np.minimum(old, LEAST_RATE))
        return Poisson(np.where(mass > UNUSED_MASS, rates, old))

    def floored(self, distribution: Poisson, moments: Moments) -> Bools:
        return np.abs(np.log(distribution.rates)) > 0.9 * LARGEST_INTERCEPT

    def advice(self, values: Floats) -> str:
        return "its rates at inputs of 0 are beyond what a float holds, so centre the inputs on 0"

    def means(self, distribution: Poisson, regressors: Floats) -> Floats:
        if distribution.coefficients is None:
            return distribution.rates.reshape(-1, distribution.rates.shape[-1], 1)
        both = _joined(distribution)
        return np.exp(np.minimum(both[..., :1] + both[..., 1:] @ regressors.T, LARGEST_INTERCEPT))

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


@kernel
def _log_factorials(counts: Floats, out: Floats) -> None:
    for tile in range(len(counts)):
        for place in range(WIDTH):
            total = 0.0
            for i in range(counts.shape[1]):
                count = counts[tile, i, place]
                listed = count < len(_LOG_FACTORIALS)
                total += _LOG_FACTORIALS[np.uint32(count)] if listed else math.lgamma(count + 1)
            out[tile, 0, place] = total


@dataclass(frozen=True)
class RegressedCounts:
    """The emission of a Poisson with inputs. Each dimension of each row is a regression."""

    distribution: Poisson
    family: PoissonOptions
    node: Node

    @cached_property
    def _coefficients(self) -> Floats:
        return _joined(self.distribution)

    def prepare(self, values: Floats) -> tuple[Design, Floats]:
        inputs, counts = values[:, : self.node.inputs], values[:, self.node.inputs :]
        return Design(inputs), Terms.of(self.family, counts, counts.shape[1] + 1).tiles

    def log_density(self, prepared: tuple[Design, Floats], rows: Ints, out: Span) -> None:
        design, terms = prepared
        _densities(design.tiles, terms, self._coefficients, rows, out.tiles, out.first)

    def statistics(
        self, prepared: tuple[Design, Floats], rows: Ints, weights: Span
    ) -> WeightedFrames:
        return WeightedFrames.of(prepared, rows, weights)

    def mass(self, statistics: WeightedFrames) -> Floats:
        return statistics.mass(self.node.shape[:-1])

    def updated(self, statistics: WeightedFrames) -> "RegressedCounts":
        leaders, owners = self.family.distinct(self.node.shape[:-1])
        start = self._coefficients[leaders]

        def derivatives(trial: Floats, units: Floats, wanted: Bools) -> Floats:
            def work(piece: Piece) -> Floats:
                (design, terms), rows, weights = piece
                both = trial.reshape(start.shape)
                return _derivatives(design.tiles, terms, both, units, wanted, owners[rows], weights)

            return statistics.total(work)

        designs = [each.data[0] for each in statistics.pieces]
        both = ascended(start.reshape(-1, 1, start.shape[-1]), designs, derivatives)
        both = both.reshape(start.shape)[owners].reshape(*self.node.shape, -1)
        return replace(self, distribution=Poisson(np.exp(both[..., 0]), both[..., 1:]))

    def log_prior(self) -> float:
        return 0.0


@inlined
def _expected(
    inputs: Floats, terms: Floats, coefficients: Floats, tile: int, row: int, i: int
) -> tuple[Vector, Vector]:
    """The log-rate, short of overflow, and the rate, which is 0 where the count is missing."""
    log = predicted(coefficients, row, i, inputs, tile)
    log = if_above(log, LARGEST_INTERCEPT, LARGEST_INTERCEPT, log)
    presence = min(coefficients.shape[1] + 1 + i, terms.shape[1] - 1)
    return log, exp_finite(log) * load(terms, (tile, presence))


@kernel
def _densities(
    inputs: Floats, terms: Floats, coefficients: Floats, rows: Ints, out: Floats, first: int
) -> None:
    d = coefficients.shape[1]
    for tile in range(len(terms)):
        for k in range(len(rows)):
            total = splat(0.0)
            for i in range(d):
                log, rate = _expected(inputs, terms, coefficients, tile, item(rows, (k,)), i)
                total += load(terms, (tile, i)) * log - rate
            store(out, (tile, first + k), total - load(terms, (tile, d)))


@kernel
def _derivatives(
    inputs: Floats,
    terms: Floats,
    coefficients: Floats,
    units: Floats,
    wanted: Bools,
    rows: Ints,
    weights: Floats,
) -> Floats:
    """As `regression.Derivatives`, with a group for each dimension of each row."""
    (_, d, size), both = coefficients.shape, np.arange(1, 3)
    sums = np.zeros((len(wanted), 3, size * (size + 1) // 2))
    shares = run_of(2)
    for begin in range(0, len(terms), RUN):
        products = pairs(inputs[begin : begin + RUN], units)
        for k in range(len(rows)):
            for i in range(d):
                group, value = rows[k] * d + i, splat(0.0)
                if not wanted[group]:
                    continue
                for tile in range(begin, begin + len(products)):
                    log, rate = _expected(inputs, terms, coefficients, tile, item(rows, (k,)), i)
                    count, weight = load(terms, (tile, i)), load(weights, (tile, k))
                    value += weight * (count * log - rate)
                    store(shares, (tile - begin, 0), weight * (count - rate))
                    store(shares, (tile - begin, 1), weight * rate)
                sums[group, 0, 0] += total_of(value)
                accumulate(products, both, shares, 0, sums[group])
    return sums
