"""Renumbers the hidden states of a refitted model, so that they mean what the original's do."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from facepgm.arrays import Floats, Ints
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Parent, Variable
from facepgm.inference.batch import Batch
from facepgm.inference.engine import Engine
from facepgm.inference.parameters import Parameters
from facepgm.inference.parts import Part
from facepgm.learning.starts import is_free

# Parameters by variable and part.
Arrays = dict[str, dict[str, Floats]]


class Symmetry(NamedTuple):
    """A variable whose states can trade places, apart in each state of its `context`."""

    variable: Discrete
    context: tuple[Parent, ...]


class Matcher:
    """States match where paths that two models draw through the same `batch` agree the most."""

    def __init__(self, original: Parameters, parts: dict[str, list[Part]], batch: Batch) -> None:
        network = self._network = original.cells.network
        self._parts, self._batch = parts, batch
        found = (_symmetry(network, each, parts, batch) for each in network.variables)
        self._symmetries = [each for each in found if each]
        self._engine = Engine(original.cells, batch, marginals=True)
        self._wanted = self._paths(original)

    def matched(self, parameters: Parameters, arrays: Arrays) -> Arrays:
        """The `arrays` of these `parameters`, in the original's order."""
        states = self._paths(parameters)
        for symmetry in self._symmetries:
            variable, context = symmetry
            columns = self._batch.parent_states(self._network, variable, states)
            where = tuple(columns[variable.parents.index(each)] for each in context)
            shape = [self._network.shape(each.name)[-1] for each in context]
            overlap = np.zeros((*shape, variable.size, variable.size)) + np.eye(variable.size) / 2
            np.add.at(overlap, (*where, self._wanted[variable.name], states[variable.name]), 1)
            order = np.empty(overlap.shape[:-1], np.intp)
            for place in np.ndindex(*shape):
                order[place] = linear_sum_assignment(overlap[place], maximize=True)[1]
            if (order != np.arange(variable.size)).any():
                states[variable.name] = order.argsort()[(*where, states[variable.name])]
                arrays = self._renumbered(arrays, symmetry, order)
        return arrays

    def _paths(self, parameters: Parameters) -> dict[str, Ints]:
        # The same random numbers each time leave only the models to differ.
        return self._engine.paths(parameters, np.random.default_rng(0)) if self._symmetries else {}

    def _renumbered(self, arrays: Arrays, symmetry: Symmetry, order: Ints) -> Arrays:
        """`order` (*context, states) gives the state that takes each place."""
        moved: Arrays = {name: {} for name in arrays}
        for name, parts in self._parts.items():
            for part in parts:
                values, axes = arrays[name][part.name], [*part.parents, Parent(name)]
                grid = np.indices(values.shape, sparse=True)
                index: list[Ints] = list(grid)
                for place, axis in enumerate(axes[: values.ndim]):
                    if axis.name == symmetry.variable.name:
                        where = (grid[axes.index(each)] for each in symmetry.context)
                        index[place] = order[(*where, grid[place])]
                moved[name][part.name] = values[tuple(index)]
        return moved


def _symmetry(
    network: Network, variable: Variable, parts: dict[str, list[Part]], batch: Batch
) -> Symmetry | None:
    """None if labels, order, or values that are fixed or shared give its states a meaning."""
    if not isinstance(variable, Discrete) or variable.name in batch.columns:
        return None
    if not is_free(variable) or variable.end == "last":
        return None
    children = [e for e in network.variables if variable.name in (p.name for p in e.axes)]
    shared = {name for e in network.variables if e.same_as for name in (e.name, e.same_as)}
    own = [part for each in (variable, *children) for part in parts[each.name]]
    if any(part.frozen for part in own) or shared & {e.name for e in (variable, *children)}:
        return None
    for child in children:
        if any(not part.parents and part.name != "start" for part in parts[child.name]):
            return None
        if isinstance(child, Discrete) and child.initial and not child.initial.probabilities.all():
            return None
    lasts = any(Parent(variable.name, True) in child.axes for child in children)
    context = tuple(
        parent
        for parent in variable.parents
        if not parent.lagged and (network[parent.name].static or not lasts)
        if all(parent in p.parents and p.parents.index(parent) not in p.tied_axes for p in own)
    )
    return Symmetry(variable, context)
