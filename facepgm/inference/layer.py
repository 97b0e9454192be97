"""The factors of a slice, or of the static variables, bound to columns of data."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.simd import WIDTH
from facepgm.compute.threads import Result, in_parallel
from facepgm.compute.tiles import Span, padded
from facepgm.compute.workspace import working_array
from facepgm.graph.checks import about
from facepgm.graph.variables import Continuous, Parent
from facepgm.inference.batch import Columns, inputs_in, with_inputs
from facepgm.inference.driven import DrivenRows
from facepgm.inference.elimination import FIRST_ROW, distribute, eliminate
from facepgm.inference.layout import RowLayout
from facepgm.inference.lookups import Evidence, Lookup, look_up, marginal, tally
from facepgm.inference.parameters import Parameters

SHARED_FROM, PIECES = 600_000, 8


@dataclass
class Statistics:
    """Expected counts of every cell, and the statistics of emissions and driven tables."""

    counts: Floats
    sums: dict[str, Any] = field(default_factory=dict)

    def count(self, cells: Ints, posterior: Floats) -> None:
        self.counts += np.bincount(cells.ravel(), posterior.ravel(), len(self.counts))

    def add_sums(self, name: str, sums: Any) -> None:
        self.sums[name] = self.sums[name] + sums if name in self.sums else sums

    def add(self, other: "Statistics") -> None:
        self.counts += other.counts
        for name, sums in other.sums.items():
            self.add_sums(name, sums)


class Layer:
    """Its methods take tiles through their life: fill, eliminate, distribute, then read.

    `first` marks the columns that are first frames.
    """

    def __init__(
        self, layout: RowLayout, columns: Columns, width: int, first: Bools | bool = False
    ):
        self.layout, self.columns, self.width = layout, columns, width
        self._prepared: dict[str, Any] = {}
        self._offsets = {each: each.offsets(columns, width, first) for each in layout.lookups}
        tables = (each for each in layout.lookups if not isinstance(each, Evidence))
        self._driven = [self._driven_rows(each) for each in tables if each.variable.inputs]

    def _driven_rows(self, lookup: Lookup) -> tuple[Lookup, str, DrivenRows]:
        variable = lookup.variable
        table = self.layout.cells.driven[owner := variable.same_as or variable.name]
        inputs = inputs_in(variable, self.columns, self.width)
        places = lookup.cells, lookup.rows, lookup.first, self._offsets[lookup]
        return lookup, owner, DrivenRows(table, inputs, *places)

    def _values(self, variable: Continuous) -> Floats:
        column = self.columns[variable.name]
        if not variable.inputs:
            return column
        return with_inputs(variable, column, inputs_in(variable, self.columns, self.width))

    def _data(self, parameters: Parameters, variable: Continuous) -> Any:
        if variable.name not in self._prepared:
            values = self._values(variable)
            self._prepared[variable.name] = parameters.emission(variable).prepare(values)
        return self._prepared[variable.name]

    def _span(self, tiles: Floats, first: int, last: int) -> Span:
        return Span(tiles, first, last, self.width)

    def fill(self, parameters: Parameters) -> Floats:
        """Tiles that hold the logs of every factor; incoming ones are left for the caller."""
        tiles = working_array(padded(self.width) // WIDTH, self.layout.rows, WIDTH)
        self._fill(parameters, tiles)
        return tiles

    def _fill(self, parameters: Parameters, tiles: Floats) -> None:
        layout = self.layout
        for each, offsets in self._offsets.items():
            look_up(each.cells, each.rows, each.first, offsets, parameters.logs, tiles)
        for _, owner, driven in self._driven:
            driven.fill(parameters.logs, parameters.slopes[owner], tiles)
        for variable, configurations, first, last in layout.densities:
            data, out = self._data(parameters, variable), self._span(tiles, first, last)
            parameters.emission(variable).log_density(data, configurations, out)
            if variable.weight != 1:
                out.view[...] *= variable.weight

    def eliminate(
        self, parameters: Parameters, tiles: Floats, *, best: bool = False, as_odds: bool = False
    ) -> Floats:
        """Returns the peaks (lanes, padded columns) of what remains in the layout's kept rows."""
        peaks = np.empty((self.layout.lane_count, len(tiles) * WIDTH))
        self._eliminate(parameters.logs, tiles, best, as_odds, peaks)
        return peaks

    def _eliminate(
        self, logs: Floats, tiles: Floats, best: bool, odds: bool, peaks: Floats
    ) -> None:
        eliminate(*self.layout.program, logs, tiles, best, odds, peaks)

    def distribute(self, tiles: Floats) -> Floats:
        """From the posterior in the kept rows, that of every factor; returns constants' counts."""
        counts = np.zeros(self.layout.cells.count)
        distribute(*self.layout.program, tiles, counts)
        return counts

    def statistics(self, parameters: Parameters, tiles: Floats) -> Statistics:
        """Distribute, and sum what learning needs."""
        layout, found = self.layout, Statistics(self.distribute(tiles))
        for each, offsets in self._offsets.items():
            if not isinstance(each, Evidence):
                tally(each.cells, each.rows, each.first, offsets, tiles, found.counts)
        for lookup, owner, driven in self._driven:
            if not lookup.variable.frozen:
                found.add_sums(owner, driven.counts(tiles))
        for variable, configurations, first, last in layout.densities:
            if not variable.frozen:
                data, weights = self._data(parameters, variable), self._span(tiles, first, last)
                sums = parameters.emission(variable).statistics(data, configurations, weights)
                found.add_sums(variable.same_as or variable.name, sums * variable.weight)
        return found

    def marginals(self, tiles: Floats) -> dict[str, Floats]:
        """(columns, states) for each variable with an evidence factor, once distributed."""
        found = {}
        for each in self.layout.lookups:
            if isinstance(each, Evidence):
                found[each.variable.name] = np.empty((self.width, each.variable.size))
                marginal(tiles, each.first, each.last, found[each.variable.name])
        return found

    def means(
        self, parameters: Parameters, tiles: Floats, names: Collection[str]
    ) -> dict[str, Floats]:
        """(columns, d): the mean that its parents' posterior gives each of these variables."""
        found = {}
        for variable, configurations, first, last in self.layout.densities:
            if variable.name in names:
                regressors = self._values(variable)[:, : -variable.dimension]
                with about(variable.name):
                    rows = variable.family.means(
                        parameters.emission(variable).distribution, regressors
                    )
                weights = self._span(tiles, first, last).read()
                found[variable.name] = np.einsum("rt,rdt->td", weights, rows[configurations])
        return found

    def choose(
        self, tiles: Floats, lanes: Ints, kept: dict[Parent, Ints], rng: np.random.Generator | None
    ) -> dict[Parent, Ints]:
        """Once eliminated: given each column's lane and kept states, draw or take the best rest."""
        chosen = dict(kept)
        tile, place = np.divmod(np.arange(self.width)[:, None], WIDTH)
        firsts = self.layout.program.steps[:, FIRST_ROW]
        steps = zip(self.layout.plan.schedule.steps, firsts, strict=True)
        for step, first in list(steps)[-2::-1]:
            above: Any = (lanes, *(chosen[axis] for axis in step.scope[:-1]), 0)
            rows = first + np.ravel_multi_index(above, self.layout.shape(step.scope))
            odds = tiles[tile, rows[:, None] + np.arange(step.shape[-1]), place]
            chosen[step.scope[-1]] = odds.argmax(axis=1) if rng is None else draw(odds, rng)
        return chosen


