"""Tables that inputs drive: each row is a softmax, frame by frame.

Every cell of such a table has a slope on each input, so ties and topologies hold as they are.
Kernels see its rows padded to one length, and a cell's place among those is its slot.
"""

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import exp_finite, log_positive
from facepgm.compute.products import RUN, accumulate, run_of
from facepgm.compute.simd import (
    WIDTH,
    aligned,
    item,
    load,
    maximum,
    splat,
    store,
    total_of,
    vectors,
)
from facepgm.compute.tiles import same_offset
from facepgm.distributions.frames import Piece, WeightedFrames
from facepgm.distributions.regression import Design, ascended, pairs, predicted


class Driven:
    """A table's cells, where each of its rows begins among them, and its number of inputs."""

    def __init__(self, cells: slice, rows: Ints, inputs: int) -> None:
        self.cells, self.inputs = cells, inputs
        sizes = np.diff(rows, append=cells.stop - cells.start)
        self.used: Bools = np.arange(sizes.max()) < sizes[:, None]
        self.slots: Ints = np.flatnonzero(self.used)

    def coefficients(self, logs: Floats, slopes: Floats) -> Floats:
        """(rows, states, [intercept, slopes]), from all cells' logs and these cells' slopes."""
        both = np.zeros((*self.used.shape, 1 + self.inputs))
        both[..., 0] = -np.inf
        both[self.used, 0], both[self.used, 1:] = logs[self.cells], slopes
        return both

    def fitted(
        self, logs: Floats, slopes: Floats, counts: WeightedFrames, imagined: Floats
    ) -> tuple[Floats, Floats]:
        """These cells' values and slopes after a Newton step on expected counts.

        imagined: (cells,) pseudo-counts, as one more frame whose inputs are 0
        """
        if imagined.any():
            weights, design = (
                np.zeros((1, self.used.size, WIDTH)),
                Design(np.zeros((1, self.inputs))),
            )
            weights[0, self.slots, 0] = imagined
            counts += WeightedFrames((Piece(design, np.arange(self.used.size), weights),))

        def derivatives(trial: Floats, units: Floats, wanted: Bools) -> Floats:
            return counts.total(
                lambda e: _derivatives(e.data.tiles, trial, units, wanted, e.weights)
            )

        designs = [each.data for each in counts.pieces]
        both = ascended(self.coefficients(logs, slopes), designs, derivatives)
        odds = np.exp(both[..., 0] - both[..., :1].max(axis=1))
        return (odds / odds.sum(axis=1, keepdims=True))[self.used], both[self.used, 1:]


class DrivenRows:
    """A driven table in the tiles of a block. The rest is as for `lookups.look_up`."""

    def __init__(
        self, table: Driven, inputs: Floats, cells: Ints, rows: Ints, first: int, offsets: Ints
    ) -> None:
        self._table, self._design = table, Design(inputs)
        own = (cells >= table.cells.start) & (cells < table.cells.stop)
        slots = np.where(own, table.slots.take(cells - table.cells.start, mode="clip"), -1)
        self._places = slots, rows, first, offsets

    def fill(self, logs: Floats, slopes: Floats, tiles: Floats) -> None:
        """Replace the logs of the entries that the inputs drive."""
        _fill(self._design.tiles, self._table.coefficients(logs, slopes), *self._places, tiles)

    def counts(self, tiles: Floats) -> WeightedFrames:
        """Each slot's posterior in each frame."""
        counts = aligned(len(tiles), self._table.used.size, WIDTH)
        _count(*self._places, tiles, counts)
        return WeightedFrames((Piece(self._design, np.arange(counts.shape[1]), counts),))


