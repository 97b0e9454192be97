"""Turns a network into independent chains under one layer of static variables."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import networkx as nx

from facepgm.graph.checks import refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Input, Parent, Variable
from facepgm.inference.batch import UNOBSERVED, Batch
from facepgm.inference.circuit import MAX_JOINT_STATES, Circuit, Order
from facepgm.inference.elimination import Schedule, Scope
from facepgm.inference.parameters import CellMap

# A plan for this few chain and static states, and entries in a table, takes little memory.
_KEPT_STATES, _KEPT_ENTRIES = 64, 4096


class Factor(NamedTuple):
    """A variable's distribution given its parents, or what the data says of its state."""

    kind: Literal["distribution", "evidence"]
    variable: Variable


class Observed(NamedTuple):
    """Which variables have data. `known` ones are looked up rather than summed over."""

    some: frozenset[str]
    known: frozenset[str]


def observed_in(network: Network, batch: Batch, marginals: bool) -> Observed:
    """With `marginals`, every discrete variable that is not known gets an evidence factor.

    That factor's posterior is the variable's marginal.
    """
    discrete = [each for each in network.variables if isinstance(each, Discrete)]
    pairs = [(network[name], lag, child) for child in network.variables for name, lag in child.axes]
    parents = {parent.name for parent, _, _ in pairs}
    # These need an axis of their own: a chain's state, or the rows of a continuous child.
    indexed = {
        parent.name
        for parent, lagged, child in pairs
        if lagged or (isinstance(child, Continuous) and child.static == parent.static)
    }
    known = set()
    for variable in discrete:
        column = batch.columns.get(variable.name)
        # Where a childless variable is missing, its table sums to 1 and can be skipped.
        skippable = not (marginals or variable.static or variable.name in parents)
        if column is None or variable.name in indexed:
            continue
        if skippable or column.min() != UNOBSERVED:
            known.add(variable.name)
    some = {*batch.columns, *(each.name for each in discrete if marginals)}
    return Observed(frozenset(some), frozenset(known))


class LayerPlan:
    """The factors of one slice or of the static variables, and the order that eliminates them."""

    def __init__(
        self,
        variables: Sequence[Variable],
        observed: Observed,
        sizes: dict[str, int],
        outside: Iterable[str] = (),
        kept: Scope = (),
        in_circuit: Sequence[Discrete] = (),
        incoming: Sequence[Scope] = (),
    ) -> None:
        self.known = observed.known
        self.factors: list[Factor] = []
        for variable in variables:
            has_data = variable.name in observed.some
            if isinstance(variable, Continuous):
                if has_data and variable.weight:
                    self.factors.append(Factor("distribution", variable))
                continue
            if variable not in in_circuit:
                self.factors.append(Factor("distribution", variable))
            if has_data and variable.name not in observed.known:
                self.factors.append(Factor("evidence", variable))
        fixed = {*outside, *observed.known}
        scopes = [
            [axis for axis in _family(each) if axis.name not in fixed] for each in self.factors
        ]
        self.schedule = Schedule([*scopes, *incoming], kept, sizes)
        self.sizes = sizes

        cliques = [math.prod(step.shape) for step in self.schedule.steps]
        self.width = sum(cliques)
        if max(cliques) > MAX_JOINT_STATES:
            scope = self.schedule.steps[cliques.index(max(cliques))].scope
            refuse(
                scope[-1].name,
                f"exact inference joins {max(cliques):,} states of it and {len(scope) - 1} other "
                f"variables; the limit is {MAX_JOINT_STATES:,}",
            )


def _family(factor: Factor) -> Scope:
    own = (Parent(factor.variable.name),) if isinstance(factor.variable, Discrete) else ()
    return own if factor.kind == "evidence" else (*factor.variable.axes, *own)


