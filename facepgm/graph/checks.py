"""What makes a declaration invalid; every refusal names the variable."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from typing import NoReturn

from facepgm.distributions.protocol import Family, Node
from facepgm.errors import ModelError, suggestion
from facepgm.graph.variables import Continuous, Discrete, Input, Parent, Topology, Variable

MAX_STATES = 2**16
MAX_PARAMETERS = 2**24
MAX_PARENTS = 24


def refuse(name: str, problem: str) -> NoReturn:
    raise ModelError(f"{name!r}: {problem}")


@contextmanager
def about(name: str) -> Iterator[None]:
    """Give a family's refusal the name of its variable."""
    try:
        yield
    except ModelError as error:
        raise ModelError(f"{name!r}: {error}") from None


def check_declaration(
    variable: Variable | Input, earlier: Mapping[str, Variable], inputs: Mapping[str, Input]
) -> None:
    """All that can be known when a variable is added."""
    name = variable.name
    if not isinstance(name, str) or not name:
        refuse(name, "a variable's name must be a non-empty string")
    if name in earlier or name in inputs:
        refuse(name, "the network already has a variable of this name")
    if not isinstance(variable, Discrete) and not (
        isinstance(variable.dimension, Integral) and variable.dimension >= 1
    ):
        refuse(name, f"dimension must be a whole number from 1, not {variable.dimension!r}")
    if isinstance(variable, Input):
        return
    _check_inputs(variable, inputs)
    if len(variable.parents) > MAX_PARENTS:
        refuse(name, f"{len(variable.parents)} parents are past the limit of {MAX_PARENTS}")
    if len(set(variable.parents)) < len(variable.parents):
        refuse(name, "a parent is given twice")
    for parent in variable.parents:
        _check_parent(variable, parent, earlier)
    if isinstance(variable, Discrete):
        _check_discrete(variable)
    else:
        _check_continuous(variable)
    if variable.same_as is not None and variable.same_as not in earlier:
        refuse(name, f"same_as names no earlier variable: {variable.same_as!r}")


def _check_inputs(variable: Variable, inputs: Mapping[str, Input]) -> None:
    name = variable.name
    for parent in variable.parents:
        if parent.name in inputs:
            refuse(name, f"the input {parent.name!r} has no previous frame; shift its values")
    if len(set(variable.inputs)) < len(variable.inputs):
        refuse(name, "a parent is given twice")
    for each in variable.inputs:
        if each not in inputs:
            refuse(name, f"its input {each!r} is not declared before it")
        if variable.static and not inputs[each].static:
            refuse(name, f"a static variable cannot depend on the per-frame {each!r}")
        if isinstance(variable, Continuous) and not variable.family.takes_inputs:
            refuse(name, f"a {variable.family.title} variable cannot depend on the input {each!r}")
        if isinstance(variable, Discrete) and (variable.end == "learned" or variable.stationary):
            refuse(name, f"with the input {each!r} it can have no exits and no stationary start")


def _check_parent(variable: Variable, parent: Parent, earlier: Mapping[str, Variable]) -> None:
    name, source = variable.name, earlier.get(parent.name)
    if parent.lagged:
        if variable.static:
            refuse(name, "a static variable has no previous frame to depend on")
        if isinstance(variable, Continuous) and (parent.name != name or not variable.order):
            refuse(
                name,
                f"of lagged parents, only a Gaussian's own past is supported; to depend on the "
                f"previous {parent.name!r}, add a discrete variable that is given it",
            )
    elif source is None:
        hint = f" ({suggestion(parent.name, earlier)})" if earlier else ""
        refuse(
            name,
            f"its parent {parent.name!r} is not declared before it{hint}. A slice can hold no "
            f"cycle; for the frame before, write previous({parent.name!r})",
        )
    elif isinstance(source, Continuous):
        refuse(
            name,
            f"the continuous {parent.name!r} cannot be a parent in an exact network; "
            "if it is always observed, declare it with net.input",
        )
    elif variable.static and not source.static:
        refuse(name, f"a static variable cannot depend on the per-frame {parent.name!r}")


