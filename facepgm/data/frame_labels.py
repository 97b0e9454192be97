"""Files of frame labels: a row an event, or a row a frame."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from facepgm.arrays import Ints
from facepgm.data.columns import FRAME, MILLISECONDS, TIME
from facepgm.data.headers import key
from facepgm.data.labels import codes_in, label_name
from facepgm.data.marks import Marks, check_label_count, marks_in_columns
from facepgm.data.numerals import is_missing
from facepgm.data.resampling import nearest_frames
from facepgm.data.spans import SPAN_NAMES, Spans
from facepgm.data.table import open_table
from facepgm.data.tracks import Track, frame_numbers
from facepgm.errors import DataError

_EVENT = ("label", "event", "annotation", "expression")
_NO_LABELS = frozenset(
    map(key, ["", "path", "subject", "duration", "comment", "comments", "notes", "remarks"])
)
_Texts = Mapping[int, list[str]]


class LabelFile:
    """With a `path` column it serves several recordings, which `locate` finds."""

    def __init__(self, path: Path, locate: Callable[[str], Path]) -> None:
        self.table = open_table(path, [*SPAN_NAMES, *FRAME, *TIME, *_EVENT])
        self._rows, _, self._texts = self.table.read(text=range(len(self.table.names)))
        self._spans = Spans.of(self.table)
        self._shares: dict[Path, list[int]] | None = None
        column = self.table.find("path")
        if column is not None:
            self._shares = {}
            for index, written in enumerate(self._texts[column]):
                try:
                    self._shares.setdefault(locate(written), []).append(index)
                except DataError as error:
                    raise self.table.fault(self._rows[index], error) from None

    def marks(self, path: Path, track: Track) -> Marks:
        """The labels of the recording at `path`."""
        rows, texts = self._rows, self._texts
        if self._shares is not None:
            kept = self._shares.get(path, [])
            rows = [rows[index] for index in kept]
            texts = {column: [cells[index] for index in kept] for column, cells in texts.items()}
        if self._spans:
            return self._events(rows, texts, self._spans.frames(rows, texts, track), track)
        other = _NO_LABELS | set(map(key, FRAME + TIME))
        labels = {c: cells for c, cells in texts.items() if self.table.keys[c] not in other}
        return marks_in_columns(self.table, rows, labels).at(self._joined(rows, texts, track))

    def _joined(self, rows: list[int], texts: _Texts, track: Track) -> Ints:
        """Each frame's index among `rows`, or -1."""
        table, clip = self.table, track.clip
        frame, time = table.find(*FRAME), table.find(*TIME)
        if not rows:
            return np.full(len(clip), -1)
        if frame is not None:
            frames = frame_numbers(table, rows, table.numbers_in(rows, frame, texts[frame]))
            return self._by_number(frames, track)
        if time is not None:
            scale = 1000 if time == table.find(*MILLISECONDS) else 1
            times = table.numbers_in(rows, time, texts[time]) / scale
            for index in np.flatnonzero(~(np.diff(times, prepend=-np.inf) > 0))[:1]:
                raise table.fault(rows[index], "the time is missing, or no later than the last")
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

    def _events(self, rows: list[int], texts: _Texts, spans: list[slice], track: Track) -> Marks:
        table = self.table
        codes, word = table.find("aus"), table.find(*_EVENT)
        if codes is None and word is None:
            usual = _NO_LABELS | set(map(key, SPAN_NAMES))
            others = [column for column in texts if table.keys[column] not in usual]
            if len(others) > 1:
                raise table.fault(table.header_row, "call the column that names the events 'label'")
            word = others[0] if others else None
        events = []
        for index, (row, span) in enumerate(zip(rows, spans, strict=True)):
            if codes is not None:
                events += [(unit, span) for unit in codes_in(table, row, texts[codes][index]) or ()]
            if word is not None and not is_missing(texts[word][index]):
                events.append((label_name(texts[word][index]), span))
            elif codes is None and word is not None:
                raise table.fault(row, f"the event has no {table.names[word]}")
            elif codes is None:
                events.append(("event", span))
        absent, names = np.zeros(len(track.clip)), {name for name, _ in events}
        check_label_count(table, names)
        labels = {name: absent.copy() for name in sorted(names)}
        for name, span in events:
            labels[name][span] = 1
        return Marks(labels, {"events": (names, absent)})
