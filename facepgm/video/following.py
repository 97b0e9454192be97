"""One picture after another, to what can be measured of the face in it."""

from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats
from facepgm.face.pose import head_angles, turned_too_far
from facepgm.video.cuts import CutFinder
from facepgm.video.images import Picture
from facepgm.video.tracking import Tracker


@dataclass(frozen=True)
class Face:
    """The face in one frame.

    points: (68, 2) pixels; None if there is no face, or if it is turned too far.
    angles: (3,) yaw, pitch and roll in degrees; NaN if there is no face.
    cut: true in the first frame of a new shot that has a face.
    """

    points: Floats | None
    angles: Floats
    cut: bool = False


class Follower:
    """Is called with each picture of one recording in turn, or None for a lost one.

    tracker: finds the points; None if they will be given.
    cuts, turning: as for `Extractor`.
    """

    def __init__(self, tracker: Tracker | None, cuts: bool, turning: bool) -> None:
        self.tracker, self._turning = tracker, turning
        self._cuts = CutFinder() if cuts else None

    def __call__(self, picture: Picture | None, points: Floats | None = None) -> Face:
        if picture is not None and self.tracker and (seen := self.tracker(picture)):
            points = seen.points
        if picture is None or points is None:
            return Face(None, np.full(3, np.nan))
        angles = head_angles(points)
        hidden = self._turning and turned_too_far(angles)
        cut = self._cuts is not None and self._cuts(picture, points)
        return Face(None if hidden else points, angles, cut)
