"""Variable elimination on many columns at once, and its reverse, which gives posteriors.

It serves both a slice (a column is a frame) and the static variables (a column is a sequence).
A factor is an array of logs (lanes, *scope, columns), or (lanes, *scope, 1) if it is the same in
every column. Every scope follows one order, in which the variable to go next stands last; so
nothing is ever transposed.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.graph.variables import Parent
from facepgm.inference.softmax import distribute, exponentiate

Scope: TypeAlias = tuple[Parent, ...]


class Input(NamedTuple):
    factor: int
    widen: tuple[slice | None, ...]  # indexes the factor so that it broadcasts to the step
    lacking: tuple[int, ...]  # the step's axes that the factor does not have


class Step(NamedTuple):
    scope: Scope
    shape: tuple[int, ...]
    inputs: list[Input]


class Schedule:
    """The order of elimination. Each step sums out its last axis, but the last joins `kept`."""

    def __init__(self, scopes: Iterable[Iterable[Parent]], kept: Scope, sizes: Mapping[str, int]):
        members = [list(scope) for scope in scopes]
        order = _cheapest_first(members, kept, sizes)
        rank = {axis: place for place, axis in enumerate([*kept, *reversed(order)])}
        self.scopes: list[Scope] = [tuple(sorted(scope, key=rank.__getitem__)) for scope in members]

        waiting = dict(enumerate(self.scopes))
        self.steps: list[Step] = []
        for axis in [*order, None]:
            taken = {i: scope for i, scope in waiting.items() if axis is None or axis in scope}
            joined = {each for scope in taken.values() for each in scope}
            scope = kept if axis is None else tuple(sorted(joined, key=rank.__getitem__))
            inputs = [_input(factor, waiting.pop(factor), scope) for factor in taken]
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


def _input(factor: int, scope: Scope, joint: Scope) -> Input:
    widen = (slice(None), *(slice(None) if axis in scope else None for axis in joint))
    return Input(factor, widen, tuple(i for i, index in enumerate(widen) if index is None))


class Elimination:
    """One run of a schedule. It takes over the factors, and overwrites them.

    `result` is the logs (lanes, *kept, columns) that remain.
    """

    def __init__(
        self,
        schedule: Schedule,
        factors: list[Floats],
        lanes: int,
        columns: int,
        best: bool = False,
    ) -> None:
        self._schedule = schedule
        self._cliques: list[tuple[Floats, Floats]] = []
        self._widths = [factor.shape[-1] for factor in factors]
        for step in schedule.steps[:-1]:
            parts = [factors[each.factor][each.widen] for each in step.inputs]
            width = max(part.shape[-1] for part in parts)
            offsets = np.zeros((lanes, *step.shape, 1))
            for part in parts:
                if part.shape[-1] < width:
                    offsets += part
            wide = [part for part in parts if part.shape[-1] == width]
            clique = _sum(wide, (lanes, *step.shape, width))
            size = step.shape[-1]
            message, totals = exponentiate(
                clique.reshape(-1, size, width), offsets.reshape(-1, size)
            )
            if not best:
                message += np.log(totals)
            self._cliques.append((clique, totals))
            self._widths.append(width)
            factors.append(message.reshape(lanes, *step.shape[:-1], width))
        last = schedule.steps[-1]
        parts = [factors[each.factor][each.widen] for each in last.inputs]
        self.result = _sum(parts, (lanes, *last.shape, columns))

    def posteriors(self, kept: Floats) -> list[Floats]:
        """From the posterior of what was kept, that of each factor's scope, in the factor's shape.

        A factor that is the same in every column gets its sum over columns. Call this once.
        """
        steps = self._schedule.steps
        found: dict[int, Floats] = {}
        self._share(steps[-1], kept, None, found)
        first_message = len(self._schedule.scopes)
        for place in range(len(steps) - 2, -1, -1):
            clique, totals = self._cliques[place]
            above = np.ascontiguousarray(found.pop(first_message + place)).reshape(totals.shape)
            counts = distribute(clique.reshape(len(totals), -1, totals.shape[1]), totals, above)
            self._share(steps[place], clique, counts.reshape(*clique.shape[:-1], 1), found)
        return [found[factor] for factor in range(first_message)]

    def _share(
        self, step: Step, joint: Floats, counts: Floats | None, found: dict[int, Floats]
    ) -> None:
        for factor, _, lacking in step.inputs:
            source = joint
            if self._widths[factor] < joint.shape[-1]:
                source = counts = joint.sum(axis=-1, keepdims=True) if counts is None else counts
            found[factor] = source.sum(axis=lacking) if lacking else source

    def choose(
        self, lane: Ints, kept: Mapping[Parent, Ints], rng: np.random.Generator | None
    ) -> dict[Parent, Ints]:
        """Given each column's lane and kept states, draw the rest, or take the best without `rng`."""
        chosen, columns = dict(kept), np.arange(len(lane))
        for step, (clique, _) in zip(
            self._schedule.steps[-2::-1], self._cliques[::-1], strict=True
        ):
            above = [chosen[axis] for axis in step.scope[:-1]]
            odds = np.moveaxis(clique, -1, -2)[(lane, *above, columns % clique.shape[-1])]
            chosen[step.scope[-1]] = odds.argmax(axis=1) if rng is None else draw(odds, rng)
        return chosen


def draw(odds: Floats, rng: np.random.Generator) -> Ints:
    """One state from each row of (rows, states) unnormalised probabilities."""
    running = odds.cumsum(axis=1)
    states: Ints = (running > rng.random((len(odds), 1)) * running[:, -1:]).argmax(axis=1)
    return states


def _sum(parts: Sequence[Floats], shape: tuple[int, ...]) -> Floats:
    """The sum as a C-ordered array of this shape, in the memory of a part if one has it."""
    if not parts:
        return np.zeros(shape)
    *small, largest = sorted(parts, key=np.size) if len(parts) > 1 else parts
    if largest.shape != shape or not largest.flags.c_contiguous:
        largest = np.array(np.broadcast_to(largest, shape), order="C")
    if small:
        largest += reduce(np.add, small)
    return largest
