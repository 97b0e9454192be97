"""A model's values in the form in which the engine runs them: cells and emissions.

All tables are one vector, and every entry points at a cell of it. Ties point at the same cell, and
forbidden entries at a fixed zero; so a factor is one lookup, and its counts are one `bincount`.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import Emission
from facepgm.distributions.table import Table
from facepgm.graph.checks import about, refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Parent
from facepgm.inference.driven import Driven
from facepgm.inference.stationary import Stationary

if TYPE_CHECKING:
    from facepgm.inference.layout import Chain, Chains, Weights
    from facepgm.inference.plan import Observed

# The cells that always hold these values.
ZERO, ONE = 0, 1


class TableCells(NamedTuple):
    """Shaped as the parts of a `Table`; `start` keeps the lagged axes, and repeats along them."""

    probabilities: Ints
    start: Ints
    end: Ints | None


class CellMap:
    """The cell of each table entry. `row` gives each cell its group, which sums to 1."""

    def __init__(self, network: Network) -> None:
        self.network = network
        # What the engine has planned for this network, by what is observed.
        self.plans: dict[Observed, Chains] = {}
        self.tables: dict[str, TableCells] = {}
        self.driven: dict[str, Driven] = {}
        self._entries: dict[str, Ints] = {}
        self._rows = [np.array([ZERO, ONE])]
        self.count = 2
        owners: list[tuple[Discrete, int]] = []
        for variable in network.variables:
            if isinstance(variable, Discrete) and variable.same_as:
                self.tables[variable.name] = self.tables[variable.same_as]
            elif isinstance(variable, Discrete):
                first = self.count
                self.tables[variable.name] = self._lay_out(variable)
                owners.append((variable, self.count - first))
        self.row: Ints = np.concatenate(self._rows)
        sizes = [2, *(size for _, size in owners)]
        self.learned: Bools = np.repeat([False, *(not each.frozen for each, _ in owners)], sizes)
        self.declared: Bools = np.repeat([False, *(bool(e.initial) for e, _ in owners)], sizes)
        self.is_driven: Bools = np.zeros(self.count, bool)
        for driven in self.driven.values():
            self.is_driven[driven.cells] = True
        self._stationary = {each: self._chain(each) for each, _ in owners if each.stationary}
        for chain in self._stationary.values():
            self.learned[chain.start] = False
        pseudo_counts = np.repeat([0.0, *(each.pseudo_count for each, _ in owners)], sizes)
        self.pseudo_counts: Floats = pseudo_counts * self.learned

    def entries(self, variable: Discrete) -> Ints:
        """ONE, and the cells of the table's entries in C order; with a lag, then of its start's."""
        if variable.name not in self._entries:
            parts = self.tables[variable.name][: 1 + variable.has_lag]
            self._entries[variable.name] = np.append(ONE, np.stack(parts))  # type: ignore[arg-type]
        return self._entries[variable.name]

    def _chain(self, variable: Discrete) -> Stationary:
        moves, start = (
            np.moveaxis(part, _lags(variable)[0], -2).reshape(-1, variable.size, variable.size)
            for part in (self.tables[variable.name].probabilities, self.tables[variable.name].start)
        )
        _, distinct = np.unique(start[:, 0, 0], return_index=True)
        return Stationary(moves[distinct], start[distinct, 0])

    def _lay_out(self, variable: Discrete) -> TableCells:
        shape = self.network.shape(variable.name)
        moves, starts, exits = self._masks(variable, shape)
        tied, first = variable.tied_axes, self.count
        if variable.end == "learned":
            both = self._allocate(np.append(moves, exits[..., None], axis=-1), tied)
            probabilities, end = both[..., :-1], both[..., -1]
        else:
            probabilities, end = self._allocate(moves, tied), None
        if variable.inputs:
            rows = np.unique(self._rows[-1], return_index=True)[1]
            width = self.network.node(variable.name).inputs
            self.driven[variable.name] = Driven(slice(first, self.count), rows, width)
        if not variable.has_lag:
            return TableCells(probabilities, probabilities, None)
        return TableCells(probabilities, self._allocate(starts, (*tied, *_lags(variable))), end)

    def _masks(self, variable: Discrete, shape: tuple[int, ...]) -> tuple[Bools, Bools, Bools]:
        moves, starts, exits = np.ones(shape, bool), np.ones(shape, bool), np.ones(shape[:-1], bool)
        if variable.topology:
            past = variable.parents.index(Parent(variable.name, lagged=True))
            np.moveaxis(moves, past, -2)[...] = variable.topology.transitions(variable.size)
            starts[...] = variable.topology.starts(variable.size)
        if variable.initial is not None:
            given = self._checked(variable, variable.initial)
            moves &= given.probabilities > 0
            if given.start is not None and not variable.stationary:
                starts &= np.expand_dims(given.start, _lags(variable)) > 0
            if given.end is not None:
                exits &= given.end > 0
        return moves, starts, exits

    def _allocate(self, mask: Bools, tied: tuple[int, ...]) -> Ints:
        distinct = mask[
            tuple(slice(1) if axis in tied else slice(None) for axis in range(mask.ndim))
        ]
        numbers = np.cumsum(distinct).reshape(distinct.shape) + (self.count - 1)
        # A row is known by the number of its last cell.
        self._rows.append(np.repeat(numbers[..., -1].ravel(), distinct.sum(axis=-1).ravel()))
        self.count = int(numbers.flat[-1]) + 1
        return np.broadcast_to(np.where(distinct, numbers, ZERO), mask.shape)

    def _checked(self, variable: Discrete, table: object) -> Table:
        name, shape = variable.name, self.network.shape(variable.name)
        if not isinstance(table, Table):
            refuse(name, f"a discrete variable needs a Table, not {type(table).__name__}")
        if table.probabilities.shape != shape:
            refuse(name, f"its probabilities have shape {table.probabilities.shape}, not {shape}")
        first = tuple(size for axis, size in enumerate(shape) if axis not in _lags(variable))
        derived = variable.stationary and table.start is None
        if variable.has_lag and not derived and np.shape(table.start) != first:  # type: ignore[arg-type]
            refuse(name, f"with a lagged parent, its table needs a start of shape {first}")
        if not variable.has_lag and table.start is not None:
            refuse(name, "without a lagged parent, its table has no start")
        if (table.end is None) == (variable.end == "learned"):
            refuse(name, 'its table has an end exactly when its topology has end="learned"')
        inputs = self.network.node(name).inputs
        if inputs != (0 if table.coefficients is None else table.coefficients.shape[-1]):
            refuse(
                name, f"it is declared with {inputs} inputs, which its coefficients do not match"
            )
        return table

    def vector(self, tables: Mapping[str, object]) -> Floats:
        """The cells' values; any table that is not given is uniform."""
        values = self.normalised(np.ones(self.count))
        pairs = []
        for name, given in tables.items():
            variable, cells = self.network[name], self.tables[name]
            assert isinstance(variable, Discrete)
            table = self._checked(variable, given)
            start = None if table.start is None else np.expand_dims(table.start, _lags(variable))
            for where, part in zip(cells, (table.probabilities, start, table.end), strict=True):
                if where is not None and part is not None:
                    values[where] = part
                    pairs.append((name, where, part))
        values[ZERO] = 0
        for name, where, part in pairs:
            if (part * (where == ZERO)).any():
                refuse(name, "its table gives probability to a move that its topology forbids")
            if np.abs(values[where] - part).max() > 1e-9:
                refuse(name, "its table differs where it is tied")
        return self.settled(values)

    def settled(self, values: Floats) -> Floats:
        """`values`, in which each stationary start now follows its moves."""
        for chain in self._stationary.values():
            chain.settle(values)
        return values

    def slopes(self, tables: Mapping[str, Table]) -> dict[str, Floats]:
        """(cells, inputs) of each driven table; 0 for one that is not given."""
        found = {}
        for name, driven in self.driven.items():
            slopes, cells = np.zeros((self.count, driven.inputs)), self.tables[name].probabilities
            if name in tables and (given := tables[name].coefficients) is not None:
                slopes[cells] = given
                if np.abs(slopes[cells] - given)[cells != ZERO].max() > 1e-9:
                    refuse(name, "its coefficients differ where they are tied")
            found[name] = slopes[driven.cells]
        return found

    @property
    def free_parameters(self) -> int:
        """Each learned row has one fewer than its cells, and as many again for each input."""
        free = 1 * (self.learned & (self.row != np.arange(self.count)))
        for driven in self.driven.values():
            free[driven.cells] *= 1 + driven.inputs
        return int(free.sum())

    def table(self, variable: Discrete, values: Floats, slopes: Mapping[str, Floats]) -> Table:
        probabilities, start, end = self.tables[variable.name]
        lags = _lags(variable)
        first = start[tuple(0 if axis in lags else slice(None) for axis in range(start.ndim))]
        coefficients = None
        if driven := self.driven.get(owner := variable.same_as or variable.name):
            coefficients = np.zeros((self.count, driven.inputs))
            coefficients[driven.cells] = slopes[owner]
        return Table(
            values[probabilities],
            values[first] if lags else None,
            None if end is None else values[end],
            None if coefficients is None else coefficients[probabilities],
        )

    def normalised(self, weights: Floats, otherwise: Floats | None = None) -> Floats:
        """Weights scaled to sum to 1 in each row; a row with no weight takes `otherwise`."""
        totals = np.bincount(self.row, weights)[self.row]
        values = np.zeros(self.count) if otherwise is None else otherwise.copy()
        np.divide(weights, totals, out=values, where=totals > 1e-100)
        values[ZERO], values[ONE] = 0, 1
        return values

    def updated(self, values: Floats, counts: Floats) -> Floats:
        """The M-step of every table at once."""
        counts = counts + self.pseudo_counts
        updated = self.normalised(counts * self.learned, values)
        for variable, chain in self._stationary.items():
            if not variable.frozen:
                chain.improve(updated, values, counts)
        return self.settled(updated)

    def log_prior(self, log_values: Floats) -> float:
        smoothed = self.pseudo_counts > 0
        return math.fsum(self.pseudo_counts[smoothed] * log_values[smoothed])


