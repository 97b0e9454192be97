"""A trained model with its whole way from a raw recording to an answer."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from facepgm.architectures.phases import class_of_phase, phases_of
from facepgm.arrays import Floats
from facepgm.classifiers.calibration import Calibration, calibrated
from facepgm.compute.threads import one_blas_thread
from facepgm.data import Clip
from facepgm.data.resampling import nearest_frames
from facepgm.errors import DataError, ModelError
from facepgm.inference.model import Model
from facepgm.recognition.catalogue import module_from, running
from facepgm.recognition.clips import ClipModel, between_pauses, features_of, network_of
from facepgm.recognition.contract import Phased, Target
from facepgm.recognition.inputs import InputForm, Inputs
from facepgm.recognition.live import CausalModel, OnlineRecogniser
from facepgm.recognition.pipeline import calibrated_probabilities
from facepgm.recognition.timelines import Timeline, answer_columns, event_table, frame_table
from facepgm.storage import archive
from facepgm.storage.foreign import OwnCodeNeeded

_SAME_TIME = 1e-8
_NAME_THE_FILE = (
    "which is not part of facepgm. Loading runs no code, so name the Python file that defines it, "
    "if you trust it: --code FILE.py, or code= in Python"
)
# Files of format 1 have no digest, so an edit to one shows only when it is used.
_FAILED = "the recogniser failed, as it would if its file was edited"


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

    def __post_init__(self) -> None:
        texts = [self.model, *self.notes, *self.classes, *chain(*self.classes.values())]
        if not all(isinstance(text, str) for text in texts):
            raise ModelError("a recogniser's names, classes and notes are text")
        if list(chain(*self.estimators)) != list(self.classes):
            raise ModelError("a recogniser has one estimator for each target")

    def __repr__(self) -> str:
        return f"Recogniser({self.model} for {', '.join(self.classes)}, from {self.form})"

    @property
    def models(self) -> dict[str, Model]:
        """The network behind each target, where there is one."""
        return {
            name: model
            for names, estimator in self.estimators.items()
            if (model := network_of(estimator)) is not None
            for name in names
        }

    def predict(self, inputs: Inputs) -> pd.DataFrame:
        """A row for each clip and target or, for frame labels, for each frame and target.

        `score` is P(1) for a label of 0 and 1. For any other it is the predicted class's
        probability, and each class has a column `p_CLASS`.
        """
        if self.per_frame:
            return frame_table(self.timelines(inputs))
        clips = [self.form.conform(clip.unlabelled()) for clip in self.form.read(inputs)]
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
        for clip in map(self.form.timed, self.form.read(inputs)):
            fed = self.form.conform(clip.unlabelled())
            if causal:
                rows = fed.times.searchsorted(clip.times + _SAME_TIME, "right") - 1
                with running(None, _FAILED):
                    answers = {
                        name: calibrated(self.calibrations.get(name), model.filter(fed))
                        for name, model in filters.items()
                    }
            else:
                rows, answers = nearest_frames(fed.times, clip.times), self._probabilities([fed])
            lost = clip.lost
            for name, chances in answers.items():
                where = (clip.name, name, self.classes[name], clip.times)
                phases = self._phases(name, fed, causal)
                timelines.append(
                    Timeline(*where, chances[rows], lost, None if phases is None else phases[rows])
                )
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
        archive.write(path, "recogniser", self)

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], code: str | os.PathLike[str] | Iterable[Any] = ()
    ) -> "Recogniser":
        """A saved recogniser. Nothing in the file is run.

        If it holds classes or functions of your own, `code` is their Python file, which is run,
        or a list of them.
        """
        if isinstance(code, str | os.PathLike):
            own, lack = vars(module_from(Path(code))), f"which {code} does not define"
        else:
            named: list[Any] = list(code)
            own, lack = {each.__name__: each for each in named}, _NAME_THE_FILE
        try:
            return archive.read(path, "recogniser", cls, own)
        except OwnCodeNeeded as name:
            raise DataError(f"{path} needs {name}, {lack}") from None

    def _probabilities(self, clips: Sequence[Clip]) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for names, estimator in self.estimators.items():
            targets = [Target(name, self.classes[name], self.per_frame, clips[0]) for name in names]
            with one_blas_thread(), running(None, _FAILED):
                answers = calibrated_probabilities(estimator, self.calibrations, clips, targets)
            found |= zip(names, answers, strict=True)
        return found

    def _phases(self, name: str, clip: Clip, causal: bool) -> Floats | None:
        """(frames, phases of all the target's classes), for a model that has phases."""
        model = self.estimators.get((name,))
        if not (isinstance(model, ClipModel) and isinstance(model.classifier_, Phased)):
            return None
        pieces = features_of(model.features, between_pauses([clip]))
        seen = np.concatenate(model.classifier_.phase_proba(pieces, causal))
        full = np.zeros((len(seen), len(class_of_phase(len(self.classes[name])))))
        full[:, [0, *(phase for index in model.classes_[1:] for phase in phases_of(index))]] = seen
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
