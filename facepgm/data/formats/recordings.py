"""Reading one recording, of whatever kind."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip, frame_times
from facepgm.data.corpus import Omission
from facepgm.data.formats.columns import places_of
from facepgm.data.formats.frame_files import (
    frame_span,
    inputs_in,
    numbered_files,
    parse_numbers,
    read_numbers,
    read_text,
    stack_frames,
)
from facepgm.data.formats.gfe import POINTS_ENDING, read_gfe_recording
from facepgm.data.formats.known import Statements
from facepgm.data.formats.points import as_pictured, face_in, in_scheme
from facepgm.data.formats.sentinels import blank_lost_faces, blank_sentinels
from facepgm.data.formats.tracks import Track, open_data_table, read_tracks
from facepgm.data.limits import check_file, check_frames
from facepgm.data.resampling import at_rate
from facepgm.data.tables.table import TABLE_SUFFIXES, Table
from facepgm.errors import DataError
from facepgm.face.schemes import scheme_of
from facepgm.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES

RECORDING_SUFFIXES = (*TABLE_SUFFIXES, *VIDEO_SUFFIXES, ".npy", ".pts")
_LANDMARK_ENDINGS = (".pts", "_landmarks.txt", "_aam.txt")


def is_frame_folder(path: Path) -> bool:
    """Whether a folder is one recording: most of its files are pictures or a frame's landmarks."""
    names = [entry.name.lower() for entry in inputs_in(path)]
    frames = sum(name.endswith(IMAGE_SUFFIXES + _LANDMARK_ENDINGS) for name in names)
    return 2 * frames >= len(names) > 0


def read_recording(path: Path, stated: Statements, table: Table | None = None) -> list[Track]:
    """Every track in a file or a folder of frames. `table` is the file, if it is open already."""
    tracks = read_tracks(table, stated) if table else _tracks(path, stated)
    if stated.rate:
        return [replace(t, clip=at_rate(t.clip, stated.rate, t.numbers)) for t in tracks]
    return tracks


def _tracks(path: Path, stated: Statements) -> list[Track]:
    suffix = "" if path.is_dir() else path.suffix.lower()
    if not path.exists():
        raise DataError(f"{path}: there is no such file or folder")
    gfe = path.name.lower().endswith(POINTS_ENDING)
    if suffix in TABLE_SUFFIXES and not gfe:
        return read_tracks(open_data_table(path), stated)
    if suffix == ".npy":
        return [_array(path, stated)]
    refuse_columns(path, stated)
    if path.is_dir():
        return [_folder(path, stated)]
    if gfe:
        left_out: list[Omission] = []
        clip = read_gfe_recording(path, left_out)
        return [Track(clip, np.arange(len(clip)), left_out=left_out, formats=["GFE"])]
    if suffix == ".pts":
        return [_landmark_files(path, {0: path}, stated)]
    if suffix in VIDEO_SUFFIXES + IMAGE_SUFFIXES:
        return [_video(path, stated)]
    raise DataError(
        f"{path} is of no known kind; a recording is a video, a picture, a folder of frames, or a "
        f"{', '.join(TABLE_SUFFIXES)}, .npy or .pts file"
    )


def refuse_columns(path: Path, stated: Statements) -> None:
    if stated.columns:
        raise DataError(f"{path} is no table, so it has no column {stated.columns[0]!r}")


def only_track(tracks: Sequence[Track], path: Path, face: str | None = None) -> Track:
    """The one track, or the one with this `face_id`."""
    chosen = [track for track in tracks if face is None or (track.face or "0") == face]
    if len(chosen) == 1:
        return chosen[0]
    names = "; ".join(track.clip.name for track in tracks[:10])
    if not chosen:
        raise DataError(f"{path} has no face_id {face}, only: {names}")
    faces = len({track.face for track in chosen})
    remedy = "choose one by its face_id" if faces > 1 else "give each a file of its own"
    raise DataError(f"{path} holds {len(tracks)} tracks ({names}); {remedy}")


def _face(path: Path, points: Floats, first: int, kind: str, stated: Statements) -> Track:
    name, numbers, landmarks = (
        path.resolve().name if path.is_dir() else path.name,
        first + np.arange(len(points)),
        in_scheme(points),
    )
    try:
        scheme_of(landmarks.shape[1])
    except DataError as error:
        raise DataError(f"{path}: {error}, or are a mesh of 468 or 478") from None
    left_out = blank_lost_faces(landmarks, name, numbers)
    landmarks, notes = as_pictured(landmarks, stated.size, path)
    clip = Clip(name, frame_times(len(points)), landmarks=landmarks, timed=False)
    return Track(clip, numbers, left_out=left_out, formats=[kind], notes=notes)


