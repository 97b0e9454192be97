"""Variable elimination: its order, its program, and its kernels on tiles of logs.

It serves both a slice, where a column is a frame, and the static variables, where it is a sequence.
Every scope follows one order, with the variable to go next last; so nothing is ever transposed.
Both passes work in place. What is kept lies in the rows (lanes, states) of the last clique.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import exp_finite, log_positive
from facepgm.compute.simd import (
    WIDTH,
    Vector,
    if_above,
    item,
    load,
    maximum,
    scratch,
    splat,
    store,
    total_of,
)
from facepgm.graph.variables import Parent

Scope: TypeAlias = tuple[Parent, ...]

# Smaller posteriors count as 0, so that no product runs on slow subnormal numbers.
NEGLIGIBLE = 1e-290
# Odds and beliefs below this are held as logs.
TINY = 1e-250
LOG_TINY = math.log(TINY)
# Stands for a log of -inf that is to be subtracted from another.
LOWEST = -1e308

# The columns of a `Program`'s steps, and those of its links and its constants.
FIRST_ROW, END_ROW, LAST_SIZE, FRESH, FIRST_LINK, END_LINK = range(6)
CLIQUE_ROW, FACTOR_ROW, CELL = 0, 1, 1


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


class Source(NamedTuple):
    """Where a factor's logs lie, (lanes, *scope): in rows of tiles or, if constant, in cells."""

    places: Ints
    constant: bool = False


class Program(NamedTuple):
    """A clique is a run of rows: those of one of its factors where that fits, or else fresh ones.

    steps:     (steps, [FIRST_ROW, END_ROW, LAST_SIZE, FRESH, FIRST_LINK, END_LINK]): the clique's
               rows, the size of the axis that goes, whether the rows start empty, and its links
    results:   (steps - 1,) the first row of each step's result
    links:     (links, [CLIQUE_ROW, FACTOR_ROW]) for the other factors
    constants: (constants, [CLIQUE_ROW, CELL])
    """

    steps: Ints
    results: Ints
    links: Ints
    constants: Ints


def assemble(
    schedule: Schedule, sources: Sequence[Source], lanes: int, rows: int
) -> tuple[Program, int]:
    """The program for factors that fill this many rows, and the rows that it needs in all."""
    factors, steps, results = list(sources), [], []
    links, constants = [np.empty((0, 2), np.intp)], [np.empty((0, 2), np.intp)]
    link_count = 0
    for step in schedule.steps:
        shape = (lanes, *step.shape)
        count, others = math.prod(shape), dict(step.inputs)
        host = next((each for each in others if _is_run(factors[each], count)), None)
        if host is None:
            first, rows = rows, rows + count
        else:
            first = int(factors[host].places.flat[0])
            del others[host]
        first_link, clique = link_count, np.arange(first, first + count).reshape(shape)
        for factor, scope in others.items():
            places, constant = factors[factor]
            pairs = np.empty((*shape, 2), np.intp)
            pairs[..., CLIQUE_ROW] = clique
            axes = (slice(None) if axis in scope else None for axis in step.scope)
            pairs[..., CELL if constant else FACTOR_ROW] = places[:, *axes]
            (constants if constant else links).append(pairs.reshape(-1, 2))
            link_count += 0 if constant else count
        steps.append((first, first + count, shape[-1], host is None, first_link, link_count))
        if step is not schedule.steps[-1]:
            results.append(rows)
            rows += count // shape[-1]
            factors.append(Source(np.arange(results[-1], rows).reshape(shape[:-1])))
    arrays = np.array(steps, np.intp), np.array(results, np.intp)
    return Program(*arrays, np.concatenate(links), np.concatenate(constants)), rows


def _is_run(source: Source, count: int) -> bool:
    places = source.places.ravel()
    return not source.constant and len(places) == count and bool((np.diff(places) == 1).all())


@inlined
def belief_of(log: Vector) -> Vector:
    return if_above(log, LOG_TINY, exp_finite(log), log)


@inlined
def _add_row(tiles: Floats, tile: int, target: int, source: int) -> None:
    store(tiles, (tile, target), load(tiles, (tile, target)) + load(tiles, (tile, source)))