class LongLayer(Layer):
    """One long sequence is one block, so threads share its tiles, in pieces. It has one lane."""

    def __init__(self, layout: RowLayout, columns: Columns, width: int, first: Bools) -> None:
        self.layout, self.columns, self.width = layout, columns, width
        size = padded(-(-width // PIECES))
        self._pieces = []
        for begin in range(0, width, size):
            some = slice(begin, begin + size)
            own = {name: column[some] for name, column in columns.items()}
            piece = Layer(layout, own, len(first[some]), first[some])
            self._pieces.append((piece, slice(begin // WIDTH, (begin + size) // WIDTH)))

    def _each(self, work: Callable[[Layer, slice], Result]) -> list[Result]:
        return in_parallel(lambda piece: work(*piece), self._pieces)

    def _fill(self, parameters: Parameters, tiles: Floats) -> None:
        self._each(lambda piece, some: piece._fill(parameters, tiles[some]))

    def _eliminate(
        self, logs: Floats, tiles: Floats, best: bool, odds: bool, peaks: Floats
    ) -> None:
        def work(piece: Layer, some: slice) -> None:
            own = peaks[:, some.start * WIDTH : some.stop * WIDTH]
            piece._eliminate(logs, tiles[some], best, odds, own)

        self._each(work)

    def distribute(self, tiles: Floats) -> Floats:
        return reduce(np.add, self._each(lambda piece, some: piece.distribute(tiles[some])))

    def statistics(self, parameters: Parameters, tiles: Floats) -> Statistics:
        total, *others = self._each(lambda piece, some: piece.statistics(parameters, tiles[some]))
        for each in others:
            total.add(each)
        return total


def layer_of(layout: RowLayout, columns: Columns, first: Bools) -> Layer:
    """For frames, of which `first` marks those that begin a sequence."""
    long = len(first) * layout.rows >= SHARED_FROM and layout.lane_count == 1
    return (LongLayer if long else Layer)(layout, columns, len(first), first)


def draw(odds: Floats, rng: np.random.Generator) -> Ints:
    """One state from each row of (rows, states) unnormalised probabilities."""
    running = odds.cumsum(axis=1)
    states: Ints = (running > rng.random((len(odds), 1)) * running[:, -1:]).argmax(axis=1)
    return states
