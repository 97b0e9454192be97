"""Recordings as the structure study takes them: in streams, pieces and folds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.folds import ENOUGH_SUBJECTS
from facepgm.data.clip import Clip
from facepgm.data.corpus import Corpus
from facepgm.data.resampling import resample, with_columns
from facepgm.errors import DataError
from facepgm.features.streams import Streams, measurements, streams_of
from facepgm.recognition.inputs import InputForm
from facepgm.study.contenders import Feeds
from facepgm.study.folds import assign_folds
from facepgm.study.jobs import Bench

# A small sample is of many short pieces, so that it is small in frames rather than in people.
_PIECE = 100
FEWEST_FRAMES, _FEWEST_RECORDINGS = 100, 10
_VALIDATION = 1 / 6


@dataclass(frozen=True, eq=False)
class Sample:
    """The recordings in pieces. `owner` is each piece's subject, or what stands in for one."""

    bench: Bench
    streams: dict[str, list[str]]
    owner: Ints
    fold: Ints
    protocol: str

    @classmethod
    def of(cls, corpus: Corpus, streams: Streams | None, folds: int | str, seed: int) -> "Sample":
        clips, chosen = _measured(corpus, streams)
        unit = "recordings"
        if len(clips) < _FEWEST_RECORDINGS and len(corpus.subjects) < ENOUGH_SUBJECTS:
            parts, unit = math.ceil(_FEWEST_RECORDINGS / len(clips)), "stretches of the recordings"
            clips = [part for clip in clips for part in _cut(clip, parts)]
        lengths = np.array([[np.count_nonzero(~clip.lost)] for clip in clips], float)
        subjects = [clip.subject for clip in clips]
        split, owner = assign_folds(subjects, folds, seed, lengths), np.arange(len(clips))
        scope = f"Intervals are over {unit}, so they do not speak of other people."
        if split.subject_independent and len(set(subjects)) >= ENOUGH_SUBJECTS:
            owner = np.unique(np.array(subjects), return_inverse=True)[1]
            scope = "Intervals are over subjects."
        pieces = [_cut(clip, math.ceil(len(clip) / _PIECE)) for clip in clips]
        of_piece = np.repeat(np.arange(len(clips)), list(map(len, pieces)))
        bench = Bench([piece for own in pieces for piece in own], ())
        protocol = f"{split.protocol} {scope}"
        return cls(bench, chosen, owner[of_piece], split.of_clip[of_piece], protocol)

    @property
    def feeds(self) -> Feeds:
        columns = self.bench.clips[0].columns
        return {name: list(map(columns.index, own)) for name, own in self.streams.items()}

    @cached_property
    def lengths(self) -> Floats:
        return np.array([np.count_nonzero(~clip.lost) for clip in self.bench.clips], float)

    def sides(self, seed: int) -> Iterator[tuple[Ints, Ints, Ints]]:
        """Each fold's training pieces in a random order, and its validation and test pieces.

        Validation takes whole people where it can, as the test does.
        """
        rng = np.random.default_rng(seed)
        for fold in np.unique(self.fold):
            others = np.flatnonzero(self.fold != fold)
            others = others[rng.permutation(self.owner.max() + 1)[self.owner[others]].argsort()]
            count = len(self.first(others, _VALIDATION * self.lengths[others].sum()))
            yield rng.permutation(others[count:]), others[:count], np.flatnonzero(self.fold == fold)

    def first(self, pieces: Ints, frames: float) -> Ints:
        """As many of these as come nearest to so many frames."""
        return pieces[: abs(self.lengths[pieces].cumsum() - frames).argmin() + 1]

    def sizes(self, wanted: Sequence[int], seed: int) -> list[int]:
        """Those that every fold can train on, rounded down to two figures where the data ends."""
        most = int(min(self.lengths[pieces].sum() for pieces, _, _ in self.sides(seed)))
        if most < FEWEST_FRAMES:
            raise DataError(f"a fold has {most} frames to train on, and needs {FEWEST_FRAMES}")
        if most >= max(wanted):
            return sorted(set(wanted))
        most -= most % 10 ** (len(str(most)) - 2)
        return sorted({size for size in wanted if 1.5 * size <= most} | {most})


def _measured(corpus: Corpus, streams: Streams | None) -> tuple[list[Clip], dict[str, list[str]]]:
    """Tables at one rate that hold just the streams' columns, and those streams."""
    if not (tracked := [clip for clip in corpus if not clip.lost.all()]):
        raise DataError(f"{corpus.name} has no measured frame")
    form = InputForm.of(tracked)
    clips = measurements([resample(form.timed(clip), form.rate) for clip in tracked])
    table = pd.DataFrame(np.vstack([np.asarray(c.values) for c in clips]), columns=clips[0].columns)
    varying = list(table.columns[table.max() > table.min()])
    chosen = streams_of(varying if streams is None else clips[0].columns, streams, corpus.name)
    columns = [column for own in chosen.values() for column in own]
    for name, own in chosen.items():
        if not set(own) & set(varying):
            raise DataError(f"no column of the stream {name!r} varies in {corpus.name}")
    return [with_columns(clip, columns) for clip in clips], chosen


def _cut(clip: Clip, parts: int) -> list[Clip]:
    """Into equal parts, less those in which nothing was measured."""
    ends = np.unique(np.linspace(0, len(clip), parts + 1).astype(int)).tolist()
    return [part for a, b in pairwise(ends) if not (part := clip.cut(a, b)).lost.all()]
