"""The discrete part of a model to and from pgmpy."""

import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, DynamicBayesianNetwork
from pgmpy.models.DynamicBayesianNetwork import DynamicNode

from facepgm.arrays import Floats
from facepgm.distributions.table import Table
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Parent, previous
from facepgm.inference.model import Model
from facepgm.interop.common import cannot
from facepgm.interop.networkx import Place, unrolled

_PGMPY_TOLERANCE = 0.01
_WHOLE = re.compile("0|-?[1-9][0-9]*")


def to_pgmpy(model: Model, frames: int | None = None, *, leave_out: Collection[str] = ()) -> Any:
    """The discrete part of `model` as a `DynamicBayesianNetwork`.

    Nodes are (name, 0) and (name, 1), and a static variable is a chain that never moves.

    frames: unroll this many into a `DiscreteBayesianNetwork`, with nodes NAME_0, NAME_1 and so on.
    leave_out: the names of its continuous variables.
    """
    network = _discrete_part(model, {leave_out} if isinstance(leave_out, str) else set(leave_out))
    if frames is None:
        return _dynamic(model, network)
    result = DiscreteBayesianNetwork()
    for variable, place, parents in unrolled(network, frames):
        node, *above = (n if frame is None else f"{n}_{frame}" for n, frame in (place, *parents))
        if node in result:
            cannot("pgmpy", variable.name, f"unrolled, two nodes would be called {node!r}")
        result.add_node(node)
        # The graph is known to be acyclic, and pgmpy would check that again for every edge.
        nx.DiGraph.add_edges_from(result, [(parent, node) for parent in above])
        values = _values(model, place)
        result.cpds.append(_cpd(network, values, [*parents, place], [*above, node]))
    return result


def _discrete_part(model: Model, leave_out: set[str]) -> Network:
    for name in leave_out:
        model.network[name]
    kept = [variable for variable in model.network.variables if variable.name not in leave_out]
    continuous = [variable.name for variable in kept if not isinstance(variable, Discrete)]
    if continuous:
        reason = f"it is continuous; for the discrete part, pass leave_out={continuous}"
        cannot("pgmpy", continuous[0], reason)
    for variable in kept:
        assert isinstance(variable, Discrete)
        for name in variable.inputs:
            cannot("pgmpy", variable.name, f"it depends on the input {name!r}")
        if variable.end != "any" or model[variable.name].end is not None:
            cannot("pgmpy", variable.name, "its sequences cannot end in just any state")
        for name in leave_out & {parent.name for parent in variable.parents}:
            raise ModelError(f"{name!r} cannot be left out, since {variable.name!r} depends on it")
    return Network(model.network.name, [replace(variable, same_as=None) for variable in kept])


def _values(model: Model, place: Place) -> Floats:
    table = model[place[0]]
    first = not place[1] and table.start is not None
    return np.asarray(table.start if first else table.probabilities)


def _dynamic(model: Model, network: Network) -> Any:
    result = DynamicBayesianNetwork()
    nodes = [DynamicNode(v.name, frame) for frame in (0, 1) for v in network.variables]
    nx.DiGraph.add_nodes_from(result, nodes)
    for name, frame in (node.to_tuple() for node in nodes):
        variable, values = network[name], _values(model, (name, frame))
        family = [(p.name, frame - p.lagged) for p in variable.parents if frame or not p.lagged]
        if variable.static and frame:
            family.append((name, 0))
            size = values.shape[-1]
            values = np.broadcast_to(np.eye(size), (*values.shape, size))
        result.add_edges_from([(parent, (name, frame)) for parent in family])
        family.append((name, frame))
        result.add_cpds(_cpd(network, values, family, family))
    return result


def _cpd(network: Network, values: Floats, family: Sequence[Place], nodes: Sequence[Any]) -> Any:
    """The axes of `values` are the family's: the parents, and then the variable."""
    states = {}
    for (name, _), node in zip(family, nodes, strict=True):
        variable = network[name]
        assert isinstance(variable, Discrete)
        states[node] = list(variable.states)
    *cards, size = values.shape
    columns = np.array(values.reshape(-1, size).T)
    return TabularCPD(nodes[-1], size, columns, list(nodes[:-1]) or None, cards or None, states)


