"""Reading recordings, and bringing them into the form on which a recogniser was trained."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from facepgm.data import Clip, Corpus, Omission, read_corpus
from facepgm.data.formats.known import Measure
from facepgm.data.reading import Names, Progress
from facepgm.data.resampling import at_rate, resample, with_columns
from facepgm.errors import DataError, NoAnswerError, check_count, check_positive
from facepgm.face.pose import has_pose
from facepgm.face.schemes import AAM_66, IBUG_68, INNER_LIP_CORNERS
from facepgm.features.base import check_alignable, plain_values
from facepgm.recognition.measuring import (
    FIRST_RELEASE,
    differences,
    extractor_of,
    measure_flow,
    usual_record,
    words_of,
)
from facepgm.recognition.screening import screen, turn_is_noise, with_jumps

if TYPE_CHECKING:
    from facepgm.video import Extraction, Extractor

Input: TypeAlias = Clip | Corpus | str | os.PathLike[str]
Inputs: TypeAlias = Input | Iterable[Input]

# Rates that differ by this factor come from times in different units, not from different cameras.
_OTHER_UNIT = 200
# The words of a record on which the points depend, and those on which only the flow does.
_TRACKING, _FLOWING = ("detector", "landmarker"), ("flow", "regions", "eye_distance")


def gather(
    inputs: Inputs,
    failures: list[Exception] | None = None,
    *,
    columns: Names = None,
    rate: float | None = None,
    progress: Progress | None = None,
    measure: "Measure | None" = None,
) -> Corpus:
    """Clips, corpora and anything that `read_corpus` reads, as one corpus.

    Given `failures`, a recording that cannot be read adds its error there and is passed over.
    One that several paths lead to is taken once. The other options are as in
    `read_corpus`, and bear on what is read from files.
    """
    read = partial(
        read_corpus,
        failures=failures,
        columns=columns,
        rate=rate,
        progress=progress,
        measure=measure,
    )
    if isinstance(inputs, Corpus):
        return inputs
    if isinstance(inputs, str | os.PathLike):
        return read(inputs)
    found: list[tuple[Clip, str]] = []
    left_out: list[Omission] = []
    notes: list[str] = []
    simulated, seen = False, set[tuple[Path, float]]()
    for item in [inputs] if isinstance(inputs, Clip) else inputs:
        if isinstance(item, Clip):
            found.append((item, item.name))
            continue
        if not isinstance(item, Corpus | str | os.PathLike):
            raise DataError(
                f"expected paths or clips, not a {type(item).__name__}; arrays go into a Clip, "
                "as in Clip(name, times, landmarks=array)"
            )
        try:
            corpus = item if isinstance(item, Corpus) else read(item)
        except (DataError, OSError) as error:
            if failures is None:
                raise
            failures.append(error)
            continue
        origin = Path(item.name if isinstance(item, Corpus) else item)
        for clip in corpus:
            alone = origin.is_file() or clip.name == origin.name
            full = (origin.parent if alone else origin) / clip.name
            if isinstance(item, Corpus) or (full.resolve(), clip.rate) not in seen:
                seen.add((full.resolve(), clip.rate))
                found.append((clip, full.as_posix()))
        left_out += corpus.left_out
        notes += corpus.notes
        simulated |= corpus.simulated
    if not (found or failures):
        raise DataError("there are no recordings")
    # Files of one name in several folders are told apart by their paths.
    counts = Counter(clip.name for clip, _ in found)
    clips = [replace(clip, name=full) if counts[clip.name] > 1 else clip for clip, full in found]
    return Corpus(clips, "the input", simulated, left_out, notes)


@dataclass(frozen=True)
class InputForm:
    """What the training clips were like.

    rate: frames a second. points: landmarks a frame, or 0. flow: the regions whose optical flow
    the model reads, and method: how it was measured, if that is known. columns: those of a plain
    table. measured_with: the record of our tracker, or "" for another's points. screened: whether
    68 or 66 points are searched for cuts and for frames that cannot be measured, and facing:
    whether the head's turn is then taken out. The defaults are those of facepgm 0.1.
    """

    rate: float
    points: int = 0
    flow: tuple[str, ...] = ()
    method: str | None = None
    columns: tuple[str, ...] = ()
    measured_with: str = FIRST_RELEASE
    screened: bool = False
    facing: bool = False

    def __post_init__(self) -> None:
        check_positive("the frame rate", self.rate)
        check_count("points", self.points, least=0)

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> "InputForm":
        """The rate is that of the median frame; flow counts only if every clip has it."""
        timed = [clip for clip in clips if clip.timed] or clips
        rates, lengths = [clip.rate for clip in timed], [len(clip) for clip in timed]
        rate = float(np.quantile(rates, 0.5, weights=lengths, method="inverted_cdf"))
        if plain_values(clips[0]) is not None:
            return cls(rate, columns=clips[0].columns)
        points = min(0 if clip.landmarks is None else clip.landmarks.shape[1] for clip in clips)
        flow = tuple(clips[0].flow) if all(clip.flow for clip in clips) else ()
        return cls(rate, points, flow, None, (), usual_record(clips), True, turn_is_noise(clips))

    def __str__(self) -> str:
        if self.columns:
            content = f"a table of {len(self.columns)} columns"
        else:
            content = "optical flow" if self.flow else f"{self.points} landmarks"
        return f"{content} at {self.rate:.4g} frames a second"

    def read(
        self, inputs: Inputs, failures: list[Exception] | None = None, **options: Any
    ) -> Corpus:
        """`gather`, which measures videos, and picks columns, as for training."""
        if not (options.get("columns") or _unnamed(self.columns)):
            options["columns"] = self.columns
        return gather(inputs, failures, measure=self._measure, **options)

    def extractor(self) -> "Extractor":
        """Measures pictures as the training clips were, but no flow that the model ignores."""
        if not self.flow:
            return extractor_of(self.measured_with, flow="none", regions="landmarks")
        return extractor_of(self.measured_with, **({"flow": self.method} if self.method else {}))

    def _measure(self, path: Path) -> "Extraction":
        return self.extractor().extract(path)

    def conform(self, clip: Clip) -> Clip:
        """The clip with the same kind of measurements, at the same rate."""
        if clip.lost.all():
            raise DataError(f"{clip.name}: every frame is lost")
        clip = self.timed(clip)
        if len(clip) > 1 and not 1 / _OTHER_UNIT < clip.rate / self.rate < _OTHER_UNIT:
            raise DataError(
                f"{clip.name} has {clip.rate:.4g} frames a second, but the training rate is "
                f"{self.rate:.4g}; if its times are milliseconds, call their column time_ms, or "
                "else state its true rate"
            )
        clip = self._table(clip) if self.columns else self._face(clip)
        if not (self.screened and has_pose(clip.landmarks)):
            return resample(clip, self.rate)
        return screen(resample(with_jumps(clip), self.rate), self.facing)

    def timed(self, clip: Clip) -> Clip:
        """A recording that gives no times is taken to have the training rate."""
        return clip if clip.timed or clip.rate == self.rate else at_rate(clip, self.rate)

    def landmarks(self, points: np.ndarray) -> np.ndarray:
        """(..., points, 2) less those that the training scheme lacks, where it is a subset."""
        if (points.shape[-2], self.points) == (IBUG_68.points, AAM_66.points):
            return np.delete(points, INNER_LIP_CORNERS, axis=-2)
        return points

    def _table(self, clip: Clip) -> Clip:
        if plain_values(clip) is None:
            raise DataError(f"{clip.name} holds a face, but the recogniser was trained on {self}")
        if clip.columns == self.columns:
            return clip
        if not (_unnamed(clip.columns) or _unnamed(self.columns)):
            return with_columns(clip, self.columns)
        if len(clip.columns) != len(self.columns):
            raise DataError(
                f"{clip.name} has {len(clip.columns)} columns, but the recogniser was trained on "
                f"{self}"
            )
        return replace(clip, columns=self.columns)

    def _face(self, clip: Clip) -> Clip:
        clip = self._measured_alike(clip)
        if self.flow and not clip.flow:
            raise DataError(
                f"{clip.name} has no optical flow, on which the recogniser was trained; give the "
                "video, or what `facepgm extract` makes of it"
            )
        if not self.flow and clip.landmarks is None:
            raise DataError(
                f"{clip.name} has no facial landmarks, but the recogniser was trained on {self}"
            )
        if not self.flow:
            check_alignable(clip)
        if clip.flow and not self.flow:
            clip = replace(clip, flow={})
        if clip.landmarks is not None and clip.landmarks.shape[1] != self.points:
            clip = replace(clip, landmarks=self.landmarks(clip.landmarks))
        return clip

    def _measured_alike(self, clip: Clip) -> Clip:
        """The clip, measured again if it was measured in another way and its pictures are there."""
        trained = self.measured_with + (f" flow={self.method}" if self.method else "")
        track = bool(differences(trained, clip.measured_with, _TRACKING))
        other_flow = differences(trained, clip.measured_with, _FLOWING) if self.flow else []
        unknown = not clip.flow or (self.method and not clip.measured_with)
        if clip.source and (track or other_flow or (self.flow and unknown)):
            return measure_flow(Corpus([clip], clip.name), self.extractor(), track)[0]
        if other_flow and clip.flow and self.screened:
            ours, theirs = words_of(trained), words_of(clip.measured_with)
            name = other_flow[0]
            raise NoAnswerError(
                clip.name,
                f"it was measured with {name} {theirs[name]}, and the training clips with "
                f"{ours[name]}; give the video, or extract it again",
            )
        return clip


def _unnamed(columns: tuple[str, ...]) -> bool:
    """An array's columns are only numbered, so they are matched by position."""
    return columns == tuple(map(str, range(len(columns))))
