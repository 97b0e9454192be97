"""Columns of starts and ends, in seconds, milliseconds or frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from facepgm.data.clock import MILLISECONDS, SECONDS, seconds_in
from facepgm.data.table import Table
from facepgm.data.tracks import Track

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
