"""Features of the aligned landmarks themselves."""

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip
from facepgm.errors import DataError
from facepgm.face.alignment import align, head_pose
from facepgm.features.base import ClipTransformer, check_alignable, landmarks_of, plain_values


class Shape(ClipTransformer):
    """Each clip as (frames, 2 × points) aligned coordinates; a plain table passes through."""

    def describe(self, clip: Clip) -> Floats:
        values = plain_values(clip)
        return align(landmarks_of(clip)).reshape(len(clip), -1) if values is None else values


class ApexDisplacement(ClipTransformer):
    """Each clip as (1, 2 × points): the last known value of each coordinate less its first."""

    def describe(self, clip: Clip) -> Floats:
        shapes = Shape().describe(clip)
        known, columns = ~np.isnan(shapes), np.arange(shapes.shape[1])
        if not known.any():
            if clip.landmarks is not None:
                check_alignable(clip)
            raise DataError(f"{clip.name} has no frame that was tracked")
        first, last = known.argmax(axis=0), -1 - known[::-1].argmax(axis=0)
        return np.asarray(shapes[last, columns] - shapes[first, columns])[None]


class Statistics(ClipTransformer):
    """Each clip as (1, 4 × columns), whatever the order of its frames.

    They are the mean, the spread, and how far the least and the greatest value lie from the mean.
    The columns are the aligned points and the head's pose, a plain table's own, or else the flow.
    """

    def describe(self, clip: Clip) -> Floats:
        if clip.landmarks is not None:
            frames = np.hstack([Shape().describe(clip), _centred(head_pose(clip.landmarks))])
        elif clip.flow:
            frames = np.hstack([clip.flow[region][1:] for region in sorted(clip.flow)])
        else:
            frames = Shape().describe(clip)
        centred = _centred(frames)
        extremes = (end.reduce(centred, initial=np.nan) for end in (np.fmin, np.fmax))
        return np.hstack([_mean(frames), np.sqrt(_mean(centred**2)), *extremes])[None]


def _mean(frames: Floats) -> Floats:
    """Of each column's known values; NaN, without a warning, where there are none."""
    known = (~np.isnan(frames)).sum(axis=0)
    return np.asarray(np.nansum(frames, axis=0) / np.where(known, known, np.nan))


def _centred(frames: Floats) -> Floats:
    return frames - _mean(frames)
