"""The HMMs of Popa et al. with their size searched for."""

from collections.abc import Sequence

from facepgm.classifiers.hmm import GrowingHMMClassifier
from facepgm.classifiers.nested import NestedHMMClassifier
from facepgm.errors import ModelError
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import Target
from facepgm.recognition.options import whole_numbers
from facepgm.recognition.paper import DEFAULT, hmm


def hmm_nested(
    target: Target,
    conditions: Conditions = DEFAULT,
    state_choices: str | Sequence[int] = "1,3,5",
    mixture_choices: str | Sequence[int] = "1,4,16",
    inner_folds: int = 3,
) -> ClipModel:
    """The HMMs with states and mixtures chosen inside each training fold."""
    if inner_folds < 2:
        raise ModelError(f"inner_folds must be at least 2, not {inner_folds}")
    plain = hmm(target, conditions)
    choices = whole_numbers(state_choices), whole_numbers(mixture_choices)
    return ClipModel(plain.features, NestedHMMClassifier(plain.classifier, *choices, inner_folds))


def hmm_growing(
    target: Target, conditions: Conditions = DEFAULT, sizes: str | Sequence[int] = "1-4"
) -> ClipModel:
    """The HMMs at each mixture size, from one run of splitting."""
    plain = hmm(target, conditions)
    return ClipModel(plain.features, GrowingHMMClassifier(plain.classifier, whole_numbers(sizes)))