def from_pgmpy(source: Any, name: str = "network") -> Model:
    """A model with the graph and tables of pgmpy's.

    source: a `DynamicBayesianNetwork`, or a `DiscreteBayesianNetwork`, whose variables become
        static.
    name: of the network.
    """
    dynamic = isinstance(source, DynamicBayesianNetwork)
    if not dynamic and not isinstance(source, DiscreteBayesianNetwork):
        cannot("facepgm", type(source).__name__, "of pgmpy it reads discrete Bayesian networks")

    def place(node: Any) -> tuple[Hashable, int]:
        return (node[0], node[1]) if dynamic else (node, 0)

    states: dict[Hashable, list[Any]] = {}
    for cpd in source.cpds:
        if not isinstance(cpd, TabularCPD):
            cannot("facepgm", str(cpd.variable), f"it has a {type(cpd).__name__}, not a table")
        names, key = cpd.state_names[cpd.variable], place(cpd.variable)[0]
        if key not in states or _numbered(states[key]):
            states[key] = names
    tables = {place(cpd.variable): _read(cpd, place, states) for cpd in source.cpds}
    slice_graph = nx.DiGraph()
    slice_graph.add_nodes_from(place(node)[0] for node in source.nodes)
    slice_graph.add_edges_from(
        (place(a)[0], place(b)[0]) for a, b in source.edges if place(a)[1] == place(b)[1]
    )
    rank = {key: index for index, key in enumerate(slice_graph)}
    network, parameters = Network(name), {}
    for key in nx.lexicographical_topological_sort(slice_graph, rank.get):
        parents, table = _table(str(key), tables.get((key, 0)), tables.get((key, 1)))
        edges = {
            Parent(str(place(a)[0]), place(a)[1] != place(b)[1])
            for a, b in source.edges
            if place(b)[0] == key
        }
        for parent in edges - set(parents):
            raise ModelError(f"no table of {key!r} is given its parent {parent.name!r}")
        network.discrete(str(key), _declared(states[key]), given=parents, static=not dynamic)
        parameters[str(key)] = table
    return Model(network, parameters)


def _declared(states: list[Any]) -> int | list[Any]:
    """Whole numbers and truth values must not become text, beside which a number is an index."""
    if _numbered(states):
        return len(states)
    if all(isinstance(state, bool | np.bool_) for state in states):
        return states
    names = list(map(str, states))
    return list(map(int, names)) if all(map(_WHOLE.fullmatch, names)) else names


def _numbered(states: list[Any]) -> bool:
    return list(map(str, states)) == list(map(str, range(len(states))))


Family = tuple[list[Parent], Floats]


def _read(cpd: Any, place: Any, states: dict[Hashable, list[Any]]) -> Family:
    """The parents and values of a table, with every variable's states in one order."""
    values = np.asarray(cpd.values, float)
    for axis, node in enumerate(cpd.variables):
        own = cpd.state_names[node]
        wanted = states.get(place(node)[0], own)
        if len(own) == len(wanted) and set(own) == set(wanted):
            values = values.take([own.index(state) for state in wanted], axis)
        elif len(own) != len(wanted) or not _numbered(own):
            raise ModelError(f"{node} has the states {wanted}, but {own} in {cpd.variable}'s table")
    totals = values.sum(axis=0)
    if np.abs(totals - 1).max() > _PGMPY_TOLERANCE:
        raise ModelError(f"the probabilities of {cpd.variable} do not sum to 1")
    frame = place(cpd.variable)[1]
    parents = [Parent(str(key), at != frame) for key, at in map(place, cpd.variables[1:])]
    return parents, np.moveaxis(values / totals, 0, -1)


def _table(name: str, first: Family | None, later: Family | None) -> tuple[list[Parent], Table]:
    """One table from those of the two slices; where one is missing, the other serves for both."""
    if not (family := later or first):
        raise ModelError(f"{name!r} has no table of probabilities")
    parents, values = family
    now = [parent for parent in parents if not parent.lagged]
    if first is None and now != parents:
        raise ModelError(f"{name!r} has no table for the first slice")
    first_parents, start = first or family
    if set(first_parents) != set(now):
        cannot("facepgm", name, "its parents within the slice differ between the two slices")
    start = start.transpose([*map(first_parents.index, now), -1])
    if now != parents:
        return parents, Table(values, start)
    if np.array_equal(start, values):
        return parents, Table(values)
    # Only a chain has a first frame of its own, so make it one that ignores its past.
    ignoring = np.repeat(values[..., None, :], values.shape[-1], axis=-2)
    return [*parents, previous(name)], Table(ignoring, start)
