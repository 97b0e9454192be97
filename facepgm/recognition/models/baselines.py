"""The baselines that stand beside every score."""

from facepgm.classifiers.baselines import MajorityClassifier, StaticClassifier
from facepgm.features.motion import RegionMotion
from facepgm.features.shape import ApexDisplacement, Shape, Statistics
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.contract import Target, recognises


@recognises("clips", "frames")
def majority(target: Target) -> MajorityClassifier:
    """Baseline: always the commonest class."""
    # A training fold's commonest class tends to be the one that its test fold lacks.
    return MajorityClassifier(target.commonest)


@recognises("clips", "frames")
def static(target: Target) -> ClipModel:
    """Baseline: class-balanced logistic regression on apex minus neutral, or on single frames."""
    # Where a face's points lie tells more of the person than of the label.
    regression = StaticClassifier(balanced=True, levels=bool(target.example.columns))
    if target.example.flow and target.example.landmarks is None:
        return ClipModel(RegionMotion(kind="displacement", per_frame=target.per_frame), regression)
    return ClipModel(Shape() if target.per_frame else ApexDisplacement(), regression)


def order_free(target: Target) -> ClipModel:
    """Baseline: class-balanced logistic regression on a clip's mean, spread and extremes."""
    return ClipModel(Statistics(), StaticClassifier(balanced=True))
