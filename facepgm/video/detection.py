"""Finding faces. A detector takes a picture and gives a square around each face in it."""

import os
from collections.abc import Callable, Iterator
from itertools import islice, product
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np

from facepgm.errors import FacePGMError
from facepgm.face.alignment import as_complex
from facepgm.video import weights
from facepgm.video.images import REINSTALL_OPENCV, Picture, Square

Detector: TypeAlias = Callable[[Picture], list[Square]]
"""Each square is about four eye distances wide, with the nose at its centre."""

_QUARTER_TURNS = (1, 1j, -1, -1j)
_THOROUGH_FRAMES = 5
_APART = 0.35
"""Squares whose centres are nearer than this share of a side hold the same face."""


class BlazeFace:
    """Google's short-range detector (Bazarevsky et al. 2019)."""

    _PIXELS = 128

    def __init__(self, models: str | os.PathLike[str] | None = None) -> None:
        self._network = weights.network(weights.DETECTOR, models)
        self._misses = 0
        # It makes 2 guesses in each cell of a 16 × 16 grid, and 6 in each of an 8 × 8 one.
        self._anchors = np.array(
            [
                complex(column + 0.5, row + 0.5) / cells
                for cells, guesses in ((16, 2), (8, 6))
                for row, column, _ in product(range(cells), range(cells), range(guesses))
            ]
        )

    def __call__(self, picture: Picture) -> list[Square]:
        # While nobody is there, only every few frames get the costly looks.
        looks = None if self._misses % _THOROUGH_FRAMES == 0 else 2
        for views in islice(_views(picture), looks):
            guesses = [guess for view in views for guess in self._guesses(picture, view)]
            if faces := [self._upright(picture, face) for face in _distinct(guesses)]:
                self._misses = 0
                return _distinct(faces)
        self._misses += 1
        return []

    def _upright(self, picture: Picture, face: Square) -> tuple[float, Square]:
        """The surest of four close looks, since a face on its head passes for an upright one."""
        views = (Square(face.centre, 1.5 * face.side * turn) for turn in _QUARTER_TURNS)
        guesses = (guess for view in views for guess in self._guesses(picture, view))
        near = (g for g in guesses if abs(g[1].centre - face.centre) < _APART * abs(face.side))
        return max(near, key=lambda guess: guess[0], default=(0, face))

    def _guesses(self, picture: Picture, view: Square) -> Iterator[tuple[float, Square]]:
        piece = view.cut(picture, self._PIXELS, cv2.BORDER_CONSTANT)
        self._network.setInput(cv2.dnn.blobFromImage(piece, 1 / 127.5, None, (127.5,) * 3, True))
        shapes, log_odds = self._network.forward(["regressors", "classificators"])
        for index in np.flatnonzero(log_odds > 0):
            offset, size, right_eye, left_eye = as_complex(shapes[0, index].reshape(-1, 2))[:4]
            centre = view.place(self._anchors[index] + offset / self._PIXELS)
            roll = np.exp(1j * np.angle(left_eye - right_eye))
            side = 1.5 * size.real / self._PIXELS * view.side * roll
            yield log_odds.flat[index], Square(complex(centre), complex(side))


def _views(picture: Picture) -> Iterator[list[Square]]:
    """Where to look, in turn: everywhere; with a margin, for a tight crop; turned, and in tiles."""
    whole = Square.whole(picture)
    yield [whole]
    yield [Square(whole.centre, 1.6 * whole.side)]
    tile = 0.4 * abs(whole.side)
    across, down = (
        np.linspace(tile / 2, length - tile / 2, max(round(1.5 * length / tile), 1))
        for length in picture.shape[1::-1]
    )
    turned = [Square(whole.centre, whole.side * turn) for turn in _QUARTER_TURNS[1:]]
    yield [*turned, *(Square(complex(x, y), tile) for x, y in product(across, down))]


def _distinct(guesses: list[tuple[float, Square]]) -> list[Square]:
    """The surest guess at each face."""
    faces: list[Square] = []
    for _, square in sorted(guesses, key=lambda guess: -guess[0]):
        if all(abs(square.centre - face.centre) > _APART * abs(face.side) for face in faces):
            faces.append(square)
    return faces


class ViolaJones:
    """The boosted cascade of Viola and Jones, which Popa et al. use. It finds upright faces."""

    _LONGEST_SIDE = 480

    def __init__(self) -> None:
        if not hasattr(cv2, "CascadeClassifier"):
            raise FacePGMError(f"this OpenCV lacks Viola–Jones; {REINSTALL_OPENCV}")
        cascade = Path(cv2.data.haarcascades, "haarcascade_frontalface_alt2.xml")
        self._cascade = cv2.CascadeClassifier(str(cascade))

    def __call__(self, picture: Picture) -> list[Square]:
        scale = min(self._LONGEST_SIDE / max(picture.shape), 1)
        small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        boxes = self._cascade.detectMultiScale(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), 1.15, 3)
        return [
            Square(complex(x + width / 2, y + 0.57 * height) / scale, 1.4 * width / scale)
            for x, y, width, height in sorted(map(tuple, boxes))
        ]
