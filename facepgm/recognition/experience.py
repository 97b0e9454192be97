"""What a recogniser met in training, and so what it can answer.

A model gives probabilities for anything. These checks, the same for every model, adapt another
tracker's points, keep a face at rest from showing anything, and refuse what is still unfamiliar.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from facepgm.arrays import Floats
from facepgm.data.clip import Clip, remembered
from facepgm.data.formats.labels import is_unit
from facepgm.errors import NoAnswerError
from facepgm.face.alignment import align, as_complex, as_points, similarity
from facepgm.face.pose import has_pose, head_angles, turned_too_far
from facepgm.face.rest import HALF, half_faces, held_expression, resting_face
from facepgm.face.schemes import scheme_of
from facepgm.recognition.clips import in_one_shot
from facepgm.recognition.contract import Target

_RARE = 0.05
"""What fewer of the training clips do, a model is taken not to know."""

_LEAST_SHARE = 0.2
_STILL = 0.028
"""Eye distances that no point of the brows, eyes, nose and lips moves in a face at rest."""

_BLINK_FRAMES = 9
_AT_REST = 0.01
_MOST_AXES, _FEWEST_PEOPLE = 12, 6
_FAR_SHAPES, _FAR_RANGES = 2.0, 3.0


@dataclass(frozen=True, eq=False, repr=False)
class Shapes:
    """The aligned first faces of the training clips.

    mean: (points, 2). axes: (axes, 2 × points), along which people differ most.
    reach: how far from those another person's face may lie, as seen by the same tracker.
    """

    mean: Floats
    axes: Floats
    reach: float | None

    @classmethod
    def of(cls, faces: Floats, people: Sequence[object]) -> "Shapes":
        """Each half of the people shows how far strangers lie from the other half."""
        who = np.unique(list(map(str, people)), return_inverse=True)[1]
        halves = [who % 2 == 0, who % 2 == 1]
        reach = None
        if who.max() + 1 >= _FEWEST_PEOPLE:
            spans = [cls._spanning(faces[half], who[half]) for half in halves]
            apart = [s.distance(faces[~half]) for s, half in zip(spans, halves, strict=True)]
            reach = 1.1 * float(np.quantile(np.concatenate(apart), 0.9))
        return replace(cls._spanning(faces, who), reach=reach)

    @classmethod
    def _spanning(cls, faces: Floats, who: np.ndarray) -> "Shapes":
        mean = faces.mean(axis=0)
        centred = (faces - mean).reshape(len(faces), -1)
        count = min(_MOST_AXES, len(np.unique(who)) - 1)
        return cls(mean, np.linalg.eigh(centred.T @ centred)[1].T[::-1][:count].copy(), None)

    def distance(self, faces: Floats) -> Floats:
        """(faces,) what the axes leave unexplained of each."""
        centred = (faces - self.mean).reshape(len(faces), -1)
        return np.asarray(np.linalg.norm(centred - centred @ self.axes.T @ self.axes, axis=1))

    def compares_with(self, face: Floats) -> bool:
        """Models of regions also take faces of another scheme."""
        return face.shape == self.mean.shape

    def excludes(self, face: Floats, margin: float = 1.0) -> bool:
        if self.reach is None or not self.compares_with(face):
            return False
        return bool(self.distance(face[None])[0] > margin * self.reach)


@dataclass(frozen=True, eq=False, repr=False)
class Experience:
    """Of clips in one `InputForm`. The defaults ask only for two usable frames.

    per_frame: whether the labels are of frames.
    least_frames: usable ones; 1 if the model was trained on single pictures.
    calm: the face that is taken as the rest held no expression.
    moving: no face stayed at rest throughout.
    shapes: the first faces.
    tracked: whether the points were our tracker's.
    bounds: (2, columns) the least and greatest values of a plain table.
    """

    per_frame: bool
    least_frames: int = 2
    calm: bool = False
    moving: bool = False
    shapes: Shapes | None = None
    tracked: bool = False
    bounds: Floats | None = None

    @classmethod
    def of(cls, clips: Sequence[Clip], per_frame: bool) -> "Experience":
        seen = [_seen(clip, per_frame) for clip in clips]
        single = np.mean([each.usable < 2 for each in seen]) > _RARE
        if clips[0].landmarks is None:
            bounds = None if clips[0].values is None else _bounds(clips)
            return cls(per_frame, 1 if single else 2, bounds=bounds)
        firsts = [(s.first, c.subject or c.name) for s, c in zip(seen, clips, strict=True)]
        fewest = min((len(face) for face, _ in firsts if face is not None), default=0)
        whole = [
            (face, person)
            for face, person in firsts
            if face is not None and len(face) == fewest and np.isfinite(face).all()
        ]
        return cls(
            per_frame,
            1 if single else 2,
            calm=bool(np.mean([each.held is not None for each in seen]) <= _RARE),
            moving=not per_frame and bool(np.mean([each.still for each in seen]) <= _RARE),
            shapes=Shapes.of(np.array([f for f, _ in whole]), [p for _, p in whole])
            if whole
            else None,
            tracked=bool(clips[0].measured_with),
        )

    def check(self, given: Clip, clip: Clip, targets: Sequence[Target]) -> None:
        """Raise `NoAnswerError` unless `clip`, which is `given` in the form, can be answered."""
        # To look at the face takes long on a long recording.
        plain = self.per_frame and not (self.calm or self.shapes)
        seen, why = _Seen(int((~clip.lost).sum())) if plain else _seen(clip, self.per_frame), None
        least = max(self.least_frames, 0 if self.per_frame else _LEAST_SHARE * len(clip))
        if seen.usable < least:
            why = f"{seen.usable} of its {len(clip)} frames can be used, and it takes {ceil(least)}"
            why += _why_unusable(given, clip)
        elif self.calm and seen.held:
            when = "throughout" if self.per_frame else "in its first frame"
            why = f"the face {seen.held} {when}, so there is no rest to measure from"
        elif self.moving and seen.still and not all(map(_is_unit, targets)):
            why = "the face stays at rest, and no training clip shows what that means"
        elif seen.usable == 1 and self._far_shape(seen.first):
            why = "its one face is unlike those in training; is it from another tracker?"
        elif (column := self._strange_column(clip)) is not None:
            why = f"its column {column!r} lies far outside all values in training"
        if why:
            raise NoAnswerError(clip.name, why)

    def adapted(self, clip: Clip) -> Clip:
        """The clip or, if its points are another tracker's, its moves on the mean training face."""
        seen = _seen(clip, self.per_frame) if self.shapes else _Seen(0)
        if seen.first is None or seen.usable < 2:
            return clip
        return shifted(clip, self.offset(seen.first, bool(clip.measured_with)))

    def offset(self, first: Floats, tracked: bool) -> Floats | None:
        """(points, 2) from another tracker's aligned `first` face to the mean training face.

        tracked: whether the points are known to be our tracker's.
        """
        if not (self.shapes and self.shapes.compares_with(first)):
            return None
        if self.shapes.excludes(first) or tracked > self.tracked:
            return np.asarray(self.shapes.mean - first)
        return None

    def calmed(
        self, answers: list[Floats], clips: Sequence[Clip], targets: Sequence[Target]
    ) -> list[Floats]:
        """Each target's (clips, classes), with action units absent from faces at rest."""
        if not self.moving:
            return answers
        still = np.array([[_seen(clip, self.per_frame).still] for clip in clips])
        return [
            np.where(still, _AT_REST * chances + [1 - _AT_REST, 0], chances)
            if _is_unit(target)
            else chances
            for chances, target in zip(answers, targets, strict=True)
        ]

    def _far_shape(self, face: Floats | None) -> bool:
        return bool(self.shapes and face is not None and self.shapes.excludes(face, _FAR_SHAPES))

    def _strange_column(self, clip: Clip) -> str | None:
        if self.bounds is None or clip.values is None:
            return None
        low, high = self.bounds
        margin = np.where(high > low, _FAR_RANGES * (high - low), np.inf)
        outside = (clip.values < low - margin) | (clip.values > high + margin)
        strange = np.flatnonzero(2 * outside.sum(axis=0) > (~np.isnan(clip.values)).sum(axis=0))
        return clip.columns[strange[0]] if len(strange) else None


