"""The models of Popa et al. on region motion: the study's arms, and the search for their size."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from facepgm.architectures import motion as architectures
from facepgm.arrays import Ints
from facepgm.classifiers.dbn import CausalDBNClassifier, StateDBNClassifier, column_groups
from facepgm.classifiers.hmm import (
    GrowingHMMClassifier,
    HMMClassifier,
    NestedHMMClassifier,
    PomegranateHMMClassifier,
)
from facepgm.classifiers.networks import FrameClassifier
from facepgm.data.clip import Clip
from facepgm.errors import ModelError, check_count
from facepgm.face.facs import AU_REGIONS
from facepgm.face.sampling import active_frames
from facepgm.recognition.clips import ClipModel, features_of
from facepgm.recognition.conditions import Conditions, UndefinedConditions, motion_for, settings
from facepgm.recognition.contract import BINARY, Builder, Target, recognises, whole_numbers
from facepgm.recognition.targets import frame_classes

DEFAULT = Conditions(labelling="clip")
_FRAME_LABELS = Conditions(labelling="frame")
# The conditions that a variant's name promises.
PINNED: dict[str, dict[str, Any]] = {
    "hmm-fixed": {"sampling": "fixed"},
    "state-dbn-fixed": {"sampling": "fixed"},
    "state-dbn-random": {"sampling": "fixed", "init": "random"},
    "causal-dbn-apex": {"labelling": "clip"},
}


def hmm(target: Target, conditions: Conditions = DEFAULT) -> ClipModel:
    """A left-to-right GMM-HMM for each class."""
    return ClipModel(motion_for(target, conditions).features, HMMClassifier(**_chain(conditions)))


def hmm_pomegranate(target: Target, conditions: Conditions = DEFAULT) -> ClipModel:
    """The same HMMs from the same start, trained by pomegranate."""
    if not find_spec("pomegranate"):
        raise ModelError("it needs pomegranate: pip install 'facepgm[pomegranate]'")
    classifier = PomegranateHMMClassifier(**_chain(conditions))
    return ClipModel(motion_for(target, conditions).features, classifier)


def state_dbn(target: Target, conditions: Conditions = DEFAULT) -> ClipModel:
    """AU → S → M → V with clip labels: the same model as the HMMs, written as one graph."""
    classifier = StateDBNClassifier(**_chain(conditions), **_names(target))
    return ClipModel(motion_for(target, conditions).features, classifier)


def state_dbn_regions(target: Target, conditions: Conditions = DEFAULT) -> ClipModel:
    """The state DBN with a mixture node for each region."""
    regions = motion_for(target, conditions).regions
    model = state_dbn(target, conditions)
    model.classifier.set_params(per_region=True, regions=regions)
    return model


@recognises("clips", "frames")
def causal_dbn(target: Target, conditions: Conditions = _FRAME_LABELS) -> ClipModel:
    """AU(t−1) → AU → Mᵢ → Vᵢ with a label on every frame."""
    motion, names = motion_for(target, conditions), _names(target)
    if target.per_frame:
        if conditions.labelling == "clip":
            raise UndefinedConditions("a target with frame labels needs labelling 'frame'")
        network = architectures.causal_dbn(
            column_groups(motion.regions, motion.dimension),
            names["class_names"],
            conditions.mixtures,
            names["label"],
            covariance=conditions.covariance,
        )
        frames = FrameClassifier(network, names["label"], **settings(conditions))
        return ClipModel(motion.features, frames)

    options = settings(conditions, "mixtures", "covariance", "scoring", "calibrate") | names
    classifier = CausalDBNClassifier(neutral=not target.binary, regions=motion.regions, **options)
    if conditions.labelling == "clip":
        return ClipModel(motion.features, classifier)
    return FrameLabelledModel(motion.features, classifier, target.name)


def _variant(builder: Builder, called: str, description: str) -> Builder:
    pinned = PINNED[called]
    default = replace(DEFAULT, **pinned)

    def variant(target: Target, conditions: Conditions = default) -> Any:
        for name, value in pinned.items():
            if getattr(conditions, name) != value:
                plain = builder.__name__.replace("_", "-")
                raise ModelError(f"its {name} is always {value!r}; for another, use {plain}")
        return builder(target, conditions)

    variant.__doc__ = description
    return variant


hmm_fixed = _variant(hmm, "hmm-fixed", "The HMMs on a fixed number of frames.")
state_dbn_fixed = _variant(
    state_dbn, "state-dbn-fixed", "The state DBN on a fixed number of frames."
)
state_dbn_random = _variant(
    state_dbn, "state-dbn-random", "The state DBN on a fixed number of frames, from a random start."
)
causal_dbn_apex = _variant(
    causal_dbn, "causal-dbn-apex", "The causal DBN with a label on the last frame only."
)


class FrameLabelledModel(ClipModel):
    """Trains its classifier on each clip's frame labels called `label`.

    A clip that has none gets rule-derived ones: at rest until half its motion has passed, and of
    the clip's class from then on.
    """

    def __init__(self, features: Any, classifier: Any, label: str) -> None:
        super().__init__(features, classifier)
        self.label = label

    def _extras(self, clips: Sequence[Clip], y: Any) -> dict[str, Any]:
        classes, labels = np.unique(y, return_inverse=True)
        rest = len(classes) if self.classifier.neutral else 0
        velocity = type(self.features)(**self.features.get_params() | {"kind": "velocity"})
        frame_labels: list[Ints] = []
        for clip, steps, label in zip(clips, features_of(velocity, clips), labels, strict=True):
            if has_own_frame_labels(clip, self.label) and not self.classifier.neutral:
                own = frame_classes(clip, self.label, BINARY)
                frame_labels.append(own[self.features.frame_indices(clip)])
            elif label == rest:
                frame_labels.append(np.full(len(steps), rest))
            else:
                frame_labels.append(np.where(active_frames(steps), label, rest))
        return {"frame_labels": frame_labels}


def has_own_frame_labels(clip: Clip, label: str) -> bool:
    """Whether the clip's frames are marked 0 or 1, wholly or in part."""
    marks = clip.frame_labels.get(label)
    return marks is not None and set(marks[~np.isnan(marks)]) in ({0}, {1}, {0, 1})


