"""One time step of coupled chains as a sparse circuit of weighted sums.

The tables are applied one at a time, and each lagged variable is summed out as soon as no table
needs it; so no joint transition matrix is ever built, and a forbidden move costs nothing.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Bools, Ints
from facepgm.graph.checks import refuse
from facepgm.graph.variables import Discrete, Parent
from facepgm.inference.cells import ONE, ZERO, Cells
from facepgm.inference.elimination import Scope

MAX_JOINT_STATES = 2**22


class Axis(NamedTuple):
    name: str
    age: int  # in frames before the new one


class Wiring(NamedTuple):
    """Node i of the circuit sums edges starts[i] to starts[i + 1].

    `sources` index a vector that holds the previous state and then the nodes; the last nodes are
    the new state.
    """

    starts: NDArray[np.uint32]
    sources: NDArray[np.uint32]


@dataclass(frozen=True)
class Stage:
    """The edges of one table: for each, its position on every per-frame axis."""

    table: Discrete | None
    edges: int
    positions: dict[Parent, Ints]


class Circuit:
    """The first frame is a step too: from state 0, with the start tables as its weights."""

    def __init__(
        self, state: Scope, tables: Sequence[Discrete], cells: Cells, sizes: Mapping[str, int]
    ) -> None:
        self._cells, self._sizes = cells, sizes
        self._stages: list[Stage] = []
        goal = [Axis(name, int(lagged)) for name, lagged in state]
        frontier = [Axis(name, age + 1) for name, age in goal]
        waiting: list[Discrete | None] = [*tables] or [None]
        fan_ins, sources, offset = [], [], 0
        while waiting:
            outcomes = {each: self._after(each, frontier, waiting, goal) for each in waiting}
            table = min(waiting, key=lambda each: self._count(outcomes[each]))
            waiting.remove(table)
            before, after = self._connect(table, frontier, outcomes[table])
            fan_ins.append(np.bincount(after, minlength=self._count(outcomes[table])))
            sources.append(before + offset)
            offset += self._count(frontier)
            frontier = outcomes[table]
        starts = np.cumsum(np.concatenate([[0], *fan_ins]), dtype=np.uint32)
        self.wiring = Wiring(starts, np.concatenate(sources).astype(np.uint32))

    def edge_cells(self, lanes: Mapping[str, Ints], count: int) -> Ints:
        """(lanes, [first frame, later frames], edges): the cell that weighs each edge."""
        result = np.full((count, 2, len(self.wiring.sources)), ONE)
        done = 0
        for stage in self._stages:
            if stage.table is not None:
                cells = self._cells.tables[stage.table.name]
                index = tuple(
                    lanes[axis.name][:, None] if axis.name in lanes else stage.positions[axis]
                    for axis in (*stage.table.parents, Parent(stage.table.name))
                )
                result[:, 0, done : done + stage.edges] = cells.start[index]
                result[:, 1, done : done + stage.edges] = cells.probabilities[index]
            done += stage.edges
        return result

    def _axes(self, table: Discrete | None) -> list[Axis]:
        family = () if table is None else (*table.parents, Parent(table.name))
        network = self._cells.network
        return [Axis(name, int(lagged)) for name, lagged in family if not network[name].static]

    def _count(self, axes: Sequence[Axis]) -> int:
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
            *(axis for each in waiting if each is not table for axis in self._axes(each)),
        }
        return [axis for axis in dict.fromkeys(frontier + self._axes(table)) if axis in needed]

    def _connect(
        self, table: Discrete | None, before: list[Axis], after: list[Axis]
    ) -> tuple[Ints, Ints]:
        """Add a stage; return each edge's place in the frontiers before and after it."""
        own = self._axes(table)
        joint = list(dict.fromkeys(after + before + own))
        if self._count(joint) > MAX_JOINT_STATES:
            refuse(
                table.name if table else joint[0].name,
                f"a time step joins {self._count(joint):,} states of it and the chains coupled "
                f"with it; the limit is {MAX_JOINT_STATES:,}",
            )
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
        self._stages.append(Stage(table, int(kept.sum()), positions))
        return place(before), place(after)

    def _possible(self, table: Discrete) -> Bools:
        """Over the table's per-frame axes: whether any static configuration allows the entry."""
        cells, network = self._cells.tables[table.name], self._cells.network
        possible: Bools = cells.probabilities != ZERO
        origin = tuple(0 if parent.lagged else slice(None) for parent in table.parents)
        possible[origin] |= cells.start[origin] != ZERO
        statics = tuple(i for i, parent in enumerate(table.parents) if network[parent.name].static)
        return np.asarray(possible.any(axis=statics))