class ChainShape:
    """Per-frame variables that are linked to each other, and to others only through `statics`.

    The state holds the variables with a child in the next slice. A table that links the slices
    through any other variable, or that inputs drive, is summed out inside the slice, and its
    lagged parents join the state.
    """

    def __init__(self, variables: list[Variable], network: Network) -> None:
        parents = dict.fromkeys(parent for each in variables for parent in each.axes)
        self.variables = variables
        self.statics = [name for name, _ in parents if network[name].static]
        self.chains = [each for each in variables if Parent(each.name, lagged=True) in parents]
        carried = {*self.statics, *(each.name for each in self.chains)}
        lagged = [each for each in variables if isinstance(each, Discrete) and each.has_lag]
        self.in_circuit = in_circuit = [
            each
            for each in lagged
            if carried >= {each.name, *(name for name, _ in each.parents)} and not each.inputs
        ]
        past = [p for each in lagged if each not in in_circuit for p in each.parents if p.lagged]
        self.state: Scope = (*(Parent(each.name) for each in self.chains), *dict.fromkeys(past))
        self.endings = [each for each in lagged if each.end != "any"]


class ChainPlan(ChainShape):
    def __init__(
        self, variables: list[Variable], cells: CellMap, observed: Observed, sizes: dict[str, int]
    ) -> None:
        super().__init__(variables, cells.network)
        self.free_statics = tuple(
            Parent(name) for name in self.statics if name not in observed.known
        )
        self.state_shape = tuple(sizes[axis.name] for axis in self.state)
        self.slice = LayerPlan(
            [each for each in variables if not _is_idle(each, variables, observed)],
            observed,
            sizes,
            self.statics,
            self.state,
            self.in_circuit,
        )
        self.circuit = Circuit(self.state, self.in_circuit, cells, sizes)


def _is_idle(variable: Variable, chain: list[Variable], observed: Observed) -> bool:
    """Whether it has no data, no child and nothing to learn, so that it only sums to 1."""
    has_child = any(name == variable.name for each in chain for name, _ in each.axes)
    return variable.frozen and not (variable.name in observed.some or variable.same_as or has_child)


class Plan:
    def __init__(self, cells: CellMap, observed: Observed) -> None:
        network = cells.network
        self.cells = cells
        sizes = _sizes(network)
        self.chains = [ChainPlan(each, cells, observed, sizes) for each in _linked(network)]
        statics = [each for each in network.variables if each.static]
        incoming = [chain.free_statics for chain in self.chains]
        self.statics = LayerPlan(statics, observed, sizes, incoming=incoming)
        self.incoming_scopes = self.statics.schedule.scopes[len(self.statics.factors) :]


def cells_of(network: Network) -> CellMap:
    """Its cells, once it is known that its chains are not too large to run.

    Small networks of the very same variables share them, and so their plans.
    """
    discrete = [each for each in network.variables if isinstance(each, Discrete)]
    carried = {name for each in discrete for name, lagged in each.parents if lagged}
    states = math.prod(e.size for e in discrete if e.static or e.has_lag or e.name in carried)
    entries = max((math.prod(network.shape(each.name)) for each in network.variables), default=0)
    build = _cells if states <= _KEPT_STATES and entries <= _KEPT_ENTRIES else _cells.__wrapped__
    return build(network.name, network.variables, network.inputs)


@lru_cache(maxsize=256)
def _cells(name: str, variables: tuple[Variable, ...], inputs: tuple[Input, ...]) -> CellMap:
    network = Network(name, inputs=inputs).with_variables(*variables)
    sizes = _sizes(network)
    if math.prod(sizes.values()) ** 2 > MAX_JOINT_STATES:
        for chain in (ChainShape(each, network) for each in _linked(network)):
            Order(chain.state, chain.in_circuit, network, sizes)
    return CellMap(network)


def _sizes(network: Network) -> dict[str, int]:
    return {each.name: int(each.size) for each in network.variables if isinstance(each, Discrete)}


def _linked(network: Network) -> list[list[Variable]]:
    """The per-frame variables, in groups that only static ones join."""
    framewise = [each for each in network.variables if not each.static]
    links = nx.Graph()
    links.add_nodes_from(each.name for each in framewise)
    links.add_edges_from(
        (name, each.name) for each in framewise for name, _ in each.axes if name in links
    )
    return [[e for e in framewise if e.name in names] for names in nx.connected_components(links)]
