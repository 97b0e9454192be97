"""Flow from brightness gradients, coarse to fine: Lucas–Kanade, Horn–Schunck and OpenCV's DIS."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from facepgm.video.images import Field, Grey, pixel_places

_SMALLEST_SIDE = 16
_NEIGHBOURS = np.array([[1, 2, 1], [2, 0, 2], [1, 2, 1]], np.float32) / 12


def coarse_to_fine(
    before: Grey, after: Grey, levels: int, refine: Callable[[Grey, Grey, Field], Field]
) -> Field:
    """Improve a flow with `refine(before, after, flow)` at each of `levels` sizes, smallest first.

    Each size keeps only its detail, so that a change of lighting is not taken for motion.
    """
    first, second = (np.asarray(picture, np.float32) for picture in (before, after))
    smaller = cv2.pyrDown(first), cv2.pyrDown(second)
    size = first.shape[1], first.shape[0]
    if levels > 1 and min(smaller[0].shape) >= _SMALLEST_SIDE:
        flow = cv2.pyrUp(2 * coarse_to_fine(*smaller, levels - 1, refine), dstsize=size)
    else:
        flow = np.zeros((*first.shape, 2), np.float32)
    shading = [cv2.pyrUp(cv2.blur(small, (5, 5)), dstsize=size) for small in smaller]
    return refine(first - shading[0], second - shading[1], flow)


def pulled_back(after: Grey, flow: Field) -> Grey:
    """What `after` shows where each pixel has moved to: the picture before, if `flow` is right."""
    places = pixel_places(*flow.shape[:2]) + flow
    # Linear interpolation blurs most between pixels, which pulls the flow towards whole ones.
    return np.asarray(cv2.remap(after, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE))


def without_outliers(flow: Field) -> Field:
    """A median filter, which keeps the edge between parts that move differently."""
    return np.asarray(cv2.medianBlur(flow, 5))


def gradients(picture: Grey) -> tuple[Grey, Grey]:
    """The change of brightness a pixel, to the right and down."""
    across = cv2.Scharr(picture, cv2.CV_32F, 1, 0, scale=1 / 32)
    down = cv2.Scharr(picture, cv2.CV_32F, 0, 1, scale=1 / 32)
    return across, down


@dataclass(frozen=True)
class LucasKanade:
    """Each pixel takes the motion that best explains the change of brightness around it.

    window: the side of that neighbourhood in pixels.
    levels: sizes of the picture, each half the one before.
    iterations: at each level.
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


@dataclass(frozen=True)
class HornSchunck:
    """One field for the whole picture, which trades constant brightness against smoothness.

    smoothness: their alpha, in grey levels a pixel.
    levels: sizes of the picture, each half the one before.
    warps: of the second picture towards the first, at each level.
    sweeps: of their iteration, after each warp.
    """

    smoothness: float = 6.0
    levels: int = 4
    warps: int = 2
    sweeps: int = 15

    def __call__(self, before: Grey, after: Grey, earlier: Field | None = None) -> Field:
        return coarse_to_fine(before, after, self.levels, self._refine)

    def _refine(self, before: Grey, after: Grey, flow: Field) -> Field:
        for _ in range(self.warps):
            moved, (u, v) = pulled_back(after, flow), cv2.split(flow)
            across, down = gradients((before + moved) / 2)
            stiffness = self.smoothness**2 + across * across + down * down
            change = moved - before - across * u - down * v
            for _ in range(self.sweeps):
                u, v = cv2.filter2D(u, -1, _NEIGHBOURS), cv2.filter2D(v, -1, _NEIGHBOURS)
                misfit = (across * u + down * v + change) / stiffness
                u -= across * misfit
                v -= down * misfit
            flow = without_outliers(cv2.merge([u, v]))
        return flow


@dataclass(frozen=True)
class DenseInverseSearch:
    """OpenCV's DIS at its medium preset, but down to full resolution: a face's parts are small."""

    def __call__(self, before: Grey, after: Grey, earlier: Field | None = None) -> Field:
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        search.setFinestScale(0)
        first, second = (cv2.convertScaleAbs(picture) for picture in (before, after))
        return np.asarray(search.calc(first, second, None))
