"""What the classifiers of dynamics share."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from facepgm.arrays import Bools, Floats, Ints
from facepgm.classifiers.sequences import NamedColumns, class_indices, counting_among
from facepgm.errors import DataError, SequenceError, check_count
from facepgm.hankel.dissimilarity import ROUNDING
from facepgm.hankel.matrices import HIGHEST_ORDER


class DynamicsClassifier(NamedColumns, ClassifierMixin, BaseEstimator):
    """Base of the classifiers of whole (frames, dimension) sequences.

    A sequence with too few tracked frames in a row to fill one column of a Hankel matrix says
    nothing. Training leaves it out, and prediction gives every class the same score.
    """

    def fit(self, X: Any, y: ArrayLike) -> Self:
        sequences, labels, _ = self._begin(X, y)
        self._train(sequences, labels)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(sequences, classes). Rows sum to 1 and rank the classes, but are not calibrated."""
        check_is_fitted(self)
        sequences = self._sequences(X, self.n_features_in_)
        chances = np.full((len(sequences), len(self.classes_)), 1 / len(self.classes_))
        usable = np.flatnonzero(self._usable(sequences))
        if len(usable):
            with counting_among(usable):
                chances[usable] = self._chances([sequences[index] for index in usable])
        return chances

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _order(self) -> int:
        """How many tracked frames in a row make a sequence usable."""
        raise NotImplementedError

    def _train(self, sequences: list[Floats], labels: Ints) -> None:
        """Learn from usable sequences and their indices into `classes_`."""
        raise NotImplementedError

    def _chances(self, sequences: list[Floats]) -> Floats:
        raise NotImplementedError

    def _begin(self, X: Any, y: ArrayLike) -> tuple[list[Floats], Ints, Ints]:
        """The usable sequences, their indices into `classes_`, and their places in X."""
        sequences = self._training_sequences(X)
        classes, labels = class_indices(y, len(sequences))
        usable = np.flatnonzero(self._usable(sequences))
        kept, labels = np.unique(labels[usable], return_inverse=True)
        if len(kept) < 2:
            raise DataError(
                f"training needs two classes with {self._order()} tracked frames in a row"
            )
        self.classes_, self.n_features_in_ = classes[kept], sequences[0].shape[1]
        return [sequences[index] for index in usable], labels, usable

    def _usable(self, sequences: list[Floats]) -> Bools:
        order = self._order()
        check_count("order", order, most=HIGHEST_ORDER)
        usable = np.array([len(frames) >= order for frames in sequences])
        for index, frames in enumerate(sequences):
            if not np.isfinite(frames).all():
                if np.isinf(frames).any():
                    frame = np.argwhere(np.isinf(frames))[0, 0]
                    raise SequenceError(index, f"frame {frame} (from 0) is infinite")
                lost = np.flatnonzero(np.isnan(frames).any(axis=1))
                usable[index] = np.diff(lost, prepend=-1, append=len(frames)).max() > order
        return usable


def closeness(distances: Floats) -> Floats:
    """(..., classes) distances as shares in proportion to their inverses: the nearest has most."""
    inverse = 1 / np.maximum(distances, ROUNDING)
    return np.asarray(inverse / inverse.sum(axis=-1, keepdims=True))
