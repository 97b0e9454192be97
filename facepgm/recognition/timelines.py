"""What a recogniser saw in one recording: probabilities frame by frame, and events."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from facepgm.architectures.phases import phases_of
from facepgm.arrays import Bools, Floats, Ints
from facepgm.classifiers.phases import runs
from facepgm.data.clip import Clip
from facepgm.data.resampling import stretches
from facepgm.recognition.contract import BINARY


@dataclass(frozen=True)
class Event:
    """Times are seconds. It covers the frames from `onset` up to, and not including, `offset`.

    The expression is held from `apex_start` up to `apex_end`, and `apex` is the frame midway.
    `probability` is the mean over its frames.
    """

    clip: str
    target: str
    label: str
    onset: float
    apex: float
    offset: float
    apex_start: float
    apex_end: float
    probability: float


@dataclass(frozen=True, eq=False, repr=False)
class Timeline:
    """One frame label through one recording, at the recording's own frames.

    times: (frames,). probabilities: (frames, classes), of which the first is neutral.
    lost: (frames,) where nothing was measured. phases: (frames, 1 + 3 × other classes), the
    posterior of a phase HMM. cuts: the times at which a new shot begins.
    """

    clip: str
    target: str
    classes: tuple[str, ...]
    times: Floats
    probabilities: Floats
    lost: Bools
    phases: Floats | None = None
    cuts: tuple[float, ...] = ()

    def __repr__(self) -> str:
        return f"Timeline({self.clip!r}, {self.target!r}, {len(self.times)} frames)"

    @cached_property
    def predicted(self) -> Ints:
        """(frames,) indices into `classes`."""
        return np.asarray(self.probabilities.argmax(axis=1))

    @cached_property
    def ends(self) -> Floats:
        """(frames,) when each frame ends: at the next, or a usual step later before a pause."""
        step = np.median(np.diff(self.times)) if len(self.times) > 1 else 0.001
        ends, last = np.roll(self.times, -1), [part.stop - 1 for part in self._stretches]
        ends[last] = np.minimum(self.times + step, np.append(self.times[1:], np.inf))[last]
        return ends

    @cached_property
    def _stretches(self) -> list[slice]:
        values = np.where(self.lost, np.nan, 0.0)[:, None]
        return stretches(Clip(self.clip, self.times, values=values, cuts=self.cuts))

    def runs_of(self, labels: Ints) -> Ints:
        """(runs, 2) start and stop of each run of one class above 0; a pause ends any run."""
        found = [np.add(run, part.start) for part in self._stretches for run in runs(labels[part])]
        return np.array(found, np.intp).reshape(-1, 2)

    def seconds(self, frames: Ints) -> Floats:
        """(runs, 2) when these runs of frames begin and end."""
        return np.column_stack([self.times[frames[:, 0]], self.ends[frames[:, 1] - 1]])

    def table(self) -> pd.DataFrame:
        """A row a frame; `frame` counts from 0."""
        where = {"clip": self.clip, "target": self.target, "frame": np.arange(len(self.times))}
        when = {"time": self.times, "lost": self.lost.astype(int)}
        return pd.DataFrame(where | when | answer_columns(self.classes, self.probabilities))

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """Each run of frames predicted as one class other than neutral.

        An event may bridge lost frames, but neither begins nor ends on one, and none
        bridges a pause.
        """
        found = []
        for start, stop in self.runs_of(self.predicted):
            tracked = np.flatnonzero(~self.lost[start:stop])
            if len(tracked):
                found.append(self._event(start + tracked[0], start + tracked[-1] + 1))
        return tuple(found)

    def _event(self, start: int, stop: int) -> Event:
        index = self.predicted[start]
        chances = self.probabilities[start:stop, index]
        if self.phases is None:
            first = last = start + int(chances.argmax())
        else:
            # Expected durations keep the phases in order, which each frame's best one need not.
            own = self.phases[start:stop, phases_of(index)] + 1e-300
            onset, _, offset = (own / own.sum(axis=1, keepdims=True)).sum(axis=0)
            first = min(start + round(onset), stop - 1)
            last = max(stop - 1 - round(offset), first)
        onset, apex, begins = self.times[[start, (first + last) // 2, first]].tolist()
        offset, ends = self.ends[[stop - 1, last]].tolist()
        label = self.target if self.classes == BINARY else self.classes[index]
        mean = float(chances.mean())
        return Event(self.clip, self.target, label, onset, apex, offset, begins, ends, mean)


def frame_table(timelines: Iterable[Timeline]) -> pd.DataFrame:
    """A row for each frame of each timeline."""
    return pd.concat([timeline.table() for timeline in timelines], ignore_index=True)


def event_table(timelines: Iterable[Timeline]) -> pd.DataFrame:
    """A row an event."""
    rows = [vars(event) for timeline in timelines for event in timeline.events]
    return pd.DataFrame(rows, columns=[field.name for field in fields(Event)])


def answer_columns(classes: Sequence[str], probabilities: Floats) -> dict[str, Any]:
    """`predicted` and `score` as a study gives them; past 0 and 1, also a column a class."""
    predicted = np.array(classes, dtype=object)[probabilities.argmax(axis=1)]
    if tuple(classes) == BINARY:
        return {"predicted": predicted, "score": probabilities[:, 1]}
    each = {f"p_{name}": column for name, column in zip(classes, probabilities.T, strict=True)}
    return {"predicted": predicted, "score": probabilities.max(axis=1), **each}
