"""Files of frame labels: a row an event, a row a change, or a row a frame."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.formats.columns import CODES, FRAME, SUBJECT, matching
from facepgm.data.formats.label_formats import EVENT, LabelFormat, open_labels
from facepgm.data.formats.marks import Marks, marks_in_columns
from facepgm.data.formats.spans import (
    BOUND_NAMES,
    LENGTH_NAMES,
    Spans,
    frames_between,
    label_clock,
)
from facepgm.data.formats.tiers import marks_on_tiers
from facepgm.data.formats.timing import check_rising, frame_numbers
from facepgm.data.formats.tracks import Track
from facepgm.data.resampling import nearest_frames
from facepgm.data.tables.clock import CLOCKS, TIME, named_unit, seconds_in
from facepgm.data.tables.numerals import is_missing
from facepgm.data.tables.sheets import key
from facepgm.data.tables.table import Table
from facepgm.errors import suggestion

_SOURCES = [
    word + ending
    for word in ("file", "video", "clip", "recording", "media_file", "observation")
    for ending in ("", "_name", "_id", "_path")
]
_CODERS = [w + e for w in ("coder", "rater", "annotator", "observer") for e in ("", "_id", "_name")]
_OWNERS = frozenset(map(key, [*_SOURCES, *SUBJECT, *_CODERS, "input", "face_id"]))
_REMARKS = ("", "comment", "comments", "notes", "remarks")
_NO_LABELS = _OWNERS.union(map(key, ["path", "index", *_REMARKS, *LENGTH_NAMES, *FRAME, *TIME]))
_BOUNDS = frozenset(map(key, BOUND_NAMES))
_SLOWEST_FRAMES = 0.11
"""Seconds. Rows that follow each other faster than this are frames, not events."""


@dataclass(frozen=True)
class LabelFile:
    """Rows of a file of labels, with the cells of each column."""

    format: LabelFormat
    table: Table
    rows: Sequence[int]
    texts: Mapping[int, list[str]]

    @classmethod
    def open(cls, path: Path) -> "LabelFile":
        known, table = open_labels(path)
        if table.find(*BOUND_NAMES, *EVENT) is None:
            # With a row a frame, a short row cannot be told from a shifted one.
            for _ in table.rows(complete=True):
                pass
        rows, _, texts = table.read(text=range(len(table.names)))
        return cls(known, table, rows, texts)

    def only(self, indices: Sequence[int]) -> "LabelFile":
        texts = {column: [cells[i] for i in indices] for column, cells in self.texts.items()}
        return replace(self, rows=[self.rows[i] for i in indices], texts=texts)

    def by(self, column: int) -> dict[str, list[int]]:
        """The indices of the rows with each text in a column."""
        found: dict[str, list[int]] = {}
        for index, text in enumerate(self.texts[column]):
            found.setdefault(text, []).append(index)
        return found

    def on_tiers(self, patterns: Sequence[str]) -> "LabelFile":
        """The rows of these tiers, coders, subjects or observations; all, if none is named."""
        kept, chosen = set(range(len(self.rows))), False
        for share in self._shares():
            names = list(share)
            if hits := [hit for pattern in patterns for hit in matching(names, pattern)]:
                kept, chosen = kept & {i for hit in hits for i in share[names[hit]]}, True
        # An export has no row for a tier without events, so one of several may be absent.
        if not chosen:
            check_tiers(patterns, [self], self.table)
        return self.only(sorted(kept))

    def _shares(self) -> list[dict[str, list[int]]]:
        # BORIS counts on through the videos of an observation, so none can be taken alone.
        choices = _OWNERS - {"mediafile"} | {"tier"}
        return [self.by(column) for column in self.texts if self.table.keys[column] in choices]

    def tiers(self) -> list[str]:
        """All that `on_tiers` can choose."""
        return [name for share in self._shares() for name in share if name]

    def marks(self, track: Track) -> Marks:
        """These rows as the labels of one recording."""
        self._check_one_owner(track)
        if spans := Spans.of(self.table):
            timed = self.timed_events(spans)
            events = self.only(timed)
            frames = dict(zip(timed, spans.frames(events.rows, events.texts, track), strict=True))
            return _painted(self._events(), frames, len(track.clip))
        numbers, times = self.numbers(), self.times()
        if numbers is None and times is not None and self.rows:
            return self._by_time(times, track)
        return self._by_row().at(self._joined(numbers, track))

    def timed_events(self, spans: Spans) -> list[int]:
        """All rows but those that only declare a tier, which come from no row of a table."""
        starts = self.texts[spans.columns[0]]
        return [index for index, row in enumerate(self.rows) if row or starts[index]]

    def numbers(self) -> Ints | None:
        table, frame = self.table, self.table.find(*FRAME)
        if frame is None:
            return None
        numbers = table.numbers_in(self.rows, frame, self.texts[frame])
        return frame_numbers(table, self.rows.__getitem__, numbers)

    def times(self) -> Floats | None:
        table, time = self.table, self.table.find(*CLOCKS)
        if time is None:
            return None
        return seconds_in(table, self.rows, time, self.texts[time]) / (named_unit(table, time) or 1)

    def kind(self, times: Floats, start: float, step: float) -> str:
        """Whether rows with one time each are "frames", "points" or "changes".

        start, step: when the recording starts, and how long its frames last.
        """
        columns, steps = self._label_columns(), np.diff(times)
        if self.format.changes:
            return "changes"
        if len(steps) and 0 < np.median(steps) <= max(_SLOWEST_FRAMES, 1.5 * step):
            return "frames"
        values = list(zip(*([c.casefold() for c in self.texts[k]] for k in columns), strict=True))
        worded = bool(self._by_row().families)
        repeats = any(map(tuple.__eq__, values, values[1:]))
        regular = len(steps) > 1 and np.ptp(steps) <= 0.1 * steps.mean()
        from_start = times[0] < start + max(step, _SLOWEST_FRAMES)
        if len(set(values)) < 2 and (worded or set(values) <= {("1",)}):
            return "points"
        if from_start and not repeats and (worded or not regular):
            return "changes"
        if not worded or (regular and from_start):
            return "frames"
        if repeats and not from_start:
            return "points"
        raise self.table.fault(
            self.rows[0],
            "these rows could be moments, or changes that hold until the next row; add a column "
            "duration, with 0 for a moment, or a column end",
        )

    def _label_columns(self) -> list[int]:
        keys, time = self.table.keys, self.table.find(*CLOCKS)
        return [c for c in self.texts if keys[c] not in _NO_LABELS and c != time]

    def _by_row(self) -> Marks:
        texts = {column: self.texts[column] for column in self._label_columns()}
        return marks_in_columns(self.table, self.rows, texts)

    def _events(self) -> Marks:
        """What each event is."""
        table = self.table
        if not self.rows:
            return Marks()
        codes, word, tier = table.find(*CODES), table.find(*EVENT), table.find("tier")
        if tier is not None and word is not None:
            if key(self.texts[tier][-1]) in ("total", "sum") and not self.texts[word][-1]:
                raise table.fault(self.rows[-1], "this row of totals is no event; delete it")
            return marks_on_tiers(table, self.texts[tier], self.texts[word])
        columns = [column for column in (codes, word) if column is not None]
        columns = columns or [c for c in self._label_columns() if table.keys[c] not in _BOUNDS]
        if not columns:
            return Marks({"event": np.ones(len(self.rows))})
        if codes is None:
            if len(columns) > 1:
                raise table.fault(table.header_row, "call the column that names the events 'label'")
            for row, text in zip(self.rows, self.texts[columns[0]], strict=True):
                if is_missing(text):
                    raise table.fault(row, f"the event has no {table.names[columns[0]]}")
        return marks_in_columns(table, self.rows, {c: self.texts[c] for c in columns})

    def _check_one_owner(self, track: Track) -> None:
        """The labels of several people, coders or files must not all land on one recording."""
        for column, cells in self.texts.items():
            if self.table.keys[column] not in _OWNERS:
                continue
            given = [(row, cell) for row, cell in zip(self.rows, cells, strict=True) if cell]
            for row, cell in given:
                if cell.casefold() != given[0][1].casefold():
                    raise self.table.fault(
                        row,
                        f"column {self.table.names[column]!r} has both {given[0][1]!r} and "
                        f"{cell!r} among the labels of {track.clip.name}; choose one in a "
                        "manifest's column tiers, name each row's recording in a column called "
                        "path, or give each a file of labels",
                    )

    def _by_time(self, times: Floats, track: Track) -> Marks:
        table, clip, clock = self.table, track.clip, label_clock(track, times)
        column = table.find(*CLOCKS) or 0
        for index in np.flatnonzero(np.isnan(times))[:1]:
            raise table.fault(self.rows[index], f"column {table.names[column]!r} has no value")
        kind = self.kind(times, 0 if track.endless else clock[0], 1 / clip.rate)
        if kind == "points":
            frames = frames_between(table, self.rows, times, times, track, False)
            return _painted(self._events(), dict(enumerate(frames)), len(clip))
        check_rising(table, self.rows.__getitem__, column, times)
        if kind == "changes":
            chosen = times.searchsorted(clock, "right") - 1
        else:
            nearest = nearest_frames(times, clock)
            step = np.median(np.diff(times)) if len(times) > 1 else 0
            near = abs(times[nearest] - clock) <= 0.51 * max(step, 1 / clip.rate)
            chosen = np.where(near, nearest, -1)
        if not track.endless and (chosen.max() < 0 or times[-1] > 2 * clock[-1] - clock[0] + 1):
            raise table.fault(None, f"its times do not fit {clip.name}; are they in seconds?")
        return self._by_row().at(chosen)

    def _joined(self, numbers: Ints | None, track: Track) -> Ints:
        """Each frame's index among the rows, or -1."""
        clip = track.clip
        if not self.rows:
            return np.full(len(clip), -1)
        if numbers is None:
            if len(self.rows) != len(clip):
                raise self.table.fault(
                    None,
                    f"{len(self.rows)} labels for the {len(clip)} frames of {clip.name}; "
                    "add a frame column, or give start and end times",
                )
            return np.arange(len(clip))
        if self.format.first is not None:
            first = min(1 if track.first is None else track.first, track.numbers[0])
            numbers = numbers + first - self.format.first
        spans = [(int(n.min()), int(n.max())) for n in (numbers, track.numbers)]
        shifts = {a - b for a, b in zip(*spans, strict=True)}
        _, here, there = np.intersect1d(track.numbers, numbers, return_indices=True)
        # One of the two counts from 0 and the other from 1.
        if not len(here) or (shifts in ({1}, {-1}) and self.format.first is None):
            labelled, recorded = (f"{first} to {last}" for first, last in spans)
            problem = f"it numbers frames {labelled}, but {clip.name} numbers them {recorded}"
            raise self.table.fault(None, problem)
        chosen = np.full(len(clip), -1)
        chosen[here] = there
        return chosen


def _painted(events: Marks, spans: Mapping[int, slice], frames: int) -> Marks:
    """Each event's values over its frames, and 0 outside all events."""
    labels = {}
    for name, values in events.labels.items():
        labels[name] = np.zeros(frames)
        for index in np.flatnonzero(np.nan_to_num(values)).tolist():
            if index in spans:
                labels[name][spans[index]] = values[index]
    return Marks(labels, {"events": (set(labels), np.zeros(frames))})


def check_tiers(patterns: Iterable[str], files: Collection[LabelFile], where: Table) -> None:
    """Refuse a name or pattern that none of the files has, unless they are empty."""
    known = list(dict.fromkeys(name for file in files for name in file.tiers()))
    for pattern in patterns if any(file.rows for file in files) else ():
        if not matching(known, pattern):
            hint = suggestion(pattern, known) if known else "it names none"
            raise where.fault(None, f"there is no tier or coder {pattern!r}; {hint}")
