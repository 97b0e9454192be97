"""Following one face through a recording."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from facepgm.arrays import Floats
from facepgm.face.alignment import as_complex
from facepgm.face.pose import head_angles, turned_too_far
from facepgm.video.detection import Detector
from facepgm.video.images import Picture, Square


@dataclass(frozen=True)
class Sighting:
    """What a landmarker saw in one frame.

    points: (68, 2) pixels.
    square: the one in which it would best have seen them.
    leap: a move to that square, as a share of the side, that calls for a second look.
    """

    points: Floats
    square: Square
    leap: float = 0.08


Landmarker: TypeAlias = Callable[[Picture, Square], Floats | Sighting | None]
"""Gives (68, 2) pixels for the face in a square, or None if there is no face in it."""

_CENSUS_FRAMES = 30
"""While a face is followed, the detector runs this rarely, and only to count faces."""

_GLIMPSE = 30
"""A face that was followed for fewer frames, and is then gone for as many, was only passing."""

_SLACK = 0.02
"""A move of a square, as a share of its side, that is ignored."""


class Tracker:
    """Follows the largest face of the first frame that has any.

    A lost face is taken up again at the face nearest to where it was. Once several faces have been
    seen, that one must lie within a face's width, so that the track does not pass to someone else.

    facing: a face that is turned too far is never the first to be followed, and one that was only
        passing gives way to a larger one.
    """

    def __init__(self, detector: Detector, landmarker: Landmarker, facing: bool) -> None:
        self._detector, self._landmarker, self._facing = detector, landmarker, facing
        self._square: Square | None = None
        self._frames = self._followed = self._gone = 0
        self.most_faces = 0

    def __call__(self, picture: Picture) -> Sighting | None:
        """The face in the next frame, or None."""
        self._frames += 1
        seen = self._settle(picture, self._square) if self._square else None
        if seen is None:
            seen = self._search(picture)
        elif self._frames % _CENSUS_FRAMES == 0:
            self._faces(picture)
        self._followed += bool(seen and self._square)
        self._gone = 0 if seen else self._gone + 1
        return seen

    def _faces(self, picture: Picture) -> list[Square]:
        """What the detector finds; of several, those that the landmarker confirms."""
        squares = self._detector(picture)
        if len(squares) > 1:
            squares = [s for s in squares if self._landmarker(picture, s) is not None]
        self.most_faces = max(self.most_faces, len(squares))
        return squares

    def _search(self, picture: Picture) -> Sighting | None:
        squares, last = self._faces(picture), self._square
        if last is None and self._facing:
            return self._first_facing(picture, squares)
        if last and self._facing and self._followed < _GLIMPSE <= self._gone:
            seen = self._first_facing(picture, [s for s in squares if abs(s.side) > abs(last.side)])
            if seen and self._square:
                return seen
            self._square = last
        if last is None:
            square = max(squares, key=lambda square: abs(square.side), default=None)
        else:
            if self.most_faces > 1:
                squares = [s for s in squares if abs(s.centre - last.centre) < 0.5 * abs(last.side)]
            square = min(squares, key=lambda s: abs(s.centre - last.centre), default=None)
        return self._settle(picture, square) if square else None

    def _first_facing(self, picture: Picture, squares: list[Square]) -> Sighting | None:
        """The largest face that can be measured; else one that is seen but not followed."""
        averted = None
        for square in sorted(squares, key=lambda square: -abs(square.side)):
            seen = self._settle(picture, square)
            if seen and not turned_too_far(head_angles(seen.points)):
                return seen
            averted, self._square = averted or seen, None
        return averted

    def _settle(self, picture: Picture, square: Square) -> Sighting | None:
        """Points are best when the face is in the middle of the square, so it is moved there."""
        for _ in range(3):
            found = self._landmarker(picture, square)
            if found is None:
                return None
            seen = found if isinstance(found, Sighting) else Sighting(found, square_around(found))
            wanted = seen.square
            move = abs(wanted.centre - square.centre) + abs(wanted.side - square.side) / 2
            if move > _SLACK * abs(square.side):
                square = wanted
            if move < seen.leap * abs(square.side):
                break
        self._square = square
        return seen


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
