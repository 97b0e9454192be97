"""Starting values: flat, random, or from k-means clusters."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from facepgm.arrays import Floats, Ints
from facepgm.distributions.moments import Moments
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Parent, Variable, ergodic
from facepgm.inference.batch import UNOBSERVED, Batch, with_inputs
from facepgm.inference.parameters import CellMap, Parameters
from facepgm.inference.plan import cells_of
from facepgm.learning.step import owners, values_of

ENOUGH_LABELS = 20
# How long an interchangeable state is first expected to last. With no memory, a chain of such
# states has no reason to part them.
USUAL_FRAMES = 5
MOST_CANDIDATES, MOST_SYMBOLS = 2000, 64


def flat_start(
    network: Network, batch: Batch, moments: Mapping[str, Moments], rng: np.random.Generator
) -> Parameters:
    """Every distribution at the data's mean and variance, and uniform tables, except that the
    states of a left-to-right chain expect equal shares of an average clip.

    EM can never part states that are alike in every way. So along such a parent, and no other,
    means move halfway to labelled frames or to ones far apart, and tables are perturbed.
    """
    cells = cells_of(network)
    alike = {each.name for each in network.variables if interchangeable(each, batch)}

    def means(variable: Continuous) -> Floats:
        scale, shape = moments[variable.name], network.shape(variable.name)
        varied = _only(variable.axes, shape, alike)
        if math.prod(varied) == 1:
            return scale.mean
        points = standardised(values_of(network, variable, batch), scale)
        names = [axis.name for axis, size in zip(variable.axes, varied, strict=True) if size > 1]
        anchors = _labelled_centres(network, names, points, batch)
        seeds = spread_out(points, math.prod(varied), rng, anchors)
        return scale.mean + 0.5 * np.sqrt(scale.variance) * seeds.reshape(*varied, -1)

    def weights(variable: Discrete) -> Floats | None:
        shape = network.shape(variable.name)
        if is_left_to_right(variable):
            return _lingering(variable, shape, batch.lengths.mean() / variable.size)
        varied = _only(variable.parents, shape, alike)
        if math.prod(varied) == 1:
            return None
        odds = rng.uniform(0.5, 1.5, (*varied, shape[-1]))
        chain = variable.name in alike and Parent(variable.name, lagged=True) in variable.parents
        return odds * _lingering(variable, shape, USUAL_FRAMES) if chain else odds

    return _start(cells, moments, means, weights)


def _lingering(variable: Discrete, shape: tuple[int, ...], frames: float) -> Floats:
    """Odds under which a state lasts this long; with even ones the last takes most frames."""
    moves = (variable.topology or ergodic()).transitions(variable.size)
    ways_on = np.maximum(moves.sum(axis=1) - 1, 1)
    odds = np.ones(shape)
    own = np.moveaxis(odds, variable.parents.index(Parent(variable.name, lagged=True)), -2)
    states = np.arange(variable.size)
    own[..., states, states] = np.maximum((frames - 1) * ways_on, 1)
    return odds


def random_start(
    network: Network,
    batch: Batch,
    moments: Mapping[str, Moments],
    rng: np.random.Generator,
    cells: CellMap | None = None,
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

    return _start(cells or cells_of(network), moments, means, weights)


def _is_ordered(variable: Discrete) -> bool:
    """Whether time tells its states apart: they never go back, or go by steps from the first."""
    if (own_past := Parent(variable.name, lagged=True)) not in variable.parents:
        return False
    topology, size = variable.topology or ergodic(), variable.size
    moves, first = topology.transitions(size), 1.0 * topology.starts(size)
    if (table := variable.initial) is not None and table.start is not None:
        given = np.moveaxis(table.probabilities, variable.parents.index(own_past), -2)
        moves = moves & given.reshape(-1, size, size).any(axis=0)
        first = table.start.reshape(-1, size).mean(axis=0)
    by_steps = size > 2 and first[0] > first[1:].max() and not np.triu(moves | moves.T, 2).any()
    return bool(np.diagonal(moves, 1).all() and (by_steps or not np.tril(moves, -1).any()))


def interchangeable(variable: object, batch: Batch) -> bool:
    """Whether neither order nor labels do enough to tell its states apart."""
    if not isinstance(variable, Discrete) or _is_ordered(variable):
        return False
    codes = batch.columns.get(variable.name, np.array([UNOBSERVED]))
    unlabelled, *labels = np.bincount(codes + 1, minlength=variable.size + 1)
    return bool(unlabelled and (not all(labels) or sum(labels) < min(unlabelled, ENOUGH_LABELS)))


def _labelled_centres(
    network: Network, names: list[str], points: Floats, batch: Batch
) -> dict[int, Floats]:
    """Where one parent is to be told apart: the mean of the points that each label marks."""
    if len(names) != 1 or names[0] not in batch.columns:
        return {}
    codes = batch.columns[names[0]]
    if network[names[0]].static and len(codes) != len(points):
        codes = codes.repeat(batch.lengths)
    codes = np.resize(codes, len(points))  # Variables that share parameters follow one another.
    return {state: points[codes == state].mean(axis=0) for state in set(codes) - {UNOBSERVED}}


def _only(parents: tuple[Parent, ...], shape: tuple[int, ...], names: set[str]) -> list[int]:
    return [
        size if parent.name in names else 1 for parent, size in zip(parents, shape, strict=False)
    ]


def _start(
    cells: CellMap,
    moments: Mapping[str, Moments],
    means: Callable[[Continuous], Floats],
    weights: Callable[[Discrete], Floats | None],
) -> Parameters:
    """Declared initial values stand; a frozen table without any is uniform."""
    network = cells.network
    given: dict[str, Any] = {e.name: e.initial for e in network.variables if e.initial is not None}
    for node in owners(network):
        if node.name not in given:
            sizes = network.node(node.name)
            centres = np.broadcast_to(means(node), sizes.shape)
            given[node.name] = node.family.started(centres, moments[node.name], sizes)
    start = Parameters.of(cells, given, moments)
    factors = np.ones(cells.count)
    for variable in network.variables:
        if isinstance(variable, Discrete) and variable.name not in given and not variable.frozen:
            drawn = weights(variable)
            if drawn is not None:
                factors[cells.tables[variable.name].probabilities] = drawn
    values = np.where(cells.learned, cells.normalised(start.values * factors), start.values)
    return Parameters(cells, cells.settled(values), start.emissions, start.slopes)


def is_free(variable: Discrete) -> bool:
    """Whether any sequence of its states is allowed."""
    topology = variable.topology
    open_moves = topology is None or (topology.kind == "ergodic" and topology.end != "last")
    return open_moves and variable.initial is None


def is_left_to_right(variable: Discrete) -> bool:
    return variable.topology is not None and variable.topology.kind == "left-to-right"


def ages_of(batch: Batch) -> Ints:
    """Each frame's place in its clip."""
    return np.arange(batch.bounds[-1]) - np.repeat(batch.bounds[:-1], batch.lengths)


