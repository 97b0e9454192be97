"""Discrete factors whose cells depend on the data, read into tiles and counted from them."""

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import kernel
from facepgm.compute.simd import WIDTH, item, load, splat, store, total_of
from facepgm.compute.tiles import padded, same_offset
from facepgm.graph.variables import Discrete
from facepgm.inference.batch import UNOBSERVED, Columns
from facepgm.inference.parameters import ONE, ZERO

# The offset of a column about which a factor says nothing. Its entries are clipped to the first.
SILENT = -(2**60)


class Lookup:
    """Rows `first` to `last` of the tiles. An entry's cell is cells[row's offset + column's].

    cells:   begin with a ONE
    strides: what each state of these variables adds to a column's offset
    """

    def __init__(
        self, variable: Discrete, first: int, cells: Ints, rows: Ints, strides: dict[str, int]
    ) -> None:
        self.variable, self.first, self.last = variable, first, first + rows.size
        self.cells, self.rows, self._strides = cells, rows.ravel(), strides

    def offsets(self, columns: Columns, width: int, starts: Bools | bool) -> Ints:
        """(padded columns,). `starts` marks the first frames, whose cells are the second half."""
        whole = np.full(padded(width), SILENT)
        offsets, name = whole[:width], self.variable.name
        if name in columns or name not in self._strides:
            offsets[:] = starts * (len(self.cells) // 2) if self.has_start else 0
            for each, stride in self._strides.items():
                offsets += columns[each] * stride
            if name in self._strides:
                offsets[columns[name] == UNOBSERVED] = SILENT
        return whole

    @property
    def has_start(self) -> bool:
        return self.variable.has_lag


class Evidence(Lookup):
    """ONE at the state that was seen and ZERO at the others: a window that slides over `cells`."""

    has_start = False

    def __init__(self, variable: Discrete, first: int, states: Ints) -> None:
        last = variable.size - 1
        cells = np.append(ONE, np.where(np.arange(-last, last + 1), ZERO, ONE))
        super().__init__(variable, first, cells, 1 + last + states, {variable.name: -1})


@kernel
def look_up(
    cells: Ints, rows: Ints, first: int, offsets: Ints, logs: Floats, tiles: Floats
) -> None:
    for tile in range(len(tiles)):
        if same_offset(offsets, tile):
            for row in range(len(rows)):
                entry = max(item(rows, (row,)) + item(offsets, (tile * WIDTH,)), 0)
                store(tiles, (tile, first + row), splat(item(logs, (item(cells, (entry,)),))))
            continue
        for row in range(len(rows)):
            for place in range(WIDTH):
                entry = max(item(rows, (row,)) + item(offsets, (tile * WIDTH + place,)), 0)
                tiles[tile, np.uintp(first + row), place] = item(logs, (item(cells, (entry,)),))


@kernel
def tally(
    cells: Ints, rows: Ints, first: int, offsets: Ints, tiles: Floats, counts: Floats
) -> None:
    for tile in range(len(tiles)):
        whole = same_offset(offsets, tile)
        for place in range(1 if whole else WIDTH):
            offset = item(offsets, (tile * WIDTH + place,))
            for row in range(len(rows) if offset != SILENT else 0):
                cell, at = item(cells, (item(rows, (row,)) + offset,)), (tile, first + row)
                share = total_of(load(tiles, at)) if whole else item(tiles, (*at, place))
                counts[np.uintp(cell)] += share


@kernel
def marginal(tiles: Floats, first: int, last: int, found: Floats) -> None:
    """Fill (columns, states) from rows that hold (lanes, states), summing the lanes."""
    columns, states = found.shape
    for column in range(columns):
        tile, place = column // WIDTH, column % WIDTH
        for state in range(states):
            found[column, state] = item(tiles, (tile, first + state, place))
        for lane in range(first + states, last, states):
            for state in range(states):
                found[column, state] += item(tiles, (tile, lane + state, place))
