"""What every transformer of clips shares."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from facepgm.arrays import Floats
from facepgm.data.clip import Clip
from facepgm.errors import DataError
from facepgm.face.schemes import scheme_of


class ClipTransformer(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Describes each clip by itself. Nothing is fitted, so nothing can leak between subjects."""

    def describe(self, clip: Clip) -> Floats:
        """(rows, dimension) for one clip."""
        raise NotImplementedError

    def fit(self, clips: Iterable[Clip], y: object = None) -> Self:
        return self

    def transform(self, clips: Iterable[Clip]) -> list[Floats]:
        return [self.describe(clip) for clip in clips]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def landmarks_of(clip: Clip) -> Floats:
    """The clip's landmarks, or an error that names it."""
    if clip.landmarks is None:
        raise DataError(f"{clip.name} has no facial landmarks, which these features need")
    return clip.landmarks


def check_alignable(clip: Clip) -> None:
    """Refuse a face that no frame shows with all the points by which it is aligned."""
    landmarks = landmarks_of(clip)
    stable = scheme_of(landmarks.shape[1]).stable
    lost = np.asarray(np.isnan(landmarks[:, stable]).any(axis=2))
    if lost.any(axis=1).all():
        points = ", ".join(map(str, stable[lost.any(axis=0)]))
        raise DataError(
            f"{clip.name} has no frame that was tracked in all the points that align a face; "
            f"lost are {points} (from 0)"
        )


def plain_values(clip: Clip) -> Floats | None:
    """The numbers of a clip that holds no face."""
    return clip.values if clip.landmarks is None and not clip.flow else None
