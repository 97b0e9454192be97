"""Manifests: a table with a row a recording, giving its path, its subject and its labels."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from facepgm.data.clip import Label
from facepgm.data.corpus import Omission
from facepgm.data.formats.columns import CODES, SUBJECT
from facepgm.data.formats.frame_files import entries
from facepgm.data.formats.frame_labels import BOUND_NAMES, LabelFile, Spans
from facepgm.data.formats.gfe import POINTS_ENDING
from facepgm.data.formats.labels import clip_labels, codes_in, label_name, subjects_in
from facepgm.data.formats.marks import Marks
from facepgm.data.formats.recordings import RECORDING_SUFFIXES, only_track, read_recording
from facepgm.data.formats.tracks import Track, open_data_table
from facepgm.data.resampling import at_rate
from facepgm.data.tables.numerals import is_missing
from facepgm.data.tables.sheets import key, tidy
from facepgm.data.tables.table import TABLE_SUFFIXES, Table
from facepgm.errors import DataError
from facepgm.face.facs import coded_units


class Manifest:
    """Reads the recordings that a table lists."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.left_out: list[Omission] = []
        self._rows, _, self._texts = table.read(text=range(len(table.names)))
        if not self._rows:
            raise table.fault(table.header_row, "there are no recordings below this header")
        self._spans = Spans.of(table)
        if not self._spans and (bound := table.find(*BOUND_NAMES)) is not None:
            raise table.fault(
                table.header_row,
                f"column {table.names[bound]!r} is half of a start and an end in one unit; add "
                "the other half or, if it is a label, rename it",
            )
        self._unused = set(self._texts) - set(self._spans.columns if self._spans else ())
        self._paths, self._faces = self._column("path"), self._column("face_id")
        self._subjects = subjects_in(table, self._rows, self._column(*SUBJECT))
        self._rates = self._column("rate", "fps", "frame_rate")
        self._frame_labels = self._column("frame_labels", "events")
        self._labels = self._clip_labels()
        # A column that is a label in one recording must not be a feature in another.
        self._label_names = {name for cell in self._frame_labels for name in _listed(cell)}
        self._locate = Locator(table.path.parent)
        self._indices: dict[Path, list[int]] = {}
        self._label_file = cache(lambda path: LabelFile(path, self._locate, self._indices))

    def read(self, failed: Callable[[DataError], None]) -> list[tuple[Path, Track]]:
        """Each row's file and its track. A file that several rows name is read once."""
        # Every path is checked before the first video is measured.
        for index, written in enumerate(self._paths):
            try:
                self._indices.setdefault(self._locate(written), []).append(index)
            except (DataError, OSError) as error:
                failed(self.table.fault(self._rows[index], error))
        found: dict[int, tuple[Path, Track]] = {}
        for path, shared in self._indices.items():
            try:
                found |= {i: (path, track) for i, track in self._tracks(path, shared).items()}
            except DataError as error:
                failed(error)
        return [found[index] for index in sorted(found)]

    def _tracks(self, path: Path, indices: list[int]) -> dict[int, Track]:
        tracks: list[Track] = []
        wholes: dict[tuple[str, str, str], Track] = {}
        taken: dict[str, int] = {}
        found = {}
        for index in indices:
            row = self._rows[index]
            settings = self._faces[index], self._rates[index], self._frame_labels[index]
            try:
                if settings not in wholes:
                    tracks = tracks or read_recording(path, self._label_names)
                    wholes[settings] = self._whole(path, tracks, *settings)
            except (DataError, OSError) as error:
                raise self.table.fault(row, error) from None
            track = self._part(wholes[settings], index)
            other = taken.setdefault(track.clip.name, row)
            if other != row:
                raise self.table.fault(row, f"{self._paths[index]} is in row {other} too")
            subject, labels = self._subjects[index] or track.clip.subject, self._labels[index]
            found[index] = replace(track, clip=replace(track.clip, subject=subject, labels=labels))
        return found

    def _whole(self, path: Path, tracks: list[Track], face: str, rate: str, labels: str) -> Track:
        track = only_track(tracks, path, re.sub(r"[.,]0$", "", face) or None)
        name = self._locate.name(path) + (f", face {track.face}" if len(tracks) > 1 else "")
        clip = at_rate(track.clip, _rate(rate), track.numbers) if rate else track.clip
        track = replace(track, clip=replace(clip, name=name))
        for column in _listed(labels):
            if key(column) not in map(key, track.headings):
                raise DataError(f"{name} has no column {column!r} of frame labels")
        if labels.lower().endswith(TABLE_SUFFIXES):
            own, more = track.marks, self._label_file(self._locate(labels)).marks(path, track)
            return replace(
                track, marks=Marks(own.labels | more.labels, own.families | more.families)
            )
        return track

    def _part(self, track: Track, index: int) -> Track:
        """The frames between the row's start and end, if it has them."""
        if not self._spans or all(is_missing(self._texts[c][index]) for c in self._spans.columns):
            return track
        texts = {column: [self._texts[column][index]] for column in self._spans.columns}
        (span,) = self._spans.frames([self._rows[index]], texts, track)
        clip = track.clip.cut(span.start, span.stop, f"{track.clip.name}@{span.start}-{span.stop}")
        return replace(track, clip=clip, numbers=track.numbers[span], marks=track.marks.at(span))

    def _column(self, *names: str) -> list[str]:
        """The cells of a column with a set meaning, empty where missing."""
        column = self.table.find(*names)
        if column is None:
            return [""] * len(self._rows)
        self._unused.discard(column)
        return ["" if is_missing(text) else text for text in self._texts[column]]

    def _clip_labels(self) -> list[dict[str, Label]]:
        table = self.table
        cells = zip(self._rows, self._column(*CODES), strict=True)
        codings = [codes_in(table, row, text) for row, text in cells]
        units = coded_units(coding for coding in codings if coding)
        labels: list[dict[str, Label]] = [
            {} if coding is None else {unit: int(unit in coding) for unit in units}
            for coding in codings
        ]
        names = [label_name(name) for name in table.names]
        for column in sorted(self._unused):
            name = names[column]
            if not name:
                if any(self._texts[column]):
                    item = f"column {column + 1} of {table.path.name}"
                    self.left_out.append(Omission(item, "it has no name"))
                continue
            if names.count(name) > 1:
                raise table.fault(table.header_row, f"more than one column is named {name!r}")
            values = clip_labels(table, self._rows, column, self._texts[column])
            for row, known, value in zip(self._rows, labels, values, strict=True):
                if value is not None and known.setdefault(name, value) != value:
                    raise table.fault(row, f"the columns aus and {name} disagree")
        return labels


