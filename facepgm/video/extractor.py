"""The whole chain: frames → face → landmarks → normalised view → flow → region means."""

import os
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import repeat
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import DataError, ModelError, check_choice
from facepgm.face.schemes import INNER_LIP_CORNERS
from facepgm.video import cache
from facepgm.video.detection import BlazeFace, Detector, ViolaJones
from facepgm.video.extraction import Extraction
from facepgm.video.flow import FLOWS, Flow
from facepgm.video.following import Follower
from facepgm.video.frames import Frame, ahead, files_of, read_frames
from facepgm.video.meshes import AttentionMesh, FaceMesh
from facepgm.video.motion import MotionMeter
from facepgm.video.normalisation import Normaliser
from facepgm.video.regions import LAYOUTS, Layout
from facepgm.video.tracking import Landmarker, Tracker

Stage = TypeVar("Stage")
Folder: TypeAlias = str | os.PathLike[str] | None
Progress: TypeAlias = Callable[[int, int], None]

DETECTORS: dict[str, Callable[[Folder], Detector]] = {
    "blazeface": BlazeFace,
    "viola-jones": lambda models: ViolaJones(),
}
LANDMARKERS: dict[str, Callable[[Folder], Landmarker]] = {
    "attention": AttentionMesh,
    "mesh": FaceMesh,
}
NO_FLOW = "none"

_OWN = "own"
_RECORDED = ("detector", "landmarker", "flow", "regions", "eye_distance", "cuts", "turning")
_SWITCH = {"yes": True, "no": False}


