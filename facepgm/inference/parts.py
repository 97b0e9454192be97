"""A model's parameters as arrays whose axes have names, whatever their family."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.errors import ModelError, suggestion
from facepgm.graph.checks import refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Input, Parent, Variable
from facepgm.inference.parameters import ZERO, CellMap

# The names of the numbers in a vector, by variable or input.
Names: TypeAlias = Mapping[str, Sequence[str]]


class Part(NamedTuple):
    """One array of a variable's parameters.

    labels:  for each axis
    parents: those that its first axes follow; none for an array that is laid out otherwise
    cells:   for a table, the cell of each entry, which is ZERO where a topology forbids it
    """

    name: str
    values: Floats
    labels: list[list[str]]
    parents: tuple[Parent, ...]
    tied_axes: tuple[int, ...]
    frozen: bool
    cells: Ints | None

    @property
    def allowed(self) -> Bools:
        return np.asarray(True if self.cells is None else self.cells != ZERO)

    @property
    def are_probabilities(self) -> bool:
        return self.cells is not None and self.name != "coefficients"

    def distinct(self, values: Any) -> Any:
        """An array of this part's shape, with what is tied kept once."""
        axes = range(self.values.ndim)
        kept = tuple(slice(1 if axis in self.tied_axes else None) for axis in axes)
        return np.broadcast_to(values, self.values.shape)[kept]

    def places(self, axes: slice) -> list[str]:
        """A label for each distinct place along these axes, in C order."""
        labels = [
            [f"any {title_of(self.parents[axis])}"] if axis in self.tied_axes else each
            for axis, each in enumerate(self.labels)
        ]
        return [", ".join(filter(None, place)) for place in product(*labels[axes])]


def arrays_of(variable: Variable, distribution: Any) -> dict[str, Floats]:
    if isinstance(variable, Continuous):
        return variable.family.named(distribution)
    return {name: part for name, part in vars(distribution).items() if part is not None}


def parts_of(cells: CellMap, variable: Variable, distribution: Any, names: Names) -> list[Part]:
    network, parts = cells.network, []
    declared = {each.name: each for each in network.inputs}
    inputs = [label for name in variable.inputs for label in columns_of(declared[name], names)]
    for name, values in arrays_of(variable, distribution).items():
        parents, frozen, where = variable.axes, variable.frozen, None
        if isinstance(variable, Discrete):
            own, tied = [states_of(network, Parent(variable.name)), inputs], variable.tied_axes
            table = cells.tables[variable.name]
            where = getattr(table, name, table.probabilities[..., None])
            if name == "start":
                where = where[tuple(0 if each.lagged else slice(None) for each in parents)]
                parents = tuple(each for each in parents if not each.lagged)
        else:
            columns, family = columns_of(variable, names), variable.family
            lags = [f"{each} at t-{lag + 1}" for lag in range(variable.order) for each in columns]
            second = lags + inputs if name == "coefficients" else columns
            own = [columns if len(columns) > 1 else [""], second]
            tied = family.tied_axes if name in family.tied_parts else ()
            frozen = frozen or name in family.frozen_parts(distribution)
            parents = () if name in family.shared_parts(distribution) else parents
        labels = [states_of(network, each) for each in parents]
        if tuple(map(len, labels)) != values.shape[: len(labels)]:
            labels, parents = [], ()
        rest = values.shape[len(labels) :]
        if len(parents) < len(variable.axes) and where is None:
            own = []
        if tuple(map(len, own := own[: len(rest)])) != rest:
            own = [[f"[{i}]" for i in range(size)] for size in rest]
        labels += own
        tied = tuple(i for i, each in enumerate(parents) if variable.axes.index(each) in tied)
        parts.append(Part(name, values, labels, parents, tied, frozen, where))
    return parts


def checked_names(network: Network, names: Names) -> None:
    known = [e.name for e in (*network.inputs, *network.variables) if not isinstance(e, Discrete)]
    if not isinstance(names, Mapping):
        raise ModelError("names is a dict by variable, such as {'V': ['a', 'b']}")
    for name in names.keys() - known:
        raise ModelError(f"names: no vector {name!r}; {suggestion(name, known)}")


def title_of(parent: Parent) -> str:
    return f"previous {parent.name}" if parent.lagged else parent.name


def states_of(network: Network, parent: Parent) -> list[str]:
    variable = network[parent.name]
    assert isinstance(variable, Discrete)
    return [f"{title_of(parent)}={state}" for state in variable.states]


def columns_of(variable: Continuous | Input, names: Names) -> list[str]:
    name, d = variable.name, variable.dimension
    given = names.get(name, [name] if d == 1 else [f"{name}[{i}]" for i in range(d)])
    columns = [given] if isinstance(given, str) else [str(each) for each in given]
    if len(columns) != d:
        refuse(name, f"it holds {d} numbers, but {len(columns)} names are given for them")
    return columns
