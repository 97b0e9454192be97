"""Following one face through a recording, and placing the 68 usual points on it."""

import os
from collections.abc import Callable
from typing import TypeAlias

import cv2

from facepgm.arrays import Floats
from facepgm.face.alignment import as_complex, as_points
from facepgm.video import weights
from facepgm.video.detection import Detector
from facepgm.video.images import Picture, Square

Landmarker: TypeAlias = Callable[[Picture, Square], Floats | None]
"""Gives (68, 2) pixels for the face in a square, or None if there is no face in it."""

_CENSUS_FRAMES = 30
"""While a face is followed, the detector runs this rarely, and only to count faces."""

_SLACK = 0.02
_LEAP = 0.08
"""Moves of a square, as shares of its side: one to ignore, and one that calls for a second look."""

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


class Tracker:
    """Follows the largest face of the first frame that has any.

    A lost face is taken up again at the face nearest to where it was. Once several faces have been
    seen, that one must lie within a face's width, so that the track does not pass to someone else.
    """

    def __init__(self, detector: Detector, landmarker: Landmarker) -> None:
        self._detector, self._landmarker = detector, landmarker
        self._square: Square | None = None
        self._frames = 0
        self.most_faces = 0

    def __call__(self, picture: Picture) -> Floats | None:
        """(68, 2) points in the next frame, or None."""
        self._frames += 1
        points = self._settle(picture, self._square) if self._square else None
        if points is None:
            return self._search(picture)
        if self._frames % _CENSUS_FRAMES == 0:
            self._faces(picture)
        return points

    def _faces(self, picture: Picture) -> list[Square]:
        """What the detector finds; of several, those that the landmarker confirms."""
        squares = self._detector(picture)
        if len(squares) > 1:
            squares = [s for s in squares if self._landmarker(picture, s) is not None]
        self.most_faces = max(self.most_faces, len(squares))
        return squares

    def _search(self, picture: Picture) -> Floats | None:
        squares, last = self._faces(picture), self._square
        if last is None:
            square = max(squares, key=lambda square: abs(square.side), default=None)
        else:
            if self.most_faces > 1:
                squares = [s for s in squares if abs(s.centre - last.centre) < 0.5 * abs(last.side)]
            square = min(squares, key=lambda s: abs(s.centre - last.centre), default=None)
        return self._settle(picture, square) if square else None

    def _settle(self, picture: Picture, square: Square) -> Floats | None:
        """Points are best when the face is in the middle of the square, so it is moved there."""
        for _ in range(3):
            points = self._landmarker(picture, square)
            if points is None:
                return None
            wanted = square_around(points)
            move = abs(wanted.centre - square.centre) + abs(wanted.side - square.side) / 2
            if move > _SLACK * abs(square.side):
                square = wanted
            if move < _LEAP * abs(square.side):
                break
        self._square = square
        return points


def square_around(points: Floats) -> Square:
    """The square in which a landmarker expects the face with these (68, 2) points."""
    face = as_complex(points)
    roll = (face[45] - face[36]) / abs(face[45] - face[36])
    level = face / roll
    left, right = level.real.min(), level.real.max()
    brows, chin = level.imag.min(), level.imag.max()
    forehead = brows - 0.17 * (chin - brows)
    centre = complex(left + right, forehead + chin) / 2
    return Square(complex(centre * roll), complex(1.5 * max(right - left, chin - forehead) * roll))
