"""The baselines that stand beside every score."""

from facepgm.classifiers.baselines import MajorityClassifier, StaticClassifier
from facepgm.features.motion import RegionMotion
from facepgm.features.shape import ApexDisplacement, Shape
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.contract import Target, recognises


@recognises("clips", "frames")
def majority(target: Target) -> MajorityClassifier:
    """Baseline: always the commonest class in training."""
    return MajorityClassifier()


@recognises("clips", "frames")
def static(target: Target) -> ClipModel:
    """Baseline: logistic regression on apex minus neutral, or on single frames."""
    if target.example.flow and target.example.landmarks is None:
        summed_flow = RegionMotion(kind="displacement", per_frame=target.per_frame)
        return ClipModel(summed_flow, StaticClassifier())
    return ClipModel(Shape() if target.per_frame else ApexDisplacement(), StaticClassifier())