def _check_discrete(variable: Discrete) -> None:
    name, labels, topology = variable.name, variable.labels, variable.topology
    if not isinstance(variable.size, Integral) or not 1 <= variable.size <= MAX_STATES:
        refuse(name, f"states must be a list of names or a number from 1 to {MAX_STATES:,}")
    if labels and not (_of_one_kind(labels) and _distinct(labels)):
        refuse(name, f"state names must be distinct strings or whole numbers, not {list(labels)}")
    if variable.frozen not in (True, False):
        refuse(name, f"a table is frozen whole or not at all, not {variable.frozen!r}")
    if not _within(variable.pseudo_count, 0, math.inf):
        refuse(name, f"pseudo_count must be a number from 0, not {variable.pseudo_count!r}")
    if topology is None:
        return
    own_past = Parent(name, lagged=True)
    if not isinstance(topology, Topology):
        refuse(name, "topology must come from left_to_right(), ergodic(), cyclic() or allowed()")
    if own_past not in variable.parents:
        refuse(name, f"a topology needs previous({name!r}) among the parents")
    if variable.parents.index(own_past) in variable.tied_axes:
        refuse(name, "a table with a topology cannot be tied across its own past")
    if topology.mask is not None and len(topology.mask) != variable.size:
        refuse(name, f"its mask is for {len(topology.mask)} states, not {variable.size}")


def _check_continuous(variable: Continuous) -> None:
    name = variable.name
    if not _within(variable.weight, 0, math.inf):
        refuse(name, f"weight must be a number from 0, not {variable.weight!r}")
    if not isinstance(variable.family, Family):
        refuse(name, f"its family must be a Family, not {variable.family!r}")
    with about(name):
        variable.family.check(variable.initial)


def check_complete(variables: Mapping[str, Variable], inputs: Mapping[str, Input]) -> None:
    """What can be known only once every variable is declared."""
    if not variables:
        raise ModelError("the network has no variables")
    for name, variable in variables.items():
        for parent in variable.axes:
            source = variables.get(parent.name)
            if source is None:
                hint = suggestion(parent.name, variables)
                refuse(name, f"previous({parent.name!r}) names no variable: {hint}")
            if parent.lagged and (source.static or isinstance(source, Continuous)):
                refuse(name, f"previous({parent.name!r}) must be a per-frame discrete variable")
    for name, variable in variables.items():
        node = node_of(variable, variables, inputs)
        count = math.prod(node.shape) * (1 + node.inputs)
        if isinstance(variable, Continuous):
            count = variable.family.size(node)
        if count > MAX_PARAMETERS:
            refuse(name, f"{count:,} parameters are past the limit of {MAX_PARAMETERS:,}")
        if variable.same_as and _layout(variable, variables, inputs) != _layout(
            variables[variable.same_as], variables, inputs
        ):
            refuse(
                name, f"to share with {variable.same_as!r} it needs the same shape, lags and inputs"
            )
        if isinstance(variable, Discrete) and variable.end == "learned":
            for parent in variable.parents:
                if not (parent.lagged or variables[parent.name].static):
                    refuse(name, f"an exit cannot depend on {parent.name!r} after the last frame")
        if isinstance(variable, Discrete) and variable.stationary:
            others = [p.name for p in variable.parents if not variables[p.name].static]
            if others != [name] or variable.end == "learned":
                refuse(name, "a stationary start needs no exits, and no other per-frame parents")


def parameter_shape(variable: Variable, variables: Mapping[str, Variable]) -> tuple[int, ...]:
    """The sizes of the parents, then the variable's own size or dimension."""
    members = [*(variables[parent.name] for parent in variable.axes), variable]
    return tuple(each.size if isinstance(each, Discrete) else each.dimension for each in members)


def node_of(
    variable: Variable, variables: Mapping[str, Variable], inputs: Mapping[str, Input]
) -> Node:
    width = sum(inputs[name].dimension for name in variable.inputs)
    return Node(variable.name, parameter_shape(variable, variables), width)


def _layout(
    variable: Variable, variables: Mapping[str, Variable], inputs: Mapping[str, Input]
) -> object:
    past = [(parent.lagged, parent.name == variable.name) for parent in variable.parents]
    return node_of(variable, variables, inputs)[1:], past


def _of_one_kind(labels: Sequence[object]) -> bool:
    return set(map(type, labels)) in ({str}, {int}, {bool})


def _distinct(labels: Sequence[str]) -> bool:
    return len(set(labels)) == len(labels)


def _within(value: object, low: float, below: float) -> bool:
    return isinstance(value, Real) and low <= float(value) < below
