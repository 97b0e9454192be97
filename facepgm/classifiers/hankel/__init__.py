"""The representations and classifiers of Lo Presti and La Cascia, over (frames, d) arrays."""

from facepgm.classifiers.hankel.detectors import CodebookDetector, NearestDetector
from facepgm.classifiers.hankel.hmm import HankelHMMClassifier
from facepgm.classifiers.hankel.nearest import VotingClassifier, WarpingClassifier
from facepgm.classifiers.hankel.representations import (
    HankelCodebook,
    HankelMatrix,
    HankelWindows,
    RawFrames,
)
from facepgm.classifiers.hankel.svm import CodebookClassifier, KernelClassifier

__all__ = [
    "CodebookClassifier",
    "CodebookDetector",
    "HankelCodebook",
    "HankelHMMClassifier",
    "HankelMatrix",
    "HankelWindows",
    "KernelClassifier",
    "NearestDetector",
    "RawFrames",
    "VotingClassifier",
    "WarpingClassifier",
]
