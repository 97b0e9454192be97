"""The layout of the UNBC-McMaster shoulder pain archive: 66 points and a pain score a frame."""

from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip, frame_times
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.formats.frame_files import (
    frame_span,
    numbered_files,
    parse_numbers,
    read_landmark_files,
    read_numbers,
    read_text,
    stack_frames,
    takes,
)
from facepgm.data.formats.sentinels import blank_lost_faces
from facepgm.errors import DataError
from facepgm.face.facs import pspi

LANDMARKS, LABELS, IMAGES = "AAM_landmarks", "Frame_Labels", "Images"
HIGHEST_PSPI = 16


def is_unbc(root: Path) -> bool:
    return (root / LANDMARKS).is_dir()


def pain_labels(scores: Floats) -> dict[str, Floats]:
    """The frame labels of a pain recording: the score, and whether it is above 0."""
    return {"PSPI": scores, "pain": np.sign(scores)}


def read_unbc(root: Path) -> Corpus:
    """PSPI comes from its own files or, for a frame that has none, from the AU intensities."""
    # Some copies double each top folder.
    landmarks, labels, images = (
        root / name / name if (root / name / name).is_dir() else root / name
        for name in (LANDMARKS, LABELS, IMAGES)
    )
    clips, left_out = [], []
    for take in dict.fromkeys([*takes(landmarks), *takes(labels / "PSPI")]):
        files = numbered_files(landmarks / take, "_aam.txt", take.name)
        if not files:
            left_out.append(Omission(take.name, "it has no landmark files"))
            continue
        span = frame_span(files, landmarks / take)
        scored = numbered_files(labels / "PSPI" / take, "_facs.txt", take.name)
        scores = {number: _stated_score(path) for number, path in scored.items()}
        if len(scores) < len(span):
            coded = numbered_files(labels / "FACS" / take, "_facs.txt", take.name)
            scores |= {n: _coded_score(path) for n, path in coded.items() if n not in scores}
        points = read_landmark_files(files, span, 66)
        left_out += blank_lost_faces(points, take.name, span)
        clips.append(
            Clip(
                take.name,
                frame_times(len(span)),
                subject=take.parts[0],
                landmarks=points,
                frame_labels=pain_labels(stack_frames(scores, span, 1)[:, 0]) if scores else {},
                source=images / take if (images / take).is_dir() else None,
            )
        )
    return Corpus(clips, "UNBC-McMaster", left_out=left_out)


def _stated_score(path: Path) -> Floats:
    score = read_numbers(path, 1)
    if score[0] < 0 or score[0] > HIGHEST_PSPI:
        raise DataError(f"{path}: a PSPI of {score[0]:g} is outside 0 to {HIGHEST_PSPI}")
    return score


def _coded_score(path: Path) -> Floats:
    intensities = {}
    for line in filter(str.strip, read_text(path).splitlines()):
        numbers = parse_numbers(line, path)
        if len(numbers) < 2:
            raise DataError(f"{path}: each line must start with an action unit and its intensity")
        # Closed eyes have no grades, so that being listed is what counts.
        intensities[f"AU{numbers[0]:g}"] = 1 if numbers[0] == 43 else numbers[1]
    return pspi(intensities)
