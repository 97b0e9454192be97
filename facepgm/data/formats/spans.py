"""Columns that give a start and an end, and the frames that lie between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.formats.tracks import Track
from facepgm.data.tables.clock import MILLISECONDS, SECONDS, seconds_in
from facepgm.data.tables.table import Table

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

DAY = 24 * 3600
_ROUNDING = 0.00051
"""Annotation tools round a frame's time to a whole millisecond."""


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

    def bounds(
        self, rows: Sequence[int], texts: Mapping[int, Sequence[str]]
    ) -> tuple[Floats, Floats]:
        """Each row's start and end, in seconds or as frame numbers."""
        read = seconds_in if self.unit == "s" else Table.numbers_in
        starts, ends = (read(self.table, rows, column, texts[column]) for column in self.columns)
        if self.lengths:
            ends = starts + ends - (self.unit == "frames")
        for row, start, end in zip(rows, starts, ends, strict=True):
            if np.isnan(start + end):
                name = self.table.names[self.columns[not np.isnan(start)]]
                raise self.table.fault(row, f"column {name!r} has no value")
            if not 0 <= start <= end:
                problem = "it needs a start of 0 or more, and an end that is no earlier"
                raise self.table.fault(row, problem)
        scale = 1000 if self.unit == "ms" else 1
        return starts / scale, ends / scale

    def frames(
        self, rows: Sequence[int], texts: Mapping[int, Sequence[str]], track: Track
    ) -> list[slice]:
        """Each row's frames: up to an end time, or up to and including an end frame."""
        starts, ends = self.bounds(rows, texts)
        return frames_between(self.table, rows, starts, ends, track, self.unit == "frames")


def label_clock(track: Track, times: Floats) -> Floats:
    """The frames' times as labels at these `times` count them, and a little later for rounding."""
    clip = track.clip
    # Coders count from the start of the video, also where a tracker wrote the date.
    dated = not 0 <= clip.times[0] < DAY and (times < DAY).all()
    return np.asarray(clip.times - clip.times[0] * dated + min(_ROUNDING, 0.25 / clip.rate))


def frames_between(
    table: Table, rows: Sequence[int], starts: Floats, ends: Floats, track: Track, numbered: bool
) -> list[slice]:
    """The frames of each span, which is in seconds or else `numbered`."""
    clip = track.clip
    places = track.numbers.astype(np.float64) if numbered else label_clock(track, starts)
    step = 1.0 if numbered else 1 / clip.rate
    first, last = places[0], places[-1]
    # An end a little late is a coder's rounding; one far too late is in another unit.
    outside = (
        (starts >= last + step) | (ends < first - step) | (ends > 2 * last - first + 30 * step)
    )
    for index in np.flatnonzero(outside & (not track.endless))[:1]:
        raise table.fault(
            rows[index],
            f"{starts[index]:g} to {ends[index]:g} {'frames' if numbered else 's'} does not fit "
            f"{clip.name}, which runs from {first:.2f} to {last:.2f}; columns in other units than "
            "seconds are named start_ms and end_ms, or start_frame and end_frame",
        )
    firsts = places.searchsorted(starts).clip(max=len(clip) - 1).tolist()
    stops = places.searchsorted(ends, "right" if numbered else "left").tolist()
    # An event briefer than a frame still marks one.
    return [
        slice(0, 0) if beyond else slice(a, max(b, a + 1))
        for a, b, beyond in zip(
            firsts, stops, (starts >= last + step) | (ends < first - step), strict=True
        )
    ]
