"""3-D recursive search block matching (de Haan et al. 1993)."""

from dataclasses import dataclass

import cv2
import numpy as np

from facepgm.compute.compiled import kernel, reduction
from facepgm.video.images import Field, Grey

# Faces mostly move by less than a pixel a frame, hence the fine steps.
_UPDATES = np.array(
    [
        (x * step, y * step)
        for step in (0.25, 1, 0.125, 2, 0.5, 0.125, 3)
        for x, y in ((1, 0), (0, 1), (-1, 0), (0, -1))
    ]
    + [(0.25, 0.25)],  # A prime count keeps the cycle out of step with the rows.
    np.float32,
)
# In grey levels a pixel. They rise from spatial to temporal to new vectors, which keeps the field
# smooth where the picture says little.
_SPATIAL, _TEMPORAL, _UPDATE, _ZERO = 0.0, 0.01, 0.02, 0.03
_MARGIN = 2
"""Pixels around a block that are matched with it."""


@dataclass(frozen=True)
class RecursiveSearch:
    """Each block tries a few vectors only: its neighbours' in space and time, and small updates.

    block: the side of a block in pixels.
    passes: over the blocks, in alternating directions.
    first_passes: the same, where there is no earlier flow.
    """

    block: int = 8
    passes: int = 4
    first_passes: int = 12

    def __call__(self, before: Grey, after: Grey, earlier: Field | None = None) -> Field:
        height, width = before.shape
        blocks = -(-height // self.block), -(-width // self.block)
        if earlier is None:
            vectors, passes = np.zeros((*blocks, 2), np.float32), self.first_passes
        else:
            vectors, passes = earlier[:: self.block, :: self.block].copy(), self.passes
        search(_detail(before), _detail(after), vectors, self.block, passes)
        return vectors.repeat(self.block, 0).repeat(self.block, 1)[:height, :width]


def _detail(picture: Grey) -> Grey:
    """Without shading, and without the noise that would favour vectors between pixels."""
    picture = np.asarray(picture, np.float32)
    return np.asarray(cv2.GaussianBlur(picture, (5, 5), 1) - cv2.blur(picture, (21, 21)))


@kernel
def search(before: Grey, after: Grey, vectors: Field, block: int, passes: int) -> None:
    """Improve (rows, columns, 2) `vectors` in place.

    Blocks behind the scan hold this pass's vectors, and those ahead still hold the last one's.
    """
    rows, columns = vectors.shape[:2]
    candidates = np.zeros((8, 2), np.float32)
    penalties = (_SPATIAL, _SPATIAL, _TEMPORAL, _TEMPORAL, _TEMPORAL, _UPDATE, _UPDATE, _ZERO)
    turn = 0
    for number in range(passes):
        way = 1 - 2 * (number % 2)
        for row in range(rows):
            i = row if way > 0 else rows - 1 - row
            for column in range(columns):
                j = column if way > 0 else columns - 1 - column
                for slot, (down, across) in enumerate(((0, -1), (-1, 0), (0, 0), (1, 0), (0, 1))):
                    near = min(max(i + way * down, 0), rows - 1)
                    beside = min(max(j + way * across, 0), columns - 1)
                    for axis in range(2):
                        candidates[slot, axis] = vectors[near, beside, axis]
                least, best = np.inf, 0
                for slot in range(len(candidates)):
                    if penalties[slot] == _UPDATE:
                        turn = (turn + 1) % len(_UPDATES)
                        for axis in range(2):
                            candidates[slot, axis] = candidates[best, axis] + _UPDATES[turn, axis]
                    u, v = candidates[slot]
                    if not _tried(candidates, slot):
                        cost = penalties[slot] + _mismatch(before, after, i, j, block, u, v)
                        if cost < least:
                            least, best = cost, slot
                vectors[i, j, 0], vectors[i, j, 1] = candidates[best]


@kernel
def _tried(candidates: Field, slot: int) -> bool:
    for other in range(slot):
        if (
            candidates[other, 0] == candidates[slot, 0]
            and candidates[other, 1] == candidates[slot, 1]
        ):
            return True
    return False


@reduction
def _mismatch(before: Grey, after: Grey, i: int, j: int, block: int, u: float, v: float) -> float:
    """The mean absolute difference between a block and the place to which (u, v) takes it."""
    height, width = before.shape
    x, y = int(np.floor(u)), int(np.floor(v))
    right, lower = np.float32(u - x), np.float32(v - y)
    top = max(i * block - _MARGIN, 0, -y)
    bottom = min((i + 1) * block + _MARGIN, height, height - 1 - y)
    start = max(j * block - _MARGIN, 0, -x)
    stop = min((j + 1) * block + _MARGIN, width, width - 1 - x)
    pixels = max(bottom - top, 0) * max(stop - start, 0)
    if 4 * pixels < block * block:
        return np.inf
    total = np.float32(0)
    for row in range(top, bottom):
        own = before[row, start:stop]
        above, below = after[row + y, start + x :], after[row + y + 1, start + x :]
        for k in range(stop - start):
            upper = above[k] + right * (above[k + 1] - above[k])
            under = below[k] + right * (below[k + 1] - below[k])
            total += abs(upper + lower * (under - upper) - own[k])
    return float(total / pixels)
