"""Dense Lucas–Kanade flow."""

from dataclasses import dataclass

import cv2

from facepgm.video.flow.pyramid import coarse_to_fine, gradients, pulled_back, without_outliers
from facepgm.video.images import Field, Grey


@dataclass(frozen=True)
class LucasKanade:
    """Each pixel takes the motion that best explains the change of brightness around it.

    window: the side of that neighbourhood in pixels.
    caution: a squared gradient below which a pixel keeps to the coarser level's answer.
    """

    window: int = 7
    levels: int = 4
    iterations: int = 2
    caution: float = 0.5

    def __call__(self, before: Grey, after: Grey, earlier: Field | None = None) -> Field:
        return coarse_to_fine(before, after, self.levels, self._refine)

    def _refine(self, before: Grey, after: Grey, flow: Field) -> Field:
        # With the gradients of the first picture, the 2 × 2 systems are inverted once a level.
        across, down = gradients(before)
        xx = self._mean(across * across) + self.caution
        yy = self._mean(down * down) + self.caution
        xy = self._mean(across * down)
        determinant = xx * yy - xy * xy
        for term in (xx, xy, yy):
            term /= determinant
        for _ in range(self.iterations):
            u, v = cv2.split(flow)
            # Solving for the whole flow, not for a correction, keeps a window's pixels together.
            change = before - pulled_back(after, flow)
            cv2.accumulateProduct(across, u, change)
            cv2.accumulateProduct(down, v, change)
            x = cv2.scaleAdd(u, self.caution, self._mean(across * change))
            y = cv2.scaleAdd(v, self.caution, self._mean(down * change))
            u, v = yy * x, xx * y
            u -= xy * y
            v -= xy * x
            flow = without_outliers(cv2.merge([u, v]))
        return flow

    def _mean(self, values: Grey) -> Grey:
        mean: Grey = cv2.blur(values, (self.window, self.window))
        return mean
