"""(Vx, Vy) of each face region, from landmarks or from measured flow."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.data.clip import Clip, remembered
from facepgm.errors import (
    DataError,
    ModelError,
    check_choice,
    check_count,
    suggestion,
)
from facepgm.face.alignment import head_pose, region_centres
from facepgm.face.sampling import distance_travelled, key_frames
from facepgm.face.schemes import REGIONS
from facepgm.features.base import ClipTransformer, landmarks_of, plain_values

Kind = Literal["velocity", "displacement"]
Source = Literal["auto", "landmarks", "flow"]


def motion_source(clip: Clip) -> Literal["flow", "landmarks", "table"]:
    """What `source="auto"` reads."""
    return "flow" if clip.flow else "landmarks" if plain_values(clip) is None else "table"


@dataclass
class _Track:
    """Named things that move: (frames, things, 2) positions, and the velocities into each frame."""

    names: Sequence[str]
    times: Floats
    positions: Floats
    velocities: Floats
    kept: dict[int, Ints] = field(default_factory=dict)

    @classmethod
    def of(cls, clip: Clip, source: str) -> "_Track":
        if source == "flow":
            return cls.of_flow(clip)
        if source == "head":
            pose = head_pose(landmarks_of(clip)).reshape(-1, 2, 2)
            return cls.of_positions(("shift", "turn"), clip.times, pose)
        return cls.of_positions(REGIONS, clip.times, region_centres(landmarks_of(clip)))

    @classmethod
    def of_positions(cls, names: Sequence[str], times: Floats, positions: Floats) -> "_Track":
        velocities = np.full_like(positions, np.nan)
        velocities[1:] = np.diff(positions, axis=0) / np.diff(times)[:, None, None]
        return cls(names, times, positions, velocities)

    @classmethod
    def of_flow(cls, clip: Clip) -> "_Track":
        """Flow adds up to a position; motion during lost frames is unknown and counts as none."""
        if not clip.flow:
            raise DataError(f"{clip.name} has no optical flow; extract it from a video first")
        velocities = np.stack(list(clip.flow.values()), axis=1)
        velocities[0] = np.nan
        steps = velocities * np.diff(clip.times, prepend=np.nan)[:, None, None]
        unknown = np.isnan(steps)
        unknown[:-1] &= unknown[1:]
        positions = np.where(unknown, np.nan, np.nancumsum(steps, axis=0))
        return cls(tuple(clip.flow), clip.times, positions, velocities)

    def key_frames(self, count: int) -> Ints:
        if count not in self.kept:
            frames = np.flatnonzero(~np.isnan(self.positions).all(axis=(1, 2)))
            if len(frames) < 2:
                frames = np.arange(len(self.times))
            seen = self.positions[frames]
            travelled = distance_travelled(np.diff(seen, axis=0, prepend=seen[:1]))
            self.kept[count] = frames[key_frames(travelled, count)]
        return self.kept[count]

    def motion(self, kind: Kind, columns: Sequence[int], frames: Ints | None) -> Floats:
        """(frames, 2 × columns), with a row for the first frame too."""
        if kind == "velocity" and frames is None:
            motion = self.velocities[:, columns]
        else:
            rows = slice(None) if frames is None else frames
            positions = self.positions[rows][:, columns]
            if kind == "velocity":
                motion = self.of_positions((), self.times[rows], positions).velocities
            else:
                first = np.isnan(positions).argmin(axis=0)[None]
                motion = positions - np.take_along_axis(positions, first, axis=0)
        return motion.reshape(len(motion), -1)


def _track(clip: Clip, source: str) -> _Track:
    return remembered(clip, (_Track, source), lambda one: _Track.of(one, source))


class RegionMotion(ClipTransformer):
    """Each clip as (frames - 1, 2 × regions): x and y of one region, then of the next.

    regions: names, by default all.
    kind: "velocity" in eye distances a second, or "displacement" from the first tracked frame.
    samples: keep this many frames, one from each cluster of the whole face's cumulative
        displacement, and give the motion between them.
    source: "auto" takes the clip's flow where it has any, and else its landmarks.
    head: add four columns for the head's x, y, roll and zoom, which alignment removes.
    per_frame: add a row for the first frame, whose velocity is NaN, so that rows are frames.

    A lost frame makes both of its velocities NaN. Without `samples`, no row uses a later frame. A
    plain table is taken to hold features already: its rows pass through, all or `samples` of them.
    """

    def __init__(
        self,
        regions: Sequence[str] | None = None,
        kind: Kind = "velocity",
        samples: int | None = None,
        source: Source = "auto",
        head: bool = False,
        per_frame: bool = False,
    ) -> None:
        self.regions = regions
        self.kind = kind
        self.samples = samples
        self.source = source
        self.head = head
        self.per_frame = per_frame

    def describe(self, clip: Clip) -> Floats:
        self._check_settings()
        values = plain_values(clip)
        if values is not None:
            return values if self.samples is None else values[self.frame_indices(clip)]
        if len(clip) == 1 and not self.per_frame:
            raise DataError(f"{clip.name} has one frame, and motion needs at least two")
        track = self._track(clip)
        frames = None if self.samples is None else track.key_frames(self.samples)
        motion = track.motion(self.kind, self._columns(clip, track.names), frames)
        if self.head:
            motion = np.hstack([motion, _track(clip, "head").motion(self.kind, [0, 1], frames)])
        return motion if self.per_frame else motion[1:]

    def stream(self) -> "_MotionStream":
        """Describes one recording a frame at a time."""
        if type(self).describe is not RegionMotion.describe:
            raise ModelError(f"{type(self).__name__} needs the whole recording")
        return _MotionStream(self)

    def frame_indices(self, clip: Clip) -> Ints:
        """(rows,) the frame at which each row of `describe(clip)` ends."""
        frames = np.arange(len(clip))
        if self.samples is not None:
            frames = self._track(clip).key_frames(self.samples)
        return frames if self.per_frame or plain_values(clip) is not None else frames[1:]

    def get_feature_names_out(self, input_features: object = None) -> list[str]:
        """Column names; with `regions=None`, for the 13 standard regions."""
        letter = self.kind[0]
        regions = [*(self.regions or REGIONS), *["head"] * self.head]
        names = [f"{region}_{letter}{axis}" for region in regions for axis in "xy"]
        return names + ["head_roll", "head_zoom"] * self.head

    def _track(self, clip: Clip) -> _Track:
        values = plain_values(clip)
        if values is not None:
            return _Track.of_positions((), clip.times, values[:, None])
        return _track(clip, motion_source(clip) if self.source == "auto" else self.source)

    def _columns(self, clip: Clip, names: Sequence[str]) -> list[int]:
        wanted = self.regions
        if wanted is None:
            # One order for every clip, however its file's columns were arranged.
            wanted = REGIONS if set(names) == set(REGIONS) else sorted(names)
        for region in wanted:
            if region not in names:
                raise DataError(
                    f"{clip.name} has no region {region!r}; {suggestion(region, names)}"
                )
        return [names.index(region) for region in wanted]

    def _check_settings(self) -> None:
        check_choice("kind", self.kind, get_args(Kind))
        check_choice("source", self.source, get_args(Source))
        if self.samples is not None:
            check_count("samples", self.samples, least=2)
        if self.samples is not None and self.per_frame:
            raise ModelError("per_frame gives a row for every frame, so it cannot go with samples")


class _MotionStream:
    """`RegionMotion` of one frame, from the frame before and those where a region first showed."""

    def __init__(self, features: RegionMotion) -> None:
        self._features = features
        self._places = RegionMotion(**features.get_params() | {"kind": "displacement"})
        self._unseen: Bools | bool = True
        self._origins: list[Clip] = []
        self._before: list[Clip] = []

    def describe(self, frame: Clip) -> Floats:
        if frame.landmarks is None:
            return self._features.describe(frame)
        frames: list[Any] = list(dict.fromkeys([*self._origins, *self._before, frame]))
        times = np.concatenate([each.times for each in frames])
        landmarks = np.concatenate([each.landmarks for each in frames])
        if np.any(self._unseen):
            missing = np.isnan(self._places.describe(frame)[0])
            self._origins += [frame] * bool((self._unseen & ~missing).any())
            self._unseen = self._unseen & missing
        self._before = [frame]
        return self._features.describe(Clip(frame.name, times, landmarks=landmarks))[-1:]
