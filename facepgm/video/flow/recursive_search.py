"""3-D recursive search block matching (de Haan et al. 1993)."""

from dataclasses import dataclass

import cv2
import numpy as np

from facepgm.video.images import Field, Grey


@dataclass(frozen=True)
class RecursiveSearch:
    """Each block tries a few vectors only: its neighbours' in space and time, and small updates.

    passes: over the blocks, in alternating directions; `first_passes` with no earlier flow.
    """

    block: int = 8
    passes: int = 4
    first_passes: int = 12

    def __call__(self, before: Grey, after: Grey, earlier: Field | None = None) -> Field:
        from facepgm.video.flow.block_matching import search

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
