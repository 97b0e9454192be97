"""Placing the 68 usual points on a face that has been found."""

import os
from collections.abc import Callable
from typing import TypeAlias

import cv2

from facepgm.arrays import Floats
from facepgm.face.alignment import as_complex, as_points
from facepgm.video import weights
from facepgm.video.images import Picture, Square

Landmarker: TypeAlias = Callable[[Picture, Square], Floats | None]
"""Gives (68, 2) pixels for the face in a square, or None if there is no face in it."""

# The vertex of the mesh that stands for each of the 68 points.
_VERTICES = [
    127, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 356,  # jaw
    70, 63, 105, 66, 107, 336, 296, 334, 293, 300,  # brows
    168, 197, 5, 4, 98, 97, 2, 326, 327,  # nose
    33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380,  # eyes
    61, 40, 37, 0, 267, 270, 291, 321, 314, 17, 84, 91,  # outside of the lips
    78, 82, 13, 312, 308, 317, 14, 87,  # inside of the lips
]  # fmt: skip


class FaceMesh:
    """Google's 468-point face mesh (Kartynnik et al. 2019)."""

    _PIXELS = 192

    def __init__(self, models: str | os.PathLike[str] | None = None) -> None:
        self._network = weights.network(weights.MESH, models)

    def __call__(self, picture: Picture, square: Square) -> Floats | None:
        piece = square.cut(picture, self._PIXELS)
        self._network.setInput(cv2.dnn.blobFromImage(piece, 1 / 255, swapRB=True))
        vertices, log_odds = self._network.forward(["conv2d_21", "conv2d_31"])
        if log_odds.item() < 0:
            return None
        points = as_complex(vertices.reshape(-1, 3)[_VERTICES, :2])
        return as_points(square.place(points / self._PIXELS))
