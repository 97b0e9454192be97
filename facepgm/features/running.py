"""Features of long recordings that use no later frame, so they can also be computed live.

Each quantity is measured against its own running mean and spread. That removes the shape of a
person's face and the drift of their posture, with no neutral frame to be chosen.
"""

import numpy as np

from facepgm.arrays import Floats
from facepgm.compute.compiled import kernel
from facepgm.data.clip import Clip
from facepgm.face.alignment import align, head_pose, region_centres
from facepgm.face.schemes import REGIONS, scheme_of
from facepgm.features.base import ClipTransformer, landmarks_of, plain_values

_RIGHT = [index for index, name in enumerate(REGIONS) if name.startswith("right_")]
_LEFT = [REGIONS.index(REGIONS[index].replace("right_", "left_")) for index in _RIGHT]
_MIDDLE = [index for index in range(len(REGIONS)) if index not in _RIGHT + _LEFT]
# Half of the face's and head's coordinates keep their sign in a mirror, and half change it.
_HALF = len(REGIONS) + 3

# Seconds over which the means forget: for the posture before an event, and for speed.
_RECENT, _INSTANT = 2.0, 0.07
# Eye distances. A face at rest must not have its tracker's noise magnified into motion.
_LEAST_SPREAD, _LEAST_STEP = 0.01, 0.002
# People differ in the side to which they turn, so a side counts only on stronger evidence.
_SIDED_WEIGHT = 0.3
# The symmetric coordinates that are the face's, not the head's.
PLACES = _HALF - 2
# Frames at a time, so that the work stays in the processor's cache.
_PIECE = 1024


class RunningMotion(ClipTransformer):
    """Each clip as (frames, 96): how the 13 regions, the eyelids and the head stand and move.

    The columns are 16 symmetric coordinates against the last `memory` seconds, against the last
    two seconds and against the last instant; the size of that last change in all 32 coordinates;
    and the 16 sided coordinates against `memory`. A plain table gives four columns for each of
    its own: the value, its departure from the running mean, its change, and the size of that.

    places: add the face's 14 symmetric coordinates as they are. A running mean cannot show what is
        held from the first frame on.
    """

    def __init__(self, memory: float = 30.0, places: bool = False) -> None:
        self.memory = memory
        self.places = places

    def describe(self, clip: Clip) -> Floats:
        stream, starts = self.stream(), range(0, len(clip), _PIECE)
        return np.concatenate([stream.describe(clip.cut(at, at + _PIECE)) for at in starts])

    def stream(self) -> "RunningStream":
        """Describes one recording a piece at a time."""
        return RunningStream(self.memory, self.places)

    def column_weights(self, example: Clip) -> Floats | None:
        """How much each column should count before any evidence; None for all alike."""
        if plain_values(example) is not None:
            return None
        return np.repeat([1.0, _SIDED_WEIGHT, 1.0], [5 * _HALF, _HALF, PLACES * self.places])


class RunningStream:
    """Successive pieces of a recording give the rows that the whole would, in constant memory."""

    def __init__(self, memory: float, places: bool = False) -> None:
        self._memory, self._places = memory, places
        self._time = -np.inf
        self._steps = np.empty(0)
        self._sums: dict[str, Floats] = {}
        self._origin: Floats | None = None

    def describe(self, piece: Clip) -> Floats:
        self._steps, self._time = np.diff(piece.times, prepend=self._time), piece.times[-1]
        values = plain_values(piece)
        if values is not None:
            change = self._centred("change", values, _INSTANT)
            departure = self._centred("departure", values, self._memory)
            return np.hstack([values, departure, change, np.sqrt(abs(change))])
        place = self._coordinates(landmarks_of(piece))
        departure = self._standard("departure", place, self._memory, _LEAST_SPREAD)
        recent = self._standard("recent", place[:, :_HALF], _RECENT, _LEAST_SPREAD)
        change = self._standard("change", place, _INSTANT, _LEAST_STEP)
        speed = self._centred("speed", np.sqrt(abs(change)), self._memory)
        symmetric, sided = np.hsplit(departure, 2)
        places = place[:, : PLACES * self._places]
        return np.hstack([symmetric, recent, change[:, :_HALF], speed, sided, places])

    def _coordinates(self, landmarks: Floats) -> Floats:
        """(frames, 32): those that a mirror leaves alone, then those whose sign it changes."""
        if self._origin is None:
            head = head_pose(landmarks)
            tracked = np.flatnonzero(~np.isnan(head[:, 0]))
            self._origin = landmarks[tracked[:1]] if len(tracked) else None
        else:
            head = head_pose(np.concatenate([self._origin, landmarks]))[1:]
        x, y = np.moveaxis(region_centres(landmarks), 2, 0)
        right, left = _eye_openings(landmarks)
        y_right, y_left = np.hstack([y[:, _RIGHT], right]), np.hstack([y[:, _LEFT], left])
        symmetric = [(x[:, _LEFT] - x[:, _RIGHT]) / 2, (y_left + y_right) / 2, y[:, _MIDDLE]]
        sided = [(x[:, _LEFT] + x[:, _RIGHT]) / 2, (y_left - y_right) / 2, x[:, _MIDDLE]]
        return np.hstack([*symmetric, head[:, 1::2], *sided, head[:, ::2]])

    def _standard(self, name: str, values: Floats, seconds: float, least: float) -> Floats:
        centred = self._centred(name, values, seconds)
        variance = self._mean(f"{name} squared", centred**2, self._memory)
        return np.asarray(centred / np.sqrt(variance + least**2))

    def _centred(self, name: str, values: Floats, seconds: float) -> Floats:
        return values - self._mean(name, values, seconds)

    def _mean(self, name: str, values: Floats, seconds: float) -> Floats:
        if name not in self._sums:
            self._sums[name] = np.zeros((2, values.shape[1]))
        kept = np.exp(-self._steps / seconds)
        return _running_mean(np.array(values, order="C"), kept, self._sums[name])


def _eye_openings(landmarks: Floats) -> list[Floats]:
    """(frames, 1) for the right eye and the left. An eye's centre hardly moves as it closes."""
    scheme, heights = scheme_of(landmarks.shape[1]), align(landmarks)[..., 1]
    openings = []
    for eye in (scheme.regions["right_eye"], scheme.regions["left_eye"]):
        lower = scheme.neutral[eye, 1] > 0
        openings.append(heights[:, eye] @ (np.where(lower, 2, -2) / len(eye))[:, None])
    return openings


@kernel
def _running_mean(values: Floats, kept: Floats, sums: Floats) -> Floats:
    """Overwrite (frames, columns) with their weighted means so far. NaN stays, and adds nothing.

    `kept` is the share of earlier weight that survives into each frame. `sums` (2, columns) carries
    the weighted sums and the weights from call to call.
    """
    for frame in range(len(values)):
        for column in range(values.shape[1]):
            sums[0, column] *= kept[frame]
            sums[1, column] *= kept[frame]
            if not np.isnan(values[frame, column]):
                sums[0, column] += values[frame, column]
                sums[1, column] += 1.0
                values[frame, column] = sums[0, column] / sums[1, column]
    return values
