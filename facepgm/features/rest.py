"""A face against its own rest: found in the recording or stated, afterwards or live."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from facepgm.arrays import Bools, Floats
from facepgm.data.clip import Clip, remembered
from facepgm.errors import NoAnswerError
from facepgm.face.rest import HALF, eye_opening, half_faces, lip_gap, relaxed, resting_face
from facepgm.features.base import ClipTransformer, landmarks_of

Neutral: TypeAlias = str | tuple[float, float] | Floats | None

PICTURES = 2
"""A clip with no more frames than this is taken to be separate pictures."""

BROW_COLUMNS = np.append(((HALF >= 17) & (HALF < 27)).repeat(2), [False, False])
"""(76,) true for the columns of `moves` that describe the brows."""

_USUAL_MOVE = 0.05
_SHORT, _ENOUGH_TO_SHARE = 300, 3
_MOST_KEPT = 1024
_LIVE_STEP = 16
"""Live, the rest is sought anew in each of this many first frames, and then this rarely."""


def moves(faces: Floats, rest: Floats) -> Floats:
    """(frames, 76) half faces less their rest, how open the eyes are, and the gap of the lips."""
    opening = eye_opening(faces) / eye_opening(rest).clip(0.04) - 1
    change = (faces - rest).reshape(len(faces), -1) / _USUAL_MOVE
    return np.column_stack([change, 3 * opening.clip(-1, 1), lip_gap(faces) / _USUAL_MOVE])


class FromRest(ClipTransformer):
    """Each clip of 68 or 66 points as the (frames, 76) rows of `moves`.

    neutral: the resting face. None finds it in the recording, "first" is the first tracked frame,
        (start, end) the median of those seconds, and an array a half face.
    """

    def __init__(self, neutral: Neutral = None) -> None:
        self.neutral = neutral

    def describe(self, clip: Clip) -> Floats:
        return self.together([clip])[0]

    def together(self, clips: Sequence[Clip]) -> list[Floats]:
        """As `transform`, but three or more short recordings of one subject share their rest.

        A few seconds often pass without a moment of rest.
        """
        rests = [self._own_rest(clip) for clip in clips]
        sharing = defaultdict(list)
        for index, clip in enumerate(clips):
            short = PICTURES < len(clip) < _SHORT and not clip.cuts
            if self.neutral is None and clip.subject and short and not np.isnan(rests[index]).any():
                sharing[clip.subject].append(index)
        for group in sharing.values():
            if len(group) >= _ENOUGH_TO_SHARE:
                shared = np.median([rests[index] for index in group], axis=0)
                for index in group:
                    rests[index] = shared
        return [moves(_faces(clip), rest) for clip, rest in zip(clips, rests, strict=True)]

    def check(self, clip: Clip) -> None:
        """Raise `NoAnswerError` unless the clip has a whole face, also in any stated seconds."""
        if incomplete(clip).all():
            raise NoAnswerError(clip.name, "in every frame, some point is missing on both sides")
        if isinstance(self.neutral, tuple) and not len(self.candidates(_faces(clip), clip.times)):
            start, end = self.neutral
            raise NoAnswerError(clip.name, f"it has no usable frame from {start:g} to {end:g} s")

    def candidates(self, faces: Floats, times: Floats) -> Floats:
        """Those of the half faces that may show the rest."""
        start, end = self.neutral if isinstance(self.neutral, tuple) else (-np.inf, np.inf)
        return faces[~np.isnan(faces).any(axis=(1, 2)) & (times >= start) & (times <= end)]

    def rest(self, candidates: Floats) -> Floats:
        """The resting half face; NaN if there is nothing to find it in."""
        if isinstance(self.neutral, np.ndarray):
            return self.neutral
        if not len(candidates):
            return np.full(candidates.shape[1:], np.nan)
        if self.neutral is None:
            return relaxed(resting_face(candidates))
        return np.asarray(candidates[0] if self.neutral == "first" else np.median(candidates, 0))

    def _own_rest(self, clip: Clip) -> Floats:
        """One half face or, since each shot may show another person, one for every frame."""
        faces = _faces(clip)
        if self.neutral is None and clip.cuts:
            starts = np.unique(clip.times.searchsorted(clip.cuts))
            shots = zip(np.split(faces, starts), np.split(clip.times, starts), strict=True)
            rests = [self.rest(self.candidates(*shot)) for shot in shots]
            return np.repeat(rests, np.diff([0, *starts, len(clip)]), axis=0)
        return self.rest(self.candidates(faces, clip.times))


def incomplete(clip: Clip) -> Bools:
    """(frames,) true where a point of the half face is unknown."""
    return np.asarray(np.isnan(_faces(clip)).any(axis=(1, 2)))


def _faces(clip: Clip) -> Floats:
    return remembered(clip, half_faces, lambda one: half_faces(landmarks_of(one)))


class RestStream:
    """Successive pieces of a recording give the same rows however it is cut, in bounded memory."""

    def __init__(self, features: FromRest) -> None:
        self._features = features
        self._kept: list[Floats] = []
        self._seen, self._every = 0, 1
        self._rest = features.rest(np.empty((0, len(HALF), 2)))

    def describe(self, piece: Clip) -> Floats:
        faces = half_faces(landmarks_of(piece))
        rests = np.empty_like(faces)
        for frame in range(len(faces)):
            for face in self._features.candidates(faces[frame, None], piece.times[frame, None]):
                self._take(face)
            rests[frame] = self._rest
        return moves(faces, rests)

    def _take(self, face: Floats) -> None:
        due, self._seen = self._seen % self._every == 0, self._seen + 1
        if not due:
            return
        self._kept.append(face)
        if len(self._kept) <= _LIVE_STEP or len(self._kept) % _LIVE_STEP == 0:
            self._rest = self._features.rest(np.array(self._kept))
        if len(self._kept) == _MOST_KEPT:
            self._kept, self._every = self._kept[::2], 2 * self._every
