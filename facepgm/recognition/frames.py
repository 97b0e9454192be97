"""Models that follow a long recording, on features that use no later frame."""

from facepgm.classifiers.phases import FrameRegression, PhaseHMMClassifier
from facepgm.errors import ModelError
from facepgm.features.running import RunningMotion
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.contract import Target, recognises


@recognises("frames", baselines=("frame-by-frame",))
def phase_hmm(
    target: Target,
    memory: float = 30.0,
    C: float = 0.003,
    weight: float = 0.5,
    iterations: int = 5,
    lag: int | None = None,
) -> ClipModel:
    """A cyclic HMM over neutral, onset, apex and offset, for events in long recordings."""
    _check_positive(memory=memory, C=C, weight=weight, iterations=iterations)
    if lag is not None and lag < 0:
        raise ModelError(f"lag must be a whole number of frames from 0, not {lag}")
    features = RunningMotion(memory)
    classifier = PhaseHMMClassifier(
        C, features.column_weights(target.example), weight=weight, iterations=iterations, lag=lag
    )
    return ClipModel(features, classifier)


@recognises("frames")
def frame_by_frame(target: Target, memory: float = 30.0, C: float = 0.003) -> ClipModel:
    """Baseline: logistic regression on each frame of the phase HMM's features, with no chain."""
    _check_positive(memory=memory, C=C)
    features = RunningMotion(memory)
    return ClipModel(features, FrameRegression(C, features.column_weights(target.example)))


def _check_positive(**options: float) -> None:
    for name, value in options.items():
        if not 0 < value < float("inf"):
            raise ModelError(f"{name} must be a number above 0, not {value}")
