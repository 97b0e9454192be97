"""Recognising what a path holds, and reading it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from facepgm.data.ckplus import is_ckplus, read_ckplus
from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.frame_files import entries
from facepgm.data.frame_labels import Marks, completed, own_labels
from facepgm.data.gfe import POINTS_ENDING, is_gfe, read_gfe
from facepgm.data.manifest import Manifest
from facepgm.data.recordings import (
    RECORDING_SUFFIXES,
    is_frame_folder,
    only_track,
    read_recording,
)
from facepgm.data.resampling import with_columns
from facepgm.data.table import TABLE_SUFFIXES, Table, open_table
from facepgm.data.tracks import Track
from facepgm.data.unbc import is_unbc, read_unbc
from facepgm.data.writing import SIMULATED_MARK
from facepgm.errors import DataError

_LAYOUTS = ((is_ckplus, read_ckplus), (is_unbc, read_unbc), (is_gfe, read_gfe))

_Found = tuple[Path, Track, Marks]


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
    if table := _manifest_at(path):
        manifest = Manifest(table)
        found, left_out = manifest.read(), manifest.left_out
    elif path.is_dir() and not is_frame_folder(path):
        found = list(_in_folder(path, path, left_out))
    else:
        found = _in_file(path)
    return _not_empty(path, _gathered(name, found, left_out))


def read_clips(path: str | os.PathLike[str]) -> list[Clip]:
    """One recording, as a clip for each face in it."""
    return _labelled(_in_file(Path(path)))


def read_clip(path: str | os.PathLike[str], face_id: int | None = None) -> Clip:
    """One recording. If it holds several faces, `face_id` chooses."""
    path = Path(path)
    track = only_track(read_recording(path), path, None if face_id is None else str(face_id))
    return _labelled([(path, track, own_labels(track))])[0]


def _manifest_at(path: Path) -> Table | None:
    """The table with a `path` column that `path` is or, being a folder, holds."""
    if not path.is_dir():
        if path.suffix.lower() not in TABLE_SUFFIXES or path.name.endswith(POINTS_ENDING):
            return None
        table = open_table(path, ["path"])
        if table.find("path") is None and table.sample:
            _refuse_list_of_files(table)
        return None if table.find("path") is None else table
    tables = [entry for entry in entries(path) if entry.suffix.lower() in TABLE_SUFFIXES]
    tables = [entry for entry in tables if not entry.name.startswith("~$")]
    named = [entry for entry in tables if entry.stem.lower() == "manifest"]
    manifests = named or [entry for entry in tables if _heads_paths(entry)]
    if len(manifests) > 1:
        names = " and ".join(entry.name for entry in manifests)
        raise DataError(f"{path}: {names} could each be the manifest; give the one that you mean")
    return _manifest_at(manifests[0]) if manifests else None


def _refuse_list_of_files(table: Table) -> None:
    for name, cell in zip(table.names, table.sample[-1], strict=True):
        if name.lower() != "input" and cell.strip().lower().endswith(RECORDING_SUFFIXES):
            problem = f"a manifest needs a column named path; is that column {name!r}?"
            raise table.fault(table.header_row, problem)


def _heads_paths(path: Path) -> bool:
    try:
        table = open_table(path, ["path"])
        return table.find("path") is not None
    except DataError:
        return False


def _in_file(path: Path) -> list[_Found]:
    return [(path, track, own_labels(track)) for track in read_recording(path)]


def _in_folder(root: Path, folder: Path, left_out: list[Omission]) -> Iterator[_Found]:
    for path in entries(folder):
        name = path.relative_to(root).as_posix()
        if path.is_dir() and any(recognises(path) for recognises, _ in _LAYOUTS):
            left_out.append(Omission(name, "it is a corpus of its own; give its path instead"))
        elif path.is_dir() and not is_frame_folder(path):
            if folder.resolve().is_relative_to(path.resolve()):
                left_out.append(Omission(name, "it links to a folder above it"))
            else:
                yield from _in_folder(root, path, left_out)
        elif path.is_dir() or path.suffix.lower() in RECORDING_SUFFIXES:
            try:
                found = _in_file(path) if path.name != SIMULATED_MARK else []
            except DataError as error:
                left_out.append(Omission(name, str(error).removeprefix(str(path)).lstrip(",: ")))
                continue
            for _, track, marks in found:
                full_name = name + track.clip.name.removeprefix(path.name) * (len(found) > 1)
                yield path, replace(track, clip=replace(track.clip, name=full_name)), marks
        else:
            left_out.append(Omission(name, "it is no known kind of recording"))


def _labelled(found: Sequence[_Found]) -> list[Clip]:
    labels = completed([marks for _, _, marks in found])
    return [
        replace(track.clip, frame_labels={**track.clip.frame_labels, **more})
        for (_, track, _), more in zip(found, labels, strict=True)
    ]


def _gathered(name: str, found: Sequence[_Found], left_out: list[Omission]) -> Corpus:
    clips: list[Clip] = []
    columns: tuple[str, ...] = ()
    for (_, track, _), clip in zip(found, _labelled(found), strict=True):
        left_out += track.left_out
        if clip.lost.all():
            left_out.append(Omission(clip.name, "every frame is lost"))
            continue
        # Tables with the same columns are brought into one order.
        columns = columns or clip.columns
        same = sorted(map(str.casefold, columns)) == sorted(map(str.casefold, clip.columns))
        clips.append(with_columns(clip, columns) if columns and same else clip)
    plain = [clip for clip in clips if clip.columns]
    for clip in plain:
        if clip.columns != columns:
            odd = min(set(columns) ^ set(clip.columns))
            raise DataError(
                f"{name}: only one of {plain[0].name} and {clip.name} has a column {odd!r}"
            )
    simulated = any(
        map(_simulated, {path if path.is_dir() else path.parent for path, _, _ in found})
    )
    return Corpus(clips, name, simulated, tuple(dict.fromkeys(left_out)))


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
