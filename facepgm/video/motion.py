"""From frames with landmarks to the motion of the regions and of the head."""

import numpy as np

from facepgm.arrays import Floats
from facepgm.face.alignment import as_points
from facepgm.video.flow import Flow
from facepgm.video.following import Face
from facepgm.video.images import Field, Picture, outside
from facepgm.video.normalisation import Normaliser, View, without_turning
from facepgm.video.regions import Layout, Means

_HEAD_CENTRE = np.array(0.15j)


class MotionMeter:
    """Is shown one frame after another, and keeps nothing but the last."""

    def __init__(self, normaliser: Normaliser, layout: Layout, flow: Flow, turning: bool) -> None:
        self._normaliser, self._layout, self._flow = normaliser, layout, flow
        self._turning = turning
        self._view: View | None = None
        self._field: Field | None = None

    def __call__(self, picture: Picture | None, face: Face) -> tuple[Floats, Floats]:
        """(regions, 2) and (4,) moves since the frame before; NaN unless one shot shows both."""
        before, after = None if face.cut else self._view, None
        if picture is not None and face.points is not None:
            after = self._normaliser.view(picture, face.points)
        self._view = after
        if picture is None or before is None or after is None:
            self._field = None
            return np.full((len(self._layout.regions), 2), np.nan), np.full(4, np.nan)

        self._field = np.asarray(self._flow(before.pixels, after.pixels, self._field), np.float32)
        means: Means = self._normaliser.means(self._field)
        if self._turning:
            means = without_turning(means, before.points)
        head = self._normaliser.head_motion(means, before.points)
        places, moves = means(*self._layout.boxes(before.points))
        own = head.undo(places + moves) - places
        own[outside(before.pose(places), picture)] = complex(np.nan, np.nan)

        shift = after.pose(head(_HEAD_CENTRE)) - before.pose(_HEAD_CENTRE)
        shift /= abs(before.pose.factor)
        turn = np.log(after.pose.factor * head.factor / before.pose.factor)
        return as_points(own), np.array([shift.real, shift.imag, turn.imag, turn.real])
