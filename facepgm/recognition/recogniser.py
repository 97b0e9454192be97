"""A trained model with its whole way from a raw recording to an answer."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from facepgm.architectures.phases import PHASE
from facepgm.arrays import Floats
from facepgm.classifiers.calibration import Calibration
from facepgm.classifiers.phases import PhaseHMMClassifier
from facepgm.data import Clip
from facepgm.data.resampling import nearest_frames
from facepgm.errors import ModelError
from facepgm.inference.model import Model
from facepgm.inference.threading import one_blas_thread
from facepgm.recognition import fitting, saving
from facepgm.recognition.causal import CausalModel
from facepgm.recognition.clips import features_of, final_step
from facepgm.recognition.contract import Target
from facepgm.recognition.held_out import calibrated
from facepgm.recognition.inputs import InputForm, Inputs, gather
from facepgm.recognition.online import OnlineRecogniser
from facepgm.recognition.timelines import Timeline, answer_columns, event_table, frame_table

_SAME_TIME = 1e-8


@dataclass(frozen=True, eq=False, repr=False)
class Recogniser:
    """Made by `train_recogniser` or `Recogniser.load`. Its methods take paths, clips or a corpus.

    classes: by target. estimators: by the targets that each predicts. calibrations: by target.
    notes: sentences on how it was trained.
    """

    model: str
    options: Mapping[str, str]
    classes: Mapping[str, tuple[str, ...]]
    per_frame: bool
    form: InputForm
    estimators: Mapping[tuple[str, ...], Any]
    calibrations: Mapping[str, Calibration]
    notes: Sequence[str]

    def __repr__(self) -> str:
        return f"Recogniser({self.model} for {', '.join(self.classes)}, from {self.form})"

    @property
    def models(self) -> dict[str, Model]:
        """The network behind each target, where there is one."""
        found = {
            name: getattr(final_step(estimator), "model_", None)
            for names, estimator in self.estimators.items()
            for name in names
        }
        return {name: model for name, model in found.items() if isinstance(model, Model)}

    def predict(self, inputs: Inputs) -> pd.DataFrame:
        """A row for each clip and target or, for frame labels, for each frame and target.

        `score` is P(1) for a label of 0 and 1. For any other it is the predicted class's
        probability, and each class has a column `p_CLASS`.
        """
        if self.per_frame:
            return frame_table(self.timelines(inputs))
        clips = [self.form.conform(clip.unlabelled()) for clip in gather(inputs)]
        names = [clip.name for clip in clips]
        tables = [
            pd.DataFrame({"clip": names, "target": name} | answer_columns(self.classes[name], p))
            for name, p in self._probabilities(clips).items()
        ]
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def events(self, inputs: Inputs, causal: bool = False) -> pd.DataFrame:
        """A row for each event, with the columns of `Event`."""
        return event_table(self.timelines(inputs, causal))

    def timelines(self, inputs: Inputs, causal: bool = False) -> list[Timeline]:
        """One for each recording and target. If `causal`, no answer uses a later frame."""
        self._need_frames()
        filters = self._causal_models() if causal else {}
        timelines = []
        for clip in map(self.form.timed, gather(inputs)):
            fed = self.form.conform(clip.unlabelled())
            if causal:
                rows = fed.times.searchsorted(clip.times + _SAME_TIME, "right") - 1
                answers = {name: self._filtered(name, each, fed) for name, each in filters.items()}
            else:
                rows = nearest_frames(fed.times, clip.times)
                answers = {
                    name: (chances, self._phases(name, fed))
                    for name, chances in self._probabilities([fed]).items()
                }
            lost = clip.lost
            for name, (chances, phases) in answers.items():
                where = (clip.name, name, self.classes[name], clip.times)
                if phases is not None:
                    phases = self._in_all_phases(name, phases)[rows]
                timelines.append(Timeline(*where, chances[rows], lost, phases))
        return timelines

    def online(self, lag: int = 0, rate: float | None = None) -> OnlineRecogniser:
        """Follow one recording live, answering `lag` frames (at the training rate) behind it.

        `rate` is the camera's, in frames a second; by default it is the training rate.
        """
        self._need_frames()
        rate = self.form.rate if rate is None else rate
        return OnlineRecogniser(self._causal_models(), self.calibrations, self.form, lag, rate)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically."""
        saving.save(path, vars(self))

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], code: str | os.PathLike[str] | Iterable[Any] = ()
    ) -> "Recogniser":
        """A saved recogniser. Nothing in the file is run.

        If it holds classes or functions of your own, `code` is their Python file, which is run,
        or a list of them.
        """
        return saving.load(path, cls, code)

    def _probabilities(self, clips: Sequence[Clip]) -> dict[str, Floats]:
        found = {}
        for names, estimator in self.estimators.items():
            targets = [Target(name, self.classes[name], self.per_frame, clips[0]) for name in names]
            with one_blas_thread():
                answers = fitting.probabilities(estimator, clips, targets)
            for name, chances in zip(names, answers, strict=True):
                found[name] = calibrated(self.calibrations.get(name), chances)
        return found

    def _filtered(self, name: str, model: CausalModel, clip: Clip) -> tuple[Floats, Floats | None]:
        chances, posterior = model.filter(clip)
        phases = posterior[PHASE] if self._phase_hmm(name) else None
        return calibrated(self.calibrations.get(name), chances), phases

    def _phases(self, name: str, clip: Clip) -> Floats | None:
        if hmm := self._phase_hmm(name):
            return hmm.phase_proba(features_of(self.estimators[name,].features, [clip]))[0]
        return None

    def _phase_hmm(self, name: str) -> PhaseHMMClassifier | None:
        classifier = getattr(self.estimators.get((name,)), "classifier_", None)
        return classifier if isinstance(classifier, PhaseHMMClassifier) else None

    def _in_all_phases(self, name: str, phases: Floats) -> Floats:
        seen = self.estimators[name,].classes_
        full = np.zeros((len(phases), 3 * len(self.classes[name]) - 2))
        full[:, [0, *(3 * seen[1:, None] + np.arange(-2, 1)).ravel()]] = phases
        return full

    def _causal_models(self) -> dict[str, CausalModel]:
        return {
            name: CausalModel(estimator, self.model, len(self.classes[name]))
            for names, estimator in self.estimators.items()
            for name in names
        }

    def _need_frames(self) -> None:
        if not self.per_frame:
            raise ModelError(
                "this recogniser labels whole clips; to follow a recording through time, train "
                "one on frame labels, as with phase-hmm"
            )
