"""Features of the aligned landmarks themselves."""

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip
from facepgm.errors import DataError
from facepgm.face.alignment import align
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
