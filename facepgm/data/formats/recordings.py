"""Reading one recording, of whatever kind."""

import re
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.clip import Clip, frame_times
from facepgm.data.corpus import Omission
from facepgm.data.formats.frame_files import (
    blanks_as_lost,
    entries,
    frame_span,
    numbered_files,
    parse_numbers,
    read_numbers,
    read_text,
    stack_frames,
)
from facepgm.data.formats.gfe import POINTS_ENDING, read_gfe_recording
from facepgm.data.formats.tracks import Track, open_data_table, read_tracks
from facepgm.data.limits import check_file, check_frames
from facepgm.data.tables.table import TABLE_SUFFIXES
from facepgm.errors import DataError
from facepgm.files import IMAGE_SUFFIXES, VIDEO_SUFFIXES

RECORDING_SUFFIXES = (*TABLE_SUFFIXES, *VIDEO_SUFFIXES, ".npy", ".pts")
_LANDMARK_ENDINGS = (".pts", "_landmarks.txt", "_aam.txt")


def is_frame_folder(path: Path) -> bool:
    """Whether a folder is one recording: most of its files are pictures or a frame's landmarks."""
    names = [entry.name.lower() for entry in entries(path)]
    frames = sum(name.endswith(IMAGE_SUFFIXES + _LANDMARK_ENDINGS) for name in names)
    return 2 * frames >= len(names) > 0


def read_recording(path: Path, label_names: Collection[str] = ()) -> list[Track]:
    """Every track in a file or a folder of frames. `label_names` are columns of frame labels."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return [_folder(path)]
    if not path.exists():
        raise DataError(f"{path}: there is no such file or folder")
    if path.name.lower().endswith(POINTS_ENDING):
        return [_whole(read_gfe_recording(path))]
    if suffix in TABLE_SUFFIXES:
        return read_tracks(open_data_table(path), label_names)
    if suffix == ".npy":
        return [_whole(_array(path))]
    if suffix == ".pts":
        return [_landmark_files(path.name, {0: path})]
    if suffix in VIDEO_SUFFIXES:
        return [_video(path)]
    raise DataError(
        f"{path} is of no known kind; a recording is a video, a folder of frames, or a "
        f"{', '.join(TABLE_SUFFIXES)}, .npy or .pts file"
    )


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


def _whole(clip: Clip, first: int = 0) -> Track:
    return Track(clip, first + np.arange(len(clip)))


def _folder(folder: Path) -> Track:
    name, files = folder.resolve().name, entries(folder)
    for ending in _LANDMARK_ENDINGS:
        if found := [path for path in files if path.name.lower().endswith(ending)]:
            prefix = name if ending == "_aam.txt" else ""
            numbered = numbered_files(folder, ending, prefix)
            if len(numbered) < len(found) > 1:
                nameless = next(path for path in found if path not in numbered.values())
                raise DataError(f"{nameless}: the name does not end in a frame number")
            return _landmark_files(name, numbered or {0: found[0]})
    if not any(path.suffix.lower() in IMAGE_SUFFIXES for path in files):
        raise DataError(f"{folder} holds no pictures and no .pts files")
    return _video(folder)


def _landmark_files(name: str, files: dict[int, Path]) -> Track:
    rows = {n: _pts(p) if p.suffix.lower() == ".pts" else read_numbers(p) for n, p in files.items()}
    size = max(map(len, rows.values()))
    for number, row in rows.items():
        if len(row) not in (0, size) or len(row) % 2 or not size:
            raise DataError(f"{files[number]} holds {len(row)} numbers, which is no whole face")
    span = frame_span(files, name)
    stacked = stack_frames({number: row for number, row in rows.items() if len(row)}, span, size)
    landmarks = blanks_as_lost(stacked.reshape(len(span), -1, 2))
    return _whole(Clip(name, frame_times(len(span)), landmarks=landmarks, timed=False), span.start)


def _pts(path: Path) -> Floats:
    """The coordinates between the braces, as they are written."""
    match = re.search(r"n_points\s*:\s*([0-9]{1,6})\s*\{([^}]*)\}", read_text(path), re.IGNORECASE)
    if not match:
        raise DataError(f"{path} is no .pts file: it needs n_points, then the points in braces")
    numbers = parse_numbers(match[2], path)
    if len(numbers) != 2 * int(match[1]):
        raise DataError(f"{path} announces {match[1]} points, but holds {len(numbers)} numbers")
    return numbers


def _array(path: Path) -> Clip:
    check_file(path)
    try:
        mapped = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise DataError(f"{path} is damaged or is no array of numbers ({error})") from None
    faces = mapped.ndim == 3 and mapped.shape[2] == 2
    if mapped.dtype.kind not in "fiub" or not mapped.size or not (faces or mapped.ndim in (1, 2)):
        raise DataError(
            f"{path} holds {mapped.dtype} of shape {mapped.shape}, not numbers of shape "
            "(frames, values) or (frames, points, 2)"
        )
    check_frames(len(mapped), path, mapped[0].size)
    array, times = np.array(mapped, np.float64), frame_times(len(mapped))
    if faces:
        return Clip(path.name, times, landmarks=blanks_as_lost(array), timed=False)
    return Clip(path.name, times, values=array.reshape(len(array), -1), timed=False)


def _video(path: Path) -> Track:
    from facepgm.video import Extractor

    def announce(done: int, total: int) -> None:
        if done == 1:
            print(f"facepgm: measuring {path}; later runs reuse the result", file=sys.stderr)

    found = Extractor().extract(path, progress=announce)
    name, timed = path.absolute().name, not path.is_dir()
    clip = Clip(name, found.times, None, found.landmarks, found.flow, source=path, timed=timed)
    others = Omission(
        f"other faces in {name}", "only the face that is largest at first is followed"
    )
    return Track(clip, found.numbers, left_out=[others] * (found.faces > 1))
