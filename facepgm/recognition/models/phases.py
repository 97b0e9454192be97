"""Models that follow a long recording, on features that use no later frame."""

from typing import Any

from facepgm.classifiers.phases import FrameRegression, PhaseHMMClassifier
from facepgm.errors import check_count, check_positive
from facepgm.features.running import PLACES, RunningMotion
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.contract import Target, recognises


@recognises("frames", baselines=("frame-by-frame",))
def phase_hmm(
    target: Target,
    memory: float = 30.0,
    C: float = 0.003,
    weight: float = 0.35,
    iterations: int = 5,
    lag: int | None = None,
) -> ClipModel:
    """A cyclic HMM over neutral, onset, apex and offset, for events in long recordings."""
    for name, value in {"memory": memory, "C": C, "weight": weight}.items():
        check_positive(name, value)
    check_count("iterations", iterations)
    check_count("lag", lag or 0, least=0)
    features = RunningMotion(memory, places=True)
    classifier = PhaseHMMClassifier(
        C, **_columns(features, target), weight=weight, iterations=iterations, lag=lag
    )
    return ClipModel(features, classifier)


@recognises("frames")
def frame_by_frame(target: Target, memory: float = 30.0, C: float = 0.003) -> ClipModel:
    """Baseline: logistic regression on each frame of the phase HMM's features, with no chain."""
    check_positive("memory", memory)
    check_positive("C", C)
    features = RunningMotion(memory, places=True)
    return ClipModel(features, FrameRegression(C, **_columns(features, target)))


def _columns(features: RunningMotion, target: Target) -> dict[str, Any]:
    weights = features.column_weights(target.example)
    return {"column_weights": weights, "personal": 0 if weights is None else PLACES}
