"""Files of frame labels: a row an event, with its start and end, or a row a frame."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from facepgm.arrays import Ints
from facepgm.data.formats.columns import CODES, FRAME, SUBJECT
from facepgm.data.formats.marks import Marks, marks_in_columns
from facepgm.data.formats.tracks import Track, frame_numbers, stalled_time
from facepgm.data.resampling import nearest_frames
from facepgm.data.tables.clock import (
    MILLISECONDS,
    SECONDS,
    TIME,
    per_second,
    seconds_in,
    time_column,
)
from facepgm.data.tables.numerals import is_missing
from facepgm.data.tables.sheets import key
from facepgm.data.tables.table import Table, open_table
from facepgm.errors import DataError

_UNITS = {
    "s": [word + unit for word in ("", "_time") for unit in SECONDS],
    "ms": [word + unit for word in ("", "_time") for unit in MILLISECONDS],
    "frames": ["_frame", "_frames"],
}
_STARTS, _ENDS, _LENGTHS = (
    {unit: [word + end for word in words for end in ends] for unit, ends in _UNITS.items()}
    for words in (("start", "begin", "onset"), ("end", "stop", "offset"), ("duration",))
)
BOUND_NAMES = tuple(name for names in (*_STARTS.values(), *_ENDS.values()) for name in names)
LENGTH_NAMES = tuple(name for names in _LENGTHS.values() for name in names)

_ROUNDING = 1e-6

_EVENT = ("label", "event", "annotation", "expression", "behavior", "behaviour", "trial_type")
_SOURCES = [
    word + ending
    for word in ("file", "video", "clip", "recording")
    for ending in ("", "_name", "_id", "_path")
]
_OWNERS = frozenset(map(key, [*_SOURCES, *SUBJECT, "input", "face_id"]))
_REMARKS = ("", "comment", "comments", "notes", "remarks")
_NO_LABELS = _OWNERS.union(map(key, ["path", *_REMARKS, *LENGTH_NAMES, *FRAME, *TIME]))
_Texts = Mapping[int, list[str]]


@dataclass(frozen=True)
class Spans:
    """A table's start column, and its column of ends or else of `lengths`."""

    table: Table
    columns: tuple[int, int]
    unit: str
    lengths: bool

    @classmethod
    def of(cls, table: Table) -> "Spans | None":
        for ends, unit in product((_ENDS, _LENGTHS), _UNITS):
            start, end = table.find(*_STARTS[unit]), table.find(*ends[unit])
            if start is not None and end is not None:
                return cls(table, (start, end), unit, ends is _LENGTHS)
        return None

    def frames(
        self, rows: Sequence[int], texts: Mapping[int, Sequence[str]], track: Track
    ) -> list[slice]:
        """Each row's frames: up to an end time, or up to and including an end frame."""
        read = seconds_in if self.unit == "s" else Table.numbers_in
        starts, ends = (read(self.table, rows, column, texts[column]) for column in self.columns)
        if self.lengths:
            ends = starts + ends - (self.unit == "frames")
        clip = track.clip
        if self.unit == "frames":
            places, step = track.numbers.astype(np.float64), 1.0
        else:
            scale = 1000 if self.unit == "ms" else 1
            places, step = (clip.times + _ROUNDING) * scale, scale / clip.rate
        first, last = places[0], places[-1]
        for row, start, end in zip(rows, starts, ends, strict=True):
            if np.isnan(start + end):
                name = self.table.names[self.columns[not np.isnan(start)]]
                raise self.table.fault(row, f"column {name!r} has no value")
            if not 0 <= start <= end:
                problem = "it needs a start of 0 or more, and an end that is no earlier"
                raise self.table.fault(row, problem)
            # An end a little late is a coder's rounding; one far too late is in another unit.
            if start >= last + step or end < first - step or end > 2 * last - first + 30 * step:
                raise self.table.fault(
                    row,
                    f"{start:g} to {end:g} {self.unit} does not fit {clip.name}, which runs from "
                    f"{first:.3f} to {last:.3f}; columns in other units than seconds are named "
                    "start_ms and end_ms, or start_frame and end_frame",
                )
        firsts = places.searchsorted(starts).clip(max=len(clip) - 1).tolist()
        stops = places.searchsorted(ends, "right" if self.unit == "frames" else "left").tolist()
        # An event briefer than a frame still marks one.
        return [slice(a, max(b, a + 1)) for a, b in zip(firsts, stops, strict=True)]


