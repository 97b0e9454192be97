"""One fit of one arm on one fold: the unit of work that is sent, kept and resumed."""

import pickle
import sys
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.baselines import MajorityClassifier
from facepgm.classifiers.generative import GenerativeClassifier
from facepgm.classifiers.hmm import HMMClassifier, PomegranateHMMClassifier
from facepgm.data.clip import Clip
from facepgm.errors import FacePGMError, ModelError
from facepgm.recognition.clips import ClipModel, features_of, final_step
from facepgm.recognition.contract import Target
from facepgm.recognition.fitting import fit, probabilities, staged_probabilities
from facepgm.study.keys import own_modules


@dataclass(frozen=True, eq=False)
class Bench:
    """The data that all jobs of a study share. Each worker is sent it once."""

    clips: Sequence[Clip]
    targets: Sequence[Target]

    @cached_property
    def unlabelled(self) -> list[Clip]:
        return [clip.unlabelled() for clip in self.clips]


@dataclass(frozen=True, eq=False)
class Job:
    """`targets`, `train` and `test` index the bench; `estimator` is pickled and unfitted."""

    key: str
    arm: str
    fold: int
    targets: tuple[int, ...]
    train: Ints
    test: Ints
    estimator: bytes
    jointly: bool
    stages: int
    keep_histories: bool
    keep_model: bool


@dataclass(frozen=True, eq=False)
class Outcome:
    """`probabilities` holds a (rows, classes) array for each stage and, within it, each target.

    `imported` names the user's Python files that the process had imported by the end of the fit.
    """

    probabilities: list[list[Floats]] = field(default_factory=list)
    train_seconds: float = np.nan
    predict_seconds: float = np.nan
    histories: dict[str, Floats] = field(default_factory=dict)
    model: Any = None
    warnings: tuple[str, ...] = ()
    imported: tuple[str, ...] = ()
    error: str | None = None


def run_job(bench: Bench, job: Job) -> Outcome:
    """Fit and predict. Whatever goes wrong becomes the outcome's `error`."""
    try:
        estimator = pickle.loads(job.estimator)
        _load_back_end(final_step(estimator))
        # Sums split over BLAS threads round differently, and results must not depend on cores.
        with (
            _thread_pools(len(sys.modules)).limit(limits=1),
            warnings.catch_warnings(record=True) as caught,
        ):
            parts = _fit_and_predict(bench, job, estimator)
        warned = tuple(sorted({str(item.message) for item in caught}))
        return Outcome(**parts, warnings=warned, imported=_own_files(len(sys.modules)))
    except FacePGMError as error:
        return Outcome(error=str(error))
    except Exception as error:
        return Outcome(error=f"{type(error).__name__}: {error}")


def _fit_and_predict(bench: Bench, job: Job, estimator: Any) -> dict[str, Any]:
    targets = [bench.targets[index] for index in job.targets]
    test = [bench.unlabelled[index] for index in job.test]
    train = [bench.clips[index] for index in job.train]
    if isinstance(estimator, ClipModel):
        # Arms share features, so none is timed for them. The fit meets any error again.
        with suppress(FacePGMError):
            features_of(estimator.features, train + test)
    started = time.perf_counter()
    fitted = fit(estimator, train, targets, job.jointly)
    trained = time.perf_counter()
    if job.stages and not isinstance(fitted, MajorityClassifier):
        answers = staged_probabilities(fitted, test, targets)
        if len(answers) != job.stages:
            raise ModelError(f"the arm names {job.stages} stages, but gave {len(answers)}")
    else:
        answers = [probabilities(fitted, test, targets)] * max(job.stages, 1)
    decider = final_step(fitted)
    histories = getattr(decider, "histories_", {}) if job.keep_histories else {}
    return {
        "probabilities": answers,
        "train_seconds": trained - started,
        "predict_seconds": time.perf_counter() - trained,
        "histories": {str(label): np.asarray(steps, float) for label, steps in histories.items()},
        "model": getattr(decider, "model_", None) if job.keep_model else None,
    }


def _load_back_end(classifier: Any) -> None:
    """Loading kernels or PyTorch must not count in the time of whichever arm comes first."""
    if isinstance(classifier, GenerativeClassifier):
        slow = isinstance(classifier, PomegranateHMMClassifier)
        _fit_once(PomegranateHMMClassifier if slow else HMMClassifier)


@cache
def _fit_once(kind: type[HMMClassifier]) -> None:
    kind(2, 2, iterations=1).fit([[0.0, 1, 2, 4], [2.0, 0, 1, 3]], [0, 1])


@lru_cache(maxsize=1)
def _own_files(modules_loaded: int) -> tuple[str, ...]:
    return tuple(sorted({str(path) for path, _ in own_modules()}))


@lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Searching for thread pools is slow, and only an import can bring a new one."""
    return ThreadpoolController()