def _lags(variable: Discrete) -> tuple[int, ...]:
    return tuple(axis for axis, parent in enumerate(variable.parents) if parent.lagged)


class Parameters:
    """`values` holds every table's cells; `emissions`, and the `slopes` of driven tables, are keyed
    by the variable that owns them.
    """

    def __init__(
        self,
        cells: CellMap,
        values: Floats,
        emissions: dict[str, Emission],
        slopes: dict[str, Floats],
    ) -> None:
        self.cells = cells
        self.values = values
        self.logs = np.log(values, out=np.full_like(values, -np.inf), where=values > 0)
        self.emissions, self.slopes = emissions, slopes
        self._weights: dict[Chain, Weights] = {}

    @classmethod
    def of(
        cls, cells: CellMap, given: Mapping[str, Any], moments: Mapping[str, Moments] | None = None
    ) -> "Parameters":
        """From checked users' values; `moments` are needed only to learn."""
        network, emissions = cells.network, {}
        for each in network.variables:
            if isinstance(each, Continuous) and not each.same_as:
                with about(name := each.name):
                    scale = (moments or {}).get(name)
                    emissions[name] = each.family.emission(given[name], network.node(name), scale)
        tables = {name: table for name, table in given.items() if name in cells.tables}
        return cls(cells, cells.vector(tables), emissions, cells.slopes(tables))

    def emission(self, variable: Continuous) -> Emission:
        return self.emissions[variable.same_as or variable.name]

    def softened(self) -> "Parameters":
        """With a little of every learned row spread evenly, so that all that it allows can be."""
        cells = self.cells
        mixed = 0.999 * self.values + 0.001 * cells.normalised(np.ones(cells.count))
        values = cells.settled(np.where(cells.learned & ~cells.is_driven, mixed, self.values))
        return Parameters(cells, values, self.emissions, self.slopes)

    def weights(self, chain: "Chain") -> "Weights":
        if chain not in self._weights:
            self._weights[chain] = chain.weights(self)
        return self._weights[chain]

    def distributions(self) -> dict[str, Any]:
        return {
            variable.name: self.cells.table(variable, self.values, self.slopes)
            if isinstance(variable, Discrete)
            else self.emission(variable).distribution
            for variable in self.cells.network.variables
        }

    def log_prior(self) -> float:
        network = self.cells.network
        learned = [each for name, each in self.emissions.items() if not network[name].frozen]
        return self.cells.log_prior(self.logs) + sum(each.log_prior() for each in learned)
