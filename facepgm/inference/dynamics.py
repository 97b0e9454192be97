"""What a model's chains do: in the long run, and within given clips."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import DataError, ModelError, SequenceError
from facepgm.graph.checks import refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Parent
from facepgm.inference.batch import BadValueError, Batch, as_one, encoded
from facepgm.inference.engine import Engine
from facepgm.inference.parameters import CellMap, Parameters

# A long run takes powers of the dense joint matrix.
MAX_JOINT_STATES = 2048


class LongRun:
    """A per-frame variable and all that it depends on, as one chain on their joint states.

    Answers have an axis for each static variable above it, in the order of declaration.
    """

    def __init__(
        self, network: Network, tables: Mapping[str, Any], name: str, inputs: Mapping[str, Any]
    ) -> None:
        variable = network[name]
        if not isinstance(variable, Discrete) or variable.static:
            refuse(variable.name, "only a per-frame discrete variable has a long run")
        for unknown in inputs.keys() - (known := {each.name for each in network.inputs}):
            raise ModelError(f"no input {unknown!r}; the network has {sorted(known) or 'none'}")
        members = with_ancestors(network, variable.name)
        statics = [Parent(each.name) for each in members if each.static]
        framewise = [each for each in members if not each.static]
        sizes = [each.size for each in framewise]
        if (count := math.prod(sizes)) > MAX_JOINT_STATES:
            refuse(name, f"{count:,} joint states are past the limit of {MAX_JOINT_STATES:,}")
        now, past = ([Parent(e.name, lagged) for e in framewise] for lagged in (False, True))
        axes = [*statics, *past, *now]
        moves = np.ones([network.shape(axis.name)[-1] for axis in axes])
        start = np.ones(
            [1 if axis.lagged else size for axis, size in zip(axes, moves.shape, strict=True)]
        )
        for each in framewise:
            family, rows = [*each.parents, Parent(each.name)], _rows(network, each, tables, inputs)
            moves *= _aligned(rows, family, axes)
            first = tables[each.name].start if each.has_lag else rows
            start *= _aligned(first, [axis for axis in family if not axis.lagged], axes)
        self._moves = moves.reshape(*moves.shape[: len(statics)], count, count)
        self._start = start.reshape(*moves.shape[: len(statics)], 1, count)
        states = np.unravel_index(np.arange(count), sizes)[framewise.index(variable)]
        self._is_in = 1.0 * (states[:, None] == np.arange(variable.size))
        self._name, self._alone = name, len(framewise) == 1

    def shares(self) -> Floats:
        return np.asarray(self._law() @ self._is_in)

    def dwell(self) -> Floats:
        """Infinite for a state that is never left; NaN for one that a coupled chain never keeps."""
        leaving = ((self._moves @ (1 - self._is_in)) * self._is_in).sum(axis=-1)
        leaving += np.maximum(1 - self._moves.sum(axis=-1), 0).round(12)
        law = np.ones_like(leaving) if self._alone else self._law()
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray((law @ self._is_in) / ((law * leaving) @ self._is_in))

    def _law(self) -> Floats:
        """The limit from the start. Staying half the time keeps it, and ends any cycle."""
        if not np.allclose(self._moves.sum(axis=-1), 1):
            refuse(self._name, "a chain with exits ends, so it has no long run")
        power = (self._moves + np.eye(len(self._is_in))) / 2
        for _ in range(64):
            before, power = power, power @ power
            power /= power.sum(axis=-1, keepdims=True)
            if np.allclose(power, before, rtol=1e-12, atol=1e-200):
                break
        return np.asarray((self._start @ power)[..., 0, :])


def with_ancestors(network: Network, name: str) -> list[Discrete]:
    """In the order of declaration, and no further up than the first static ones."""
    names, waiting = set(), [name]
    while waiting:
        if (name := waiting.pop()) not in names:
            names.add(name)
            waiting += [] if network[name].static else [p.name for p in network[name].parents]
    return [e for e in network.variables if e.name in names and isinstance(e, Discrete)]


def _rows(
    network: Network, variable: Discrete, tables: Mapping[str, Any], inputs: Mapping[str, Any]
) -> Floats:
    """Its probabilities while the inputs are held at these values."""
    table, declared = tables[variable.name], {each.name: each for each in network.inputs}
    if not variable.inputs:
        return np.asarray(table.probabilities)
    values = []
    for name in variable.inputs:
        if name not in inputs:
            warnings.warn(
                f"{variable.name!r} depends on {name!r}, which is taken as 0; hold it where you "
                f"mean with inputs={{{name!r}: value}}",
                stacklevel=4,
            )
        try:
            value = inputs.get(name, np.zeros(declared[name].dimension))
            values.append(encoded(declared[name], [as_one(declared[name], value)])[0])
        except BadValueError as error:
            raise DataError(f"{name!r} {error.problem}") from None
    with np.errstate(divide="ignore"):
        logs = np.log(table.probabilities) + table.coefficients @ np.concatenate(values)
    return np.asarray(np.exp(logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True)))


def _aligned(table: Floats, family: list[Parent], axes: list[Parent]) -> Floats:
    """An array over `family`, as one that broadcasts over `axes`."""
    ordered = table.transpose(np.argsort([axes.index(axis) for axis in family]))
    return np.expand_dims(ordered, [i for i, axis in enumerate(axes) if axis not in family])


def expected_moves(
    network: Network, values: Mapping[str, Any], batch: Batch
) -> list[dict[str, Floats]]:
    """For each sequence, (from, to) counts of each variable that follows its own past."""
    # Without ties, each move has a cell of its own to be counted in.
    untied = [
        replace(each, tied_axes=(), same_as=None, frozen=True)
        if isinstance(each, Discrete)
        else replace(each, frozen=True)
        for each in network.variables
    ]
    cells, answers = CellMap(network.with_variables(*untied)), []
    parameters = Parameters.of(cells, values)
    chains = [e for e in untied if isinstance(e, Discrete) and Parent(e.name, True) in e.parents]
    for index in range(len(batch)):
        one = batch.pieces(
            network, batch.bounds[index : index + 1], batch.lengths[index : index + 1]
        )
        try:
            counts = Engine(cells, one).statistics(parameters)[1].counts
        except SequenceError as error:
            raise SequenceError(index, error.problem) from None
        answer = {}
        for each in chains:
            table = counts[cells.tables[each.name].probabilities]
            table = np.moveaxis(table, each.parents.index(Parent(each.name, True)), -2)
            answer[each.name] = table.reshape(-1, each.size, each.size).sum(axis=0)
        answers.append(answer)
    return answers