def _chain(conditions: Conditions) -> dict[str, Any]:
    if conditions.labelling == "frame":
        raise UndefinedConditions("its class has one value a clip, so frames cannot be labelled")
    names = ("states", "mixtures", "topology", "covariance", "scoring", "calibrate")
    return settings(conditions, *names)


def _names(target: Target) -> dict[str, Any]:
    return {
        "label": "AU" if target.name in AU_REGIONS else "Class",
        "class_names": architectures.ABSENT_PRESENT if target.binary else target.classes,
    }


def hmm_nested(
    target: Target,
    conditions: Conditions = DEFAULT,
    state_choices: str | Sequence[int] = "1,3,5",
    mixture_choices: str | Sequence[int] = "1,4,16",
    inner_folds: int = 3,
) -> ClipModel:
    """The HMMs with states and mixtures chosen inside each training fold."""
    check_count("inner_folds", inner_folds, least=2)
    plain = hmm(target, conditions)
    choices = whole_numbers(state_choices), whole_numbers(mixture_choices)
    return ClipModel(plain.features, NestedHMMClassifier(plain.classifier, *choices, inner_folds))


def hmm_growing(
    target: Target, conditions: Conditions = DEFAULT, sizes: str | Sequence[int] = "1-4"
) -> ClipModel:
    """The HMMs at each mixture size, from one run of splitting."""
    plain = hmm(target, conditions)
    return ClipModel(plain.features, GrowingHMMClassifier(plain.classifier, whole_numbers(sizes)))