@kernel
def _softmax(coefficients: Floats, row: int, inputs: Floats, logs: Floats, chances: Floats) -> None:
    """For a run of tiles, fill a row's slots of `logs`, and `chances` (RUN, states + 2, WIDTH).

    Every inner loop is over the tiles, so that no step waits for the one before.
    """
    states, tiles = coefficients.shape[1], range(len(inputs))
    first, peak, total = row * states, states, states + 1
    for tile in tiles:
        store(chances, (tile, peak), splat(-np.inf))
        store(chances, (tile, total), splat(0.0))
    for j in range(states):
        for tile in tiles:
            log = store(logs, (tile, first + j), predicted(coefficients, row, j, inputs, tile))
            store(chances, (tile, peak), maximum(load(chances, (tile, peak)), log))
    for j in range(states):
        for tile in tiles:
            log = load(logs, (tile, first + j)) - load(chances, (tile, peak))
            odds = store(chances, (tile, j), exp_finite(store(logs, (tile, first + j), log)))
            store(chances, (tile, total), load(chances, (tile, total)) + odds)
    for tile in tiles:
        store(chances, (tile, peak), log_positive(load(chances, (tile, total))))
        store(chances, (tile, total), 1.0 / load(chances, (tile, total)))
    for j in range(states):
        for tile in tiles:
            at = tile, first + j
            store(logs, at, load(logs, at) - load(chances, (tile, peak)))
            store(chances, (tile, j), load(chances, (tile, j)) * load(chances, (tile, total)))


@inlined
def _slot(slots: Ints, rows: Ints, offsets: Ints, row: int, column: int) -> int:
    return int(item(slots, (max(item(rows, (row,)) + item(offsets, (column,)), 0),)))


@kernel
def _fill(
    inputs: Floats,
    coefficients: Floats,
    slots: Ints,
    rows: Ints,
    first: int,
    offsets: Ints,
    tiles: Floats,
) -> None:
    count, states, _ = coefficients.shape
    logs, chances = run_of(count * states), run_of(states + 2)
    for tile in range(len(tiles)):
        for row in range(0 if tile % RUN else count):
            _softmax(coefficients, row, inputs[tile : tile + RUN], logs, chances)
        whole = same_offset(offsets, tile)
        for row in range(len(rows)):
            for place in range(1 if whole else WIDTH):
                slot = _slot(slots, rows, offsets, row, tile * WIDTH + place)
                if slot >= 0 and whole:
                    store(tiles, (tile, first + row), load(logs, (tile % RUN, slot)))
                elif slot >= 0:
                    tiles[tile, first + row, place] = logs[tile % RUN, slot, place]


@kernel
def _count(
    slots: Ints, rows: Ints, first: int, offsets: Ints, tiles: Floats, counts: Floats
) -> None:
    for tile in range(len(tiles)):
        for slot in range(counts.shape[1]):
            store(counts, (tile, slot), splat(0.0))
        whole = same_offset(offsets, tile)
        for row in range(len(rows)):
            for place in range(1 if whole else WIDTH):
                slot = _slot(slots, rows, offsets, row, tile * WIDTH + place)
                if slot >= 0 and whole:
                    more = load(tiles, (tile, first + row))
                    store(counts, (tile, slot), load(counts, (tile, slot)) + more)
                elif slot >= 0:
                    counts[tile, slot, place] += tiles[tile, first + row, place]


@kernel
def _derivatives(
    inputs: Floats, coefficients: Floats, units: Floats, wanted: Bools, counts: Floats
) -> Floats:
    """As `regression.Derivatives`, with a group for each row."""
    count, states, size = coefficients.shape
    parts = np.arange(1, 1 + states + states * (states + 1) // 2)
    sums = np.zeros((count, 1 + len(parts), size * (size + 1) // 2))
    logs, chances, shares = run_of(count * states), run_of(states + 2), run_of(len(parts))
    totals = vectors(RUN)
    for begin in range(0, len(inputs), RUN):
        products, seen = pairs(inputs[begin : begin + RUN], units), counts[begin : begin + RUN]
        tiles = range(len(seen))
        for row in range(count):
            if not wanted[row]:
                continue
            _softmax(coefficients, row, inputs[begin : begin + RUN], logs, chances)
            first, value, at = row * states, splat(0.0), states
            for j in range(states):
                for tile in tiles:
                    own = load(seen, (tile, first + j))
                    store(totals, (tile,), own + load(totals, (tile,)) if j else own)
                    value += own * maximum(load(logs, (tile, first + j)), -1e300)
            for j in range(states):
                for tile in tiles:
                    expected = load(totals, (tile,)) * load(chances, (tile, j))
                    store(shares, (tile, j), load(seen, (tile, first + j)) - expected)
                for other in range(j, states):
                    for tile in tiles:
                        expected = load(totals, (tile,)) * load(chances, (tile, j))
                        rest = 1.0 * (other == j) - load(chances, (tile, other))
                        store(shares, (tile, at), expected * rest)
                    at += 1
            sums[row, 0, 0] += total_of(value)
            accumulate(products, parts, shares, 0, sums[row])
    return sums
