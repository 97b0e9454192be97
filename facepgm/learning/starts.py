"""Starting values that need no alignment: flat and random."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from facepgm.arrays import Floats
from facepgm.distributions.gaussian import Gaussian
from facepgm.distributions.moments import Moments
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Parent
from facepgm.inference.batch import Batch
from facepgm.inference.cells import Cells
from facepgm.inference.columns import UNOBSERVED
from facepgm.inference.parameters import Parameters
from facepgm.learning.clustering import spread_out, standardised
from facepgm.learning.step import gaussians, values_of


def flat_start(
    network: Network, batch: Batch, moments: Mapping[str, Moments], rng: np.random.Generator
) -> Parameters:
    """Every Gaussian at the data's mean and variance, and uniform tables, except that the states
    of a left-to-right chain expect equal shares of an average clip.

    EM can never part states that are alike in every way. So along such a parent, and no other,
    means move halfway to frames that lie far apart, and tables are perturbed.
    """
    alike = {each.name for each in network.variables if _interchangeable(each, batch)}

    def means(variable: Continuous) -> Floats:
        scale, shape = moments[variable.name], network.shape(variable.name)
        varied = _only(variable.axes, shape, alike)
        if math.prod(varied) == 1:
            return scale.mean
        points = standardised(values_of(network, variable, batch), scale)
        seeds = spread_out(points, math.prod(varied), rng)
        return scale.mean + 0.5 * np.sqrt(scale.variance) * seeds.reshape(*varied, -1)

    def weights(variable: Discrete) -> Floats | None:
        shape = network.shape(variable.name)
        if variable.topology and variable.topology.kind == "left-to-right":
            return _lingering(variable, shape, batch.lengths.mean() / variable.size)
        varied = _only(variable.parents, shape, alike)
        return None if math.prod(varied) == 1 else rng.uniform(0.5, 1.5, (*varied, shape[-1]))

    return _start(network, moments, means, weights)


def _lingering(variable: Discrete, shape: tuple[int, ...], frames: float) -> Floats:
    """Odds under which a state lasts this long; with even ones the last takes most frames."""
    assert variable.topology is not None
    ways_on = np.maximum(variable.topology.transitions(variable.size).sum(axis=1) - 1, 1)
    odds = np.ones(shape)
    own = np.moveaxis(odds, variable.parents.index(Parent(variable.name, lagged=True)), -2)
    own[..., *np.diag_indices(variable.size)] = np.maximum((frames - 1) * ways_on, 1)
    return odds


def random_start(
    network: Network, batch: Batch, moments: Mapping[str, Moments], rng: np.random.Generator
) -> Parameters:
    """Tables drawn uniformly from all that are allowed, and means at random frames."""

    def means(variable: Continuous) -> Floats:
        scale, values = moments[variable.name], values_of(network, variable, batch)
        values = values[~np.isnan(values).all(axis=1)]
        shape = network.shape(variable.name)[:-1]
        drawn = values[rng.choice(len(values), shape, replace=math.prod(shape) > len(values))]
        return np.where(np.isnan(drawn), scale.mean, drawn)

    def weights(variable: Discrete) -> Floats:
        return rng.standard_exponential(network.shape(variable.name))

    return _start(network, moments, means, weights)


def is_ordered(variable: Discrete) -> bool:
    """Whether the topology tells the states apart by when they can occur."""
    return variable.topology is not None and not variable.topology.starts(variable.size).all()


def _interchangeable(variable: object, batch: Batch) -> bool:
    if not isinstance(variable, Discrete) or is_ordered(variable):
        return False
    if (table := variable.initial) is not None:
        first = table.probabilities if table.start is None else table.start
        if np.ptp(first, axis=-1).any():
            return False
    codes = batch.columns.get(variable.name)
    if codes is None:
        return True
    named = np.count_nonzero(np.bincount(codes + 1)[1:])
    return bool(codes.min() == UNOBSERVED and named < variable.size - 1)


def _only(parents: tuple[Parent, ...], shape: tuple[int, ...], names: set[str]) -> list[int]:
    return [
        size if parent.name in names else 1 for parent, size in zip(parents, shape, strict=False)
    ]


def _start(
    network: Network,
    moments: Mapping[str, Moments],
    means: Callable[[Continuous], Floats],
    weights: Callable[[Discrete], Floats | None],
) -> Parameters:
    """Declared initial values stand; a frozen table without any is uniform."""
    given: dict[str, Any] = {e.name: e.initial for e in network.variables if e.initial is not None}
    for node in gaussians(network):
        if node.name not in given:
            given[node.name] = _gaussian(network, node, means(node), moments[node.name].variance)
    cells = Cells(network)
    start = Parameters.of(cells, given, moments)
    factors = np.ones(cells.count)
    for variable in network.variables:
        if isinstance(variable, Discrete) and variable.name not in given and not variable.frozen:
            drawn = weights(variable)
            if drawn is not None:
                factors[cells.tables[variable.name].probabilities] = drawn
    values = np.where(cells.learned, cells.normalised(start.values * factors), start.values)
    return Parameters(cells, values, start.emissions)


def _gaussian(network: Network, variable: Continuous, means: Floats, variance: Floats) -> Gaussian:
    shape = network.shape(variable.name)
    means = np.broadcast_to(means, shape)
    lags = np.zeros((*shape, variable.order * shape[-1])) if variable.order else None
    if variable.gaussian and variable.gaussian.covariance == "full":
        return Gaussian(means, covariances=np.diag(variance), coefficients=lags)
    return Gaussian(means, variance, coefficients=lags)