@kernel
def eliminate(
    steps: Ints,
    results: Ints,
    links: Ints,
    constants: Ints,
    logs: Floats,
    tiles: Floats,
    best: bool,
    as_odds: bool,
    peaks: Floats,
) -> None:
    """Leave in the last clique the logs that remain, less their largest; with `best`, maximise.

    `peaks` (lanes, padded columns) gets that largest. Each other clique is left holding its odds,
    exp(log - peak). With `as_odds` the last is too, except that those below TINY stay logs.
    """
    offsets = np.zeros(tiles.shape[1])
    for k in range(len(constants)):
        offsets[constants[k, CLIQUE_ROW]] += logs[constants[k, CELL]]
    lanes = len(peaks)
    for tile in range(len(tiles)):
        for step in range(len(steps)):
            first, end, size = steps[step, FIRST_ROW], steps[step, END_ROW], steps[step, LAST_SIZE]
            for row in range(first, end if steps[step, FRESH] else first):
                store(tiles, (tile, row), splat(0.0))
            for link in range(steps[step, FIRST_LINK], steps[step, END_LINK]):
                _add_row(
                    tiles, tile, item(links, (link, CLIQUE_ROW)), item(links, (link, FACTOR_ROW))
                )
            if step == len(results):
                break
            result = results[step]
            while first < end and size == 1:  # As the next loop, without an exp or a log.
                store(tiles, (tile, result), load(tiles, (tile, first)) + item(offsets, (first,)))
                store(tiles, (tile, first), splat(1.0))
                first, result = first + 1, result + 1
            while first < end:
                peak, total = splat(-np.inf), splat(0.0)
                for row in range(first, first + size):
                    peak = maximum(peak, load(tiles, (tile, row)) + item(offsets, (row,)))
                for row in range(first, first + size):
                    odds = exp_finite(load(tiles, (tile, row)) + item(offsets, (row,)) - peak)
                    total += store(tiles, (tile, row), odds)
                store(
                    tiles,
                    (tile, result),
                    peak if best else peak + log_positive(maximum(total, 1.0)),
                )
                first, result = first + size, result + 1

        first, states = steps[-1, FIRST_ROW], (steps[-1, END_ROW] - steps[-1, FIRST_ROW]) // lanes
        for lane in range(lanes):
            peak = splat(-np.inf)
            for row in range(first, first + states):
                peak = maximum(peak, load(tiles, (tile, row)) + item(offsets, (row,)))
            peak = maximum(store(peaks, (lane, tile * WIDTH), peak), LOWEST)
            for row in range(first, first + states):
                log = load(tiles, (tile, row)) + item(offsets, (row,)) - peak
                store(tiles, (tile, row), belief_of(log) if as_odds else log)
            first += states


@kernel
def distribute(
    steps: Ints,
    results: Ints,
    links: Ints,
    constants: Ints,
    tiles: Floats,
    counts: Floats,
) -> None:
    """From the posterior in the last clique, leave each factor's rows holding their posterior.

    The posteriors of constants, summed over columns, are added to `counts`.
    """
    tallies = scratch(tiles.shape[1] * WIDTH)
    for tile in range(len(tiles)):
        for link in range(len(links)):
            store(tiles, (tile, item(links, (link, FACTOR_ROW))), splat(0.0))
        for step in range(len(steps) - 1, -1, -1):
            first, end, size = steps[step, FIRST_ROW], steps[step, END_ROW], steps[step, LAST_SIZE]
            result = results[step] if step < len(results) else -1
            while first < end and result >= 0:
                total = splat(0.0)
                for row in range(first, first + size):
                    total += load(tiles, (tile, row))
                scale = load(tiles, (tile, result)) / maximum(total, 1.0)
                for row in range(first, first + size):
                    share = load(tiles, (tile, row)) * scale
                    store(tiles, (tile, row), if_above(share, NEGLIGIBLE, share, 0.0))
                first, result = first + size, result + 1
            for row in range(steps[step, FIRST_ROW], end if len(constants) else 0):
                store(
                    tallies,
                    (row * WIDTH,),
                    load(tallies, (row * WIDTH,)) + load(tiles, (tile, row)),
                )
            for link in range(steps[step, FIRST_LINK], steps[step, END_LINK]):
                _add_row(
                    tiles, tile, item(links, (link, FACTOR_ROW)), item(links, (link, CLIQUE_ROW))
                )
    for k in range(len(constants)):
        counts[constants[k, CELL]] += total_of(load(tallies, (constants[k, CLIQUE_ROW] * WIDTH,)))
