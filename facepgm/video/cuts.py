"""Telling a cut between two shots from anything that one face can do.

An expression changes the face alone, and a head that moves takes its hair and outline with it. So
it is the surroundings of the face that are compared, once optical flow has explained what it can.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from facepgm.arrays import Bools, Floats
from facepgm.face.alignment import as_complex
from facepgm.video.images import Picture, Square, outside, pixel_places
from facepgm.video.normalisation import pose_of

_PIXELS = 48
_CENTRE, _SIDE = 0.4j, 4.2
"""What is looked at, in the face's frame."""
_PLACES = as_complex(pixel_places(_PIXELS, _PIXELS).astype(float) + 0.5) / _PIXELS
_X, _Y = _SIDE * (_PLACES.real - 0.5), _SIDE * (_PLACES.imag - 0.5)
_AROUND = np.hypot(_X, (_Y - 0.45) / 1.6) > 1

_STIRRED = 6
"""Grey levels by which the mean pixel must change before a cut is looked for."""
_SUDDEN, _RECENT = 4, 5
"""A change is sudden if it is this many times the largest of so many before it."""
_UNLIKE, _QUITE_UNLIKE = 0.23, 0.55
"""What makes a cut of a sudden change, and of any. A hand that passes the face gives up to 0.5."""
_ZOOM = 0.15
_BLANK = 30
"""Surroundings with no more detail than this many pixels' worth tell nothing."""


class _Thumbnail(NamedTuple):
    pixels: Picture
    inside: Bools


class CutFinder:
    """Is shown each frame that has a face, and looks only backwards."""

    def __init__(self) -> None:
        self._last: tuple[Square, _Thumbnail] | None = None
        self._changes: deque[float] = deque(maxlen=_RECENT)
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(0)
        self._flow.setPatchSize(12)

    def __call__(self, picture: Picture, points: Floats) -> bool:
        """Whether the face with these (68, 2) points is in another shot than the last one."""
        pose = pose_of(points)
        square = Square(pose.factor * _CENTRE + pose.shift, pose.factor * _SIDE)
        last, head = self._last, _thumbnail(picture, square)
        self._last = square, head
        if last is None:
            return False
        before, same_place = last[1], _thumbnail(picture, last[0])
        change = float(cv2.absdiff(before.pixels, same_place.pixels).mean())
        sudden = change > _SUDDEN * max(self._changes, default=0)
        # Two pictures alone may have been taken from two distances.
        zoomed = bool(self._changes) and abs(np.log(abs(square.side / last[0].side))) > _ZOOM
        limit = _UNLIKE if sudden else _QUITE_UNLIKE
        cut = change > _STIRRED and (
            (sudden and zoomed)
            or all(self._unlike(before, after) > limit for after in (head, same_place))
        )
        if not cut:
            self._changes.append(change)
        return bool(cut)

    def _unlike(self, before: _Thumbnail, after: _Thumbnail) -> float:
        """0 if `after` is `before` moved about or lit anew; 1 if they have nothing in common."""
        places = pixel_places(_PIXELS, _PIXELS) + self._flow.calc(before.pixels, after.pixels, None)
        back = cv2.remap(after.pixels, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        shared = _AROUND & before.inside & after.inside
        first, second = _detail(before.pixels)[shared], _detail(back)[shared]
        return float(((first - second) ** 2).sum() / ((first**2 + second**2).sum() + _BLANK))


def _thumbnail(picture: Picture, square: Square) -> _Thumbnail:
    small = square.cut(picture, _PIXELS, cv2.BORDER_REFLECT, finest=3)
    inside = ~outside(square.place(_PLACES), picture)
    return _Thumbnail(np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)), inside)


def _detail(thumbnail: Picture) -> Floats:
    """Edges and texture, at one contrast wherever they are well above the noise."""
    detail = thumbnail - cv2.GaussianBlur(thumbnail.astype(np.float32), (0, 0), 2.5)
    return np.asarray(detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 4) + 4))
