"""A recogniser that uses no later frame: over a recording, or a frame at a time."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Bools, Floats
from facepgm.classifiers.calibration import Calibration, calibrated
from facepgm.data.clip import Clip
from facepgm.data.formats.points import as_pictured, in_scheme, is_face
from facepgm.data.formats.sentinels import blank_lost_faces, blank_sentinels
from facepgm.data.limits import check_frames
from facepgm.data.resampling import LONGEST_STEP, PAUSE, SAME_RATE, SAME_TIME
from facepgm.errors import (
    DataError,
    ModelError,
    check_count,
    check_rate,
)
from facepgm.face.alignment import align
from facepgm.face.mesh import are_shares
from facepgm.face.pose import has_pose
from facepgm.face.screening import CALM_STEPS, jumps
from facepgm.recognition.clips import ClipModel, between_pauses, features_of
from facepgm.recognition.contract import Filtering, Stream, Streaming
from facepgm.recognition.experience import Experience, shifted
from facepgm.recognition.inputs import InputForm
from facepgm.recognition.screening import screen

if TYPE_CHECKING:
    from facepgm.video.following import Follower


class Chains(Protocol):
    """Takes (1, dimension) features, and gives each target's (classes,) `lag` frames back."""

    def step(self, row: Floats) -> dict[str, Floats] | None: ...

    def finish(self) -> list[dict[str, Floats]]: ...


class Causal(Protocol):
    """A fitted estimator of frames, for one or more targets, that uses no later frame."""

    @property
    def features(self) -> object:
        """Estimators whose features look alike share one stream of them."""

    def filter(self, clip: Clip) -> dict[str, Floats]:
        """Each target's (frames, classes)."""

    def stream(self, earlier: Stream | None, cut: bool) -> Stream:
        """Its features, from the start or after the pause or cut that ended the `earlier` ones."""

    def online(self, lag: int) -> Chains: ...


@runtime_checkable
class SelfContained(Causal, Protocol):
    """A `Causal` that also answers afterwards, and knows what it cannot see."""

    def smooth(self, clips: Sequence[Clip]) -> dict[str, Floats]:
        """Each target's (frames of all clips, classes)."""

    def check(self, clip: Clip) -> None:
        """Raise `NoAnswerError` if it could only guess."""

    def unseen(self, clip: Clip) -> Bools:
        """(frames,) true where it measures nothing."""


class CausalModel:
    """The `Causal` made of features that stream and a classifier that filters.

    `name` is the model's, and `classes` counts the target's, of which training may have seen fewer.
    """

    def __init__(self, estimator: object, name: str, target: str, classes: int) -> None:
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
        self._classifier: Filtering = estimator.classifier_
        self.features.stream()  # refuses features that need the whole recording
        self._target, self._classes = target, classes

    def filter(self, clip: Clip) -> dict[str, Floats]:
        pieces = features_of(self.features, between_pauses([clip]))
        return self._in_full(np.concatenate([self._classifier.filter(rows) for rows in pieces]))

    def stream(self, earlier: Stream | None, cut: bool) -> Stream:
        return self.features.stream()

    def online(self, lag: int) -> Chains:
        return Answering(self._classifier.online(lag), self._in_full)

    def _in_full(self, chances: Floats) -> dict[str, Floats]:
        full = np.zeros((*chances.shape[:-1], self._classes))
        full[..., self._classifier.classes_] = chances
        return {self._target: full}


@dataclass(frozen=True)
class Answering:
    """The `Chains` of a follower that takes `given(row)`, and whose answers are to be `named`."""

    follower: Any
    named: Callable[[Any], dict[str, Floats]]
    given: Callable[[Floats], Any] = np.asarray

    def step(self, row: Floats) -> dict[str, Floats] | None:
        found = self.follower.step(self.given(row))
        return None if found is None else self.named(found)

    def finish(self) -> list[dict[str, Floats]]:
        return list(map(self.named, self.follower.finish()))


@dataclass(frozen=True)
class Estimate:
    """The (classes,) probabilities of each target at `time` seconds.

    lost: that frame could not be used, so the probabilities rest on other frames alone.
    """

    time: float
    probabilities: dict[str, Floats]
    lost: bool = False


