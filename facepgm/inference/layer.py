"""Binds the factors of a slice, or of the static variables, to data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.graph.variables import Continuous, Discrete, Parent
from facepgm.inference.batch import UNOBSERVED, Columns
from facepgm.inference.cells import ONE, ZERO, Cells
from facepgm.inference.elimination import Elimination, Scope
from facepgm.inference.parameters import Parameters
from facepgm.inference.plan import LayerPlan


@dataclass
class Statistics:
    """Expected counts of every cell, and each emission's statistics and the mass of its rows."""

    counts: Floats
    sums: dict[str, Floats] = field(default_factory=dict)

    def count(self, cells: Ints, posterior: Floats) -> None:
        self.counts += np.bincount(cells.ravel(), posterior.ravel(), len(self.counts))

    def add_sums(self, name: str, sums: Floats) -> None:
        self.sums[name] = self.sums[name] + sums if name in self.sums else sums

    def add(self, other: "Statistics") -> None:
        self.counts += other.counts
        for name, sums in other.sums.items():
            self.add_sums(name, sums)


class Rows:
    """The parent configurations of a continuous variable that a factor needs."""

    def __init__(self, variable: Continuous, wanted: Ints) -> None:
        self.variable = variable
        self.shape = wanted.shape[:-1]
        self.wanted = self.distinct = wanted.ravel()
        self._copies: Ints | None = None
        # Lanes repeat rows when they differ in a static variable that is not a parent.
        if len(wanted) > 1 and len(set(self.wanted.tolist())) < len(self.wanted):
            self.distinct, self._copies = np.unique(self.wanted, return_inverse=True)

    def log_density(self, parameters: Parameters, prepared: Any) -> Floats:
        logs = parameters.emission(self.variable).log_density(prepared, self.distinct)
        if self.variable.weight != 1:
            logs *= self.variable.weight
        return (logs if self._copies is None else logs[self._copies]).reshape(*self.shape, -1)

    def weights(self, posterior: Floats) -> Floats:
        """(distinct rows, columns)."""
        weights = posterior.reshape(len(self.wanted), -1)
        if self._copies is None:
            return weights
        merged = np.zeros((len(self.distinct), weights.shape[1]))
        np.add.at(merged, self._copies, weights)
        return merged


class Layer:
    """`lanes` gives each static parent's state in every lane; `first` marks first frames."""

    def __init__(
        self,
        plan: LayerPlan,
        cells: Cells,
        columns: Columns,
        width: int,
        lanes: Mapping[str, Ints] | None = None,
        first: Bools | None = None,
    ) -> None:
        self.plan, self.columns, self.width = plan, columns, width
        self._cells, self._first = cells, first
        self._lanes = lanes or {}
        self.lane_count = max(map(len, self._lanes.values()), default=1)
        self._prepared: dict[str, Any] = {}
        self._bound: list[Ints | Rows] = []
        for (kind, variable), scope in zip(plan.factors, plan.schedule.scopes, strict=False):
            if isinstance(variable, Continuous):
                self._bound.append(self._rows(variable, scope))
            elif kind == "evidence":
                self._bound.append(self._spread(self._evidence(variable), scope))
            else:
                self._bound.append(self._spread(self._table(variable, scope), scope))

    def positions(self, family: Sequence[Parent], scope: Scope) -> tuple[Ints, ...]:
        """An index into an array over `family`, which broadcasts to (lanes, *scope, columns)."""
        index = []
        for axis in family:
            shape = [1] * (len(scope) + 2)
            if axis.name in self._lanes:
                states, place = self._lanes[axis.name], 0
            elif axis in scope:
                states, place = np.arange(self.plan.sizes[axis.name]), scope.index(axis) + 1
            else:
                states, place = self.columns[axis.name], -1
            shape[place] = len(states)
            index.append(states.reshape(shape))
        return tuple(index)

    def _spread(self, index: Ints, scope: Scope) -> Ints:
        shape = (self.lane_count, *(self.plan.sizes[axis.name] for axis in scope), index.shape[-1])
        return index if index.shape == shape else np.broadcast_to(index, shape).copy()

    def _rows(self, variable: Continuous, scope: Scope) -> Rows:
        rows = np.zeros(1, np.intp)
        for axis, states in zip(variable.axes, self.positions(variable.axes, scope), strict=True):
            rows = rows * self.plan.sizes[axis.name] + states
        return Rows(variable, self._spread(rows, scope))

    def _evidence(self, variable: Discrete) -> Ints:
        codes = self.columns.get(variable.name)
        if codes is None:
            return np.full((variable.size, self.width), ONE)
        return np.where(
            (codes == np.arange(variable.size)[:, None]) | (codes == UNOBSERVED), ONE, ZERO
        )

    def _table(self, variable: Discrete, scope: Scope) -> Ints:
        table = self._cells.tables[variable.name]
        index = self.positions((*variable.parents, Parent(variable.name)), scope)
        cells: Ints = table.probabilities[index]
        if variable.has_lag and self._first is not None:
            cells = np.where(self._first, table.start[index], cells)
        if variable.name in self.plan.known:
            cells = np.where(self.columns[variable.name] == UNOBSERVED, ONE, cells)
        return cells

    def _data(self, parameters: Parameters, variable: Continuous) -> Any:
        if variable.name not in self._prepared:
            values = self.columns[variable.name]
            self._prepared[variable.name] = parameters.emission(variable).prepare(values)
        return self._prepared[variable.name]

    def eliminate(
        self, parameters: Parameters, incoming: Sequence[Floats] = (), best: bool = False
    ) -> Elimination:
        factors = [
            bound.log_density(parameters, self._data(parameters, bound.variable))
            if isinstance(bound, Rows)
            else parameters.logs.take(bound)
            for bound in self._bound
        ]
        return Elimination(
            self.plan.schedule, [*factors, *incoming], self.lane_count, self.width, best
        )

    def collect(self, parameters: Parameters, posteriors: list[Floats], into: Statistics) -> None:
        for factor, bound, posterior in zip(
            self.plan.factors, self._bound, posteriors, strict=False
        ):
            if factor.kind == "evidence":
                continue
            if not isinstance(bound, Rows):
                into.count(bound, posterior)
            elif not bound.variable.frozen:
                variable, weights = bound.variable, bound.weights(posterior)
                if variable.weight != 1:
                    weights = weights * variable.weight
                data = self._data(parameters, variable)
                sums = parameters.emission(variable).statistics(data, bound.distinct, weights)
                into.add_sums(variable.same_as or variable.name, sums)

    def marginals(self, posteriors: list[Floats]) -> dict[str, Floats]:
        """(columns, states) for each variable with an evidence factor."""
        return {
            variable.name: posterior.sum(axis=0).T
            for (kind, variable), posterior in zip(self.plan.factors, posteriors, strict=False)
            if kind == "evidence"
        }

    def families(self, posteriors: list[Floats]) -> dict[str, tuple[Ints, Floats]]:
        """For each continuous variable: rows, and their posterior (rows, columns)."""
        return {
            bound.variable.name: (bound.distinct, bound.weights(posterior))
            for bound, posterior in zip(self._bound, posteriors, strict=False)
            if isinstance(bound, Rows)
        }
