"""Features of the aligned landmarks themselves."""

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip
from facepgm.errors import DataError
from facepgm.face.alignment import align
from facepgm.features.base import ClipTransformer, landmarks_of, plain_values


class Shape(ClipTransformer):
    """Each clip as (frames, 2 × points) aligned coordinates; a plain table passes through."""

    def describe(self, clip: Clip) -> Floats:
        values = plain_values(clip)
        return align(landmarks_of(clip)).reshape(len(clip), -1) if values is None else values


class ApexDisplacement(ClipTransformer):
    """Each clip as (1, 2 × points): its last fully tracked shape less its first."""

    def describe(self, clip: Clip) -> Floats:
        shapes = Shape().describe(clip)
        tracked = shapes[~np.isnan(shapes).any(axis=1)]
        if not len(tracked):
            raise DataError(f"{clip.name} has no frame without missing values")
        return np.asarray(tracked[-1:] - tracked[:1])
