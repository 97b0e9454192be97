"""Draws whole clips from the posterior: discrete states first, then the values that are lost."""

from typing import Any, TypeAlias

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.errors import check_count
from facepgm.graph.checks import about, refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous
from facepgm.inference.batch import Batch
from facepgm.inference.engine import Engine
from facepgm.inference.parameters import Parameters

Seed: TypeAlias = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    if not isinstance(seed, np.random.Generator | None):
        check_count("seed", seed, least=0)
    return np.random.default_rng(seed)


def drawn(parameters: Parameters, batch: Batch, rng: np.random.Generator) -> dict[str, Any]:
    """Every variable's packed values; what the batch observes is kept."""
    network = parameters.cells.network
    states = Engine(parameters.cells, batch, marginals=True).paths(parameters, rng)
    values = {
        each.name: _filled(
            network, each, parameters.emission(each).distribution, states, batch, rng
        )
        for each in network.variables
        if isinstance(each, Continuous)
    }
    return states | values


def _filled(
    network: Network,
    variable: Continuous,
    distribution: Any,
    states: dict[str, Ints],
    batch: Batch,
    rng: np.random.Generator,
) -> Floats:
    """(frames, d), or (sequences, d) if static."""
    bounds = np.arange(len(batch) + 1) if variable.static else batch.bounds
    values = np.full((bounds[-1], variable.dimension), np.nan)
    if variable.name in batch.columns:
        values = batch.columns[variable.name][:, -variable.dimension :]
    if not np.isnan(values).any():
        return values
    if variable.weight != 1:
        refuse(variable.name, "a weighted stream only scores; it cannot be sampled")
    parents = batch.parent_states(network, variable, states) or (np.zeros(len(values), np.intp),)
    with about(variable.name):
        inputs = batch.inputs_of(variable)
        return variable.family.sample(distribution, parents, values, inputs, bounds, rng)
