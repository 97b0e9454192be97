"""A chain's lanes, and the rows of the tiles that each factor has in them."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.graph.variables import Continuous, Discrete, Parent
from facepgm.inference.circuit import Circuit
from facepgm.inference.elimination import END_ROW, FIRST_ROW, Scope, Source, assemble
from facepgm.inference.lookups import Evidence, Lookup
from facepgm.inference.parameters import ONE, ZERO, CellMap, Parameters
from facepgm.inference.plan import Factor, LayerPlan, Plan
from facepgm.inference.smoothing import backward


class Density(NamedTuple):
    """A continuous variable, and the parent configurations that its rows stand for."""

    variable: Continuous
    configurations: Ints
    first: int
    last: int


class RowLayout:
    """`lanes` gives each static parent's state in every lane."""

    def __init__(self, plan: LayerPlan, cells: CellMap, lanes: Mapping[str, Ints]) -> None:
        self.plan, self.cells, self.lanes = plan, cells, lanes
        self.lane_count = max(map(len, lanes.values()), default=1)
        self.rows = 0
        self.lookups: list[Lookup] = []
        self.densities: list[Density] = []
        self.incoming: list[tuple[int, int]] = []
        sources: dict[int, Source] = {}
        scopes = plan.schedule.scopes
        for place, (factor, scope) in enumerate(zip(plan.factors, scopes, strict=False)):
            if isinstance(factor.variable, Discrete):
                sources[place] = self._discrete(factor, factor.variable, scope)
        for place, scope in enumerate(scopes):
            if place >= len(plan.factors):
                first = self.rows
                sources[place] = Source(self._allocate(self.shape(scope)))
                self.incoming.append((first, self.rows))
            elif isinstance(variable := plan.factors[place].variable, Continuous):
                sources[place] = self._density(variable, scope)
        in_order = [sources[place] for place in range(len(scopes))]
        self.program, self.rows = assemble(plan.schedule, in_order, self.lane_count, self.rows)
        self.states = math.prod(plan.schedule.steps[-1].shape)
        # The rows (lanes, states) of what elimination keeps.
        self.kept = slice(*self.program.steps[-1, [FIRST_ROW, END_ROW]].tolist())

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return (self.lane_count, *(self.plan.sizes[axis.name] for axis in scope))

    def positions(self, family: Sequence[Parent], scope: Scope) -> tuple[Ints, ...]:
        """An index over `family` that broadcasts to (lanes, *scope); 0 where the data gives it."""
        index = []
        for axis in family:
            shape = [1] * (len(scope) + 1)
            if axis.name in self.lanes:
                states, place = self.lanes[axis.name], 0
            elif axis in scope:
                states, place = np.arange(self.plan.sizes[axis.name]), scope.index(axis) + 1
            else:
                states, place = np.zeros(1, np.intp), 0
            shape[place] = len(states)
            index.append(states.reshape(shape))
        return tuple(index)

    def spread(self, values: Ints, scope: Scope) -> Ints:
        """What `positions` picked out, as (lanes, *scope)."""
        whole = np.empty(self.shape(scope), np.intp)
        whole[...] = values
        return whole

    def _allocate(self, shape: tuple[int, ...]) -> Ints:
        first, self.rows = self.rows, self.rows + math.prod(shape)
        return np.arange(first, self.rows).reshape(shape)

    def _discrete(self, factor: Factor, variable: Discrete, scope: Scope) -> Source:
        family = (*variable.parents, Parent(variable.name))
        known = [axis for axis in family if not (axis in scope or axis.name in self.lanes)]
        table, index = self.cells.tables[variable.name], self.positions(family, scope)
        if factor.kind == "evidence":
            self.lookups.append(Evidence(variable, self.rows, self.spread(index[-1], scope)))
        elif known or variable.has_lag or variable.inputs:
            shape = table.probabilities.shape
            rows = 1 + self.spread(np.asarray(np.ravel_multi_index(index, shape)), scope)
            strides = {axis.name: math.prod(shape[family.index(axis) + 1 :]) for axis in known}
            cells = self.cells.entries(variable)
            self.lookups.append(Lookup(variable, self.rows, cells, rows, strides))
        else:
            return Source(self.spread(table.probabilities[index], scope), constant=True)
        return Source(self._allocate(self.shape(scope)))

    def _density(self, variable: Continuous, scope: Scope) -> Source:
        flat = np.zeros(1, np.intp)
        for axis, states in zip(variable.axes, self.positions(variable.axes, scope), strict=True):
            flat = flat * self.plan.sizes[axis.name] + states
        wanted = self.spread(flat, scope).ravel()
        # Lanes repeat configurations when they differ in a static variable that is not a parent.
        places = {each: place for place, each in enumerate(dict.fromkeys(wanted.tolist()))}
        first, rows = self.rows, self._allocate((len(places),))
        self.densities.append(Density(variable, np.array(list(places)), first, self.rows))
        return Source(rows[[places[each] for each in wanted.tolist()]].reshape(self.shape(scope)))


