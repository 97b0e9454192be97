"""Arms, and one fit of one arm on one fold: the unit of work that is sent, kept and resumed."""

import pickle
import sys
import time
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, Protocol, TypeAlias

import numpy as np
from threadpoolctl import ThreadpoolController

from facepgm.arrays import Ints
from facepgm.classifiers.baselines import MajorityClassifier
from facepgm.data.clip import Clip, remembered
from facepgm.data.resampling import nearest_frames
from facepgm.errors import FacePGMError, ModelError
from facepgm.recognition.clips import ClipModel, features_of, final_step, network_of, without_labels
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import Builder, Target, WarmsUp
from facepgm.recognition.experience import Experience
from facepgm.recognition.fitting import staged_probabilities
from facepgm.recognition.inputs import InputForm
from facepgm.recognition.pipeline import calibrated_probabilities, fit_calibrated
from facepgm.study.cache import Outcome, own_modules

# The training clips, the test clips as a model is fed them, and what it met in training.
Sides: TypeAlias = tuple[list[Clip], list[Clip], Experience]


@dataclass(frozen=True)
class Arm:
    """One model under one set of options.

    name: what results call it.
    model: a catalogue name (by default the arm's own), "file.py:function" or a function.
    options: the model's.
    stages: the arm is fitted once and reported under each of these names, from the estimator's
        `staged_predict_proba`.
    """

    name: str
    model: str | Builder | None = None
    options: Mapping[str, object] | Conditions = field(default_factory=dict)
    stages: tuple[str, ...] = ()

    @property
    def reported_names(self) -> tuple[str, ...]:
        return self.stages or (self.name,)


@dataclass(frozen=True)
class Contrast:
    """The effect of `factor`: the score of arm `second` less that of arm `first`.

    note: a sentence for the report.
    """

    factor: str
    first: str
    second: str
    note: str = ""


@dataclass(frozen=True, eq=False)
class Bench:
    """The data that all jobs of a study share. Each worker is sent it once."""

    clips: Sequence[Clip]
    targets: Sequence[Target]
    _last_sides: dict[object, Sides] = field(default_factory=dict, init=False, repr=False)

    def sides(self, job: "Job") -> Sides:
        """A fold's jobs follow one another, and share these clips and so their features."""
        per_frame = self.targets[job.targets[0]].per_frame
        key = (job.train.tobytes(), job.test.tobytes(), job.form, per_frame)
        if (found := self._last_sides.get(key)) is None:
            train, test = (self.conformed(side, job.form) for side in (job.train, job.test))
            experience = Experience.of(train, per_frame)
            found = train, [experience.adapted(without_labels(clip)) for clip in test], experience
            self._last_sides.clear()
            self._last_sides[key] = found
        return found

    def conformed(self, indices: Ints, form: InputForm) -> list[Clip]:
        """These clips as a recogniser of this form is fed them."""

        def changed(clip: Clip) -> Clip | None:
            # What is remembered of a clip must not hold the clip, or neither is ever freed.
            return None if (fed := form.conform(clip)) is clip else fed

        return [remembered(self.clips[i], form, changed) or self.clips[i] for i in indices]


class Task(Protocol):
    """What the runner sends, keeps and resumes."""

    @property
    def key(self) -> str:
        """A digest of all on which its outcome depends."""

    def prepare(self) -> None:
        """Load whatever must not count in its time."""

    def perform(self, bench: Bench) -> dict[str, Any]:
        """The fields of its `Outcome`."""


@dataclass(frozen=True, eq=False)
class Job:
    """`targets`, `train` and `test` index the bench; `estimator` is pickled and unfitted."""

    key: str
    arm: str
    fold: int
    targets: tuple[int, ...]
    train: Ints
    test: Ints
    form: InputForm
    calibration_folds: int | None
    seed: int
    estimator: bytes
    jointly: bool
    stages: int
    keep_histories: bool
    keep_model: bool

    def prepare(self) -> None:
        if isinstance(decider := final_step(pickle.loads(self.estimator)), WarmsUp):
            _warm_up(type(decider))

    def perform(self, bench: Bench) -> dict[str, Any]:
        return _fit_and_predict(bench, self, pickle.loads(self.estimator))


def run_job(bench: Bench, job: Task) -> Outcome:
    """Whatever goes wrong becomes the outcome's `error`."""
    try:
        job.prepare()
        # Sums split over BLAS threads round differently, and results must not depend on cores.
        with (
            _thread_pools(len(sys.modules)).limit(limits=1),
            warnings.catch_warnings(record=True) as caught,
        ):
            parts = job.perform(bench)
        warned = tuple(sorted({str(item.message) for item in caught}))
        return Outcome(**parts, warnings=warned, imported=_own_files(len(sys.modules)))
    except FacePGMError as error:
        return Outcome(error=str(error))
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")


def _fit_and_predict(bench: Bench, job: Job, estimator: Any) -> dict[str, Any]:
    targets = [bench.targets[index] for index in job.targets]
    train, test, experience = bench.sides(job)
    if isinstance(estimator, ClipModel):
        # Arms share features, so none is timed for them. The fit meets any error again.
        with suppress(FacePGMError):
            features_of(estimator.features, train + test)
    started = time.perf_counter()
    folds = 0 if job.stages else job.calibration_folds
    fitted, calibrations = fit_calibrated(estimator, train, targets, job.jointly, folds, job.seed)
    trained = time.perf_counter()
    if job.stages and not isinstance(fitted, MajorityClassifier):
        answers = staged_probabilities(fitted, test, targets)
        if len(answers) != job.stages:
            raise ModelError(f"the arm names {job.stages} stages, but gave {len(answers)}")
    else:
        answers = [calibrated_probabilities(fitted, calibrations, test, targets)]
        answers *= max(job.stages, 1)
    answers = [experience.calmed(stage, test, targets) for stage in answers]
    if targets[0].per_frame:
        rows = _own_frames([job.form.timed(bench.clips[index]) for index in job.test], test)
        answers = [[chances[rows] for chances in stage] for stage in answers]
    histories = getattr(final_step(fitted), "histories_", {}) if job.keep_histories else {}
    return {
        "probabilities": answers,
        "train_seconds": trained - started,
        "predict_seconds": time.perf_counter() - trained,
        "histories": {str(label): np.asarray(steps, float) for label, steps in histories.items()},
        "model": network_of(fitted) if job.keep_model else None,
    }


def _own_frames(clips: Sequence[Clip], fed: Sequence[Clip]) -> Ints:
    """For each frame of `clips` in turn, the nearest among all those that the model was fed."""
    starts = np.cumsum([0, *map(len, fed[:-1])])
    parts = zip(starts, fed, clips, strict=True)
    return np.concatenate([at + nearest_frames(seen.times, clip.times) for at, seen, clip in parts])


@cache
def _warm_up(kind: type[WarmsUp]) -> None:
    """Loading kernels or PyTorch must not count in the time of whichever arm comes first."""
    kind.warm_up()


@lru_cache(maxsize=1)
def _own_files(modules_loaded: int) -> tuple[str, ...]:
    return tuple(sorted({str(path) for path, _ in own_modules()}))


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Searching for thread pools is slow, and only an import can bring a new one."""
    return ThreadpoolController()
