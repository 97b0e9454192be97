"""Classifiers that ignore time, against which temporal models are measured.

Each takes one label a sequence, or an array of labels a sequence with -1 for unlabelled frames.
"""

from collections.abc import Sequence, Sized
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted

from facepgm.arrays import Floats
from facepgm.classifiers.sequences import NamedColumns, centre_and_scale
from facepgm.compute.threads import one_blas_thread


class _Baseline(NamedColumns, ClassifierMixin, BaseEstimator):
    def predict(self, X: Any) -> Any:
        chances = self.predict_proba(X)
        if self.per_frame_:
            return [self.classes_[frames.argmax(axis=1)] for frames in chances]
        return self.classes_[chances.argmax(axis=1)]

    def _known_labels(self, y: Any) -> tuple[np.ndarray, np.ndarray | slice]:
        """The labels in one array, and which of all clips or frames they belong to."""
        self.per_frame_ = np.ndim(next(iter(y))) > 0
        labels = np.concatenate(list(y)) if self.per_frame_ else np.array(list(y))
        known = labels >= 0 if self.per_frame_ else slice(None)
        return labels[known], known


class MajorityClassifier(_Baseline):
    """Always answers the class `answer` or, by default, the commonest training class.

    It answers with certainty. Class shares would differ between folds, and give pooled scores an
    order that comes from the folds alone.
    """

    def __init__(self, answer: int | None = None) -> None:
        self.answer = answer

    def fit(self, X: Sequence[Sized], y: Any) -> Self:
        labels = self._known_labels(y)[0]
        self.classes_, counts = np.unique(
            labels if self.answer is None else [self.answer], return_counts=True
        )
        self.answer_ = (np.arange(len(counts)) == counts.argmax()).astype(float)
        return self

    def predict_proba(self, X: Sequence[Sized]) -> Any:
        check_is_fitted(self)
        if self.per_frame_:
            return [np.tile(self.answer_, (len(item), 1)) for item in X]
        return np.tile(self.answer_, (len(X), 1))


class StaticClassifier(_Baseline):
    """Logistic regression on standardised single frames.

    With clip labels it sees each sequence's last frame. With frame labels it sees every frame,
    less the median of its sequence. A missing value counts as the training mean.

    C: the inverse strength of the penalty, as in scikit-learn.
    balanced: every class weighs the same in training, however rare.
    levels: with frame labels, it also sees each frame as it is.
    """

    def __init__(self, C: float = 0.1, balanced: bool = False, levels: bool = False) -> None:
        self.C = C
        self.balanced = balanced
        self.levels = levels

    def fit(self, X: Any, y: Any) -> Self:
        labels, known = self._known_labels(y)
        rows = np.concatenate(self._rows(self._training_sequences(X)))[known]
        self.mean_, self.scale_ = centre_and_scale(rows)
        self.classes_ = np.unique(labels)
        weights = self.C * (compute_sample_weight("balanced", labels) if self.balanced else 1)
        self.coef_, self.intercept_ = logistic_regression(self._standard(rows), labels, weights)
        return self

    def predict_proba(self, X: Any) -> Any:
        check_is_fitted(self)
        dimension = len(self.mean_) // (2 if self.per_frame_ and self.levels else 1)
        rows = self._rows(self._sequences(X, dimension))
        chances = [
            softmax(self._standard(each) @ self.coef_.T + self.intercept_, axis=1)
            for each in (rows if self.per_frame_ else [np.concatenate(rows)])
        ]
        return chances if self.per_frame_ else chances[0]

    def _rows(self, sequences: list[Floats]) -> list[Floats]:
        if not self.per_frame_:
            return [values[-1:] for values in sequences]
        rows = [values - _medians(values) for values in sequences]
        return list(map(np.hstack, zip(rows, sequences, strict=True))) if self.levels else rows

    def _standard(self, rows: Floats) -> Floats:
        return np.asarray(np.nan_to_num((rows - self.mean_) / self.scale_))


def _medians(values: Floats) -> Floats:
    """(columns,) as `np.nanmedian`, which is slow and warns of an empty column."""
    known, ordered = (~np.isnan(values)).sum(axis=0), np.sort(values, axis=0)
    middle = np.take_along_axis(ordered, np.array([(known - 1) // 2, known // 2]), axis=0)
    return np.asarray(middle.mean(axis=0))


def logistic_regression(rows: Floats, labels: ArrayLike, C: ArrayLike) -> tuple[Floats, Floats]:
    """Coefficients (classes, d) and intercepts (classes,), for the classes in sorted order.

    `C` is one number, or one a row.
    """
    regression = LogisticRegression(max_iter=1000)
    # Threads only slow products this small, a hundredfold on a busy machine.
    with one_blas_thread():
        # The same as passing C, whose name depends on the version of scikit-learn.
        regression.fit(rows, labels, sample_weight=np.full(len(rows), C))
    # Of two classes, only the second has coefficients.
    padding = (len(regression.classes_) - len(regression.coef_), 0)
    return np.pad(regression.coef_, (padding, (0, 0))), np.pad(regression.intercept_, padding)
