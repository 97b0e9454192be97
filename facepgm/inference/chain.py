"""A chain in each of its lanes: the configurations of its static parents that the data allows."""

from collections.abc import Mapping

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.graph.variables import Parent
from facepgm.inference.cells import ONE, ZERO
from facepgm.inference.layout import Layout
from facepgm.inference.plan import Plan


class Chain:
    """Holds nothing of any clip, so one serves every batch that observes the same `states`.

    edges:   (lanes, 2, edges, WIDTH) the cell of each weight of the circuit
    endings: for each table that constrains the end, its cells (lanes, 1, padded states)
    origin:  the beliefs (lanes, padded states) from which the first frame steps
    rows:    each lane's row in the factor that the chain sends to the static variables
    """

    def __init__(self, plan: Plan, place: int, states: Mapping[str, int]) -> None:
        self.place, self.plan = place, plan.chains[place]
        sizes, statics = plan.statics.sizes, self.plan.statics
        grid = np.indices([1 if name in states else sizes[name] for name in statics])
        lanes = {name: grid[i].ravel() + states.get(name, 0) for i, name in enumerate(statics)}
        self.layout = layout = Layout(self.plan.slice, plan.cells, lanes)
        self.lane_count, self.wiring = layout.lane_count, self.plan.circuit.wiring
        self.edges = self.plan.circuit.edge_cells(lanes, self.lane_count)
        self.origin: Floats = np.full((self.lane_count, layout.room), -np.inf)
        self.origin[:, 0] = 1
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
            cells = np.full((self.lane_count, 1, layout.room), ZERO)
            cells[:, 0, : layout.states] = spread.reshape(self.lane_count, -1)
            self.endings.append(cells)


class Chains:
    """A plan, with the layout of its static variables and of each chain that has been needed."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.statics = Layout(plan.statics, plan.cells, {})
        self._built: dict[object, Chain] = {}

    def given(self, place: int, states: Mapping[str, int]) -> Chain:
        key = (place, *states.items())
        if key not in self._built:
            self._built[key] = Chain(self.plan, place, states)
        return self._built[key]
