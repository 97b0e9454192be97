"""The HMM on a network's joint states."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from facepgm.arrays import Ints
from facepgm.distributions.table import Table
from facepgm.errors import ModelError
from facepgm.graph.checks import MAX_PARAMETERS, refuse
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, End, Parent, Topology, Variable
from facepgm.inference.dynamics import MAX_JOINT_STATES
from facepgm.inference.model import Model
from facepgm.inference.parameters import ZERO, CellMap


@overload
def flatten(source: Network) -> Network: ...
@overload
def flatten(source: Model) -> Model: ...
def flatten(source: Network | Model) -> Network | Model:
    """The flat HMM that contains a network, or that has a model's very likelihood.

    One chain, "State", joins every per-frame discrete variable with a lagged parent or child, and
    their per-frame ancestors; the last declared changes fastest. Each stays as a frozen child of
    it, so the same clips serve both. Every joint state has its own row and its own emissions,
    except frozen and custom ones, which keep their parents.

    source: a network or a model; one without a chain is returned as it is
    """
    if not isinstance(source, Network | Model):
        raise ModelError(f"flatten takes a Network or a Model, not {type(source).__name__}")
    network = source.network if isinstance(source, Model) else source
    network.check()
    if not (members := _members(network)):
        return source
    joint = _Joint(network, members)
    values = source.parameters if isinstance(source, Model) else None
    changed: dict[str, Variable] = {each.name: joint.child(each) for each in members}
    widened = [each for each in network.variables if joint.widens(each)]
    changed |= {each.name: joint.widened(each) for each in widened}

    def placed(variable: Variable) -> Variable:
        if variable.name in changed:
            return changed[variable.name]
        owner = network[variable.same_as or variable.name]
        apart = owner.name in changed or owner.static != variable.static
        return replace(variable, same_as=None) if apart else variable

    statics, framewise = (
        [placed(each) for each in network.variables if each.static == static]
        for static in (True, False)
    )
    variables = [*statics, joint.chain(values), *framewise]
    flat = Network(f"{network.name}, flat", variables, network.inputs)
    flat.check()
    if values is None:
        return flat
    kept = {name: each for name, each in values.items() if name not in changed}
    kept |= {each.name: joint.repeated(each, values[each.name]) for each in widened}
    return Model(flat, kept | {joint.name: joint.table(values)})


def _members(network: Network) -> list[Discrete]:
    framewise = [e for e in network.variables if isinstance(e, Discrete) and not e.static]
    names = {each.name for each in framewise if each.has_lag}
    names |= {parent.name for each in framewise for parent in each.parents if parent.lagged}
    for each in reversed(framewise):
        if each.name in names:
            names |= {parent.name for parent in each.parents}
    return [each for each in framewise if each.name in names]


class _Joint:
    """The chain on the members' joint states. Its table is (*static parents, from, to)."""

    def __init__(self, network: Network, members: Sequence[Discrete]) -> None:
        self._network, self._members = network, members
        self.name = "State"
        while self.name in network or self.name in (each.name for each in network.inputs):
            self.name += "'"
        above = {parent.name for each in members for parent in each.parents}
        statics = [Parent(e.name) for e in network.variables if e.static and e.name in above]
        self._parents = (*statics, Parent(self.name, lagged=True))
        self._inputs = tuple(dict.fromkeys(name for each in members for name in each.inputs))
        self._end = _joint_end(members)
        _check_inputs(network, members, self._end)
        sizes = [each.size for each in members]
        self._size = size = math.prod(sizes)
        self._shape = (*(network.shape(each.name)[-1] for each in statics), size, size)
        if size > MAX_JOINT_STATES or math.prod(self._shape) > MAX_PARAMETERS:
            raise ModelError(
                f"{', '.join(repr(each.name) for each in members)} have {size:,} joint states, and "
                f"{math.prod(self._shape):,} moves; the limits of a flat HMM are "
                f"{MAX_JOINT_STATES:,} and {MAX_PARAMETERS:,}"
            )
        states = np.unravel_index(np.arange(size), sizes)
        self._states = {each.name: own for each, own in zip(members, states, strict=True)}
        *outer, before, after = np.indices(self._shape, sparse=True)
        self._index: dict[Parent, Ints] = dict(zip(statics, outer, strict=True))
        for name, own in self._states.items():
            self._index |= {Parent(name, lagged=True): own[before], Parent(name): own[after]}

    def chain(self, values: Mapping[str, Any] | None) -> Discrete:
        members = self._members
        declared = all(each.initial is not None and not each.stationary for each in members)
        return Discrete(
            self.name,
            self._size,
            parents=self._parents,
            topology=self._topology(values),
            initial=self.table({each.name: each.initial for each in members}) if declared else None,
            frozen=declared and all(each.frozen for each in members),
            # A row gets as many imagined moves as the members' best smoothed row.
            pseudo_count=max(each.pseudo_count * each.size for each in members) / self._size,
            inputs=self._inputs,
        )

    def _topology(self, values: Mapping[str, Any] | None) -> Topology:
        first, *others = self._members
        if first.topology and not others:
            return first.topology
        cells = CellMap(self._network).tables
        moves, start = np.ones(self._shape, bool), np.ones(self._shape, bool)
        for each in self._members:
            moves &= self._spread(each, cells[each.name].probabilities) != ZERO
            start &= self._spread(each, cells[each.name].start) != ZERO
        mask = moves.reshape(-1, self._size, self._size).max(axis=0)
        starts = start.reshape(-1, self._size).max(axis=0)
        if not (mask.all() and starts.all()):
            return Topology("allowed", self._end, mask=mask, start=starts)
        # With a move of probability 0, a product of chains may have several stationary laws.
        stationary = all(each.stationary for each in self._members) and (
            values is None or bool(self.table(values).probabilities.all())
        )
        return Topology("ergodic", self._end, stationary=stationary)

    def _spread(self, member: Discrete, part: Any, lags: bool = True) -> Any:
        """(*a member's parents, its states, ...) so that it broadcasts over the joint table."""
        family = [*member.parents, Parent(member.name)]
        return part[tuple(self._index[axis] for axis in family if lags or not axis.lagged)]

    def table(self, values: Mapping[str, Any]) -> Table:
        """The product of the members' tables. A product of softmaxes adds their coefficients."""
        moves, start, exits = np.ones(self._shape), np.ones(self._shape), None
        widths = {each.name: each.dimension for each in self._network.inputs}
        columns = [(name, i) for name in self._inputs for i in range(widths[name])]
        slopes = np.zeros((*self._shape, len(columns)))
        for each in self._members:
            table = values[each.name]
            moves *= self._spread(each, table.probabilities)
            first = table.probabilities if table.start is None else table.start
            start *= self._spread(each, first, lags=False)
            if table.end is not None:
                own = table.end[tuple(self._index[axis] for axis in each.parents)]
                exits = np.broadcast_to(own, self._shape)[..., 0]
            if each.inputs:
                places = [columns.index((n, i)) for n in each.inputs for i in range(widths[n])]
                slopes[..., places] += self._spread(each, table.coefficients)
        return Table(moves, start[..., 0, :], exits, slopes if columns else None)

    def child(self, member: Discrete) -> Discrete:
        copy = Table(np.eye(member.size)[self._states[member.name]])
        parents = (Parent(self.name),)
        return Discrete(member.name, member.size, member.labels, parents, initial=copy, frozen=True)

    def widens(self, variable: Variable) -> bool:
        """Whether it is an output of the members that can have values for every joint state."""
        learned = not variable.frozen and (
            isinstance(variable, Discrete) or variable.family.movable
        )
        below = any(axis.name in self._states for axis in variable.axes)
        return learned and below and variable.name not in self._states

    def widened(self, variable: Variable) -> Variable:
        """With the joint state in place of its parents among the members."""
        options = variable if isinstance(variable, Discrete) else variable.family
        free = self._joined([a for i, a in enumerate(variable.axes) if i not in options.tied_axes])
        axes = self._joined(variable.axes)
        tied = tuple(i for i, axis in enumerate(axes) if axis not in free)
        initial = None if variable.initial is None else self.repeated(variable, variable.initial)
        parents = self._joined(variable.parents)
        variable = replace(variable, parents=parents, initial=initial, same_as=None)
        if isinstance(variable, Discrete):
            return replace(variable, tied_axes=tied)
        if variable.family.tied_axes:
            return replace(variable, family=replace(variable.family, tied_axes=tied))  # type: ignore[type-var]
        return variable

    def repeated(self, variable: Variable, values: Any) -> Any:
        """A variable's table or distribution, for each joint state."""
        axes = self._joined(variable.axes)
        sizes = [
            self._size if a.name == self.name else self._network.shape(a.name)[-1] for a in axes
        ]
        grid = {axis.name: each for axis, each in zip(axes, np.indices(sizes), strict=True)}
        grid |= {name: own[grid[self.name]] for name, own in self._states.items()}
        index = tuple(grid[axis.name] for axis in variable.axes)
        parts = vars(values) if isinstance(variable, Discrete) else variable.family.named(values)
        return type(values)(**{n: part[index] for n, part in parts.items() if part is not None})

    def _joined(self, parents: Sequence[Parent]) -> tuple[Parent, ...]:
        joined = (Parent(self.name) if each.name in self._states else each for each in parents)
        return tuple(dict.fromkeys(joined))


