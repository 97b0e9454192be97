"""The engine's layout for per-frame numbers: (tiles, rows, WIDTH), WIDTH frames to a tile.

All that is known of a few frames lies together, and each row of a tile is one vector. The last
tile is padded with frames whose values are ignored and whose posterior is 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats
from facepgm.compute.simd import WIDTH


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def tiled(matrix: NDArray[Any]) -> NDArray[Any]:
    """(rows, frames) as a view (tiles, rows, WIDTH) of a copy padded with zeros."""
    rows, frames = matrix.shape
    whole = np.zeros((rows, padded(frames)), matrix.dtype)
    whole[:, :frames] = matrix
    return whole.reshape(rows, -1, WIDTH).swapaxes(0, 1)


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
