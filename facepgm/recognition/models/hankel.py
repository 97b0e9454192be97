"""The models of Lo Presti and La Cascia, their baselines on raw frames, and one beyond them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from sklearn.pipeline import Pipeline

from facepgm.classifiers import hankel
from facepgm.classifiers.hankel.hmm import Rates
from facepgm.classifiers.hmm import HMMClassifier
from facepgm.data.clip import Clip
from facepgm.errors import ModelError, check_count
from facepgm.features.descriptors import Alignment, FrameDescriptor, Kind
from facepgm.hankel.dissimilarity import MOST_MEDOIDS
from facepgm.hankel.matrices import HIGHEST_ORDER, Centring, check_window
from facepgm.recognition.clips import asked_by, subjects_of
from facepgm.recognition.contract import Target, recognises

AutoCentring = Literal["auto", Centring]
RawCentring = Literal["none", "first", "clip"]


@dataclass(frozen=True)
class Frames:
    """The options of `FrameDescriptor`."""

    descriptor: Kind = "L"
    alignment: Alignment = "all"
    variance: float = 0.99
    whitening: float = 0.25


_WHITENED, _PLAIN = Frames(), Frames(whitening=0.0)


class DescriptorPipeline(Pipeline):
    """A fitted descriptor of clips, then a classifier, which is told their subjects if it asks."""

    def fit(self, clips: Sequence[Clip], y: Any = None) -> Self:
        super().fit(clips, y, **asked_by(self, subjects_of(clips)))
        return self


@recognises("clips", "frames")
def hankel_nn(
    target: Target,
    frames: Frames = _WHITENED,
    order: int = 2,
    centring: AutoCentring = "auto",
    window: int | None = None,
    medoids: int | None = None,
    seed: int = 0,
) -> Pipeline:
    """The nearest Hankel matrix: of the whole clip or, for frame labels, of a sliding window.

    For frame labels, `window` is 10, `medoids` 300 a class and `centring` "running" by default.
    """
    if target.per_frame:
        given = _given(centring=centring, window=window, medoids=medoids)
        return _model(frames, hankel.NearestDetector(order=order, seed=seed, **given))
    _refuse_for_clips(window=window, medoids=medoids)
    return _model(
        frames, hankel.VotingClassifier(hankel.HankelMatrix(order, **_given(centring=centring)))
    )


@recognises("clips", "frames")
def hankel_svm(
    target: Target,
    frames: Frames = _WHITENED,
    order: int = 2,
    centring: AutoCentring = "auto",
    window: int | None = None,
    codebook: int = 50,
    seed: int = 0,
) -> Pipeline:
    """Linear SVMs on the dissimilarities from a codebook of Hankel matrices.

    For frame labels, `window` is 10 and `centring` "running" by default.
    """
    given = _given(centring=centring, window=window)
    if target.per_frame:
        return _model(frames, hankel.CodebookDetector(codebook, order=order, seed=seed, **given))
    _refuse_for_clips(window=window)
    return _model(frames, hankel.CodebookClassifier(codebook, order, seed=seed, **given))


def hankel_dtw(
    target: Target,
    frames: Frames = _WHITENED,
    order: int = 2,
    centring: Centring = "clip",
    window: int = 5,
) -> Pipeline:
    """The nearest clip, after warping its sliding Hankel windows in time."""
    return _model(frames, hankel.WarpingClassifier(hankel.HankelWindows(window, order, centring)))


def hankel_vote(
    target: Target,
    frames: Frames = _WHITENED,
    order: int = 2,
    centring: Centring = "clip",
    window: int = 5,
) -> Pipeline:
    """A vote among sliding Hankel windows, each for the class of its nearest neighbour."""
    return _model(frames, hankel.VotingClassifier(hankel.HankelWindows(window, order, centring)))


def hankel_hmm(
    target: Target,
    frames: Frames = _WHITENED,
    order: int = 2,
    centring: Centring = "clip",
    window: int = 5,
    states: int = 10,
    rates: Rates = "shared",
    iterations: int = 5,
    seed: int = 0,
) -> Pipeline:
    """An HMM for each class, whose states are exemplar Hankel matrices."""
    return _model(
        frames, hankel.HankelHMMClassifier(states, window, order, centring, rates, iterations, seed)
    )


def hankel_kernel(
    target: Target,
    frames: Frames = _WHITENED,
    order: int = 2,
    centring: Centring = "clip",
    seed: int = 0,
) -> Pipeline:
    """An SVM on the Hankel kernel, direction of motion and apex shape, tuned in inner folds."""
    return _model(frames, hankel.KernelClassifier(order, centring, seed=seed))


def raw_dtw(target: Target, frames: Frames = _PLAIN, centring: RawCentring = "none") -> Pipeline:
    """Baseline to hankel-dtw: the nearest clip, after warping its frames in time."""
    return _model(frames, hankel.WarpingClassifier(hankel.RawFrames(centring)))


def raw_vote(target: Target, frames: Frames = _PLAIN, centring: RawCentring = "none") -> Pipeline:
    """Baseline to hankel-vote: a vote among frames, each for the class of its nearest neighbour."""
    return _model(frames, hankel.VotingClassifier(hankel.RawFrames(centring)))


def raw_hmm(
    target: Target,
    frames: Frames = _PLAIN,
    centring: RawCentring = "none",
    states: int = 10,
    iterations: int = 5,
    seed: int = 0,
) -> Pipeline:
    """Baseline to hankel-hmm: an HMM for each class, with one Gaussian over frames a state."""
    hmm = HMMClassifier(
        states,
        1,
        topology="ergodic",
        init="random",
        iterations=iterations,
        calibrate=False,
        seed=seed,
    )
    return _model(frames, hmm, ("centring", hankel.RawFrames(centring)))


def _model(frames: Frames, classifier: Any, *between: tuple[str, Any]) -> Pipeline:
    """Settings are checked here, so that a bad one fails before the first fit of a study."""
    descriptor = FrameDescriptor(**asdict(frames))
    descriptor.check()
    settings = {name.rpartition("__")[2]: value for name, value in classifier.get_params().items()}
    limits = dict.fromkeys(("medoids", "codebook", "states"), MOST_MEDOIDS)
    for name, most in (limits | {"order": HIGHEST_ORDER}).items():
        check_count(name, settings.get(name, 1), most=most)
    check_count("seed", settings.get("seed", 0), least=0)
    if "window" in settings:
        check_window(settings["window"], settings["order"])
    return DescriptorPipeline([("descriptor", descriptor), *between, ("classifier", classifier)])


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, "auto")}


def _refuse_for_clips(**options: int | None) -> None:
    for name in _given(**options):
        raise ModelError(f"{name} applies to frame labels only; a clip is one Hankel matrix")
