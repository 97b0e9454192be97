"""The mean of a flow field over any number of boxes, at a constant cost each."""

import cv2
import numpy as np

from facepgm.face.alignment import Complexes, as_complex
from facepgm.video.images import Field


class BoxMeans:
    """A field whose top left is at `corner`, and whose pixels are `step` wide, in other units."""

    def __init__(self, flow: Field, corner: complex, step: float) -> None:
        self._sums = as_complex(cv2.integral(flow, sdepth=cv2.CV_64F))
        self._corner, self._step = corner, step

    def __call__(self, top_left: Complexes, bottom_right: Complexes) -> tuple[Complexes, Complexes]:
        """The centre and the mean motion of each box's part in the field; NaN if it has none."""
        height, width = self._sums.shape
        edges = (np.array([top_left, bottom_right]) - self._corner) / self._step
        left, right = edges.real.round().clip(0, width - 1).astype(np.intp)
        top, bottom = edges.imag.round().clip(0, height - 1).astype(np.intp)
        sums, area = self._sums, (right - left) * (bottom - top)
        total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        centres = self._corner + self._step * (left + right + 1j * (top + bottom)) / 2
        return centres, total * (self._step / np.where(area > 0, area, np.nan))
