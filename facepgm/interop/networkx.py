"""A network as a networkx graph."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import networkx as nx

from facepgm.errors import check_count
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Variable

if TYPE_CHECKING:
    from facepgm.inference.model import Model

Place: TypeAlias = tuple[str, int | None]
"""A variable's name and its frame; None for a static variable."""


def to_networkx(source: "Network | Model", frames: int = 2) -> Any:
    """The `DiGraph` of the first `frames` frames of `source`: nodes (name, frame), (name, None).

    Nodes, inputs too, have `kind`, `static`, and `states` or `dimension`; edges have `lag`.
    """
    network = source if isinstance(source, Network) else source.network
    graph = nx.DiGraph(name=network.name)
    for variable, place, parents in unrolled(network, frames):
        if isinstance(variable, Discrete):
            facts: dict[str, Any] = {"kind": "discrete", "states": list(variable.states)}
        else:
            facts = {"kind": "continuous", "dimension": variable.dimension}
        graph.add_node(place, static=variable.static, **facts)
        for parent in parents:
            lag = 0 if parent[1] is None else (place[1] or 0) - parent[1]
            graph.add_edge(parent, place, lag=lag)
        for each in (each for each in network.inputs if each.name in variable.inputs):
            above = (each.name, None if each.static else place[1])
            graph.add_node(above, static=each.static, kind="input", dimension=each.dimension)
            graph.add_edge(above, place, lag=0)
    return graph


def unrolled(network: Network, frames: int) -> Iterator[tuple[Variable, Place, list[Place]]]:
    """Each node with its parents, which come before it and are in the order of its axes."""
    check_count("frames", frames)
    network.check()
    for variable in network.variables:
        if variable.static:
            yield variable, (variable.name, None), [(p.name, None) for p in variable.parents]
    for frame in range(frames):
        for variable in network.variables:
            if not variable.static:
                parents: list[Place] = [
                    (parent.name, None if network[parent.name].static else frame - parent.lagged)
                    for parent in variable.axes
                    if frame or not parent.lagged
                ]
                order = variable.order if isinstance(variable, Continuous) else 0
                parents += [(variable.name, frame - 1 - lag) for lag in range(min(order, frame))]
                yield variable, (variable.name, frame), parents
