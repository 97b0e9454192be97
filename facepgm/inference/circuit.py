"""One time step of coupled chains as a sparse circuit of weighted sums.

The tables are applied in stages, and each lagged variable is summed out as soon as no table needs
it; a forbidden move costs nothing. A stage takes several tables at once where their product is the
cheaper to apply, so densely coupled chains run as their joint transition matrix.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Bools, Ints
from facepgm.compute.compiled import inlined
from facepgm.graph.checks import refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Parent
from facepgm.inference.elimination import Scope
from facepgm.inference.parameters import ONE, ZERO, CellMap

# Nodes whose sums are taken together, so that they share the loads of their sources.
GROUP = 4
MAX_JOINT_STATES = 2**22
# The most joint states of a stage that takes several tables.
MOST_JOINED = 2**20
# What a stage, and each group of its nodes, costs beyond its edges, in edges.
STAGE_COST, GROUP_COST = 15, 18
# The edges for each state from which a circuit `is_dense`.
DENSE_FROM = 5


@inlined
def room_for(states: int) -> int:
    """The nodes that so many states take in a circuit: whole groups."""
    return -(-states // GROUP) * GROUP


class Axis(NamedTuple):
    name: str
    age: int  # in frames before the new one


class Wiring(NamedTuple):
    """Nodes come in groups of GROUP. An edge joins one source to a whole group, a weight a node.

    Group i sums edges starts[i] to starts[i + 1]; `real[i]` has a bit for each of its nodes that
    is not padding. `sources` index a vector that holds the padded previous state and then the
    nodes; the last nodes are the new state.
    """

    starts: Ints
    sources: Ints
    real: Ints


class Reversal(NamedTuple):
    """The same moves, wired from each stage's nodes back to its inputs.

    stages:  where the previous state and each stage's nodes begin, and where the last ones end
    targets: the input that each place of a group stands for; they are grouped so as to fill edges
    """

    stages: Ints
    starts: Ints
    sources: Ints
    targets: Ints


@dataclass(frozen=True)
class Stage:
    """Tables that are applied at once, with the frontier before them and after them."""

    tables: list[Discrete]
    before: list[Axis]
    after: list[Axis]

    @property
    def joint(self) -> list[Axis]:
        return list(dict.fromkeys(self.after + self.before))

    @property
    def regrouped(self) -> list[Axis]:
        """`before`, with the axes that go last."""
        return sorted(self.before, key=lambda axis: axis not in self.after)


class Order:
    """The order of the tables, from sizes alone; so a step that is too large is refused at once.

    steps: a stage for each table
    """

    def __init__(
        self, state: Scope, tables: Sequence[Discrete], network: Network, sizes: Mapping[str, int]
    ) -> None:
        self._network, self._sizes = network, sizes
        self.steps: list[Stage] = []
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
            self.steps.append(Stage([table] if table else [], frontier, outcomes[table]))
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
        self._order = order = Order(state, tables, cells.network, sizes)
        self._allowed = {each.name: self._possible(each) for each in tables}
        self._stages = self._cheapest(order.steps)
        self._kept = [self._moves(stage) for stage in self._stages]
        counts = [
            order.count(self._stages[0].before),
            *(order.count(s.after) for s in self._stages),
        ]
        self._firsts = np.cumsum([0, *map(room_for, counts)])
        starts, sources, self._slots = self._wired(
            [(each.before, each.after) for each in self._stages], self._firsts
        )
        real = [2 ** np.minimum(np.arange(nodes, 0, -GROUP), GROUP) - 1 for nodes in counts[1:]]
        self.wiring = Wiring(starts, sources, np.concatenate(real))
        # Whether the new state's sums cost more to take again than to keep.
        self.is_dense = starts[-1] - starts[-1 - len(real[-1])] >= DENSE_FROM * counts[-1]
        self._factors = max(1, *(len(stage.tables) for stage in self._stages))
        # What a lane holds, for first and for later frames: each weight's cells, its value in both
        # directions, its log and its count.
        self.numbers = 2 * (self._factors + 4) * GROUP * len(sources)

    @cached_property
    def reversed(self) -> tuple[Reversal, Ints]:
        """With the slot in the wiring of each of its weights, or -1 for that of no edge."""
        several = len(self._stages) > 1
        pairs = [(each.after, each.regrouped if several else each.before) for each in self._stages]
        starts, sources, slots = self._wired(pairs, self._firsts[1:])
        mirror, targets = np.full(len(sources) * GROUP, -1), np.arange(self._firsts[-2])
        mirror[np.concatenate(slots)] = np.concatenate(self._slots)
        for stage, (_, inputs), first in zip(self._stages, pairs, self._firsts, strict=False):
            nodes = np.arange(self._order.count(stage.before)).reshape(self._shape(stage.before))
            nodes = nodes.transpose([stage.before.index(axis) for axis in inputs])
            targets[first : first + nodes.size] = first + nodes.ravel()
        return Reversal(self._firsts, starts, sources, targets), mirror

    def edge_cells(self, lanes: Mapping[str, Ints], count: int) -> Ints:
        """(factors, lanes, [first frame, later frames], edges × GROUP + 1): each weight's cells.

        The last weight is 0, and belongs to no edge.
        """
        result = np.full((self._factors, count, 2, len(self.wiring.sources) * GROUP + 1), ZERO)
        for stage, kept, slots in zip(self._stages, self._kept, self._slots, strict=True):
            result[..., slots] = ONE
            for factor, table in zip(result, stage.tables, strict=False):
                cells = self._cells.tables[table.name]
                index = tuple(
                    lanes[name][:, None]
                    if name in lanes
                    else self._places(stage, kept, [Axis(name, int(lagged))])
                    for name, lagged in (*table.parents, Parent(table.name))
                )
                factor[:, 0, slots] = cells.start[index]
                factor[:, 1, slots] = cells.probabilities[index]
        return result

    def _cheapest(self, steps: list[Stage]) -> list[Stage]:
        """The steps, with neighbours joined wherever that makes the whole cheaper."""
        best: list[tuple[float, list[Stage]]] = [(0.0, [])]
        for end in range(1, len(steps) + 1):
            options = []
            for begin, (cost, stages) in enumerate(best):
                tables = [table for each in steps[begin:end] for table in each.tables]
                stage = Stage(tables, steps[begin].before, steps[end - 1].after)
                if begin == end - 1 or self._order.count(stage.joint) <= MOST_JOINED:
                    options.append((cost + self._cost(stage), [*stages, stage]))
            best.append(min(options, key=lambda option: option[0]))
        return best[-1][1]

    def _cost(self, stage: Stage) -> float:
        """About how many edges an E-step passes over: three times forwards, and once back."""
        joint, count = self._order.count(stage.joint), self._order.count
        moves = joint * math.prod(self._allowed[each.name].mean() for each in stage.tables)

        def edges(inputs: list[Axis], outputs: list[Axis]) -> float:
            # Neighbouring nodes share their sources while they differ only in axes that are new.
            run = count(list(takewhile(lambda axis: axis not in inputs, reversed(outputs))))
            nodes = count(outputs)
            runs_in_group = min(GROUP + run - math.gcd(run, GROUP), nodes) / run
            return float(min(moves, room_for(nodes) / GROUP * runs_in_group * joint / nodes))

        passes = 3 * edges(stage.before, stage.after) + edges(stage.after, stage.regrouped)
        return passes + STAGE_COST + GROUP_COST * count(stage.after) / GROUP

    def _wired(
        self, frontiers: list[tuple[list[Axis], list[Axis]]], firsts: Ints
    ) -> tuple[Ints, Ints, list[Ints]]:
        """Starts and sources for each stage's inputs and outputs, and the slots of its moves."""
        fan_ins, sources, slots, edges = [], [], [], 0
        for stage, kept, pair, first in zip(
            self._stages, self._kept, frontiers, firsts, strict=False
        ):
            before, after = (self._places(stage, kept, axes) for axes in pair)
            inputs, nodes = map(self._order.count, pair)
            pairs, edge_of = np.unique(after // GROUP * inputs + before, return_inverse=True)
            slots.append((edges + edge_of) * GROUP + after % GROUP)
            fan_ins.append(np.bincount(pairs // inputs, minlength=room_for(nodes) // GROUP))
            sources.append(pairs % inputs + first)
            edges += len(pairs)
        starts = np.cumsum(np.concatenate([[0], *fan_ins]), dtype=np.intp)
        return starts, np.concatenate(sources), slots

    def _shape(self, axes: Sequence[Axis]) -> list[int]:
        return [self._sizes[axis.name] for axis in axes]

    def _grid(self, stage: Stage) -> dict[Axis, Ints]:
        return dict(
            zip(stage.joint, np.indices(self._shape(stage.joint), sparse=True), strict=True)
        )

    def _moves(self, stage: Stage) -> Bools:
        """Over the stage's joint axes: whether all its tables allow the move."""
        kept, grid = np.ones(self._shape(stage.joint), bool), self._grid(stage)
        for table in stage.tables:
            kept &= self._allowed[table.name][tuple(grid[axis] for axis in self._order.axes(table))]
        return kept

    def _places(self, stage: Stage, kept: Bools, axes: Sequence[Axis]) -> Ints:
        """Each move's place among the joint states of these axes."""
        flat, grid = np.zeros((), np.intp), self._grid(stage)
        for axis in axes:
            flat = flat * self._sizes[axis.name] + grid[axis]
        return np.broadcast_to(flat, kept.shape)[kept]

    def _possible(self, table: Discrete) -> Bools:
        """Over the table's per-frame axes: whether any static configuration allows the entry."""
        cells, network = self._cells.tables[table.name], self._cells.network
        possible: Bools = cells.probabilities != ZERO
        origin = tuple(0 if parent.lagged else slice(None) for parent in table.parents)
        possible[origin] |= cells.start[origin] != ZERO
        statics = tuple(i for i, parent in enumerate(table.parents) if network[parent.name].static)
        return np.asarray(possible.any(axis=statics))
