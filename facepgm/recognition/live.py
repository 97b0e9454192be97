"""A recogniser that uses no later frame: over a recording, or a frame at a time."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats
from facepgm.classifiers.calibration import Calibration, calibrated
from facepgm.data.clip import Clip
from facepgm.data.formats.frame_files import blanks_as_lost
from facepgm.data.limits import check_frames
from facepgm.data.resampling import LONGEST_STEP, PAUSE, SAME_RATE, SAME_TIME
from facepgm.errors import (
    DataError,
    ModelError,
    check_count,
    check_rate,
)
from facepgm.recognition.clips import ClipModel, between_pauses, features_of
from facepgm.recognition.contract import Filtering, Streaming
from facepgm.recognition.inputs import InputForm


class CausalModel:
    """A fitted estimator of frames, split into features that stream and a classifier that filters.

    `name` is the model's, and `classes` counts the target's, of which training may have seen fewer.
    """

    def __init__(self, estimator: object, name: str, classes: int) -> None:
        if not (
            isinstance(estimator, ClipModel)
            and isinstance(estimator.features, Streaming)
            and isinstance(estimator.classifier_, Filtering)
        ):
            raise ModelError(
                f"{name} needs the whole recording; to use no later frame, train phase-hmm, "
                "frame-by-frame or a network with a label on every frame"
            )
        self.features: Streaming = estimator.features
        self.classifier: Filtering = estimator.classifier_
        self.features.stream()  # refuses features that need the whole recording
        self._classes = classes

    def filter(self, clip: Clip) -> Floats:
        """(frames, classes)."""
        pieces = features_of(self.features, between_pauses([clip]))
        return self.in_full(np.concatenate([self.classifier.filter(rows) for rows in pieces]))

    def in_full(self, chances: Floats) -> Floats:
        full = np.zeros((*chances.shape[:-1], self._classes))
        full[..., self.classifier.classes_] = chances
        return full


@dataclass(frozen=True)
class Estimate:
    """The (classes,) probabilities of each target at `time` seconds."""

    time: float
    probabilities: dict[str, Floats]


class OnlineRecogniser:
    """Made by `Recogniser.online`, for one recording."""

    def __init__(
        self,
        models: Mapping[str, CausalModel],
        calibrations: Mapping[str, Calibration],
        form: InputForm,
        lag: int,
        rate: float,
    ) -> None:
        check_count("lag", lag, least=0)
        check_rate(rate)
        if form.flow:
            raise ModelError("it was trained on optical flow, and live frames hold only landmarks")
        self._models, self._calibrations, self._form, self._rate = models, calibrations, form, rate
        # Targets with the same features share one stream of them.
        self._kinds = {name: repr(model.features) for name, model in models.items()}
        self._lag, self._stepped, self._tracked = lag, np.inf, np.inf
        self._begin()
        self._resampled = abs(rate / form.rate - 1) > SAME_RATE
        self._shape = (len(form.columns),) if form.columns else (form.points, 2)
        self._pushed = self._made = 0
        self._first, self._last = 0.0, (-np.inf, np.empty(0))
        self._unanswered = deque[float]()
        self._finished = False

    def push(self, frame: ArrayLike | None, time: float | None = None) -> list[Estimate]:
        """Take (points, 2) landmarks, a plain table's row, or None for a lost frame.

        `time` is in seconds, by default one step of the rate after the frame before. The result
        holds the estimates that this frame completes: one, once `lag` frames have passed. At
        another rate than the training rate there may be none, or several.
        """
        name = f"frame {self._pushed} (from 0)"
        if self._finished:
            raise DataError("this recording is finished; call online() again for the next one")
        if time is None:
            time = self._last[0] + 1 / self._rate if self._pushed else 0.0
        if not self._last[0] < time < np.inf:
            raise DataError(f"{name}: its time, {time}, is not after that of the frame before")
        values = self._checked(frame, name)
        frames = self._at_training_rate(time, values, name)
        estimates = [estimate for each in frames for estimate in self._step(*each)]
        self._pushed, self._last = self._pushed + 1, (time, values)
        return estimates

    def finish(self) -> list[Estimate]:
        """End the recording, and give the estimates that the lag still held back."""
        if self._finished:
            return []
        self._finished = True
        return self._held_back()

    def _begin(self) -> None:
        models = self._models.items()
        self._streams = {self._kinds[name]: model.features.stream() for name, model in models}
        self._followers = {name: model.classifier.online(self._lag) for name, model in models}

    def _held_back(self) -> list[Estimate]:
        rest = {name: follower.finish() for name, follower in self._followers.items()}
        frames = zip(*rest.values(), strict=True)
        return [self._estimate(dict(zip(rest, each, strict=True))) for each in frames]

    def _checked(self, frame: ArrayLike | None, name: str) -> Floats:
        if frame is None:
            return np.full(self._shape, np.nan)
        try:
            # A copy, for a tracker may fill the same array again.
            values = np.array(frame, dtype=float)
        except (TypeError, ValueError):
            raise DataError(f"{name} is not an array of numbers") from None
        if values.ndim == 2:
            values = self._form.landmarks(values)
        if values.shape != self._shape:
            raise DataError(f"{name} has shape {values.shape}, not {self._shape}")
        if np.isinf(values).any():
            raise DataError(f"{name} holds an infinite value")
        return values if self._form.columns else blanks_as_lost(values[None])[0]

    def _at_training_rate(
        self, time: float, values: Floats, name: str
    ) -> Iterator[tuple[float, Floats]]:
        """The frames that `resample` would put after the last frame, up to this one."""
        if not (self._resampled and self._pushed):
            self._first, self._made = time, 1
            yield time, values
            return
        before, earlier = self._last
        check_frames((time - before) * self._form.rate, name)
        paused = (time - before) * self._rate > LONGEST_STEP
        change = np.nan if paused else values - earlier
        while True:
            wanted = self._first + self._made / self._form.rate
            share = (wanted - before) / (time - before)
            if share > 1 + SAME_TIME:
                return
            self._made += 1
            yield wanted, values if share > 1 - SAME_TIME else earlier + share * change

    def _step(self, time: float, values: Floats) -> Iterator[Estimate]:
        if self._form.columns:
            frame = Clip("a frame", np.array([time]), values=values[None])
        else:
            frame = Clip("a frame", np.array([time]), landmarks=values[None])
        lost = frame.lost[0]
        since = self._stepped if lost else min(self._stepped, self._tracked)
        if time - since > max(PAUSE, LONGEST_STEP / self._form.rate):
            yield from self._held_back()
            self._begin()
        self._stepped, self._tracked = time, self._tracked if lost else time
        rows = {kind: stream.describe(frame) for kind, stream in self._streams.items()}
        self._unanswered.append(time)
        answers = {name: m.step(rows[self._kinds[name]]) for name, m in self._followers.items()}
        due = {name: chances for name, chances in answers.items() if chances is not None}
        if due:
            yield self._estimate(due)

    def _estimate(self, answers: dict[str, Floats]) -> Estimate:
        probabilities = {
            name: calibrated(self._calibrations.get(name), self._models[name].in_full(p[None]))[0]
            for name, p in answers.items()
        }
        return Estimate(self._unanswered.popleft(), probabilities)
