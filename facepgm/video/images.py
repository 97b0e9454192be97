"""Pictures, and cutting a turned and scaled piece out of one.

Positions are complex numbers x + iy, with whole numbers at the centres of pixels.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Bools
from facepgm.face.alignment import Complexes

Picture: TypeAlias = NDArray[np.uint8]
"""(height, width, 3) in OpenCV's order: blue, green, red."""

Grey: TypeAlias = NDArray[np.float32]
"""(height, width) brightness from 0 to 255."""

Field: TypeAlias = NDArray[np.float32]
"""(height, width, 2) pixels to the right and down by which each pixel moves."""

REINSTALL_OPENCV = "uninstall every opencv-* package, then install facepgm again"
"""All OpenCV wheels write the same `cv2` folder, so removing only the stray one breaks it."""


@dataclass(frozen=True)
class Square:
    """A square around a face.

    centre: x + iy in pixels.
    side: its top edge from left to right, which gives its size and roll.
    """

    centre: complex
    side: complex

    @classmethod
    def whole(cls, picture: Picture) -> "Square":
        height, width = picture.shape[:2]
        return cls(complex(width - 1, height - 1) / 2, max(width, height))

    def cut(
        self, picture: Picture, pixels: int, border: int = cv2.BORDER_REPLICATE, finest: int = 8
    ) -> Picture:
        """The square's content, upright, as (pixels, pixels, 3). See `resample`."""
        step = self.side / pixels
        origin = self.centre - step * (pixels - 1) / 2 * (1 + 1j)
        return resample(picture, origin, step, (pixels, pixels), border, finest)

    def place(self, positions: Complexes) -> Complexes:
        """Where positions from 0 to 1 + i within the square lie in the picture."""
        return self.centre + self.side * (positions - (0.5 + 0.5j))


def resample(
    picture: Picture,
    origin: complex,
    step: complex,
    size: tuple[int, int],
    border: int = cv2.BORDER_REPLICATE,
    finest: int = 8,
) -> Picture:
    """A picture of `size` (width, height) whose pixel z shows `origin + step * z`.

    finest: the most samples that are averaged along a pixel's side.
    """
    # Skipping pixels would turn fine texture into false motion, so large steps are averaged.
    fineness = min(int(abs(step) / 1.5) + 1, finest)
    step /= fineness
    origin -= step * (fineness - 1) / 2 * (1 + 1j)
    matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    piece = cv2.warpAffine(
        picture,
        matrix,
        (size[0] * fineness, size[1] * fineness),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=border,
    )
    if fineness > 1:
        piece = cv2.resize(piece, size, interpolation=cv2.INTER_AREA)
    return np.asarray(piece)


@lru_cache(32)
def pixel_places(height: int, width: int) -> Field:
    """Each pixel's own x and y. The array is shared."""
    return np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)


def grey(picture: Picture) -> Grey:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), np.float32)


def outside(places: Complexes, picture: Picture) -> Bools:
    height, width = picture.shape[:2]
    x, y = places.real, places.imag
    return np.asarray((x < 0) | (x > width - 1) | (y < 0) | (y > height - 1))
