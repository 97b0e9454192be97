"""Manifests: a table with a row a recording, giving its path, its subject and its labels."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from facepgm.data.clip import Label
from facepgm.data.corpus import Omission
from facepgm.data.frame_files import entries
from facepgm.data.frame_labels import (
    END,
    START,
    Marks,
    frames_between,
    open_label_table,
    own_labels,
    table_labels,
)
from facepgm.data.labels import clip_labels, codes_in, label_name, one_spelling
from facepgm.data.numerals import is_missing
from facepgm.data.recordings import at_rate, only_track, read_recording
from facepgm.data.table import TABLE_SUFFIXES, Table, tidy
from facepgm.data.tracks import Track
from facepgm.errors import DataError
from facepgm.face.facs import coded_units


def locate(folder: Path, written: str) -> Path:
    """A path as written on any system: with either slash, in any case, accents in any form."""
    path = folder
    for part in Path(written.replace("\\", "/")).parts:
        alike = [path / part]
        if not alike[0].exists():
            alike = [e for e in entries(path) if tidy(e.name).casefold() == tidy(part).casefold()]
        if len(alike) != 1:
            raise DataError(f"there is no file {written!r}; paths start from the folder {folder}")
        path = alike[0]
    return path


class Manifest:
    """Reads the recordings that a table lists."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.rows, _, self.texts = table.read(text=range(len(table.names)))
        if not self.rows:
            raise table.fault(table.header_row, "there are no recordings below this header")
        self.left_out: list[Omission] = []
        self._unused = set(self.texts)
        self._paths, self._faces = self._column("path"), self._column("face_id")
        self._subjects = self._checked_subjects(self._column("subject", "subject_id"))
        self._rates = self._column("rate", "fps", "frame_rate")
        self._frame_labels = self._column("frame_labels", "events")
        self._cuts = table.find(*START) is not None and table.find(*END) is not None
        self._spans = (
            zip(self._column(*START), self._column(*END), strict=True) if self._cuts else ()
        )
        self._labels = self._clip_labels()
        # A column that is a label in one recording must not be a feature in another.
        self._label_columns = {name for cell in self._frame_labels for name in _names(cell)}
        self._recording = lru_cache(1)(lambda path: read_recording(path, self._label_columns))
        self._label_table = cache(self._open_label_table)

    def read(self) -> list[tuple[Path, Track, Marks]]:
        """Each row's file, its track with subject and labels, and its frame labels."""
        spans = [any(span) for span in self._spans] or [False] * len(self.rows)
        found, seen = [], dict[tuple[Path, str | None], list[tuple[int, slice]]]()
        for index, row in enumerate(self.rows):
            path, track, marks = self._in_row(row, lambda i=index: self._entry(i))  # type: ignore[misc]
            span = slice(0, len(track.clip))
            if spans[index]:
                texts = {column: [cells[index]] for column, cells in self.texts.items()}
                (span,) = frames_between(self.table, [row], texts, track)
                track, marks = _cut(track, marks, span)
            for other, taken in seen.setdefault((path.resolve(), track.face), []):
                if taken == span:
                    raise self.table.fault(row, f"{self._paths[index]} is in row {other} too")
            seen[path.resolve(), track.face].append((row, span))
            found.append((path, track, marks))
        return found

    def _in_row(
        self, row: int, read: Callable[[], tuple[Path, Track, Marks]]
    ) -> tuple[Path, Track, Marks]:
        try:
            return read()
        except (DataError, OSError) as error:
            raise self.table.fault(row, error) from None

    def _column(self, *names: str) -> list[str]:
        """The cells of a column with a set meaning, empty where missing."""
        column = self.table.find(*names)
        if column is None:
            return [""] * len(self.rows)
        self._unused.discard(column)
        return ["" if is_missing(text) else text for text in self.texts[column]]

    def _checked_subjects(self, subjects: list[str]) -> list[str]:
        if any(subjects) and not all(subjects):
            row = self.rows[subjects.index("")]
            raise self.table.fault(row, "the subject is missing, though other rows have one")
        return one_spelling(subjects)

    def _clip_labels(self) -> list[dict[str, Label]]:
        table = self.table
        cells = zip(self.rows, self._column("aus"), strict=True)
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
                if any(self.texts[column]):
                    item = f"column {column + 1} of {table.path.name}"
                    self.left_out.append(Omission(item, "it has no name"))
                continue
            if names.count(name) > 1:
                raise table.fault(table.header_row, f"more than one column is named {name!r}")
            values = clip_labels(table, self.rows, column, self.texts[column])
            for row, known, value in zip(self.rows, labels, values, strict=True):
                if value is not None and known.setdefault(name, value) != value:
                    raise table.fault(row, f"the columns aus and {name} disagree")
        return labels

    def _entry(self, index: int) -> tuple[Path, Track, Marks]:
        folder = self.table.path.parent
        if not self._paths[index]:
            raise DataError("the path is missing")
        path = locate(folder, self._paths[index])
        face = re.sub(r"[.,]0$", "", self._faces[index]) or None
        tracks = self._recording(path)
        track = only_track(tracks, path, face)
        if self._rates[index]:
            track = at_rate(track, _rate(self._rates[index]))
        name = (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()
        clip = replace(
            track.clip,
            name=tidy(name if len(tracks) == 1 else f"{name}, face {face}"),
            subject=self._subjects[index] or None,
            labels=self._labels[index],
        )
        track = replace(track, clip=clip)
        return path, track, self._marks(self._frame_labels[index], path, track)

    def _marks(self, cell: str, path: Path, track: Track) -> Marks:
        for name in _names(cell):
            if track.table is None or track.table.find(name) is None:
                raise DataError(f"{track.clip.name} has no column {name!r} of frame labels")
        marks = own_labels(track, self._label_columns)
        if cell.lower().endswith(TABLE_SUFFIXES):
            table, rows = self._label_table(locate(self.table.path.parent, cell))
            more = table_labels(table, track, rows and rows.get(path.resolve(), set()))
            marks = Marks(marks.labels | more.labels, marks.families | more.families)
        return marks

    def _open_label_table(self, path: Path) -> tuple[Table, Mapping[Path, set[int]] | None]:
        """A label table and, where it serves several recordings, the rows of each."""
        table = open_label_table(path)
        column = table.find("path")
        if column is None:
            return table, None
        rows: dict[Path, set[int]] = {}
        find = cache(lambda written: locate(self.table.path.parent, written).resolve())
        for row, cells in table.rows():
            try:
                if is_missing(cells[column]):
                    raise DataError("the path is missing")
                rows.setdefault(find(tidy(cells[column])), set()).add(row)
            except DataError as error:
                raise table.fault(row, error) from None
        return table, rows or None


def _names(cell: str) -> Sequence[str]:
    """The columns that a `frame_labels` cell lists, unless it names a file."""
    if cell.lower().endswith(TABLE_SUFFIXES):
        return []
    return [name.strip() for name in re.split("[,;+]", cell) if name.strip()]


def _rate(text: str) -> float:
    if re.fullmatch(r"[0-9]{1,6}([.,][0-9]+)?", text) and (rate := float(text.replace(",", "."))):
        return rate
    raise DataError(f"the rate {text!r} is not a number of frames a second")


def _cut(track: Track, marks: Marks, span: slice) -> tuple[Track, Marks]:
    clip = track.clip.cut(span.start, span.stop, f"{track.clip.name}@{span.start}-{span.stop}")
    labels = {name: values[span] for name, values in marks.labels.items()}
    families = {family: (names, absent[span]) for family, (names, absent) in marks.families.items()}
    return replace(track, clip=clip, numbers=track.numbers[span]), Marks(labels, families)
