"""One time step of coupled chains as a sparse circuit of weighted sums.

The tables are applied one at a time, and each lagged variable is summed out as soon as no table
needs it; so no joint transition matrix is ever built, and a forbidden move costs nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Bools, Ints
from facepgm.compute.simd import WIDTH
from facepgm.compute.tiles import padded
from facepgm.graph.checks import refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Parent
from facepgm.inference.elimination import Scope
from facepgm.inference.parameters import ONE, ZERO, CellMap

MAX_JOINT_STATES = 2**22


class Axis(NamedTuple):
    name: str
    age: int  # in frames before the new one


class Wiring(NamedTuple):
    """Nodes come in groups of WIDTH. An edge joins one source to a whole group, a weight a node.

    Group i sums edges starts[i] to starts[i + 1]; `real[i]` has a bit for each of its nodes that
    is not padding. `sources` index a vector that holds the padded previous state and then the
    nodes; the last nodes are the new state.
    """

    starts: Ints
    sources: Ints
    real: Ints


@dataclass(frozen=True)
class Stage:
    """The moves of one table: for each, its weight's place, and its state on every frame axis."""

    table: Discrete | None
    slots: Ints
    positions: dict[Parent, Ints]


class Order:
    """The order of the tables, from sizes alone; so a step that is too large is refused at once.

    steps: each table, with the frontier before it and after it
    """

    def __init__(
        self, state: Scope, tables: Sequence[Discrete], network: Network, sizes: Mapping[str, int]
    ) -> None:
        self._network, self._sizes = network, sizes
        self.steps: list[tuple[Discrete | None, list[Axis], list[Axis]]] = []
        goal = [Axis(name, int(lagged)) for name, lagged in state]
        frontier = [Axis(name, age + 1) for name, age in goal]
        waiting: list[Discrete | None] = [*tables] or [None]
        while waiting:
            outcomes = {each: self._after(each, frontier, waiting, goal) for each in waiting}
            table = min(waiting, key=lambda each: self.count(outcomes[each]))
            waiting.remove(table)
            joint = list(dict.fromkeys(outcomes[table] + frontier + self.axes(table)))
            if self.count(joint) > MAX_JOINT_STATES:
                refuse(
                    table.name if table else joint[0].name,
                    f"a time step joins {self.count(joint):,} states of it and the chains coupled "
                    f"with it; the limit is {MAX_JOINT_STATES:,}",
                )
            self.steps.append((table, frontier, outcomes[table]))
            frontier = outcomes[table]

    def axes(self, table: Discrete | None) -> list[Axis]:
        family = () if table is None else (*table.parents, Parent(table.name))
        return [
            Axis(name, int(lagged)) for name, lagged in family if not self._network[name].static
        ]

    def count(self, axes: Sequence[Axis]) -> int:
        return math.prod(self._sizes[axis.name] for axis in axes)

    def _after(
        self,
        table: Discrete | None,
        frontier: list[Axis],
        waiting: list[Discrete | None],
        goal: list[Axis],
    ) -> list[Axis]:
        """The frontier once this table is applied."""
        if len(waiting) == 1:
            return goal
        needed = {
            *goal,
            *(axis for each in waiting if each is not table for axis in self.axes(each)),
        }
        return [axis for axis in dict.fromkeys(frontier + self.axes(table)) if axis in needed]


class Circuit:
    """The first frame is a step too: from state 0, with the start tables as its weights."""

    def __init__(
        self, state: Scope, tables: Sequence[Discrete], cells: CellMap, sizes: Mapping[str, int]
    ) -> None:
        self._cells, self._sizes = cells, sizes
        self._stages: list[Stage] = []
        self._order = order = Order(state, tables, cells.network, sizes)
        fan_ins, sources, real, offset, edges = [], [], [], 0, 0
        for table, frontier, outcome in order.steps:
            before, after, positions = self._moves(table, frontier, outcome)
            inputs, nodes = order.count(frontier), order.count(outcome)
            pairs, edge_of = np.unique(after // WIDTH * inputs + before, return_inverse=True)
            self._stages.append(Stage(table, (edges + edge_of) * WIDTH + after % WIDTH, positions))
            fan_ins.append(np.bincount(pairs // inputs, minlength=padded(nodes) // WIDTH))
            sources.append(pairs % inputs + offset)
            real.append(2 ** np.minimum(np.arange(nodes, 0, -WIDTH), WIDTH) - 1)
            offset, edges = offset + padded(inputs), edges + len(pairs)
        starts = np.cumsum(np.concatenate([[0], *fan_ins]), dtype=np.intp)
        self.wiring = Wiring(starts, np.concatenate(sources), np.concatenate(real))
        # A lane holds each weight's cell, value, log and count, for first and later frames.
        self.numbers = 8 * WIDTH * edges

    def edge_cells(self, lanes: Mapping[str, Ints], count: int) -> Ints:
        """(lanes, [first frame, later frames], edges, WIDTH): the cell of each weight."""
        result = np.full((count, 2, len(self.wiring.sources) * WIDTH), ZERO)
        for stage in self._stages:
            if stage.table is None:
                result[..., stage.slots] = ONE
                continue
            cells = self._cells.tables[stage.table.name]
            index = tuple(
                lanes[axis.name][:, None] if axis.name in lanes else stage.positions[axis]
                for axis in (*stage.table.parents, Parent(stage.table.name))
            )
            result[:, 0, stage.slots] = cells.start[index]
            result[:, 1, stage.slots] = cells.probabilities[index]
        return result.reshape(count, 2, -1, WIDTH)

    def _moves(
        self, table: Discrete | None, before: list[Axis], after: list[Axis]
    ) -> tuple[Ints, Ints, dict[Parent, Ints]]:
        """Each possible move's place in the frontiers before and after, and on the table's axes."""
        own = self._order.axes(table)
        joint = list(dict.fromkeys(after + before + own))
        shape = [self._sizes[axis.name] for axis in joint]
        grid = dict(zip(joint, np.indices(shape, sparse=True), strict=True))
        possible = np.array(True) if table is None else self._possible(table)
        kept = np.broadcast_to(possible[tuple(grid[axis] for axis in own)], shape)

        def place(axes: Sequence[Axis]) -> Ints:
            flat = np.zeros((), np.intp)
            for axis in axes:
                flat = flat * self._sizes[axis.name] + grid[axis]
            return np.broadcast_to(flat, shape)[kept]

        positions = {Parent(axis.name, bool(axis.age)): place([axis]) for axis in own}
        return place(before), place(after), positions

    def _possible(self, table: Discrete) -> Bools:
        """Over the table's per-frame axes: whether any static configuration allows the entry."""
        cells, network = self._cells.tables[table.name], self._cells.network
        possible: Bools = cells.probabilities != ZERO
        origin = tuple(0 if parent.lagged else slice(None) for parent in table.parents)
        possible[origin] |= cells.start[origin] != ZERO
        statics = tuple(i for i, parent in enumerate(table.parents) if network[parent.name].static)
        return np.asarray(possible.any(axis=statics))
