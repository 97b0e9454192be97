"""Segmental k-means: label every frame, fit to those labels, align again, and repeat."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.distributions.moments import Moments
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Parent
from facepgm.inference.batch import UNOBSERVED, Batch, Columns
from facepgm.inference.engine import Engine
from facepgm.inference.parameters import Parameters
from facepgm.learning.starts import (
    ages_of,
    flat_start,
    is_free,
    is_left_to_right,
    k_means,
    standardised,
)
from facepgm.learning.step import maximised

MOST_ALIGNMENTS = 5


def segmental_start(
    network: Network,
    batch: Batch,
    reference: Batch,
    moments: Mapping[str, Moments],
    rng: np.random.Generator,
) -> Parameters:
    """Left-to-right chains cut each clip evenly; other hidden variables cluster their children."""
    parameters = flat_start(network, reference, moments, rng)
    engine = Engine(parameters.cells, batch)
    hidden = [
        each
        for each in network.variables
        if isinstance(each, Discrete) and not each.static and each.name not in batch.columns
    ]
    cut = {each.name: _even_cut(batch, each.size) for each in hidden if is_left_to_right(each)}
    # What the tables forbid, the labels must avoid: other chains follow from an alignment.
    labels = cut if all(is_free(each) or each.name in cut for each in hidden) else {}
    for _ in range(MOST_ALIGNMENTS):
        columns = batch.columns | labels
        for variable in hidden:
            if variable.name not in columns and is_free(variable):
                columns |= _clustered(
                    network, variable, replace(batch, columns=columns), moments, rng
                )
        parameters = _fitted(
            parameters, batch, {n: columns[n] for n in columns.keys() - batch.columns}
        )
        paths = engine.paths(parameters, None)
        # A path is no guide to a variable that nothing has yet given a meaning.
        guided = [each for each in hidden if each.name in columns or not is_free(each)]
        aligned = {each.name: paths[each.name] for each in guided if each.name in paths}
        if all(np.array_equal(path, columns.get(name, [])) for name, path in aligned.items()):
            break
        labels = aligned
    return parameters


def _even_cut(batch: Batch, states: int) -> Ints:
    """A clip with fewer frames than states is left unlabelled."""
    lengths = np.repeat(batch.lengths, batch.lengths)
    return np.where(lengths >= states, ages_of(batch) * states // lengths, UNOBSERVED)


def _clustered(
    network: Network,
    variable: Discrete,
    batch: Batch,
    moments: Mapping[str, Moments],
    rng: np.random.Generator,
) -> Columns:
    """k-means of its continuous children, within each state of their labelled parents."""
    children = [
        each
        for each in network.variables
        if isinstance(each, Continuous) and Parent(variable.name) in each.parents
        if each.initial is None
        and each.name in batch.columns
        and (each.same_as or each.name) in moments
    ]
    if not children:
        return {}
    points: Floats = np.hstack(
        [
            standardised(
                batch.columns[each.name][:, -each.dimension :], moments[each.same_as or each.name]
            )
            for each in children
        ]
    )
    shared = set.intersection(*({name for name, _ in each.axes} for each in children))
    groups = np.zeros(len(points), np.intp)
    for name in sorted(shared & batch.columns.keys()):
        codes = batch.columns[name].repeat(batch.lengths if network[name].static else 1)
        groups = groups * (network.shape(name)[-1] + 1) + codes + 1
    clusters = np.empty(len(points), np.intp)
    for group in np.unique(groups):
        clusters[groups == group] = k_means(points[groups == group], variable.size, rng)
    return {variable.name: clusters}


def _fitted(parameters: Parameters, batch: Batch, labels: Columns) -> Parameters:
    """One M-step on rough labels. Declared initial values stand."""
    cells = parameters.cells
    engine = Engine(cells, replace(batch, columns=batch.columns | labels))
    if (ruled_out := np.isneginf(engine.log_likelihoods(parameters))).any():
        dropped = ruled_out.repeat(batch.lengths)
        labels = {name: np.where(dropped, UNOBSERVED, each) for name, each in labels.items()}
        engine = Engine(cells, replace(batch, columns=batch.columns | labels))
    _, statistics = engine.statistics(parameters)
    # One more of everything, or a move that these rough labels missed could never be learned.
    statistics.counts += 1
    statistics.sums = {n: s for n, s in statistics.sums.items() if n not in cells.driven}
    fitted = maximised(parameters, statistics)
    values, emissions = fitted.values, fitted.emissions
    for variable in cells.network.variables:
        if isinstance(variable, Discrete) and variable.initial is not None:
            for part in filter(lambda each: each is not None, cells.tables[variable.name]):
                values[part] = parameters.values[part]
        elif (
            isinstance(variable, Continuous)
            and variable.initial is not None
            and not variable.same_as
        ):
            emissions[variable.name] = parameters.emissions[variable.name]
    return Parameters(cells, cells.settled(values), emissions, parameters.slopes)
