"""Recognising what a path holds, and reading it."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from facepgm.data.ckplus import is_ckplus, read_ckplus
from facepgm.data.clip import DEFAULT_RATE, Clip
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.frame_files import entries
from facepgm.data.gfe import POINTS_ENDING, is_gfe, read_gfe
from facepgm.data.manifest import Manifest, is_manifest
from facepgm.data.marks import completed
from facepgm.data.recordings import RECORDING_SUFFIXES, is_frame_folder, only_track, read_recording
from facepgm.data.resampling import with_columns
from facepgm.data.table import TABLE_SUFFIXES, Table
from facepgm.data.tracks import Track, open_data_table, read_tracks
from facepgm.data.unbc import is_unbc, read_unbc
from facepgm.data.writing import SIMULATED_MARK
from facepgm.errors import DataError
from facepgm.filenames import VIDEO_SUFFIXES

_LAYOUTS = ((is_ckplus, read_ckplus), (is_unbc, read_unbc), (is_gfe, read_gfe))
_CAMERA_RATES = 1, 500

_Found = tuple[Path, Track]


def read_corpus(path: str | os.PathLike[str]) -> Corpus:
    """Read CK+, UNBC-McMaster, GFE, a manifest, a folder of recordings, or one recording."""
    path = Path(path)
    if not path.exists():
        raise DataError(f"{path}: there is no such file or folder")
    name = path.resolve().name
    for recognises, read in _LAYOUTS:
        if path.is_dir() and recognises(path):
            corpus = _not_empty(path, read(path))
            return replace(corpus, name=name, simulated=True) if _simulated(path) else corpus
    left_out: list[Omission] = []
    table = _manifest_in(path) if path.is_dir() else _table_at(path)
    if table and is_manifest(table):
        manifest = Manifest(table)
        found, left_out = manifest.read(), manifest.left_out
    elif table:
        _refuse_list_of_files(table)
        found = [(path, track) for track in read_tracks(table)]
    elif path.is_dir() and not is_frame_folder(path):
        found = list(_in_folder(path, path, left_out))
    else:
        found = [(path, track) for track in read_recording(path)]
    return _not_empty(path, _gathered(name, found, left_out))


def read_clips(path: str | os.PathLike[str]) -> list[Clip]:
    """One recording, as a clip for each face in it."""
    return _labelled(read_recording(Path(path)))


def read_clip(path: str | os.PathLike[str], face_id: int | None = None) -> Clip:
    """One recording. If it holds several faces, `face_id` chooses."""
    path = Path(path)
    face = None if face_id is None else str(face_id)
    return _labelled([only_track(read_recording(path), path, face)])[0]


def _is_table(path: Path) -> bool:
    name = path.name.lower()
    # Excel keeps a lock file beside an open workbook.
    return name.endswith(TABLE_SUFFIXES) and not name.endswith(POINTS_ENDING) and name[:2] != "~$"


def _table_at(path: Path) -> Table | None:
    return open_data_table(path) if _is_table(path) else None


def _manifest_in(folder: Path) -> Table | None:
    """The table called manifest or, failing that, the one that lists files."""
    tables = list(filter(_is_table, entries(folder)))
    named = [entry for entry in tables if entry.stem.lower() == "manifest"]
    manifests = named or list(filter(_lists_files, tables))
    if len(manifests) > 1:
        names = " and ".join(entry.name for entry in manifests)
        raise DataError(f"{folder}: {names} could each be the manifest; give the one that you mean")
    table = _table_at(manifests[0]) if manifests else None
    if table and not is_manifest(table):
        _refuse_list_of_files(table)
        raise table.fault(table.header_row, "a manifest needs a column named path")
    return table


def _lists_files(path: Path) -> bool:
    try:
        table = open_data_table(path)
        return is_manifest(table) or _column_of_files(table) is not None
    except DataError:
        return False


def _column_of_files(table: Table) -> str | None:
    if "x0" in table.keys or not table.sample:
        return None
    for name, cells in zip(table.names, zip(*table.sample, strict=True), strict=True):
        # A recording may name its own source, which is the same in every row.
        if cells[-1].strip().lower().endswith(RECORDING_SUFFIXES) and name.lower() != "input":
            return name if len(set(cells)) > 1 or len(cells) == 1 else None
    return None


def _refuse_list_of_files(table: Table) -> None:
    if name := _column_of_files(table):
        problem = f"a manifest needs a column named path; is that column {name!r}?"
        raise table.fault(table.header_row, problem)


def _in_folder(root: Path, folder: Path, left_out: list[Omission]) -> Iterator[_Found]:
    for path in entries(folder):
        name = path.relative_to(root).as_posix()
        if table := _tracked_in(path):
            left_out.append(
                Omission(name, f"{table.name} holds its landmarks, and is read instead")
            )
        elif path.is_dir() and any(recognises(path) for recognises, _ in _LAYOUTS):
            left_out.append(Omission(name, "it is a corpus of its own; give its path instead"))
        elif path.is_dir() and not is_frame_folder(path):
            if folder.resolve().is_relative_to(path.resolve()):
                left_out.append(Omission(name, "it links to a folder above it"))
            else:
                yield from _in_folder(root, path, left_out)
        elif path.is_dir() or path.suffix.lower() in RECORDING_SUFFIXES:
            try:
                tracks = read_recording(path) if path.name != SIMULATED_MARK else []
            except DataError as error:
                left_out.append(Omission(name, str(error).removeprefix(str(path)).lstrip(",: ")))
                continue
            for track in tracks:
                full_name = name + track.clip.name.removeprefix(path.name) * (len(tracks) > 1)
                yield path, replace(track, clip=replace(track.clip, name=full_name))
        else:
            left_out.append(Omission(name, "it is no known kind of recording"))


def _tracked_in(path: Path) -> Path | None:
    """The table that a tracker made of a video, or beside which OpenFace left its other output."""
    suffixes = "|".join(map(re.escape, VIDEO_SUFFIXES))
    match = re.fullmatch(rf"(.+)({suffixes}|_aligned|_of_details\.txt)", path.name, re.IGNORECASE)
    if match and (table := path.with_name(match[1] + ".csv")).is_file():
        with suppress(DataError):
            return table if "x0" in open_data_table(table).keys else None
    return None


def _labelled(tracks: Sequence[Track]) -> list[Clip]:
    labels = completed([track.marks for track in tracks])
    return [
        replace(track.clip, frame_labels={**track.clip.frame_labels, **more})
        if more
        else track.clip
        for track, more in zip(tracks, labels, strict=True)
    ]


def _gathered(name: str, found: Sequence[_Found], left_out: list[Omission]) -> Corpus:
    clips: list[Clip] = []
    columns: tuple[str, ...] = ()
    tracks = [track for _, track in found]
    for track, clip in zip(tracks, _labelled(tracks), strict=True):
        left_out += track.left_out
        if clip.lost.all():
            left_out.append(Omission(clip.name, "every frame is lost"))
            continue
        # Tables with the same columns are brought into one order.
        columns = columns or clip.columns
        same = sorted(map(str.casefold, columns)) == sorted(map(str.casefold, clip.columns))
        clips.append(with_columns(clip, columns) if same and columns != clip.columns else clip)
    plain = [clip for clip in clips if clip.columns]
    for clip in plain:
        if clip.columns != columns:
            odd = min(set(columns) ^ set(clip.columns))
            raise DataError(
                f"{name}: only one of {plain[0].name} and {clip.name} has a column {odd!r}"
            )
    simulated = any(map(_simulated, {path if path.is_dir() else path.parent for path, _ in found}))
    return Corpus(clips, name, simulated, tuple(dict.fromkeys(left_out)), _rate_notes(clips))


def _rate_notes(clips: Sequence[Clip]) -> list[str]:
    slowest, fastest = _CAMERA_RATES
    remedy = "A rate column in a manifest sets another rate."
    notes = []
    if untimed := sum(not clip.timed for clip in clips):
        which = f"{untimed:,} of the recordings" if untimed < len(clips) else "the recordings"
        assumed = f"{DEFAULT_RATE:g} frames a second are assumed"
        notes.append(f"No times are given for {which}, so {assumed}. {remedy}")
    for clip in clips:
        if clip.landmarks is not None and not slowest <= clip.rate <= fastest:
            rate = f"{clip.rate:.4g} frames a second"
            return [*notes, f"The times in {clip.name} give {rate}, as few cameras do. {remedy}"]
    return notes


def _simulated(folder: Path) -> bool:
    folder = folder.resolve()
    return any((above / SIMULATED_MARK).exists() for above in (folder, *folder.parents))


def _not_empty(path: Path, corpus: Corpus) -> Corpus:
    if not corpus.clips:
        reasons = "".join(
            f"; {omission.item}: {omission.reason}" for omission in corpus.left_out[:3]
        )
        raise DataError(f"{path} holds no recordings that can be read{reasons}")
    return corpus
