"""A fitted model of frames, asked in ways that use no later frame."""

from collections import deque
from typing import Any

import numpy as np

from facepgm.arrays import Bools, Floats
from facepgm.classifiers.networks import FrameClassifier, as_evidence
from facepgm.classifiers.phases import FrameRegression
from facepgm.data.clip import Clip
from facepgm.errors import ModelError
from facepgm.features.motion import RegionMotion
from facepgm.recognition.clips import ClipModel, features_of


class CausalModel:
    """Splits an estimator into features that stream, and a chain (or none) that filters."""

    def __init__(self, estimator: Any, name: str, classes: int) -> None:
        features = estimator.features if isinstance(estimator, ClipModel) else None
        classifier = getattr(estimator, "classifier_", None)
        streams = hasattr(features, "stream") or type(features) is RegionMotion
        filters = isinstance(classifier, FrameClassifier | FrameRegression)
        if not (streams and (filters or hasattr(classifier, "evidence"))):
            raise ModelError(
                f"{name} needs the whole recording; to use no later frame, train phase-hmm, "
                "frame-by-frame or a network with a label on every frame"
            )
        self.features: Any = features
        self._classifier: Any = classifier
        self._chain = getattr(classifier, "model_", None)
        self._classes = classes

    def filter(self, clip: Clip) -> tuple[Floats, dict[str, Floats]]:
        """(frames, classes), and the chain's other variables."""
        rows = features_of(self.features, [clip])[0]
        if self._chain is None:
            return self._in_full(self._classifier.predict_proba([rows])[0]), {}
        posterior = self._chain.filter(self._evidence(rows))
        return self._in_full(posterior[self._classifier.label]), posterior

    def feature_stream(self) -> Any:
        """An object whose `describe` takes successive frames as clips."""
        own = hasattr(self.features, "stream")
        return self.features.stream() if own else _MotionStream(self.features)

    def start(self, lag: int) -> None:
        self._lag, self._waiting = lag, deque[Floats]()
        self._filter = None if self._chain is None else self._chain.online(lag)

    def step(self, row: Floats) -> Floats | None:
        """From (1, features), the (classes,) of the frame `lag` back, once there is one."""
        if self._filter is None:
            self._waiting.append(self._classifier.predict_proba([row])[0][0])
            due = len(self._waiting) > self._lag
            return self._in_full(self._waiting.popleft()) if due else None
        answer = self._filter.step({name: v[0] for name, v in self._evidence(row).items()})
        return None if answer is None else self._in_full(answer[self._classifier.label])

    def finish(self) -> list[Floats]:
        if self._filter is None:
            return [self._in_full(chances) for chances in self._waiting]
        return [self._in_full(answer[self._classifier.label]) for answer in self._filter.finish()]

    def _evidence(self, rows: Floats) -> dict[str, Any]:
        if hasattr(self._classifier, "evidence"):
            return dict(self._classifier.evidence([rows])[0])
        return as_evidence(self._classifier.network, [rows])[0]

    def _in_full(self, chances: Floats) -> Floats:
        full = np.zeros((*chances.shape[:-1], self._classes))
        full[..., self._classifier.classes_] = chances
        return full


class _MotionStream:
    """`RegionMotion` of one frame, from the frame before and those where a region first showed."""

    def __init__(self, features: RegionMotion) -> None:
        self._features = features
        self._places = RegionMotion(**features.get_params() | {"kind": "displacement"})
        self._unseen: Bools | bool = True
        self._origins: list[Clip] = []
        self._before: list[Clip] = []

    def describe(self, frame: Clip) -> Floats:
        if frame.landmarks is None:
            return self._features.describe(frame)
        frames: list[Any] = list(dict.fromkeys([*self._origins, *self._before, frame]))
        times = np.concatenate([each.times for each in frames])
        landmarks = np.concatenate([each.landmarks for each in frames])
        if np.any(self._unseen):
            missing = np.isnan(self._places.describe(frame)[0])
            self._origins += [frame] * bool((self._unseen & ~missing).any())
            self._unseen = self._unseen & missing
        self._before = [frame]
        return self._features.describe(Clip(frame.name, times, landmarks=landmarks))[-1:]
