"""Features and a classifier, joined into one estimator over clips."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self
from weakref import WeakKeyDictionary

import joblib
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from facepgm.arrays import Floats
from facepgm.classifiers.sequences import counting_among
from facepgm.data.clip import Clip

_FEATURES: WeakKeyDictionary[Clip, dict[tuple[type, str], Floats]] = WeakKeyDictionary()


def features_of(transformer: Any, clips: Sequence[Clip]) -> list[Floats]:
    """`transformer.transform(clips)`, computed once for each clip that is still in use.

    The transformer must be stateless and treat each clip alone. The arrays are shared.
    """
    key = (type(transformer), joblib.hash(transformer.get_params()))
    known = [_FEATURES.setdefault(clip, {}) for clip in clips]
    new = [index for index, features in enumerate(known) if key not in features]
    with counting_among(new):
        computed = transformer.transform([clips[index] for index in new]) if new else []
    for index, values in zip(new, computed, strict=True):
        known[index][key] = values
    return [features[key] for features in known]


def final_step(estimator: Any) -> Any:
    """The estimator that decides, inside any pipelines and clip models."""
    while isinstance(estimator, Pipeline | ClipModel):
        if isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        else:
            estimator = getattr(estimator, "classifier_", estimator.classifier)
    return estimator


def _classifier_has(method: str) -> Callable[[Any], bool]:
    return lambda model: hasattr(model.classifier, method)


class ClipModel(ClassifierMixin, BaseEstimator):
    """Stateless `features`, from clips to arrays, followed by a `classifier` of those arrays.

    Whatever is learned from data belongs in the classifier, which may be a pipeline. If its `fit`
    takes `subjects`, it is given each clip's subject, or None where they are not all known.
    """

    def __init__(self, features: Any, classifier: Any) -> None:
        self.features = features
        self.classifier = classifier

    def fit(self, clips: Sequence[Clip], y: Any) -> Self:
        classifier = clone(self.classifier)
        step = f"{classifier.steps[-1][0]}__" if isinstance(classifier, Pipeline) else ""
        extras = {
            step + name: value
            for name, value in self._extras(clips, y).items()
            if has_fit_parameter(final_step(classifier), name)
        }
        classifier.fit(features_of(self.features, clips), y, **extras)
        self.classifier_, self.classes_ = classifier, classifier.classes_
        return self

    def predict(self, clips: Sequence[Clip]) -> Any:
        return self._ask("predict", clips)

    @available_if(_classifier_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, clips: Sequence[Clip]) -> Any:
        return self._ask("predict_proba", clips)

    @available_if(_classifier_has("staged_predict_proba"))  # type: ignore[untyped-decorator]
    def staged_predict_proba(self, clips: Sequence[Clip]) -> Iterator[Any]:
        yield from self._ask("staged_predict_proba", clips)

    def _ask(self, method: str, clips: Sequence[Clip]) -> Any:
        check_is_fitted(self)
        return getattr(self.classifier_, method)(features_of(self.features, clips))

    def _extras(self, clips: Sequence[Clip], y: Any) -> dict[str, Any]:
        """What the classifier's `fit` may ask for, beyond arrays and labels."""
        subjects = [clip.subject for clip in clips]
        return {"subjects": None if None in subjects else subjects}
