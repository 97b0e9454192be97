"""A trained model with its whole way from a raw recording to an answer."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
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
from facepgm.errors import DataError, ModelError, NoAnswerError
from facepgm.features.rest import FromRest
from facepgm.inference.model import Model
from facepgm.recognition.builtin.neutral import Stated, neutral_of
from facepgm.recognition.catalogue import module_from, running
from facepgm.recognition.clips import ClipModel, between_pauses, features_of, network_of
from facepgm.recognition.contract import Phased, Target
from facepgm.recognition.experience import Experience
from facepgm.recognition.inputs import InputForm, Inputs
from facepgm.recognition.live import Causal, CausalModel, OnlineRecogniser, SelfContained
from facepgm.recognition.pipeline import calibrated_probabilities
from facepgm.recognition.screening import screen
from facepgm.recognition.timelines import Timeline, answer_columns, event_table, frame_table
from facepgm.storage import archive
from facepgm.storage.foreign import OwnCodeNeeded

_BUILTIN = Path(__file__).with_name("builtin") / "builtin.fpgm"
_SAME_TIME = 1e-8
_NAME_THE_FILE = (
    "which is not part of facepgm. Loading runs no code, so name the Python file that defines it, "
    "if you trust it: --code FILE.py, or code= in Python"
)
# Files of format 1 have no digest, so an edit to one shows only when it is used.
_FAILED = "the recogniser failed, as it would if its file was edited"


@dataclass(frozen=True, eq=False, repr=False)
class Recogniser:
    """Made by `train_recogniser`, `load` or `builtin`. It takes paths, clips or a corpus.

    classes: by target. estimators: by the targets that each predicts. calibrations: by target.
    notes: sentences on how it was trained. experience: tells what it can answer.
    """

    model: str
    options: Mapping[str, str]
    classes: Mapping[str, tuple[str, ...]]
    per_frame: bool
    form: InputForm
    estimators: Mapping[tuple[str, ...], Any]
    calibrations: Mapping[str, Calibration]
    notes: Sequence[str]
    experience: Experience | None = None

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

    def predict(self, inputs: Inputs, failures: list[Exception] | None = None) -> pd.DataFrame:
        """A row for each clip and target or, for frame labels, for each frame and target.

        `score` is P(1) for a label of 0 and 1. For any other it is the predicted class's
        probability, and each class has a column `p_CLASS`.

        A clip about which it could only guess has no rows, and a warning gives the reason; if that
        leaves none, the first `NoAnswerError` is raised. Given a list of `failures`, every clip
        that cannot be read or answered adds its error there instead.
        """
        if self.per_frame:
            timelines = self.timelines(inputs, failures=failures)
            return frame_table(timelines) if timelines else pd.DataFrame()
        clips = [fed for _, fed in self._answerable(inputs, failures)]
        if not clips:
            return pd.DataFrame()
        names = [clip.name for clip in clips]
        tables = [
            pd.DataFrame({"clip": names, "target": name} | answer_columns(self.classes[name], p))
            for name, p in self._probabilities(clips).items()
        ]
        return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)

    def events(self, inputs: Inputs, causal: bool = False) -> pd.DataFrame:
        """A row for each event, with the columns of `Event`."""
        return event_table(self.timelines(inputs, causal))

    def timelines(
        self, inputs: Inputs, causal: bool = False, failures: list[Exception] | None = None
    ) -> list[Timeline]:
        """One for each recording and target. If `causal`, no answer uses a later frame.

        failures: as in `predict`.
        """
        self._need_frames()
        filters = self._causal_models() if causal else []
        pairs = self._answerable(inputs, failures)
        if not pairs:
            return []
        clips = [fed for _, fed in pairs]
        answers = self._filtered(filters, clips) if causal else self._probabilities(clips)
        timelines, start = [], 0
        for clip, fed in pairs:
            if causal:
                rows = fed.times.searchsorted(clip.times + _SAME_TIME, "right") - 1
            else:
                rows = nearest_frames(fed.times, clip.times)
            seen = screen(clip) if self.form.screened else clip
            # What was measured of the fed clip need not be measured again.
            alike = fed if np.array_equal(fed.times, clip.times) else clip
            lost = np.any([seen.lost, *(each.unseen(alike) for each in self._self_contained)], 0)
            for name, chances in answers.items():
                where = (clip.name, name, self.classes[name], clip.times, chances[start + rows])
                phases = self._phases(name, fed, causal)
                own = None if phases is None else phases[rows]
                timelines.append(Timeline(*where, lost, own, fed.cuts))
            start += len(fed)
        return timelines

    def online(self, lag: int = 0, rate: float | None = None) -> OnlineRecogniser:
        """Follow one recording live, answering `lag` frames (at the training rate) behind it.

        `rate` is the camera's, in frames a second; by default it is the training rate.
        """
        self._need_frames()
        rate = self.form.rate if rate is None else rate
        return OnlineRecogniser(
            self._causal_models(), self.calibrations, self.form, lag, rate, self.experience
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file, atomically."""
        archive.write(path, "recogniser", self)

    @classmethod
    def builtin(cls, neutral: Stated = None) -> "Recogniser":
        """The recogniser of action units that comes with facepgm, trained on simulated faces.

        neutral: the face at rest, which is otherwise found in each recording: "first" for its first
            frame, "START-END" or (start, end) in seconds, or a picture, recording or clip of it.
        """
        loaded = cls.load(_BUILTIN)
        ((names, detector),) = loaded.estimators.items()
        rest = neutral_of(neutral, loaded.form)
        return replace(
            loaded,
            estimators={names: replace(detector, features=FromRest(rest))},
            experience=Experience(True, least_frames=1 if isinstance(rest, np.ndarray) else 2),
        )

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

    def _answerable(
        self, inputs: Inputs, failures: list[Exception] | None
    ) -> list[tuple[Clip, Clip]]:
        """Each clip that can be answered: as it was given, and as the estimators are fed it."""
        pairs, refused = [], list[Exception]() if failures is None else failures
        passed_over = NoAnswerError if failures is None else DataError
        for clip in map(self.form.timed, self.form.read(inputs, failures)):
            try:
                fed = self.form.conform(clip.unlabelled())
                if self.experience:
                    self.experience.check(clip, fed, self._targets(self.classes, fed))
                    fed = self.experience.adapted(fed)
                for estimator in self._self_contained:
                    estimator.check(fed)
                pairs.append((clip, fed))
            except passed_over as error:
                refused.append(error)
        for refusal in refused if failures is None else ():
            if not pairs:
                raise refusal
            warnings.warn(str(refusal), stacklevel=3)
        return pairs

    @property
    def _self_contained(self) -> list[SelfContained]:
        return [each for each in self.estimators.values() if isinstance(each, SelfContained)]

    def _targets(self, names: Iterable[str], example: Clip) -> list[Target]:
        return [Target(name, self.classes[name], self.per_frame, example) for name in names]

    def _probabilities(self, clips: Sequence[Clip]) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for names, estimator in self.estimators.items():
            targets = self._targets(names, clips[0])
            with one_blas_thread(), running(None, _FAILED):
                if isinstance(estimator, SelfContained):
                    found |= estimator.smooth(clips)
                    continue
                answers = calibrated_probabilities(estimator, self.calibrations, clips, targets)
            if self.experience:
                answers = self.experience.calmed(answers, clips, targets)
            found |= zip(names, answers, strict=True)
        return found

    def _filtered(self, models: Sequence[Causal], clips: Sequence[Clip]) -> dict[str, Floats]:
        found = {}
        for model in models:
            with running(None, _FAILED):
                parts = [model.filter(clip) for clip in clips]
            for name in parts[0]:
                chances = np.concatenate([part[name] for part in parts])
                found[name] = calibrated(self.calibrations.get(name), chances)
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

    def _causal_models(self) -> list[Causal]:
        return [
            estimator
            if isinstance(estimator, SelfContained)
            else CausalModel(estimator, self.model, names[0], len(self.classes[names[0]]))
            for names, estimator in self.estimators.items()
        ]

    def _need_frames(self) -> None:
        if not self.per_frame:
            raise ModelError(
                "this recogniser labels whole clips; to follow a recording through time, train "
                "one on frame labels, as with phase-hmm"
            )
