"""Where the 13 regions and the head are in each frame."""

from functools import cache

import numpy as np

from facepgm.arrays import Floats
from facepgm.face.alignment import as_complex, as_points, similarity
from facepgm.face.schemes import REGIONS, scheme_of

HEAD_POSE = ("x", "y", "roll", "zoom")


@cache
def _averaging(points: int) -> Floats:
    """(points, regions) weights."""
    weights = np.zeros((points, len(REGIONS)))
    for column, members in enumerate(scheme_of(points).regions.values()):
        weights[members, column] = 1 / len(members)
    return weights


def region_centres(landmarks: Floats) -> Floats:
    """(frames, 13, 2) centres of the regions in the aligned face; NaN where a point is lost."""
    scheme = scheme_of(landmarks.shape[-2])
    factor, shift = similarity(landmarks[:, scheme.stable], scheme.neutral[scheme.stable])
    points, weights = as_complex(landmarks), _averaging(scheme.points)
    lost = np.isnan(points)
    if lost.any():
        centres = np.where(lost @ weights > 0, np.nan, np.where(lost, 0, points) @ weights)
    else:
        centres = points @ weights
    return as_points(factor * centres + shift)


def head_pose(landmarks: Floats) -> Floats:
    """(frames, 4) what alignment removes, counted from the first tracked frame.

    The columns are x and y in eye distances, clockwise roll in radians, and the log of the size.
    """
    scheme = scheme_of(landmarks.shape[-2])
    stable = landmarks[:, scheme.stable]
    factor = similarity(stable, scheme.neutral[scheme.stable])[0][:, 0]
    tracked = np.flatnonzero(~np.isnan(factor))
    pose = np.full((len(landmarks), len(HEAD_POSE)), np.nan)
    if len(tracked):
        centres, factor = stable[tracked].mean(axis=1), factor[tracked]
        change = factor[0] / factor
        pose[tracked, :2] = (centres - centres[0]) * abs(factor[0])
        pose[tracked, 2] = np.unwrap(np.angle(change))
        pose[tracked, 3] = np.log(abs(change))
    return pose
