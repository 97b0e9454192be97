"""The order in which variable elimination sums out a set of factors.

Every scope follows one order, in which the variable to go next stands last; so nothing is ever
transposed.
"""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

from facepgm.graph.variables import Parent

Scope: TypeAlias = tuple[Parent, ...]


class Step(NamedTuple):
    """Joins factors into a clique. Its result is the next factor, after those that were given."""

    scope: Scope
    shape: tuple[int, ...]
    inputs: dict[int, Scope]


class Schedule:
    """Each step sums out its last axis, but the last step only joins what is `kept`."""

    def __init__(self, scopes: Iterable[Iterable[Parent]], kept: Scope, sizes: Mapping[str, int]):
        members = [list(scope) for scope in scopes]
        order = _cheapest_first(members, kept, sizes)
        rank = {axis: place for place, axis in enumerate([*kept, *reversed(order)])}
        self.scopes: list[Scope] = [tuple(sorted(scope, key=rank.__getitem__)) for scope in members]

        waiting = dict(enumerate(self.scopes))
        self.steps: list[Step] = []
        for axis in [*order, None]:
            taken = [i for i, scope in waiting.items() if axis is None or axis in scope]
            inputs = {factor: waiting.pop(factor) for factor in taken}
            joined = {each for scope in inputs.values() for each in scope}
            scope = kept if axis is None else tuple(sorted(joined, key=rank.__getitem__))
            waiting[len(members) + len(self.steps)] = scope[:-1]
            self.steps.append(Step(scope, tuple(sizes[each.name] for each in scope), inputs))


def _cheapest_first(
    scopes: list[list[Parent]], kept: Scope, sizes: Mapping[str, int]
) -> list[Parent]:
    neighbours: dict[Parent, set[Parent]] = {}
    for scope in scopes:
        for axis in scope:
            if axis not in kept:
                neighbours.setdefault(axis, set()).update(scope)
    order = []
    while neighbours:
        gone = min(neighbours, key=lambda axis: math.prod(sizes[n.name] for n in neighbours[axis]))
        clique = neighbours.pop(gone)
        for axis in clique & neighbours.keys():
            neighbours[axis] = (neighbours[axis] | clique) - {gone}
        order.append(gone)
    return order