def features_of(variable: Variable, batch: Batch, regressors: bool = False) -> Floats:
    """(frames, any) numbers free of units, whose distances tell a variable's values apart.

    regressors: with its lags and inputs too
    """
    column = batch.columns[variable.name]
    if isinstance(variable, Discrete):
        common = np.argsort(-np.bincount(column + 1, minlength=variable.size + 1)[1:])[
            :MOST_SYMBOLS
        ]
        return np.asarray(2.0 * (column[:, None] == common))
    values = variable.family.features(column[:, -variable.dimension :])
    if regressors:
        before = with_inputs(variable, column, batch.inputs_of(variable))[:, : -variable.dimension]
        values = np.hstack([before, values])
    return standardised(values, Moments.of(values, np.empty((0, 0)), None))


def standardised(values: Floats, moments: Moments) -> Floats:
    """Free of units, with missing values at the mean."""
    return np.nan_to_num((values - moments.mean) / np.sqrt(moments.variance))


def spread_out(
    points: Floats, count: int, rng: np.random.Generator, anchors: Mapping[int, Floats] = {}
) -> Floats:
    """(count, d) seeds by greedy k-means++, jittered so that no two are equal.

    `anchors` fixes the seeds at some places.
    """
    if len(points) > MOST_CANDIDATES:
        points = points[rng.choice(len(points), MOST_CANDIDATES, replace=False)]
    seeds, nearest = [], np.full(len(points), 1e30)
    for anchor in anchors.values():
        nearest = np.minimum(nearest, ((points - anchor) ** 2).sum(axis=1))
    for place in range(count):
        if place in anchors:
            seeds.append(anchors[place])
            continue
        odds = nearest + 1e-12
        tried = points[rng.choice(len(points), 4, p=odds / odds.sum())]
        distances = np.minimum(nearest, cdist(tried, points, "sqeuclidean"))
        best = distances.sum(axis=1).argmin()
        seeds.append(tried[best])
        nearest = distances[best]
    return rng.normal(np.array(seeds), 0.01)


def k_means(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each point's cluster."""
    from scipy.cluster.vq import vq

    centres = spread_out(points, count, rng)
    for _ in range(10):
        clusters: Ints = vq(points, centres, check_finite=False)[0].astype(np.intp)
        members = clusters == np.arange(count)[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes, members @ points / np.maximum(sizes, 1), centres)
    return clusters
