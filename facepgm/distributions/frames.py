"""A block's frames as emissions hold them: on tiles, and with their weights for an M-step."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import kernel
from facepgm.compute.simd import WIDTH, aligned, below, if_above, item, load, store
from facepgm.compute.threads import in_parallel
from facepgm.compute.tiles import Span, padded


class Tiled(NamedTuple):
    """Centred values, with 0 where they are missing. The last frame repeats to fill its tile.

    values:   (tiles, rows, WIDTH)
    gaps:     (tiles,) each one's place in `presence`, or -1 if it is complete
    presence: (tiles with gaps, d, WIDTH) of 0 and 1
    """

    values: Floats
    gaps: Ints
    presence: Floats

    @classmethod
    def of(cls, values: Floats, centre: Floats, before: int = 0, after: int = 0) -> "Tiled":
        """From (frames, d). The rows `before` and `after` theirs are left for the caller."""
        tiles = aligned(padded(len(values)) // WIDTH, before + values.shape[1] + after, WIDTH)
        return cls(tiles, *_fill(np.ascontiguousarray(values), centre, tiles, before))


@kernel
def _fill(values: Floats, centre: Floats, tiles: Floats, first: int) -> tuple[Ints, Floats]:
    frames, d = values.shape
    places, count = np.empty(len(tiles), np.intp), 0
    for tile in range(len(tiles)):
        for i in range(d):
            for column in range(WIDTH):
                t = min(tile * WIDTH + column, frames - 1)
                tiles[tile, np.uintp(first + i), column] = item(values, (t, i))
        complete = 2**WIDTH - 1
        for i in range(d):
            at = tile, first + i
            complete &= below(store(tiles, at, load(tiles, at) - centre[i]), np.inf)
        places[tile] = -1 if complete == 2**WIDTH - 1 else count
        count += places[tile] >= 0
    presence = np.empty((count, d, WIDTH))
    for tile in range(len(tiles)):
        for i in range(d if places[tile] >= 0 else 0):
            x = load(tiles, (tile, first + i))
            store(presence, (places[tile], i), if_above(x, -np.inf, 1.0, 0.0))
            store(tiles, (tile, first + i), if_above(x, -np.inf, x, 0.0))
    return places, presence


class Piece(NamedTuple):
    """Prepared data, and the posteriors (tiles, len(rows), WIDTH) of some rows."""

    data: Any
    rows: Ints
    weights: Floats


@dataclass(frozen=True)
class WeightedFrames:
    """The statistics of an M-step with no closed form. They add and scale as arrays of sums do."""

    pieces: tuple[Piece, ...]

    @classmethod
    def of(cls, data: Any, rows: Ints, weights: Span) -> "WeightedFrames":
        kept = aligned(*weights.view.shape)
        kept[...] = weights.view
        return cls((Piece(data, rows, kept),))

    def __add__(self, other: "WeightedFrames") -> "WeightedFrames":
        return WeightedFrames(self.pieces + other.pieces)

    def __mul__(self, factor: float) -> "WeightedFrames":
        if factor == 1:
            return self
        return WeightedFrames(tuple(e._replace(weights=factor * e.weights) for e in self.pieces))

    def total(self, work: Callable[[Piece], Floats]) -> Floats:
        """The sum of `work` over the pieces, which threads share."""
        return reduce(np.add, in_parallel(work, self.pieces))

    def mass(self, shape: tuple[int, ...]) -> Floats:
        """The total weight of each row, for parents of these sizes."""
        mass = np.zeros(shape)
        for _, rows, weights in self.pieces:
            mass.reshape(-1)[rows] += weights.sum(axis=0).sum(axis=1)
        return mass
