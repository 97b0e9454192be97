"""Manifests: a table with a row a recording, giving its path, its subject and its labels."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from facepgm.data.clip import Label
from facepgm.data.corpus import Omission
from facepgm.data.formats.columns import CODES, SUBJECT, listed, matching
from facepgm.data.formats.frame_files import entries, inputs_in
from facepgm.data.formats.frame_labels import LabelFile, check_tiers
from facepgm.data.formats.gfe import POINTS_ENDING
from facepgm.data.formats.known import Statements
from facepgm.data.formats.label_formats import LABEL_SUFFIXES
from facepgm.data.formats.labels import clip_labels, codes_in, label_name, subjects_in
from facepgm.data.formats.recordings import RECORDING_SUFFIXES, only_track, read_recording
from facepgm.data.formats.spans import BOUND_NAMES, Spans
from facepgm.data.formats.tracks import Track, open_data_table
from facepgm.data.tables.numerals import is_missing, is_number, to_number
from facepgm.data.tables.sheets import key, tidy
from facepgm.data.tables.table import TABLE_SUFFIXES, Table
from facepgm.errors import DataError
from facepgm.face.facs import coded_units

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "μs": 1e6, "ns": 1e9}
_PER_SECOND |= {"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}


class Manifest:
    """Reads the recordings that a table lists. What is `stated` here goes before what it states."""

    def __init__(self, table: Table, stated: Statements) -> None:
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
        self._units, self._columns = self._column("time_unit"), self._column("columns")
        sized = table.find("width") is not None and table.find("height") is not None
        self._sizes = [self._column(name) for name in ("width", "height") if sized]
        self._tiers = self._column("tiers")
        self._frame_labels = self._column("frame_labels", "events")
        self._labels = self._clip_labels()
        # A column that is a label in one recording must not be a feature in another.
        names = frozenset(name for cell in self._frame_labels for name in _label_columns(cell))
        self._stated = replace(stated, label_names=names)
        self._locate = Locator(table.path.parent)
        self._indices: dict[Path, list[int]] = {}
        self._label_file = cache(self._open_labels)
        self._searched: dict[str, dict[Path, LabelFile]] = {}

    def read(
        self, failed: Callable[[DataError], None], progress: Callable[[int, int], None]
    ) -> list[tuple[Path, Track]]:
        """Each row's file and its track. A file that several rows name is read once."""
        # Every path is checked before the first video is measured.
        for index, written in enumerate(self._paths):
            try:
                self._indices.setdefault(self._locate(written), []).append(index)
            except (DataError, OSError) as error:
                failed(self.table.fault(self._rows[index], error))
        found: dict[int, tuple[Path, Track]] = {}
        for done, (path, shared) in enumerate(self._indices.items(), 1):
            try:
                found |= {i: (path, track) for i, track in self._tracks(path, shared).items()}
            except DataError as error:
                failed(error)
            progress(done, len(self._indices))
        # One recording's labels may lack a tier, but a name that all of them lack is a slip.
        if len(found) == len(self._rows):
            for pattern, files in self._searched.items():
                check_tiers([pattern], files.values(), self.table)
        return [found[index] for index in sorted(found)]

    def _tracks(self, path: Path, indices: list[int]) -> dict[int, Track]:
        tracks = cache(lambda stated: read_recording(path, stated))
        whole = cache(lambda stated, *more: self._whole(path, tracks(stated), *more))
        taken: dict[str, int] = {}
        found = {}
        for index in indices:
            row = self._rows[index]
            settings = self._faces[index], self._frame_labels[index], self._tiers[index]
            try:
                track = whole(self._statements(index), *settings)
            except (DataError, OSError) as error:
                raise self.table.fault(row, error) from None
            track = self._part(track, index)
            other = taken.setdefault(track.clip.name, row)
            if other != row:
                raise self.table.fault(row, f"{self._paths[index]} is in row {other} too")
            subject, labels = self._subjects[index] or track.clip.subject, self._labels[index]
            found[index] = replace(track, clip=replace(track.clip, subject=subject, labels=labels))
        return found

    def _statements(self, index: int) -> Statements:
        stated, rate, unit = self._stated, self._rates[index], self._units[index].casefold()
        if unit and unit not in _PER_SECOND:
            raise DataError(f"the time_unit {unit!r} is none of s, ms, us and ns")
        size = [_positive("size", sides[index], "pixels") for sides in self._sizes if sides[index]]
        return replace(
            stated,
            columns=stated.columns or listed(self._columns[index]),
            rate=stated.rate or (_positive("rate", rate, "frames a second") if rate else None),
            per_second=_PER_SECOND.get(unit),
            size=(size[0], size[1]) if len(size) == 2 else None,
        )

    def _whole(self, path: Path, tracks: list[Track], face: str, labels: str, tiers: str) -> Track:
        track = only_track(tracks, path, re.sub(r"^Person_|[.,]0$", "", face) or None)
        name = self._locate.name(path) + (f", face {track.face}" if len(tracks) > 1 else "")
        track = replace(track, clip=replace(track.clip, name=name))
        for column in _label_columns(labels):
            if key(column) not in map(key, track.headings):
                raise DataError(f"{name} has no column {column!r} of frame labels")
        files = self._locate.every(labels) if labels.lower().endswith(LABEL_SUFFIXES) else []
        sources: dict[str, Path] = {}
        for source in files:
            file, shares = self._label_file(source)
            own = file if shares is None else file.only(shares.get(path, []))
            for pattern in listed(tiers):
                self._searched.setdefault(pattern, {})[source] = file
            marks = own.on_tiers(listed(tiers)).marks(track)
            for label in marks.labels:
                if sources.setdefault(label, source) != source:
                    raise DataError(f"{sources[label].name} and {source.name} give the same label")
            formats = list(dict.fromkeys([*track.formats, file.format.name]))
            track = replace(track, marks=track.marks | marks, formats=formats)
        return track

    def _open_labels(self, path: Path) -> tuple[LabelFile, dict[Path, list[int]] | None]:
        """With a `path` column one file serves several recordings, whose rows are given too."""
        file = LabelFile.open(path)
        column = file.table.find("path")
        if column is None:
            return file, None
        shares: dict[Path, list[int]] = {}
        for written, indices in file.by(column).items():
            try:
                recording = self._locate(written)
            except DataError as error:
                raise file.table.fault(file.rows[indices[0]], error) from None
            shares[recording] = sorted(shares.get(recording, []) + indices)
        if shares and shares.keys().isdisjoint(self._indices):
            problem = f"neither {file.texts[column][0]} nor any path below it is in the manifest"
            raise file.table.fault(file.rows[0], problem)
        return file, shares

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


def _label_columns(cell: str) -> Sequence[str]:
    """The columns that a `frame_labels` cell lists, unless it names a file."""
    if cell.lower().endswith(LABEL_SUFFIXES):
        return []
    return [name.strip() for name in re.split("[,;+]", cell) if name.strip()]


def _positive(what: str, text: str, unit: str) -> float:
    if is_number(text) and 0 < to_number(text) < 1e6:
        return to_number(text)
    raise DataError(f"the {what} {text!r} is not a number of {unit}")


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
    tables = list(filter(_is_table, inputs_in(folder)))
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

    def every(self, written: str) -> list[Path]:
        """The files of a list with semicolons, in whose names * stands for anything."""
        found = []
        for part in filter(None, map(str.strip, written.replace("\\", "/").split(";"))):
            folder, _, name = part.rpartition("/")
            files = entries(self(folder) if folder else self.folder) if "*" in name else []
            places = matching([file.name for file in files], name)
            found += [files[place] for place in places] or [self(part)]
        return found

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
