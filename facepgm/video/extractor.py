"""The whole chain: frames → face → landmarks → normalised view → flow → region means."""

import os
from array import array
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import DataError, check_choice
from facepgm.face.schemes import INNER_LIP_CORNERS
from facepgm.video import cache
from facepgm.video.detection import BlazeFace, Detector, ViolaJones
from facepgm.video.extraction import Extraction
from facepgm.video.flow import FLOWS, Flow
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


@dataclass(frozen=True, kw_only=True)
class Extractor:
    """Measures facial motion in recordings. Each stage is a name or an object of your own.

    detector: "blazeface", "viola-jones", or `function(picture)` giving a list of `Square`.
    landmarker: "attention", "mesh", or `function(picture, square)` giving (68, 2) pixels or
        None.
    normaliser: brings the face upright and to one size.
    regions: "landmarks", "large", "grid", or a `Layout`.
    flow: "lucas-kanade", "3drs", "horn-schunck", "phase", "dis", or
        `function(before, after, earlier_flow)` giving (height, width, 2) pixels.
    models: a folder with the face models, which otherwise come from the user's cache.
    cache: keep results on disk. A chain with a stage of your own is never cached.
    """

    detector: str | Detector = "blazeface"
    landmarker: str | Landmarker = "mesh"
    normaliser: Normaliser = field(default_factory=Normaliser)
    regions: str | Layout = "landmarks"
    flow: str | Flow = "lucas-kanade"
    models: Folder = None
    cache: bool = True

    def __post_init__(self) -> None:
        choices: dict[str, Mapping[str, object]] = {
            "detector": DETECTORS, "landmarker": LANDMARKERS, "regions": LAYOUTS, "flow": FLOWS,
        }  # fmt: skip
        for stage, known in choices.items():
            if isinstance(name := getattr(self, stage), str):
                check_choice(stage, name, known)

    @property
    def layout(self) -> Layout:
        return _chosen(self.regions, LAYOUTS)

    def extract(
        self,
        source: str | os.PathLike[str],
        landmarks: Floats | None = None,
        rate: float | None = None,
        progress: Progress | None = None,
    ) -> Extraction:
        """Measure one recording.

        source: a video, or a folder of pictures.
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
        found = Extraction(layout=self.layout, faces=int(arrays.pop("faces")), **arrays)
        if not found.success.any():
            raise DataError(f"{path}: no face was found in any of its {len(found)} frames")
        return found

    def _measure(
        self, path: Path, given: Floats | None, rate: float | None, progress: Progress | None
    ) -> dict[str, Any]:
        frames, tracker = ahead(read_frames(path, rate)), None
        if given is None:
            faces = _tracked(frames, tracker := self._tracker())
        else:
            faces = _paired(frames, given, path)
        meter = MotionMeter(self.normaliser, self.layout, _chosen(self.flow, FLOWS))
        # One flat buffer: a long video costs its numbers and nothing more.
        rows, nowhere = array("d"), np.full((68, 2), np.nan)
        with closing(frames), closing(ahead(faces)) as stream:
            for done, (frame, points) in enumerate(stream, 1):
                moves, head = meter(frame.picture, points)
                shape = nowhere if points is None else points
                row = np.concatenate([(frame.number, frame.time), shape, head, moves], axis=None)
                rows.frombytes(row.tobytes())
                if progress:
                    progress(done, max(frame.of, done))
        table = np.frombuffer(rows).reshape(done, -1)
        table[1:, 138:] /= np.diff(table[:, 1])[:, None]
        return {
            "numbers": table[:, 0].astype(np.intp),
            "times": table[:, 1],
            "landmarks": table[:, 2:138].reshape(done, 68, 2),
            "head": table[:, 138:142],
            "velocities": table[:, 142:].reshape(done, -1, 2),
            "faces": tracker.most_faces if tracker else 1,
        }

    def _tracker(self) -> Tracker:
        detector, landmarker = self.detector, self.landmarker
        return Tracker(
            DETECTORS[detector](self.models) if isinstance(detector, str) else detector,
            LANDMARKERS[landmarker](self.models) if isinstance(landmarker, str) else landmarker,
        )

    def _cache_entry(self, path: Path, given: Floats | None, rate: float | None) -> Path | None:
        files = files_of(path)
        stages = [self.normaliser, self.layout, _chosen(self.flow, FLOWS)]
        finders = [self.detector, self.landmarker]
        # Nothing tells when the code of someone's own stage has changed.
        built_in = all(type(stage).__module__.startswith("facepgm.") for stage in stages)
        if not (self.cache and built_in and all(isinstance(name, str) for name in finders)):
            return None
        points = finders if given is None else sha256(given.tobytes()).hexdigest()
        names = [file.name for file in files] if path.is_dir() else None
        return cache.entry(files, [*stages, points, names, rate])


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


_Faces: TypeAlias = Generator[tuple[Frame, Floats | None], None, None]


def _tracked(frames: Generator[Frame, None, None], tracker: Tracker) -> _Faces:
    for frame in frames:
        seen = None if frame.picture is None else tracker(frame.picture)
        yield frame, seen.points if seen else None


def _paired(frames: Generator[Frame, None, None], landmarks: Floats, path: Path) -> _Faces:
    count = 0
    for points, frame in zip(landmarks, frames, strict=False):
        count += 1
        yield frame, points if np.isfinite(points).all() and np.ptp(points[36:46]) else None
    count += sum(1 for _ in frames)
    if count != len(landmarks):
        raise DataError(f"{path} has {count} frames, but there are landmarks for {len(landmarks)}")