@dataclass(frozen=True, kw_only=True)
class Extractor:
    """Measures facial motion in recordings. Each stage is a name or an object of your own.

    detector: "blazeface", "viola-jones", or `function(picture)` giving a list of `Square`.
    landmarker: "attention", "mesh", or `function(picture, square)` giving (68, 2) pixels or
        None. "mesh" measures as facepgm 0.1 did.
    normaliser: brings the face upright and to one size.
    regions: "landmarks", "large", "grid", or a `Layout`.
    flow: "lucas-kanade", "3drs", "horn-schunck", "phase", "dis", "none" for points alone, or
        `function(before, after, earlier_flow)` giving (height, width, 2) pixels.
    cuts: find the cuts between shots, and measure nothing across them.
    turning: take the head's yaw and pitch out of the flow, and lose frames that are turned too far.
        Unless they are given, both are on with every landmarker but "mesh".
    models: a folder with the face models, which otherwise come from the user's cache.
    cache: keep results on disk. A chain with a stage of your own is never cached.
    """

    detector: str | Detector = "blazeface"
    landmarker: str | Landmarker = "attention"
    normaliser: Normaliser = field(default_factory=Normaliser)
    regions: str | Layout = "landmarks"
    flow: str | Flow = "lucas-kanade"
    models: Folder = None
    cache: bool = True
    cuts: bool | None = None
    turning: bool | None = None

    def __post_init__(self) -> None:
        choices: dict[str, Collection[str]] = {
            "detector": DETECTORS, "landmarker": LANDMARKERS, "regions": LAYOUTS,
            "flow": [*FLOWS, NO_FLOW],
        }  # fmt: skip
        for stage, known in choices.items():
            if isinstance(name := getattr(self, stage), str):
                check_choice(stage, name, known)

    @property
    def layout(self) -> Layout:
        return _chosen(self.regions, LAYOUTS)

    @property
    def record(self) -> str:
        """How this measures, as `name=value` words. A stage of your own shows only as "own"."""
        layouts = (name for name, layout in LAYOUTS.items() if layout == self.layout)
        values = [
            *(
                s if isinstance(s, str) else _OWN
                for s in (self.detector, self.landmarker, self.flow)
            ),
            next(layouts, _OWN),
            self.normaliser.eye_distance if type(self.normaliser) is Normaliser else _OWN,
            *("yes" if on else "no" for on in self._switches()),
        ]
        return " ".join(f"{name}={value}" for name, value in zip(_RECORDED, values, strict=True))

    @classmethod
    def from_record(cls, record: str, **changes: Any) -> "Extractor":
        """The extractor that gave this `record`.

        changes: settings that take the place of the record's. They must supply each "own" stage.
        """
        words = dict(word.partition("=")[::2] for word in record.split())
        if set(words) != set(_RECORDED):
            raise DataError(
                f"{record!r} does not say how something was measured: it must give "
                f"{', '.join(_RECORDED)}. Is it from a later facepgm?"
            )
        words["normaliser"] = words.pop("eye_distance")
        settings: dict[str, Any] = {k: v for k, v in words.items() if k not in changes}
        if own := [stage for stage, value in settings.items() if value == _OWN]:
            raise DataError(
                f"this was measured with its maker's own {' and '.join(own)}, which a record "
                "cannot hold; measure new recordings in the same way, and give their tables"
            )
        try:
            for switch in settings.keys() & {"cuts", "turning"}:
                settings[switch] = _SWITCH[settings[switch]]
            if "normaliser" in settings:
                settings["normaliser"] = Normaliser(int(settings["normaliser"]))
            return cls(**settings | changes)
        except (KeyError, ValueError, ModelError) as error:
            raise DataError(f"{record!r} has a value that is not known here: {error}") from None

    def follower(self) -> Follower:
        """For live use: call it with each picture in turn, and it gives that picture's `Face`."""
        detector, landmarker = self.detector, self.landmarker
        cuts, turning = self._switches()
        tracker = Tracker(
            DETECTORS[detector](self.models) if isinstance(detector, str) else detector,
            LANDMARKERS[landmarker](self.models) if isinstance(landmarker, str) else landmarker,
            facing=turning,
        )
        return Follower(tracker, cuts, turning)

    def extract(
        self,
        source: str | os.PathLike[str],
        landmarks: Floats | None = None,
        rate: float | None = None,
        progress: Progress | None = None,
    ) -> Extraction:
        """Measure one recording.

        source: a video, a picture, or a folder of pictures.
        landmarks: (frames, 68 or 66, 2) pixels to use in place of the tracker's.
        rate: frames a second, for a folder or in place of a video's timestamps.
        progress: is called with the frames done and an estimate of their total.
        """
        path = Path(source)
        given = None if landmarks is None else _as_68(landmarks, path)
        entry = self._cache_entry(path, given, rate)
        arrays = entry and cache.recall(entry)
        if not arrays:
            arrays = self._measure(path, given, rate, progress)
            if entry:
                cache.keep(entry, arrays)
        layout = None if self.flow == NO_FLOW else self.layout
        faces = int(arrays.pop("faces"))
        found = Extraction(layout=layout, faces=faces, record=self.record, **arrays)
        if not found.success.any():
            problem = (
                "the face is turned too far in all"
                if found.turned.any()
                else "no face was found in any"
            )
            raise DataError(f"{path}: {problem} of its {len(found)} frames")
        return found

    def _switches(self) -> tuple[bool, bool]:
        """`cuts` and `turning`."""
        usual = self.landmarker != "mesh"
        cuts, turning = (usual if on is None else bool(on) for on in (self.cuts, self.turning))
        return cuts, turning

    def _measure(
        self, path: Path, given: Floats | None, rate: float | None, progress: Progress | None
    ) -> dict[str, Any]:
        frames, (cuts, turning) = ahead(read_frames(path, rate)), self._switches()
        follow = self.follower() if given is None else Follower(None, cuts, turning)
        known = zip(frames, repeat(None)) if given is None else _paired(frames, given, path)
        faces = ((frame, follow(frame.picture, points)) for frame, points in known)
        meter = None
        if self.flow != NO_FLOW:
            meter = MotionMeter(self.normaliser, self.layout, _chosen(self.flow, FLOWS), turning)
        # One flat buffer: a long video costs its numbers and nothing more.
        rows, nowhere, unmeasured = array("d"), np.full((68, 2), np.nan), ((), np.full(4, np.nan))
        with closing(frames), closing(ahead(faces)) as stream:
            for done, (frame, face) in enumerate(stream, 1):
                moves, head = meter(frame.picture, face) if meter else unmeasured
                shape = nowhere if face.points is None else face.points
                facts = frame.number, frame.time, face.cut, *face.angles
                rows.frombytes(np.concatenate([facts, shape, head, moves], axis=None).tobytes())
                if progress:
                    progress(done, max(frame.of, done))
        table = np.frombuffer(rows).reshape(done, -1)
        table[1:, 142:] /= np.diff(table[:, 1])[:, None]
        return {
            "numbers": table[:, 0].astype(np.intp),
            "times": table[:, 1],
            "cuts": table[:, 2] > 0,
            "angles": table[:, 3:6],
            "landmarks": table[:, 6:142].reshape(done, 68, 2),
            "head": table[:, 142:146],
            "velocities": table[:, 146:].reshape(done, -1, 2),
            "faces": follow.tracker.most_faces if follow.tracker else 1,
        }

    def _cache_entry(self, path: Path, given: Floats | None, rate: float | None) -> Path | None:
        files = files_of(path)
        stages: list[object] = [self.normaliser, self.layout]
        if self.flow != NO_FLOW:
            stages.append(_chosen(self.flow, FLOWS))
        finders = [self.detector, self.landmarker]
        # Nothing tells when the code of someone's own stage has changed.
        built_in = all(type(stage).__module__.startswith("facepgm.") for stage in stages)
        if not (self.cache and built_in and all(isinstance(name, str) for name in finders)):
            return None
        points = finders if given is None else sha256(given.tobytes()).hexdigest()
        names = [file.name for file in files] if path.is_dir() else None
        return cache.entry(files, [*stages, self._switches(), points, names, rate])


def _chosen(stage: str | Stage, known: Mapping[str, Stage]) -> Stage:
    return known[stage] if isinstance(stage, str) else stage


def _as_68(landmarks: Floats, path: Path) -> Floats:
    points = np.asarray(landmarks, np.float64)
    if points.shape[1:] == (66, 2):
        # The missing inner corners of the lips are taken to be the outer ones.
        return np.insert(points, np.subtract(INNER_LIP_CORNERS, [0, 1]), points[:, [48, 54]], 1)
    if points.shape[1:] != (68, 2):
        raise DataError(f"{path}: its landmarks have shape {points.shape}, not (frames, 68, 2)")
    return points


def _paired(
    frames: Iterator[Frame], landmarks: Floats, path: Path
) -> Iterator[tuple[Frame, Floats | None]]:
    count = 0
    for points, frame in zip(landmarks, frames, strict=False):
        count += 1
        yield frame, points if np.isfinite(points).all() and np.ptp(points[36:46]) else None
    count += sum(1 for _ in frames)
    if count != len(landmarks):
        raise DataError(f"{path} has {count} frames, but there are landmarks for {len(landmarks)}")
