"""A user's `function(classes, dimension) -> Network`, made into a model of region motion."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_type_hints

from facepgm.architectures.motion import ABSENT_PRESENT
from facepgm.classifiers.networks import FrameClassifier, NetworkClassifier, class_variable
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.conditions import Conditions, UndefinedConditions, motion_for, settings
from facepgm.recognition.contract import Builder, Target

# These shape a graph, so they are options only of a function that takes them.
STRUCTURE = ("states", "mixtures", "topology", "covariance")
OPTIONS = {
    field.name: (get_type_hints(Conditions)[field.name], field.default)
    for field in fields(Conditions)
    if field.name not in STRUCTURE
}


def around(
    function: Builder, arguments: Mapping[str, Any], target: Target, settled: Mapping[str, Any]
) -> ClipModel:
    """The network's class variable is the one whose states are `classes`."""
    conditions = Conditions(**{name: settled[name] for name in OPTIONS})
    if conditions.labelling == "frame" and not target.per_frame:
        raise UndefinedConditions("its class has one value a clip, so frames cannot be labelled")
    motion = motion_for(target, conditions)
    classes = ABSENT_PRESENT if target.binary else target.classes
    network = function(list(classes), motion.dimension, **arguments)
    if not isinstance(network, Network):
        raise ModelError(f"it must return a Network, not a {type(network).__name__}")
    network.check()
    labels = [v.name for v in network.variables if isinstance(v, Discrete) and v.labels == classes]
    if len(labels) != 1:
        raise ModelError(
            "exactly one variable must have `classes` as its states, as in "
            'net.discrete("AU", classes, static=True)'
        )
    class_variable(network, labels[0], static=not target.per_frame)
    if target.per_frame:
        frames = FrameClassifier(network, labels[0], **settings(conditions))
        return ClipModel(motion.features, frames)
    options = settings(conditions, "scoring", "calibrate")
    return ClipModel(motion.features, NetworkClassifier(network, labels[0], **options))