def _joint_end(members: Sequence[Discrete]) -> End:
    """One chain can end in its one last state, or by one set of exits."""
    exits = [each for each in members if each.end == "learned"]
    moving = [each for each in members if each.size > 1]
    last = [each for each in moving if each.end == "last"]
    if exits and (others := [each for each in exits + last if each is not exits[0]]):
        refuse(exits[0].name, f"one chain cannot have its exits and the end of {others[0].name!r}")
    if last and (others := [each for each in moving if each.end != "last"]):
        refuse(
            last[0].name,
            f"one chain cannot end in its last state and in any state of {others[0].name!r}",
        )
    return "learned" if exits else "last" if last else "any"


def _check_inputs(network: Network, members: Sequence[Discrete], end: End) -> None:
    """A row stays a softmax only if each member's divisor is fixed by the frame before."""
    for each in (each for each in members if each.inputs):
        problem = f"one chain cannot express its input {each.inputs[0]!r}"
        for parent in each.parents:
            if not (parent.lagged or network[parent.name].static):
                refuse(each.name, f"{problem} beside its parent {parent.name!r} in the same frame")
        if not each.has_lag:
            refuse(each.name, f"{problem}, on which even its first frame depends")
        if end == "learned":
            refuse(each.name, f"{problem} together with exits")
