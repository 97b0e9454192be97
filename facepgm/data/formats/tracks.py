"""Tables with a row a frame, read as their format declares."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import DEFAULT_RATE, Clip, given_away
from facepgm.data.corpus import Omission
from facepgm.data.formats.columns import (
    FRAME,
    chosen_columns,
    counters_in,
    flow_columns,
    label_columns,
    matching,
    measurement_names,
    number_columns,
)
from facepgm.data.formats.groups import group_columns, groups_in
from facepgm.data.formats.known import Format, Statements, format_of
from facepgm.data.formats.marks import Marks, marks_in_columns
from facepgm.data.formats.points import (
    as_pictured,
    coordinate_columns,
    face_in,
    is_face,
    point_columns,
)
from facepgm.data.formats.sentinels import blank_lost_faces, blank_sentinels
from facepgm.data.formats.timing import (
    STATE_RATE,
    check_rising,
    frame_numbers,
    rate_between,
    unit_of,
    with_skipped,
)
from facepgm.data.limits import check_frames
from facepgm.data.tables.clock import TIME, is_worded, named_unit, seconds_in
from facepgm.data.tables.table import Columns, Table, open_table

_TRUTHS = {
    case(word): str(n)
    for n, word in enumerate(["false", "true"])
    for case in (str, str.title, str.upper)
}
_REMEDIES = {
    "rate": STATE_RATE,
    "columns": "choose the measurements, with --columns or in a manifest's column columns",
}


@dataclass(frozen=True)
class Track:
    """One face, or one series of numbers, in a file. Label tables refer to its frame `numbers`.

    first: the number of the video's first frame, where the format settles it.
    headings: the names of all of the file's columns. unread: the measurements not in the clip.
    formats: the names of the formats of the recording and of its labels.
    endless: the frames only sample some labels, which may reach past them.
    """

    clip: Clip
    numbers: Ints
    face: str | None = None
    left_out: Sequence[Omission] = ()
    marks: Marks = field(default_factory=Marks)
    first: int | None = None
    headings: Sequence[str] = ()
    unread: Sequence[str] = ()
    formats: Sequence[str] = ()
    notes: Sequence[str] = ()
    endless: bool = False


def open_data_table(path: Path) -> Table:
    """A table that is either a recording or a manifest."""
    return open_table(path, ["path", "x_0", *FRAME, *TIME, "success", "face_id", "EventSource"])


def read_tracks(table: Table, stated: Statements) -> list[Track]:
    """A track for each subject, video and face."""
    known = format_of(table)
    if lacking := [what for what in known.needs if not getattr(stated, what)]:
        causes = "; ".join(f"{known.needs[what]}, so {_REMEDIES[what]}" for what in lacking)
        raise table.fault(None, f"this is a file of {known.name}: {causes}")
    words = {**known.words, **_TRUTHS} if _tracked_in_words(table, known) else known.words
    return _Reader(replace(table, words=words), known, stated).tracks()


def _tracked_in_words(table: Table, known: Format) -> bool:
    column = table.find(*known.tracked)
    return column is not None and any(cells[column].strip() in _TRUTHS for cells in table.sample)


class _Reader:
    def __init__(self, table: Table, known: Format, stated: Statements) -> None:
        self.table, self.known, self.stated = table, known, stated
        self.frame, self.time = table.find(*known.frame), table.find(*known.time)
        self.tracked, self.coarse = table.find(*known.tracked), table.find(*known.whole_seconds)
        self.labels = label_columns(table, stated.label_names)
        self.cut, self.record = table.find(*known.cut), table.find(*known.record)
        roles = {self.coarse, self.record, *self.labels, *group_columns(table, known)}
        self.texts = {column for column in roles if column is not None}
        self._choose_measurements({self.frame, self.time, self.tracked, self.cut, *self.texts})
        # Flow was measured against the file's own clock, so it needs that one in any case.
        if stated.rate and not self.regions:
            self.time = None

    def _choose_measurements(self, taken: set[int | None]) -> None:
        table, known, wanted = self.table, self.known, self.stated.columns
        faces = not wanted and known.measures is None
        self.points = point_columns(table) if faces else []
        self.regions = flow_columns(table, bool(self.points)) if faces else {}
        self.flow = [column for pair in self.regions.values() for column in pair]
        taken |= {*self.points, *self.flow}
        taken |= {column for each in known.ignored for column in matching(table.names, each)}
        others = [column for column in range(len(table.names)) if column not in taken]
        self.plain, self.left_out = [], list[Omission]()
        if wanted:
            self.plain = chosen_columns(table, wanted, others)
        elif not (self.points or self.regions):
            if known.measures is not None:
                declared = {c for each in known.measures for c in matching(table.names, each)}
                taken |= set(others) - declared
            self.plain, self.left_out = number_columns(table, [c for c in others if c not in taken])
        if self.plain and not wanted:
            others = [column for column in others if column in taken]
        elif self.points:
            others = sorted(set(others) - set(coordinate_columns(table)))
        self.unread = measurement_names(table, sorted(set(others) - set(self.plain)))

    def tracks(self) -> list[Track]:
        table, frame, time = self.table, self.frame, self.time
        worded = time if time is not None and is_worded(table, time) else None
        roles = (frame, time, self.tracked, self.cut)
        clock = [column for column in roles if column is not None and column != worded]
        measures = [*self.points, *self.flow, *self.plain]
        texts = self.texts if worded is None else {*self.texts, worded}
        gapless = table.find(*self.known.frame, *self.known.time) is None
        cells = table.read([*measures, *clock], texts, gapless)
        if not cells.rows:
            raise table.fault(table.header_row, "there are no frames below this header")
        given = dict(zip(clock, cells.numbers[:, len(measures) :].T, strict=True))
        if worded is not None:
            given[worded] = seconds_in(table, cells.rows, worded, cells.texts[worded])
        frames = None if frame is None else given[frame]
        # OpenFace gives every picture in a folder the time 0.
        times = given[time] if time is not None and np.nan_to_num(given[time]).any() else None
        groups = groups_in(table, self.known, cells, frames)
        if self.tracked is not None:
            cells.numbers[~(given[self.tracked] > 0), : len(measures)] = np.nan
        measured = self._measured(cells, cells.numbers[:, : len(measures)], list(groups.values()))
        marks = marks_in_columns(table, cells.rows, {c: cells.texts[c] for c in self.labels})
        tracks = []
        for (subject, video, face), members in groups.items():
            parts = [subject, video, face and f"face {face}"] if len(groups) > 1 else []
            name = ", ".join([table.path.name, *filter(None, parts)])
            numbers, chosen, seconds = self._timeline(cells, members, frames, times)
            check_frames(len(numbers), table.path, measured.shape[1])
            block = np.ascontiguousarray(measured[chosen])
            block[chosen < 0] = np.nan
            track = self._track(name, subject, block, numbers, seconds)
            if self.cut is not None:
                cuts = track.clip.times[(chosen >= 0) & (given[self.cut][chosen] > 0)]
                track = replace(track, clip=replace(track.clip, cuts=tuple(cuts.tolist())))
            if self.record is not None and self.points:
                record = cells.texts[self.record][members[0]].strip()
                track = replace(track, clip=replace(track.clip, measured_with=record))
            tracks.append(replace(track, face=face or None, marks=marks.at(chosen)))
        return tracks

    def _measured(self, cells: Columns, values: Floats, groups: list[Ints]) -> Floats:
        """(rows, points and flow, or else plain values), with NaN where nothing was measured."""
        table, guessed = self.table, not self.stated.columns
        if self.plain and guessed:
            counters = counters_in([table.names[c] for c in self.plain], values, groups)
            if counters.any() and not counters.all():
                for column in np.array(self.plain)[counters]:
                    item = f"column {table.names[column]!r} of {table.path.name}"
                    self.left_out.append(Omission(item, "it is a counter or a clock"))
                self.plain, values = np.array(self.plain)[~counters].tolist(), values[:, ~counters]

        def place(index: int, position: int) -> str:
            name = table.names[self.plain[position]]
            return f"row {cells.rows[index]}, column {name!r} of {table.path.name}"

        if self.plain:
            face = face_in(values) if guessed and table.is_unnamed else None
            if face is not None:
                self.points, self.plain = self.plain[: face[0].size], []
                return face.reshape(len(face), -1)
            self.left_out += blank_sentinels(values, place)
        elif self.points and not is_face(values[:, : len(self.points)].reshape(len(values), -1, 2)):
            # Some scripts head their columns x1, x2, … and then write x, y, z, x, y, z.
            face = face_in(table.read(coordinate_columns(table)).numbers)
            if face is not None and face[0].size == len(self.points):
                lost = np.isnan(values[:, : len(self.points)])
                values[:, : len(self.points)] = np.where(lost, np.nan, face.reshape(lost.shape))
        return values

    def _timeline(
        self, cells: Columns, members: Ints, frames: Floats | None, times: Floats | None
    ) -> tuple[Ints, Ints, Floats | None]:
        """Every frame's number, its index among the rows or -1, and its time if that is known."""
        table, rows, given = self.table, cells.rows, np.arange(len(members))
        if frames is not None:
            given = frame_numbers(table, lambda i: rows[members[i]], frames[members])
        numbers, chosen = with_skipped(given, table.path)
        chosen = np.where(chosen < 0, -1, members[chosen])
        if times is None or self.time is None:
            rate = None
            if self.coarse is not None and frames is not None and not self.stated.rate:
                whole = seconds_in(table, cells.rows, self.coarse, cells.texts[self.coarse])
                rate = rate_between(frames[members], whole[members])
            return numbers, chosen, None if rate is None else numbers / rate
        there = chosen[chosen >= 0]
        check_rising(
            table, lambda i: rows[there[i]], self.time, times[there], f"; mend it, or {STATE_RATE}"
        )
        ticks = times[there]
        if len(there) < len(chosen):
            ticks = np.interp(numbers, numbers[chosen >= 0], ticks)
        return numbers, chosen, ticks / self._unit(self.time, np.diff(ticks))

    def _unit(self, column: int, steps: Floats) -> float:
        table, units = self.table, self.known.units
        if is_worded(table, column):
            return 1
        if self.stated.per_second or self.stated.rate:
            return self.stated.per_second or named_unit(table, column) or units[0]
        named = named_unit(table, column)
        return unit_of(table, column, steps, [named] if named else units, bool(named))

    def _track(
        self, name: str, subject: str, block: Floats, numbers: Ints, seconds: Floats | None
    ) -> Track:
        shapes, flows, values = np.split(block, np.cumsum([len(self.points), len(self.flow)]), 1)
        landmarks, left_out, notes = None, self.left_out, list[str]()
        if self.points:
            landmarks = np.ascontiguousarray(shapes).reshape(len(block), -1, 2)
            left_out = left_out + blank_lost_faces(landmarks, name, numbers)
            landmarks, notes = as_pictured(landmarks, self.stated.size, self.table.path)
        names = [self.table.names[column] for column in self.plain]
        # A tracker that finds no face at first writes no rows, but the video's time runs on.
        first = min(numbers[0], self.known.first or int(numbers[0] == 1))
        clip = Clip(
            name,
            (numbers - first) / DEFAULT_RATE if seconds is None else seconds,
            subject or None,
            None if landmarks is None else given_away(landmarks),
            flow={region: flows[:, 2 * i : 2 * i + 2] for i, region in enumerate(self.regions)},
            values=given_away(values) if self.plain else None,
            columns=tuple(names),
            timed=seconds is not None,
        )
        return Track(
            clip,
            numbers,
            left_out=left_out,
            first=self.known.first,
            headings=self.table.names,
            unread=self.unread,
            formats=[self.known.name],
            notes=notes,
        )
