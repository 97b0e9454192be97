"""The engine's layout for per-frame numbers: (tiles, rows, WIDTH), WIDTH frames to a tile.

All that is known of a few frames lies together, and each row of a tile is one vector. The last
tile is padded with frames whose values are ignored and whose posterior is 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined
from facepgm.compute.simd import WIDTH, item


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def tiled(matrix: NDArray[Any]) -> NDArray[Any]:
    """(rows, frames) as a view (tiles, rows, WIDTH) of a copy padded with zeros."""
    rows, frames = matrix.shape
    whole = np.zeros((rows, padded(frames)), matrix.dtype)
    whole[:, :frames] = matrix
    return whole.reshape(rows, -1, WIDTH).swapaxes(0, 1)


@inlined
def same_offset(offsets: Ints, tile: int) -> bool:
    """Whether `offsets` (padded frames,) are all one within this tile."""
    same = True
    for place in range(1, WIDTH):
        same &= item(offsets, (tile * WIDTH + place,)) == item(offsets, (tile * WIDTH,))
    return same


class Span(NamedTuple):
    """Rows `first` to `last` of tiles that hold this many frames."""

    tiles: Floats
    first: int
    last: int
    frames: int

    @property
    def view(self) -> Floats:
        return self.tiles[:, self.first : self.last]

    def read(self) -> Floats:
        """(rows, frames)."""
        return self.view.swapaxes(0, 1).reshape(self.last - self.first, -1)[:, : self.frames]

    def write(self, matrix: Floats) -> None:
        self.view[...] = tiled(matrix)