class OnlineRecogniser:
    """Made by `Recogniser.online`, for one recording."""

    def __init__(
        self,
        models: Sequence[Causal],
        calibrations: Mapping[str, Calibration],
        form: InputForm,
        lag: int,
        rate: float,
        experience: Experience | None = None,
    ) -> None:
        check_count("lag", lag, least=0)
        check_rate(rate)
        if form.flow:
            raise ModelError("it was trained on optical flow, and live frames hold only landmarks")
        self._models, self._calibrations, self._form, self._rate = models, calibrations, form, rate
        self._kinds = [repr(model.features) for model in models]
        self._lag, self._stepped, self._tracked, self._cut = lag, np.inf, np.inf, np.inf
        self._streams: dict[str, Stream] = {}
        self._begin(cut=False)
        self._camera: Follower | None = None
        self._adapting = experience
        self._bounds = None if experience is None else experience.bounds
        self._offset: Floats | None = None
        self._axes: tuple[Floats, Floats] | None = None
        self._recent = deque[Floats](maxlen=CALM_STEPS + 2)
        self._resampled = abs(rate / form.rate - 1) > SAME_RATE
        self._shape = (len(form.columns),) if form.columns else (form.points, 2)
        self._pushed = self._made = 0
        self._first, self._last = 0.0, (-np.inf, np.empty(0))
        self._unanswered = deque[tuple[float, bool]]()
        self._finished = False

    def push(self, frame: ArrayLike | None, time: float | None = None) -> list[Estimate]:
        """Take (points, 2) landmarks, a picture, a plain table's row, or None for a lost frame.

        A picture is (height, width, 3) bytes in OpenCV's order, blue first. Landmarks are pixels,
        and may be MediaPipe's mesh.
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
        values, cut = self._measured(frame, name)
        self._cut = min(self._cut, time) if cut else self._cut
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

    def _begin(self, cut: bool) -> None:
        pairs = zip(self._kinds, self._models, strict=True)
        self._streams = {kind: model.stream(self._streams.get(kind), cut) for kind, model in pairs}
        self._chains = [model.online(self._lag) for model in self._models]

    def _held_back(self) -> list[Estimate]:
        rest = zip(*(chains.finish() for chains in self._chains), strict=True)
        return list(map(self._estimate, rest))

    def _measured(self, frame: ArrayLike | None, name: str) -> tuple[Floats, bool]:
        """The frame's points or values, and whether it begins a shot."""
        cut = None
        if isinstance(frame, np.ndarray) and frame.ndim == 3 and not self._form.columns:
            if frame.dtype != np.uint8 or frame.shape[2] != 3 or not frame.size:
                raise DataError(f"{name}: a picture is (height, width, 3) bytes")
            self._camera = self._camera or self._form.extractor().follower()
            face = self._camera(frame)
            frame, cut = face.points, face.cut
        values = self._checked(frame, name)
        if not (self._form.screened and has_pose(values)):
            return values, bool(cut)
        self._recent.append(values)
        return values, jumps(np.array(self._recent))[-1] if cut is None else cut

    def _checked(self, frame: ArrayLike | None, name: str) -> Floats:
        if frame is None:
            return np.full(self._shape, np.nan)
        try:
            # A copy, for a tracker may fill the same array again.
            values = np.array(frame, dtype=float)
        except (TypeError, ValueError):
            raise DataError(f"{name} is not an array of numbers") from None
        given = values.shape
        if values.ndim == 2 and given[1] in (2, 3):
            values = self._form.landmarks(in_scheme(values[None])[0])
        if values.shape != self._shape:
            raise DataError(f"{name} has shape {given}, not {self._shape}")
        if np.isinf(values).any():
            raise DataError(f"{name} holds an infinite value")
        if self._form.columns:
            # A code such as -99 is told from a value by the rest of its column: here, training's.
            rows = values[None] if self._bounds is None else np.vstack([self._bounds, values])
            blank_sentinels(rows, lambda *_: name)
            return np.asarray(rows[-1])
        blank_lost_faces(values[None], name, [self._pushed])
        if are_shares(values[~np.isnan(values)]):
            raise DataError(
                f"{name}: the points are shares of the picture; multiply x by its width and y by "
                "its height"
            )
        return self._unmirrored(values, name) if self._form.screened else values

    def _unmirrored(self, points: Floats, name: str) -> Floats:
        """The first whole face tells whether to turn an axis back, as a file's would be."""
        if self._axes is None and is_face(points[None]):
            turned = as_pictured(points[None].copy(), None, name)[0][0]
            signs = np.where((turned == points).all(axis=0), 1, -1)
            self._axes = signs, turned[0] - signs * points[0]
        return points if self._axes is None else self._axes[0] * points + self._axes[1]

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
        paused = (time - before) * self._rate > LONGEST_STEP or self._cut == time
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
            frame = screen(frame, self._form.facing) if self._form.screened else frame
            frame = self._adapted(frame)
        lost = frame.lost[0]
        since = self._stepped if lost else min(self._stepped, self._tracked)
        cut = time > self._cut - SAME_TIME
        if cut or time - since > max(PAUSE, LONGEST_STEP / self._form.rate):
            yield from self._held_back()
            self._begin(cut)
            self._cut = np.inf if cut else self._cut
        self._stepped, self._tracked = time, self._tracked if lost else time
        rows = {kind: stream.describe(frame) for kind, stream in self._streams.items()}
        self._unanswered.append((time, bool(lost)))
        pairs = zip(self._kinds, self._chains, strict=True)
        answers = [chains.step(rows[kind]) for kind, chains in pairs]
        if due := [each for each in answers if each is not None]:
            yield self._estimate(due)

    def _adapted(self, frame: Clip) -> Clip:
        """The first whole face tells whether these points are another tracker's."""
        if self._adapting and frame.landmarks is not None and not np.isnan(frame.landmarks).any():
            self._offset = self._adapting.offset(align(frame.landmarks[0]), bool(self._camera))
            self._adapting = None
        return shifted(frame, self._offset)

    def _estimate(self, answers: Sequence[dict[str, Floats]]) -> Estimate:
        probabilities = {
            name: calibrated(self._calibrations.get(name), chances[None])[0]
            for each in answers
            for name, chances in each.items()
        }
        time, lost = self._unanswered.popleft()
        return Estimate(time, probabilities, lost)
