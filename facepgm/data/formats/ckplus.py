"""The Extended Cohn-Kanade (CK+) layout: Landmarks, FACS, Emotion and cohn-kanade-images."""

from dataclasses import replace
from pathlib import Path

from facepgm.data.clip import Clip, Label, frame_times
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.formats.frame_files import (
    frame_span,
    numbered_files,
    read_landmark_files,
    read_numbers,
    takes,
)
from facepgm.data.formats.sentinels import blank_lost_faces
from facepgm.errors import DataError
from facepgm.face.facs import EMOTIONS, HIGHEST_CODE, coded_units

LANDMARKS, FACS, EMOTION, IMAGES = "Landmarks", "FACS", "Emotion", "cohn-kanade-images"


def is_ckplus(root: Path) -> bool:
    return any((root / LANDMARKS).glob("*/*/*_landmarks.txt"))


def read_ckplus(root: Path) -> Corpus:
    """Every clip that has landmarks. One without a label file is unlabelled, not negative."""
    clips, codings, left_out = [], {}, list[Omission]()
    for take in dict.fromkeys(
        take for folder in (LANDMARKS, FACS, EMOTION, IMAGES) for take in takes(root / folder)
    ):
        name = "_".join(take.parts)
        files = numbered_files(root / LANDMARKS / take, "_landmarks.txt")
        if not files:
            left_out.append(Omission(name, "it has no landmark files"))
            continue
        span = frame_span(files, root / LANDMARKS / take)
        facs = _apex_file(root / FACS / take, "_facs.txt")
        if facs and (shown := _units(facs, left_out)) is not None:
            codings[name] = shown
        emotion = _apex_file(root / EMOTION / take, "_emotion.txt")
        images = root / IMAGES / take
        landmarks = read_landmark_files(files, span, 68)
        left_out += blank_lost_faces(landmarks, name, span)
        clips.append(
            Clip(
                name,
                frame_times(len(span)),
                subject=take.parts[0],
                landmarks=landmarks,
                labels=_emotion(emotion) if emotion else {},
                source=images if numbered_files(images, ".png") else None,
            )
        )
    units = coded_units(codings.values())
    for index, clip in enumerate(clips):
        if clip.name in codings:
            marks = {unit: int(unit in codings[clip.name]) for unit in units}
            clips[index] = replace(clip, labels={**marks, **clip.labels})
    return Corpus(clips, "CK+", left_out=left_out)


def _apex_file(folder: Path, ending: str) -> Path | None:
    files = numbered_files(folder, ending)
    return files[max(files)] if files else None


def _units(path: Path, left_out: list[Omission]) -> set[str] | None:
    """Every listed AU is present: an intensity of 0 only means that it was not graded."""
    numbers = read_numbers(path)
    if not len(numbers):
        left_out.append(Omission(path.name, "it is empty, so its clip counts as not coded"))
        return None
    if len(numbers) % 2:
        raise DataError(f"{path}: each line must hold an action unit and its intensity")
    units = set()
    for code in numbers[::2].tolist():
        if code in range(1, HIGHEST_CODE + 1):
            units.add(f"AU{code:.0f}")
        elif code != 0:
            left_out.append(Omission(f"AU {code:g} in {path.name}", "there is no such action unit"))
    return units


def _emotion(path: Path) -> dict[str, Label]:
    names = ("neutral", *EMOTIONS)
    codes = read_numbers(path).tolist()
    if not codes:
        return {}
    if len(codes) > 1 or codes[0] not in range(len(names)):
        raise DataError(f"{path} must hold one emotion code from 0 to {len(EMOTIONS)}")
    return {"emotion": names[int(codes[0])]}
