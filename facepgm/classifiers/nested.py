"""Choosing an HMM's size inside its training data."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from facepgm.arrays import Floats
from facepgm.classifiers.folds import inner_folds
from facepgm.classifiers.hmm import GrowingHMMClassifier, HMMClassifier
from facepgm.classifiers.sequences import as_sequences, class_indices, counting_among


class NestedHMMClassifier(ClassifierMixin, BaseEstimator):
    """`hmm` with the `states` and `mixtures` that are most accurate over inner folds.

    A tie goes to fewer states, then to fewer mixtures. After fitting, `accuracies_` is
    (states, mixtures) in rising order, and `best_` is the chosen classifier, trained on everything.
    """

    def __init__(
        self,
        hmm: HMMClassifier,
        states: Sequence[int] = (1, 3, 5),
        mixtures: Sequence[int] = (1, 4, 16),
        folds: int = 3,
    ) -> None:
        self.hmm = hmm
        self.states = states
        self.mixtures = mixtures
        self.folds = folds

    def fit(self, X: Any, y: ArrayLike, subjects: Sequence[str] | None = None) -> Self:
        sequences = as_sequences(X)
        self.classes_, labels = class_indices(y, len(sequences))
        states, sizes = sorted(set(self.states)), sorted(set(self.mixtures))
        right, tested = np.zeros((len(states), len(sizes))), 0
        for train, test in inner_folds(subjects, len(labels), self.folds, self.hmm.seed):
            if len(set(labels[train])) < 2:
                continue
            tested += len(test)
            for row, count in enumerate(states):
                with counting_among(train):
                    grown = self._grown(count, sizes, [sequences[i] for i in train], labels[train])
                with counting_among(test):
                    answers = [stage.predict([sequences[i] for i in test]) for stage in grown]
                right[row] += np.equal(answers, labels[test]).sum(axis=1)
        self.accuracies_ = right / max(tested, 1)
        row, column = divmod(int(right.argmax()), len(sizes))
        self.best_ = self._grown(states[row], sizes[: column + 1], sequences, y)[-1]
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.best_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.best_.predict(X)

    @property
    def model_(self) -> Any:
        return self.best_.model_

    @property
    def histories_(self) -> dict[str, Floats]:
        return self.best_.histories_

    def _grown(
        self, states: int, sizes: Sequence[int], sequences: list[Floats], y: ArrayLike
    ) -> list[HMMClassifier]:
        hmm = clone(self.hmm).set_params(states=states)
        return GrowingHMMClassifier(hmm, sizes).fit(sequences, y).stages_
