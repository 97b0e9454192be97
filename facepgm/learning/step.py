"""The pieces of one EM step that training and its initialisers share."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from facepgm.arrays import Bools, Floats
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import UNUSED_MASS
from facepgm.errors import DataError
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous
from facepgm.inference.batch import Batch
from facepgm.inference.layer import Statistics
from facepgm.inference.parameters import Parameters

Unused: TypeAlias = Mapping[str, list[tuple[int, ...]]]


def maximised(parameters: Parameters, statistics: Statistics) -> Parameters:
    """The M-step."""
    cells, emissions, slopes = parameters.cells, dict(parameters.emissions), dict(parameters.slopes)
    values = cells.updated(parameters.values, statistics.counts)
    for name, sums in statistics.sums.items():
        if driven := cells.driven.get(name):
            values[driven.cells], slopes[name] = driven.fitted(
                parameters.logs, slopes[name], sums, cells.pseudo_counts[driven.cells]
            )
        else:
            emissions[name] = emissions[name].updated(sums)
    return Parameters(cells, values, emissions, slopes)


def floored_values(parameters: Parameters, moments: Mapping[str, Moments]) -> dict[str, Bools]:
    """(*parents, d) for each learned variable in which a floor binds."""
    found = {
        each.name: each.family.floored(parameters.emission(each).distribution, moments[each.name])
        for each in owners(parameters.cells.network)
        if each.name in moments and not each.frozen
    }
    return {name: floored for name, floored in found.items() if floored.any()}


def unused_rows(parameters: Parameters, statistics: Statistics) -> Unused:
    unused = {}
    for name, sums in statistics.sums.items():
        mass = parameters.emissions[name].mass(sums) if name in parameters.emissions else None
        if mass is not None and mass.min() <= UNUSED_MASS:
            unused[name] = [tuple(row) for row in np.argwhere(mass <= UNUSED_MASS).tolist()]
    return unused


def owners(network: Network) -> list[Continuous]:
    """The continuous variables with parameters of their own."""
    nodes = [each for each in network.variables if isinstance(each, Continuous)]
    return [each for each in nodes if not each.same_as]


def values_of(network: Network, variable: Continuous, batch: Batch) -> Floats:
    """(frames, d): the data of a variable and of all that share its parameters."""
    names = [each.name for each in network.variables if variable.name in (each.name, each.same_as)]
    columns = [
        batch.columns[name][:, -variable.dimension :] for name in names if name in batch.columns
    ]
    return (
        columns[0]
        if len(columns) == 1
        else np.vstack([np.empty((0, variable.dimension)), *columns])
    )


def moments_of(network: Network, batch: Batch, afresh: bool) -> dict[str, Moments]:
    moments = {}
    for variable in (each for each in owners(network) if each.family.uses_moments):
        values = values_of(network, variable, batch)
        found = Moments.of(values, batch.inputs_of(variable), variable.family.variance_floor)
        if found.frames:
            moments[variable.name] = found
        elif afresh and variable.initial is None:
            raise DataError(f"no clip has a value of {variable.name!r}, so it cannot be learned")
    return moments