class LabelFile:
    """With a `path` column it serves several of the `recordings`, which `locate` finds."""

    def __init__(
        self, path: Path, locate: Callable[[str], Path], recordings: Collection[Path]
    ) -> None:
        self.table = table = open_table(path, [*BOUND_NAMES, *FRAME, *TIME, *_EVENT])
        self._rows, _, self._texts = table.read(text=range(len(table.names)))
        self._spans = Spans.of(table)
        columns = self._event_columns() if self._spans else self._frame_columns()
        self._marks = marks_in_columns(table, self._rows, {c: self._texts[c] for c in columns})
        if self._spans and self._rows and not columns:
            self._marks = Marks({"event": np.ones(len(self._rows))})
        self._shares = self._by_recording(locate, recordings)

    def marks(self, path: Path, track: Track) -> Marks:
        """The labels of the recording at `path`."""
        kept = range(len(self._rows)) if self._shares is None else self._shares.get(path, [])
        rows = [self._rows[index] for index in kept]
        texts = {column: [cells[i] for i in kept] for column, cells in self._texts.items()}
        self._check_one_owner(rows, texts, track)
        by_row = self._marks.at(np.array(kept, np.intp))
        if self._spans:
            return _painted(by_row, self._spans.frames(rows, texts, track), len(track.clip))
        return by_row.at(self._joined(rows, texts, track))

    def _frame_columns(self) -> list[int]:
        keys, time = self.table.keys, time_column(self.table)
        return [
            column for column in self._texts if keys[column] not in _NO_LABELS and column != time
        ]

    def _event_columns(self) -> list[int]:
        """The columns that say what each event is."""
        table = self.table
        if not self._rows:
            return []
        codes, word = table.find(*CODES), table.find(*_EVENT)
        if codes is not None:
            return [codes] if word is None else [codes, word]
        bounds = set(map(key, BOUND_NAMES))
        others = [column for column in self._frame_columns() if table.keys[column] not in bounds]
        columns = others if word is None else [word]
        if len(columns) > 1:
            raise table.fault(table.header_row, "call the column that names the events 'label'")
        for column in columns:
            for row, text in zip(self._rows, self._texts[column], strict=True):
                if is_missing(text):
                    raise table.fault(row, f"the event has no {table.names[column]}")
        return columns

    def _by_recording(
        self, locate: Callable[[str], Path], recordings: Collection[Path]
    ) -> dict[Path, list[int]] | None:
        column = self.table.find("path")
        if column is None:
            return None
        shares: dict[Path, list[int]] = {}
        for index, written in enumerate(self._texts[column]):
            try:
                shares.setdefault(locate(written), []).append(index)
            except DataError as error:
                raise self.table.fault(self._rows[index], error) from None
        if shares and shares.keys().isdisjoint(recordings):
            problem = f"neither {self._texts[column][0]} nor any path below it is in the manifest"
            raise self.table.fault(self._rows[0], problem)
        return shares

    def _check_one_owner(self, rows: list[int], texts: _Texts, track: Track) -> None:
        """The labels of several people or files must not all land on one recording."""
        for column, cells in texts.items():
            if self.table.keys[column] not in _OWNERS:
                continue
            given = [(row, cell) for row, cell in zip(rows, cells, strict=True) if cell]
            for row, cell in given:
                if cell.casefold() != given[0][1].casefold():
                    raise self.table.fault(
                        row,
                        f"column {self.table.names[column]!r} has both {given[0][1]!r} and "
                        f"{cell!r} among the labels of {track.clip.name}; name each row's "
                        "recording in a column called path, or give each a file of labels",
                    )

    def _joined(self, rows: list[int], texts: _Texts, track: Track) -> Ints:
        """Each frame's index among `rows`, or -1."""
        table, clip = self.table, track.clip
        frame, time = table.find(*FRAME), time_column(table)
        if not rows:
            return np.full(len(clip), -1)
        if frame is not None:
            frames = frame_numbers(table, rows, table.numbers_in(rows, frame, texts[frame]))
            return self._by_number(frames, track)
        if time is not None:
            times = seconds_in(table, rows, time, texts[time]) / per_second(table, time)
            for index in np.flatnonzero(~(np.diff(times, prepend=-np.inf) > 0))[:1]:
                raise stalled_time(table, rows[index])
            nearest, step = nearest_frames(times, clip.times), np.median(np.diff(times, prepend=0))
            near = abs(times[nearest] - clip.times) <= 0.51 * max(step, 1 / clip.rate)
            if near.any() and times[-1] <= 2 * clip.times[-1] - clip.times[0] + 1:
                return np.where(near, nearest, -1)
            raise table.fault(None, f"its times do not fit {clip.name}; are they in seconds?")
        if len(rows) != len(clip):
            raise table.fault(
                None,
                f"{len(rows)} labels for the {len(clip)} frames of {clip.name}; "
                "add a frame column, or give start and end times",
            )
        return np.arange(len(rows))

    def _by_number(self, frames: Ints, track: Track) -> Ints:
        spans = [(int(n.min()), int(n.max())) for n in (frames, track.numbers)]
        shifts = {a - b for a, b in zip(*spans, strict=True)}
        _, here, there = np.intersect1d(track.numbers, frames, return_indices=True)
        # One of the two counts from 0 and the other from 1.
        if not len(here) or shifts in ({1}, {-1}):
            labelled, recorded = (f"{first} to {last}" for first, last in spans)
            problem = f"it numbers frames {labelled}, but {track.clip.name} numbers them {recorded}"
            raise self.table.fault(None, problem)
        chosen = np.full(len(track.clip), -1)
        chosen[here] = there
        return chosen


def _painted(events: Marks, spans: list[slice], frames: int) -> Marks:
    """Each event's values over its frames, and 0 outside all events."""
    labels = {}
    for name, values in events.labels.items():
        labels[name] = np.zeros(frames)
        for index in np.flatnonzero(np.nan_to_num(values)):
            labels[name][spans[index]] = values[index]
    return Marks(labels, {"events": (set(labels), np.zeros(frames))})
