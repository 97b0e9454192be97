"""Features and a classifier, joined into one estimator over clips."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, Self, TypeVar

import cloudpickle
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from facepgm.arrays import Floats
from facepgm.data.clip import Clip, remembered
from facepgm.data.resampling import stretches
from facepgm.errors import SequenceError
from facepgm.inference.model import Model
from facepgm.recognition.contract import HasNetwork

_Method = TypeVar("_Method")


def features_of(transformer: Any, clips: Sequence[Clip]) -> list[Floats]:
    """`transformer.transform(clips)`, computed once for each clip that is still in use.

    The transformer must be stateless and treat each clip alone. The arrays are shared.
    """
    key: Any = (type(transformer), cloudpickle.dumps(transformer.get_params()))
    found: list[Floats] = []
    try:
        for clip in clips:
            found.append(remembered(clip, key, lambda one: transformer.transform([one])[0]))
    except SequenceError as error:
        raise SequenceError(len(found), error.problem) from None
    return found


def without_labels(clip: Clip) -> Clip:
    """Always the same unlabelled copy, so that its features are computed once."""
    return remembered(clip, "unlabelled", Clip.unlabelled)


def between_pauses(clips: Sequence[Clip]) -> list[Clip]:
    """All frames in their order, as clips that hold no pause."""

    def pieces(clip: Clip) -> list[Clip]:
        parts = stretches(clip)
        return [clip.cut(part.start, part.stop) for part in parts] if len(parts) > 1 else []

    return [piece for clip in clips for piece in remembered(clip, "pieces", pieces) or [clip]]


def in_one_shot(clip: Clip) -> Clip:
    """The clip with all frames lost but those of its fullest shot."""
    if not clip.cuts:
        return clip
    shots = np.searchsorted(clip.cuts, clip.times, "right")
    kept = np.where(shots == np.bincount(shots, ~clip.lost).argmax(), 1.0, np.nan)[:, None]
    return replace(
        clip,
        landmarks=None if clip.landmarks is None else kept[..., None] * clip.landmarks,
        flow={region: kept * flow for region, flow in clip.flow.items()},
        values=None if clip.values is None else kept * clip.values,
        cuts=(),
    )


class Wrapper:
    """An estimator that only prepares the input of another."""

    def inner(self) -> Any:
        """That other one; fitted, if this one is."""
        raise NotImplementedError


def final_step(estimator: Any) -> Any:
    """The estimator that decides, inside any pipelines and wrappers."""
    while isinstance(estimator, Pipeline | Wrapper):
        estimator = estimator[-1] if isinstance(estimator, Pipeline) else estimator.inner()
    return estimator


def network_of(estimator: Any) -> Model | None:
    """The trained network behind a fitted estimator, where there is one."""
    decider = final_step(estimator)
    found = decider.model_ if isinstance(decider, HasNetwork) else None
    return found if isinstance(found, Model) else None


def subjects_of(clips: Sequence[Clip]) -> dict[str, Any]:
    """The extra that keeps a classifier's inner folds by subject: None unless all are known."""
    subjects = [clip.subject for clip in clips]
    return {"subjects": None if None in subjects else subjects}


def asked_by(classifier: Any, extras: dict[str, Any]) -> dict[str, Any]:
    """Those `extras` that the last step's `fit` takes, as keywords for `classifier.fit`."""
    step = f"{classifier.steps[-1][0]}__" if isinstance(classifier, Pipeline) else ""
    last = final_step(classifier)
    return {step + name: extras[name] for name in extras if has_fit_parameter(last, name)}


def if_it_has(part: str, method: str) -> Callable[[_Method], _Method]:
    """Offer a method only where the wrapped estimator, the attribute `part`, has `method`."""
    offer: Callable[[_Method], _Method] = available_if(attrgetter(f"{part}.{method}"))
    return offer


class ClipModel(Wrapper, ClassifierMixin, BaseEstimator):
    """Stateless `features`, from clips to arrays, followed by a `classifier` of those arrays.

    Whatever is learned from data belongs in the classifier, which may be a pipeline. If its `fit`
    takes `subjects`, it is given each clip's subject, or None where they are not all known.
    """

    def __init__(self, features: Any, classifier: Any) -> None:
        self.features = features
        self.classifier = classifier

    def inner(self) -> Any:
        return getattr(self, "classifier_", self.classifier)

    def fit(self, clips: Sequence[Clip], y: Any) -> Self:
        classifier = clone(self.classifier)
        extras = asked_by(classifier, self._extras(clips, y))
        classifier.fit(features_of(self.features, clips), y, **extras)
        self.classifier_, self.classes_ = classifier, classifier.classes_
        return self

    def predict(self, clips: Sequence[Clip]) -> Any:
        return self._ask("predict", clips)

    @if_it_has("classifier", "predict_proba")
    def predict_proba(self, clips: Sequence[Clip]) -> Any:
        return self._ask("predict_proba", clips)

    @if_it_has("classifier", "staged_predict_proba")
    def staged_predict_proba(self, clips: Sequence[Clip]) -> Iterator[Any]:
        yield from self._ask("staged_predict_proba", clips)

    def _ask(self, method: str, clips: Sequence[Clip]) -> Any:
        check_is_fitted(self)
        return getattr(self.classifier_, method)(features_of(self.features, clips))

    def _extras(self, clips: Sequence[Clip], y: Any) -> dict[str, Any]:
        """What the classifier's `fit` may ask for, beyond arrays and labels."""
        return subjects_of(clips)
