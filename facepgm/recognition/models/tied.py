"""The state DBN with one shared covariance, which can afford many more features."""

from facepgm.architectures.motion import ABSENT_PRESENT, state_dbn
from facepgm.classifiers.networks import NetworkClassifier
from facepgm.errors import ModelError
from facepgm.features.course import Course
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.conditions import Conditions, motion_for, settings
from facepgm.recognition.contract import Target

_SHRINKAGE = 0.2
DEFAULT = Conditions(labelling="clip", features="displacement", mixtures=1, covariance="full")
# What the names of these models promise.
FIXED = {name: getattr(DEFAULT, name) for name in ("features", "mixtures", "covariance")}


def state_dbn_tied(target: Target, conditions: Conditions = DEFAULT) -> ClipModel:
    """The state DBN on displacement, with one Gaussian a state and one shrunk covariance."""
    motion = motion_for(target, conditions)
    return ClipModel(motion.features, _classifier(target, motion.dimension, conditions))


def state_dbn_points(target: Target, conditions: Conditions = DEFAULT) -> ClipModel:
    """The tied state DBN on the displacement and position of every point, in five steps."""
    features = Course.like(target.example)
    return ClipModel(features, _classifier(target, features.dimension, conditions))


def _classifier(target: Target, dimension: int, conditions: Conditions) -> NetworkClassifier:
    for name, value in (FIXED | {"labelling": "clip"}).items():
        if getattr(conditions, name) not in (value, None):
            raise ModelError(f"its {name} is always {value!r}; for another, use state-dbn")
    network = state_dbn(
        dimension,
        ABSENT_PRESENT if target.binary else target.classes,
        conditions.states,
        1,
        conditions.topology,
        "Class",
        covariance="full",
        tied=True,
        shrinkage=_SHRINKAGE,
    )
    return NetworkClassifier(network, "Class", **settings(conditions, "scoring", "calibrate"))