class Weights:
    """A circuit's `values` and their `logs`, each (lanes, 2, edges × GROUP + 1).

    `forwards` holds the first arguments of the kernels in `recursion` and `paths`.
    """

    def __init__(self, circuit: Circuit, cells: Ints, parameters: Parameters) -> None:
        self._circuit = circuit
        self.values: Floats = reduce(np.multiply, map(parameters.values.take, cells))
        self.logs: Floats = reduce(np.add, map(parameters.logs.take, cells))
        self.forwards = (*circuit.wiring, self.values, self.logs)

    @cached_property
    def backward(self) -> Callable[..., None]:
        """`smoothing.backward`, given this circuit."""
        reversal, mirror = self._circuit.reversed
        return partial(backward, (*self.forwards, *reversal, self.values.take(mirror, axis=2)))


class Chain:
    """Holds nothing of any clip, so one serves every batch that observes the same `states`.

    edges:   (factors, lanes, 2, edges × GROUP + 1) the cells whose product is each weight
    endings: for each table that constrains the end, its cells (lanes, 1, states)
    hidden:  the static parents whose configurations, in C order, are the lanes
    rows:    each lane's row in the factor that the chain sends to the static variables
    """

    def __init__(self, plan: Plan, place: int, states: Mapping[str, int]) -> None:
        self.place, self.plan = place, plan.chains[place]
        sizes, statics = plan.statics.sizes, self.plan.statics
        grid = np.indices([1 if name in states else sizes[name] for name in statics])
        lanes = {name: grid[i].ravel() + states.get(name, 0) for i, name in enumerate(statics)}
        self.hidden = [name for name in statics if name not in states]
        self.layout = layout = RowLayout(self.plan.slice, plan.cells, lanes)
        self.lane_count = layout.lane_count
        self.edges = self.plan.circuit.edge_cells(lanes, self.lane_count)
        self.rows: Ints = np.zeros(self.lane_count, np.intp)
        for axis in plan.incoming_scopes[place]:
            self.rows = self.rows * sizes[axis.name] + lanes[axis.name]

        self.endings: list[Ints] = []
        for variable in self.plan.endings:
            exits = plan.cells.tables[variable.name].end
            family = [Parent(parent.name) for parent in variable.parents]
            if exits is None:
                exits = np.where(np.arange(variable.size) == variable.size - 1, ONE, ZERO)
                family = [Parent(variable.name)]
            spread = layout.spread(
                exits[layout.positions(family, self.plan.state)], self.plan.state
            )
            self.endings.append(spread.reshape(self.lane_count, 1, -1))

    def weights(self, parameters: Parameters) -> Weights:
        return Weights(self.plan.circuit, self.edges, parameters)


class Chains:
    """A plan, with the layout of its static variables and of each chain that has been needed."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.statics = RowLayout(plan.statics, plan.cells, {})
        self._built: dict[tuple[object, ...], Chain] = {}

    def given(self, place: int, states: Mapping[str, int]) -> Chain:
        key = (place, *states.items())
        if key not in self._built:
            self._built[key] = Chain(self.plan, place, states)
        return self._built[key]
