"""A file of labels by itself, without the recording that it describes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import DEFAULT_RATE, Clip
from facepgm.data.formats.columns import listed
from facepgm.data.formats.frame_labels import LabelFile, check_tiers
from facepgm.data.formats.marks import completed
from facepgm.data.formats.spans import Spans
from facepgm.data.formats.tracks import Track
from facepgm.data.resampling import nearest_frames
from facepgm.errors import DataError, check_rate


@dataclass(frozen=True, eq=False)
class Coding:
    """The labels that a file gives to one recording.

    format: the name of the file's format.
    times: (frames,) seconds, if the file has a row a frame; None if it lists events or changes.
    end: when its last label ends, in seconds.
    """

    format: str
    times: Floats | None
    end: float
    _file: LabelFile = field(repr=False)
    _rate: float = field(repr=False)
    _numbers: Ints | None = field(default=None, repr=False)

    def at(self, times: Floats) -> dict[str, Floats]:
        """Each label at these rising seconds: 0 outside its events, and NaN where not coded."""
        times = np.asarray(times, np.float64)
        if self.times is None:
            return self._on(times, np.floor(times * self._rate + 1e-6).astype(np.intp))
        own = self._on(
            self.times, np.arange(len(self.times)) if self._numbers is None else self._numbers
        )
        nearest = nearest_frames(self.times, times)
        step = np.median(np.diff(self.times)) if len(self.times) > 1 else 1 / self._rate
        near = abs(self.times[nearest] - times) <= 0.75 * step
        return {name: np.where(near, values[nearest], np.nan) for name, values in own.items()}

    def _on(self, times: Floats, numbers: Ints) -> dict[str, Floats]:
        clip = Clip("one recording", times)
        track = Track(clip, numbers, first=self._file.format.first, endless=True)
        return completed([self._file.marks(track)])[0]


def read_labels(
    path: str | os.PathLike[str],
    rate: float | None = None,
    tiers: str | Sequence[str] | None = None,
) -> dict[str, Coding]:
    """The labels of each recording that a file names, or else of "".

    path: any file of frame labels, or what `facepgm predict` printed. Its column `path`, `clip`
        or `file` names the recordings.
    rate: frames a second, for a file that only counts frames; 30 by default.
    tiers: names or patterns of the tiers or coders to read; all by default.
    """
    check_rate(rate)
    if not Path(path).exists():
        raise DataError(f"{path}: there is no such file")
    file = LabelFile.open(Path(path))
    check_tiers(listed(tiers), [file], file.table)
    file = file.on_tiers(listed(tiers))
    column = file.table.find("path", "clip", "file")
    if column is None or not file.rows:
        return {"": _coding(file, rate or DEFAULT_RATE)}
    parts = file.by(column).items()
    return {name: _coding(file.only(indices), rate or DEFAULT_RATE) for name, indices in parts}


def _coding(file: LabelFile, rate: float) -> Coding:
    name = file.format.name
    if spans := Spans.of(file.table):
        events = file.only(file.timed_events(spans))
        end = float(spans.bounds(events.rows, events.texts)[1].max(initial=0))
        return Coding(name, None, (end + 1) / rate if spans.unit == "frames" else end, file, rate)
    if not file.rows:
        raise file.table.fault(file.table.header_row, "there are no labels below this header")
    numbers, times = file.numbers(), file.times()
    if numbers is None and times is not None and file.kind(times, 0, 1 / rate) != "frames":
        return Coding(name, None, float(times.max()) + 1 / rate, file, rate)
    if numbers is not None:
        order = numbers.argsort()
        numbers, times = numbers[order], None if times is None else times[order]
    if times is None:
        # Numbers that begin with 1 are taken to count from 1.
        first = file.format.first or int(numbers is not None and numbers[0] == 1)
        times = ((np.arange(len(file.rows)) if numbers is None else numbers) - first) / rate
    step = float(np.median(np.diff(times))) if len(times) > 1 else 1 / rate
    return Coding(name, times, float(times[-1]) + step, file, rate, numbers)