def shifted(clip: Clip, offset: Floats | None) -> Clip:
    """The clip with a (points, 2) `offset` added to its aligned face in every frame."""
    if offset is None or clip.landmarks is None:
        return clip
    scheme = scheme_of(clip.landmarks.shape[1])
    factor, _ = similarity(clip.landmarks[:, scheme.stable], scheme.neutral[scheme.stable])
    with np.errstate(invalid="ignore"):
        landmarks = clip.landmarks + as_points(as_complex(offset) / factor)
    return replace(clip, landmarks=landmarks, own_shape=False)


class _Seen(NamedTuple):
    """usable: frames. first: the first whole face, aligned. held: what it does at rest."""

    usable: int
    first: Floats | None = None
    held: str | None = None
    still: bool = False


def _seen(clip: Clip, per_frame: bool) -> _Seen:
    return remembered(clip, (_Seen, per_frame), lambda one: _look_at(one, per_frame))


def _look_at(clip: Clip, per_frame: bool) -> _Seen:
    clip = clip if per_frame else in_one_shot(clip)
    usable = int((~clip.lost).sum())
    if clip.landmarks is None:
        return _Seen(usable)
    whole = clip.landmarks[~np.isnan(clip.landmarks).any(axis=(1, 2))]
    # A face that is mostly hidden may have moved unseen.
    if 2 * len(whole) <= usable:
        return _Seen(usable)
    first = align(whole[0])
    faces = half_faces(whole) if has_pose(whole) else np.empty((0, 1, 1))
    faces = faces[~np.isnan(faces).any(axis=(1, 2))]
    if not len(faces):
        return _Seen(usable, first)
    if per_frame:
        return _Seen(usable, first, held_expression(resting_face(faces)))
    distances = np.linalg.norm((faces - faces[0])[:, HALF > 16], axis=2).max(axis=1)
    if len(faces) > _BLINK_FRAMES:
        distances = median_filter(distances, _BLINK_FRAMES, mode="nearest")
    return _Seen(usable, first, held_expression(faces[0]), bool(distances.max() < _STILL))


def _why_unusable(given: Clip, clip: Clip) -> str:
    if given.landmarks is not None and has_pose(given.landmarks):
        if turned := turned_too_far(head_angles(given.landmarks)).sum():
            return f"; the head is turned too far in {turned}"
        if clip.lost.mean() > given.lost.mean():
            return "; the points do not draw a face"
    return "; only its longest shot counts" * bool(clip.cuts)


def _bounds(clips: Sequence[Clip]) -> Floats:
    values = np.concatenate([clip.values for clip in clips if clip.values is not None])
    return np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])


def _is_unit(target: Target) -> bool:
    return target.binary and is_unit(target.name)
