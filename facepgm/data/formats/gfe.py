"""Grammatical Facial Expressions (GFE): long Kinect recordings with a label on every frame."""

import re
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.formats.frame_files import (
    entries,
    parse_numbers,
    read_numbers,
    read_text,
)
from facepgm.data.formats.sentinels import blank_lost_faces
from facepgm.errors import DataError

POINTS_ENDING, TARGETS_ENDING = "_datapoints.txt", "_targets.txt"
_POINTS = 100


def is_gfe(root: Path) -> bool:
    return bool(_named(root, POINTS_ENDING))


def _named(folder: Path, ending: str) -> dict[str, Path]:
    """The files with this ending in any letter case, by what comes before it."""
    files = (path for path in entries(folder) if path.name.lower().endswith(ending))
    return {path.name[: -len(ending)]: path for path in files}


def read_gfe(root: Path) -> Corpus:
    """A clip for each recording. Its one frame label is named after its expression."""
    recordings = _named(root, POINTS_ENDING)
    left_out = [
        Omission(path.name, f"it has no {POINTS_ENDING} file")
        for name, path in _named(root, TARGETS_ENDING).items()
        if name not in recordings
    ]
    clips = [read_gfe_recording(path, left_out) for path in recordings.values()]
    return Corpus(clips, "GFE", left_out=left_out)


def read_gfe_recording(path: Path, left_out: list[Omission]) -> Clip:
    """SIGNER_EXPRESSION_datapoints.txt, with the targets beside it. Depth is not used."""
    name = path.name[: -len(POINTS_ENDING)]
    signer, _, expression = name.partition("_")
    stamps, rows = list[int](), list[Floats]()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or (not rows and "0x" in line.lower()):
            continue
        where = f"{path}, row {number}"
        numbers = parse_numbers(line, where)
        if len(numbers) != 1 + 3 * _POINTS:
            raise DataError(f"{where}: {len(numbers)} numbers, not a time and {_POINTS} × 3")
        stamps.append(_milliseconds(line.split(maxsplit=1)[0], where))
        rows.append(numbers[1:])
    landmarks = np.reshape(rows, (-1, _POINTS, 3))[..., :2].copy()
    left_out += blank_lost_faces(landmarks, name, range(len(rows)))
    targets = _named(path.parent, TARGETS_ENDING).get(name)
    labels = {expression or name: _targets(targets, len(rows))} if targets else {}
    times = (np.array(stamps) - stamps[:1]) / 1000
    return Clip(name, times, signer if expression else None, landmarks, frame_labels=labels)


def _milliseconds(stamp: str, where: str) -> int:
    """The milliseconds lack leading zeros: 454.47 is 47 ms past the second, before 454.109."""
    match = re.fullmatch(r"([0-9]{1,12})(?:\.([0-9]{1,3}))?", stamp)
    if not match:
        raise DataError(f"{where}: {stamp!r} is not a time in the form SECONDS.MILLISECONDS")
    return 1000 * int(match[1]) + int(match[2] or 0)


def _targets(path: Path, frames: int) -> Floats:
    targets = read_numbers(path)
    if len(targets) != frames:
        raise DataError(f"{path} has {len(targets)} labels for {frames} frames")
    wrong = np.flatnonzero((targets != 0) & (targets != 1))
    if len(wrong):
        raise DataError(f"{path}: label {wrong[0] + 1} is {targets[wrong[0]]:g}, not 0 or 1")
    return targets
