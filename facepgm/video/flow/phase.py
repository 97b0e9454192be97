"""Phase-based flow, after Fleet and Jepson and after Gautama and Van Hulle, on two frames."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from facepgm.video.flow.differential import coarse_to_fine, pulled_back
from facepgm.video.images import Field, Grey

_FREQUENCY = 2 * np.pi / 6
_SPREAD, _REACH = 2.5, 6
"""The Gabor filters' radians a pixel, and their Gaussian's deviation and half-width in pixels."""


@dataclass(frozen=True)
class PhaseBased:
    """Follows the phase of Gabor filters, which does not change with contrast or brightness.

    Each orientation gives the motion along its phase gradient, and a pixel's flow is where those
    constraints meet best. Phase is unstable where its gradient strays from the filter's own
    frequency, so such readings are left out.

    orientations: of the filters, spread over half a turn.
    window: the side in pixels of the neighbourhood whose constraints are pooled.
    levels: sizes of the picture, each half the one before.
    caution: a squared amplitude below which a pixel keeps to the coarser level's answer.
    """

    orientations: int = 6
    window: int = 7
    levels: int = 4
    caution: float = 0.1

    def __call__(self, before: Grey, after: Grey, earlier: Field | None = None) -> Field:
        return coarse_to_fine(before, after, self.levels, self._refine)

    def _refine(self, before: Grey, after: Grey, flow: Field) -> Field:
        moved, (u, v) = pulled_back(after, flow), cv2.split(flow)
        sums = np.zeros((5, *before.shape), np.float32)
        for angle in np.arange(self.orientations) * np.pi / self.orientations:
            tuning = float(_FREQUENCY * np.cos(angle)), float(_FREQUENCY * np.sin(angle))
            first, second = _gabor(before, tuning), _gabor(moved, tuning)
            across, down = _phase_gradient(first)
            stable = (across - tuning[0]) ** 2 + (down - tuning[1]) ** 2 < (1.5 / _SPREAD) ** 2
            product = first * second.conj()
            change = np.angle(product) + across * u + down * v
            weight = abs(product) * stable
            x, y = weight * across, weight * down
            sums += [x * across, x * down, y * down, x * change, y * change]
        xx, xy, yy, x, y = (cv2.blur(total, (self.window, self.window)) for total in sums)
        xx, yy = xx + self.caution, yy + self.caution
        x, y = x + self.caution * u, y + self.caution * v
        determinant = xx * yy - xy * xy
        return np.dstack([(yy * x - xy * y) / determinant, (xx * y - xy * x) / determinant])


def _gabor(picture: Grey, tuning: tuple[float, float]) -> NDArray[np.complex64]:
    offsets = np.arange(-_REACH, _REACH + 1)
    bell = cv2.getGaussianKernel(len(offsets), _SPREAD)[:, 0]
    across, down = (bell * np.exp(-1j * frequency * offsets) for frequency in tuning)

    def filtered(row: NDArray[np.float64], column: NDArray[np.float64]) -> Grey:
        return np.asarray(cv2.sepFilter2D(picture, -1, row.copy(), column.copy()))

    real = filtered(across.real, down.real) - filtered(across.imag, down.imag)
    imaginary = filtered(across.real, down.imag) + filtered(across.imag, down.real)
    return np.asarray(cv2.merge([real, imaginary])).view(np.complex64)[..., 0]


def _phase_gradient(response: NDArray[np.complex64]) -> tuple[Grey, Grey]:
    """Radians a pixel, to the right and down. Products of neighbours need no unwrapping."""
    padded = np.pad(response, 1, "edge")
    across = padded[1:-1, 1:] * padded[1:-1, :-1].conj()
    down = padded[1:, 1:-1] * padded[:-1, 1:-1].conj()
    return np.angle(across[:, 1:] + across[:, :-1]), np.angle(down[1:] + down[:-1])
