"""Columns of starts and ends, in seconds, milliseconds or frames."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.table import Table
from facepgm.data.tracks import Track

_UNITS = {
    "s": ("", "_time", "_s", "_sec", "_seconds", "_time_s", "_time_ss_msec"),
    "ms": ("_ms", "_time_ms", "_time_msec"),
    "frames": ("_frame",),
}
_STARTS = {u: [w + e for w in ("start", "begin", "onset") for e in _UNITS[u]] for u in _UNITS}
_ENDS = {u: [w + e for w in ("end", "stop", "offset") for e in _UNITS[u]] for u in _UNITS}
SPAN_NAMES = tuple(name for names in (*_STARTS.values(), *_ENDS.values()) for name in names)

_ROUNDING = 1e-6
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Spans:
    """A table's start and end columns."""

    table: Table
    columns: tuple[int, int]
    unit: str

    @classmethod
    def of(cls, table: Table) -> "Spans | None":
        for unit in _UNITS:
            start, end = table.find(*_STARTS[unit]), table.find(*_ENDS[unit])
            if start is not None and end is not None:
                return cls(table, (start, end), unit)
        return None

    def frames(
        self, rows: Sequence[int], texts: Mapping[int, Sequence[str]], track: Track
    ) -> list[slice]:
        """Each row's frames: up to an end time, or up to and including an end frame."""
        starts, ends = (self._amounts(rows, column, texts[column]) for column in self.columns)
        clip = track.clip
        if self.unit == "frames":
            places, step = track.numbers.astype(np.float64), 1.0
        else:
            scale = 1000 if self.unit == "ms" else 1
            places, step = (clip.times + _ROUNDING) * scale, scale / clip.rate
        first, last = places[0], places[-1]
        for row, start, end in zip(rows, starts, ends, strict=True):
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

    def _amounts(self, rows: Sequence[int], column: int, texts: Sequence[str]) -> Floats:
        """Seconds may be written as [h:]m:s."""
        minutes, rest = np.zeros(len(rows)), list(texts)
        for index, text in enumerate(texts):
            if self.unit == "s" and (clock := _CLOCK.fullmatch(text)):
                minutes[index] = 60 * int(clock[1] or 0) + int(clock[2])
                # With a leading zero, 12,500 cannot be taken for thousands.
                rest[index] = "0" + clock[3]
        return 60 * minutes + self.table.numbers_in(rows, column, rest)
