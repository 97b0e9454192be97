"""Recognising what a path holds, and reading it as a corpus or as one recording."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.formats.ckplus import is_ckplus, read_ckplus
from facepgm.data.formats.columns import listed
from facepgm.data.formats.frame_files import inputs_in
from facepgm.data.formats.gfe import is_gfe, read_gfe
from facepgm.data.formats.known import Measure, Statements
from facepgm.data.formats.manifest import (
    Manifest,
    is_manifest,
    manifest_in,
    refuse_list_of_files,
    table_at,
)
from facepgm.data.formats.marks import completed
from facepgm.data.formats.recordings import (
    RECORDING_SUFFIXES,
    is_frame_folder,
    only_track,
    read_recording,
    refuse_columns,
)
from facepgm.data.formats.tracks import Track, open_data_table
from facepgm.data.formats.unbc import is_unbc, read_unbc
from facepgm.data.resampling import at_rate, with_columns
from facepgm.data.simulation.writing import SIMULATED_MARK
from facepgm.data.summary import rate_notes
from facepgm.errors import DataError, check_rate
from facepgm.files import VIDEO_SUFFIXES

_LAYOUTS = ((is_ckplus, read_ckplus), (is_unbc, read_unbc), (is_gfe, read_gfe))

_MOST_NOTES = 3

_Found = tuple[Path, Track]
Names = str | Sequence[str] | None
Progress = Callable[[int, int], None]


def read_corpus(
    path: str | os.PathLike[str],
    failures: list[Exception] | None = None,
    *,
    columns: Names = None,
    rate: float | None = None,
    progress: Progress | None = None,
    measure: "Measure | None" = None,
) -> Corpus:
    """Read CK+, UNBC-McMaster, GFE, a manifest, a folder of recordings, or one recording.

    path: the file or folder; its layout is recognised.
    failures: given a list, the recordings of a manifest or a folder stand each on its own: they may
        differ in their columns, and one that cannot be used adds its error there.
    columns: names or patterns such as "AU*_r", in a list or between commas. Clips are then plain
        tables of just these measurements.
    rate: frames a second, in place of the recordings' own times.
    progress: is told how many recordings of a manifest or a folder are done, and of how many.
    measure: is given each video or folder of pictures, in place of `Extractor().extract`.
    """
    path, stated = Path(path), replace(_statements(columns, rate), measure=measure)
    progress = progress or (lambda done, total: None)
    if not path.exists():
        raise DataError(f"{path}: there is no such file or folder")
    name = path.resolve().name
    for recognises, read in _LAYOUTS:
        if path.is_dir() and recognises(path):
            refuse_columns(path, stated)
            corpus = _not_empty(path, read(path))
            clips = [at_rate(clip, rate) if rate else clip for clip in corpus]
            corpus = replace(corpus, clips=clips, formats={corpus.name: len(clips)})
            return replace(corpus, name=name, simulated=True) if _simulated(path) else corpus
    left_out: list[Omission] = []
    failed = _stop if failures is None else failures.append
    table = manifest_in(path) if path.is_dir() else table_at(path)
    if table and is_manifest(table):
        manifest = Manifest(table, stated)
        found, left_out = manifest.read(failed, progress), manifest.left_out
    elif table:
        refuse_list_of_files(table)
        found = [(path, track) for track in read_recording(path, stated, table)]
    elif path.is_dir() and not is_frame_folder(path):
        found = list(_in_folder(path, stated, left_out, failures, progress))
    else:
        found = [(path, track) for track in read_recording(path, stated)]
    corpus = _gathered(name, found, left_out, failures)
    if failures is None:
        _check_same_columns(corpus)
    return corpus if failures else _not_empty(path, corpus)


def read_clips(
    path: str | os.PathLike[str], *, columns: Names = None, rate: float | None = None
) -> list[Clip]:
    """One recording, as a clip for each face in it.

    path: a video, table, array, or folder of frames.
    columns, rate: as in `read_corpus`.
    """
    return _labelled(read_recording(Path(path), _statements(columns, rate)))


def read_clip(
    path: str | os.PathLike[str],
    face_id: int | None = None,
    *,
    columns: Names = None,
    rate: float | None = None,
) -> Clip:
    """One recording as one clip.

    path: a video, table, array, or folder of frames.
    face_id: which face, if it holds several.
    columns, rate: as in `read_corpus`.
    """
    path = Path(path)
    face = None if face_id is None else str(face_id)
    return _labelled([only_track(read_recording(path, _statements(columns, rate)), path, face)])[0]


def _statements(columns: Names, rate: float | None) -> Statements:
    check_rate(rate)
    return Statements(listed(columns), rate=rate)


def _stop(error: Exception) -> None:
    raise error from None


def _in_folder(
    root: Path,
    stated: Statements,
    left_out: list[Omission],
    failures: list[Exception] | None,
    progress: Progress,
) -> Iterator[_Found]:
    paths = list(_recordings_in(root, root, left_out))
    for done, path in enumerate(paths, 1):
        name, tracks = path.relative_to(root).as_posix(), []
        try:
            tracks = read_recording(path, stated)
        except DataError as error:
            # A .txt that is no table is most likely notes.
            if failures is None or path.suffix.lower() == ".txt":
                left_out.append(Omission(name, str(error).removeprefix(str(path)).lstrip(",: ")))
            else:
                failures.append(error)
        for track in tracks:
            full_name = name + track.clip.name.removeprefix(path.name) * (len(tracks) > 1)
            yield path, replace(track, clip=replace(track.clip, name=full_name))
        progress(done, len(paths))


def _recordings_in(root: Path, folder: Path, left_out: list[Omission]) -> Iterator[Path]:
    for path in inputs_in(folder):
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
                yield from _recordings_in(root, path, left_out)
        elif path.is_dir() or path.suffix.lower() in RECORDING_SUFFIXES:
            if path.name != SIMULATED_MARK:
                yield path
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


def _gathered(
    name: str, found: Sequence[_Found], left_out: list[Omission], failures: list[Exception] | None
) -> Corpus:
    clips: list[Clip] = []
    columns: tuple[str, ...] = ()
    formats: Counter[str] = Counter()
    tracks = [track for _, track in found]
    for track, clip in zip(tracks, _labelled(tracks), strict=True):
        left_out += track.left_out
        if clip.lost.all():
            if failures is None:
                left_out.append(Omission(clip.name, "every frame is lost"))
            else:
                failures.append(DataError(f"{clip.name}: every frame is lost"))
            continue
        formats.update(track.formats)
        # Tables with the same columns are brought into one order.
        columns = columns or clip.columns
        same = sorted(map(str.casefold, columns)) == sorted(map(str.casefold, clip.columns))
        clips.append(with_columns(clip, columns) if same and columns != clip.columns else clip)
    simulated = any(map(_simulated, {path if path.is_dir() else path.parent for path, _ in found}))
    notes = list(dict.fromkeys(note for track in tracks for note in track.notes))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more such recordings."]
    return Corpus(
        clips,
        name,
        simulated,
        tuple(dict.fromkeys(left_out)),
        notes + rate_notes(clips),
        formats,
        tuple(dict.fromkeys(name for track in tracks for name in track.unread)),
    )


def _check_same_columns(corpus: Corpus) -> None:
    plain = [clip for clip in corpus if clip.columns]
    for clip in plain:
        if clip.columns != plain[0].columns:
            odd = min(set(plain[0].columns) ^ set(clip.columns))
            raise DataError(
                f"{corpus.name}: only one of {plain[0].name} and {clip.name} has a column {odd!r}"
            )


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