def _folder(folder: Path, stated: Statements) -> Track:
    name, files = folder.resolve().name, inputs_in(folder)
    for ending in _LANDMARK_ENDINGS:
        if found := [path for path in files if path.name.lower().endswith(ending)]:
            prefix = name if ending == "_aam.txt" else ""
            numbered = numbered_files(folder, ending, prefix)
            if len(numbered) < len(found) > 1:
                nameless = next(path for path in found if path not in numbered.values())
                raise DataError(f"{nameless}: the name does not end in a frame number")
            return _landmark_files(folder, numbered or {0: found[0]}, stated)
    if not any(path.suffix.lower() in IMAGE_SUFFIXES for path in files):
        raise DataError(f"{folder} holds no pictures and no .pts files")
    return _video(folder, stated)


def _landmark_files(path: Path, files: dict[int, Path], stated: Statements) -> Track:
    rows = {n: _pts(p) if p.suffix.lower() == ".pts" else read_numbers(p) for n, p in files.items()}
    size = max(map(len, rows.values()))
    for number, row in rows.items():
        if len(row) not in (0, size) or len(row) % 2 or not size:
            raise DataError(f"{files[number]} holds {len(row)} numbers, which is no whole face")
    span = frame_span(files, path)
    stacked = stack_frames({number: row for number, row in rows.items() if len(row)}, span, size)
    return _face(path, stacked.reshape(len(span), -1, 2), span.start, "landmark files", stated)


def _pts(path: Path) -> Floats:
    """The coordinates between the braces, as they are written."""
    match = re.search(r"n_points\s*:\s*([0-9]{1,6})\s*\{([^}]*)\}", read_text(path), re.IGNORECASE)
    if not match:
        raise DataError(f"{path} is no .pts file: it needs n_points, then the points in braces")
    numbers = parse_numbers(match[2], path)
    if len(numbers) != 2 * int(match[1]):
        raise DataError(f"{path} announces {match[1]} points, but holds {len(numbers)} numbers")
    return numbers


def _array(path: Path, stated: Statements) -> Track:
    check_file(path)
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise DataError(f"{path} is damaged or is no array of numbers ({error})") from None
    faces = mapped.ndim == 3 and mapped.shape[2] in (2, 3)
    if mapped.dtype.kind not in "fiub" or not mapped.size or not (faces or mapped.ndim in (1, 2)):
        raise DataError(
            f"{path} holds {mapped.dtype} of shape {mapped.shape}, not numbers of shape "
            "(frames, values) or (frames, points, 2 or 3)"
        )
    check_frames(len(mapped), path, mapped[0].size)
    array = np.array(mapped, np.float64)
    if faces:
        refuse_columns(path, stated)
        return _face(path, array, 0, "NumPy array", stated)
    array = array.reshape(len(array), -1)
    names = list(map(str, range(array.shape[1])))
    if stated.columns:
        places = places_of(names, stated.columns, path)
        array, names = array[:, places], [names[place] for place in places]
    elif (face := face_in(array)) is not None:
        return _face(path, face, 0, "NumPy array", stated)
    left_out = blank_sentinels(array, lambda r, c: f"frame {r}, column {names[c]} of {path.name}")
    clip = Clip(path.name, frame_times(len(array)), values=array, columns=tuple(names), timed=False)
    return Track(clip, np.arange(len(clip)), left_out=left_out, formats=["NumPy array"])


def _video(path: Path, stated: Statements) -> Track:
    from facepgm.video import Extractor

    found = (stated.measure or Extractor().extract)(path)
    name, timed = path.absolute().name, path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()
    cuts = tuple(found.times[np.flatnonzero(found.cuts)].tolist())
    clip = Clip(name, found.times, None, found.landmarks, found.flow, source=path, timed=timed)
    clip = replace(clip, cuts=cuts, measured_with=found.record)
    others = Omission(
        f"other faces in {name}", "only the face that is largest at first is followed"
    )
    return Track(
        clip,
        found.numbers,
        left_out=[others] * (found.faces > 1),
        first=0 if timed else None,
        formats=["video" if timed else "pictures"],
    )
