"""The pieces of one EM step that training and its initialisers share."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from facepgm.arrays import Floats
from facepgm.distributions.gaussian import Moments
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
    emissions = parameters.emissions | {
        name: parameters.emissions[name].updated(sums) for name, sums in statistics.sums.items()
    }
    values = parameters.cells.updated(parameters.values, statistics.counts)
    return Parameters(parameters.cells, values, emissions)


def unused_rows(parameters: Parameters, statistics: Statistics) -> Unused:
    unused = {}
    for name, sums in statistics.sums.items():
        mass = parameters.emissions[name].mass(sums)
        if mass is not None and mass.min() <= UNUSED_MASS:
            unused[name] = [tuple(row) for row in np.argwhere(mass <= UNUSED_MASS).tolist()]
    return unused


def gaussians(network: Network) -> list[Continuous]:
    """Those with parameters of their own."""
    nodes = [each for each in network.variables if isinstance(each, Continuous)]
    return [each for each in nodes if each.gaussian and not each.same_as]


def values_of(network: Network, variable: Continuous, batch: Batch) -> Floats:
    """(frames, d): the data of a Gaussian and of all that share its parameters."""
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
    for variable in gaussians(network):
        assert variable.gaussian is not None
        found = Moments.of(values_of(network, variable, batch), variable.gaussian)
        if found.frames:
            moments[variable.name] = found
        elif afresh and variable.initial is None:
            raise DataError(f"no clip has a value of {variable.name!r}, so it cannot be learned")
    return moments