def _listed(cell: str) -> Sequence[str]:
    """The columns that a `frame_labels` cell lists, unless it names a file."""
    if cell.lower().endswith(TABLE_SUFFIXES):
        return []
    return [name.strip() for name in re.split("[,;+]", cell) if name.strip()]


def _rate(text: str) -> float:
    if re.fullmatch(r"[0-9]{1,6}([.,][0-9]+)?", text) and (rate := float(text.replace(",", "."))):
        return rate
    raise DataError(f"the rate {text!r} is not a number of frames a second")


def is_manifest(table: Table) -> bool:
    """A recording may name each frame's picture in a `path` column too."""
    return table.find("path") is not None and "x0" not in table.keys


def _is_table(path: Path) -> bool:
    name = path.name.lower()
    # Excel keeps a lock file beside an open workbook.
    return name.endswith(TABLE_SUFFIXES) and not name.endswith(POINTS_ENDING) and name[:2] != "~$"


def table_at(path: Path) -> Table | None:
    return open_data_table(path) if _is_table(path) else None


def manifest_in(folder: Path) -> Table | None:
    """The table called manifest or, failing that, the one that lists files."""
    tables = list(filter(_is_table, entries(folder)))
    named = [entry for entry in tables if entry.stem.lower() == "manifest"]
    manifests = named or list(filter(_lists_files, tables))
    if len(manifests) > 1:
        names = " and ".join(entry.name for entry in manifests)
        raise DataError(f"{folder}: {names} could each be the manifest; give the one that you mean")
    table = table_at(manifests[0]) if manifests else None
    if table and not is_manifest(table):
        refuse_list_of_files(table)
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


def refuse_list_of_files(table: Table) -> None:
    if name := _column_of_files(table):
        problem = f"a manifest needs a column named path; is that column {name!r}?"
        raise table.fault(table.header_row, problem)


class Locator:
    """Takes paths as written on any system: either slash, any case, accents in any form."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._found: dict[str, Path] = {}
        self._first_ways: dict[Path, Path] = {}
        self._listings: dict[Path, dict[str, list[Path]]] = {}

    def __call__(self, written: str) -> Path:
        """One file always gets the same path, however it is reached."""
        if is_missing(written):
            raise DataError("the path is missing")
        if written not in self._found:
            path = self.folder
            for part in Path(written.replace("\\", "/")).parts:
                alike = [path / part] if (path / part).exists() else self._alike(path, part)
                if len(alike) != 1:
                    raise DataError(f"there is no file '{written}'; {self._hint(path, part)}")
                path = alike[0]
            self._found[written] = self._first_ways.setdefault(path.resolve(), path)
        return self._found[written]

    def name(self, path: Path) -> str:
        inside = path.is_relative_to(self.folder)
        return tidy((path.relative_to(self.folder) if inside else path).as_posix())

    def _hint(self, folder: Path, name: str) -> str:
        stem = Path(name).stem.casefold()
        namesakes = [entry for entry in entries(folder) if entry.stem.casefold() == stem]
        if namesakes:
            return f"did you mean '{self.name(namesakes[0])}'?"
        return f"paths start from {self.folder.resolve()}"

    def _alike(self, folder: Path, name: str) -> list[Path]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            for entry in entries(folder):
                listing.setdefault(tidy(entry.name).casefold(), []).append(entry)
        return self._listings[folder].get(tidy(name).casefold(), [])
