"""Gives every factor of a layer its rows of the tiles, for one set of lanes."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Ints
from facepgm.distributions.tiles import padded
from facepgm.graph.variables import Continuous, Discrete, Parent
from facepgm.inference.cells import Cells
from facepgm.inference.plan import Factor, LayerPlan
from facepgm.inference.program import Source, assemble
from facepgm.inference.schedule import Scope


class Density(NamedTuple):
    """A continuous variable, and the parent configurations that its rows stand for."""

    variable: Continuous
    configurations: Ints
    first: int
    last: int


class Lookup(NamedTuple):
    """A discrete factor whose cell depends on the column."""

    factor: Factor
    scope: Scope
    first: int
    last: int


class Layout:
    """`lanes` gives each static parent's state in every lane. Lookups take the first rows."""

    def __init__(self, plan: LayerPlan, cells: Cells, lanes: Mapping[str, Ints]) -> None:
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
        self.lookup_rows = self.rows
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
        self.room = padded(self.states)

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return (self.lane_count, *(self.plan.sizes[axis.name] for axis in scope))

    def positions(
        self, family: Sequence[Parent], scope: Scope, known: Mapping[str, Ints] | None = None
    ) -> tuple[Ints, ...]:
        """An index into an array over `family`, which broadcasts to (lanes, *scope, columns)."""
        index = []
        for axis in family:
            shape = [1] * (len(scope) + 2)
            if axis.name in self.lanes:
                states, place = self.lanes[axis.name], 0
            elif axis in scope:
                states, place = np.arange(self.plan.sizes[axis.name]), scope.index(axis) + 1
            else:
                states, place = (known or {})[axis.name], -1
            shape[place] = len(states)
            index.append(states.reshape(shape))
        return tuple(index)

    def spread(self, values: Ints, scope: Scope) -> Ints:
        """What `positions` picked out for a single column, as (lanes, *scope)."""
        whole = np.empty((*self.shape(scope), 1), np.intp)
        whole[...] = values
        return whole[..., 0]

    def _allocate(self, shape: tuple[int, ...]) -> Ints:
        first, self.rows = self.rows, self.rows + math.prod(shape)
        return np.arange(first, self.rows).reshape(shape)

    def _discrete(self, factor: Factor, variable: Discrete, scope: Scope) -> Source:
        family = (*variable.parents, Parent(variable.name))
        fixed = all(axis in scope or axis.name in self.lanes for axis in family)
        if factor.kind == "distribution" and fixed and not variable.has_lag:
            cells = self.cells.tables[variable.name].probabilities[self.positions(family, scope)]
            return Source(self.spread(cells, scope), constant=True)
        first = self.rows
        source = Source(self._allocate(self.shape(scope)))
        self.lookups.append(Lookup(factor, scope, first, self.rows))
        return source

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
