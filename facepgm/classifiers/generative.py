"""Classifying a sequence by how well each class explains it."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from facepgm.architectures.motion import gmm_hmm
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.calibration import Calibration, relative_scores
from facepgm.classifiers.sequences import NamedColumns, Sequences, class_indices
from facepgm.learning.em import train


class GenerativeClassifier(NamedColumns, ClassifierMixin, BaseEstimator):
    """Base of the classifiers of (frames, dimension) arrays that give a likelihood a class.

    A subclass supplies `_train` and `_log_likelihoods`. With `calibrate`, log-likelihoods are
    turned into probabilities by a `Calibration` fitted on the training sequences; without, by
    Bayes' rule, which is overconfident because frames are not independent.
    """

    calibrate: bool
    usual_shortfall_ = 1.0

    @classmethod
    def warm_up(cls) -> None:
        """Load the kernels or library that training needs, so that no timed fit pays for it."""
        clips = [{"V": [0.0, 1, 2, 4]}, {"V": [2.0, 0, 1, 3]}]
        train(gmm_hmm(1, 2, 2), clips, iterations=1).model.log_likelihood(clips)

    def fit(self, X: Any, y: ArrayLike) -> Self:
        sequences, labels = self._begin(X, y)
        self._train(sequences, labels)
        return self._finish(sequences, labels)

    def class_log_likelihoods(self, X: Any) -> Floats:
        """(sequences, classes) log P(sequence | class)."""
        check_is_fitted(self)
        return self._log_likelihoods(self._sequences(X, self.n_features_in_))

    def predict_proba(self, X: Any) -> Floats:
        """(sequences, classes). A sequence with nothing observed gets the class shares."""
        check_is_fitted(self)
        sequences = self._sequences(X, self.n_features_in_)
        scores, frames = self._log_likelihoods(sequences), sequences.observed
        uninformative = (frames == 0) | np.isneginf(scores).all(axis=1)
        scores[uninformative] = 0.0
        if self.calibration_ is None:
            return np.asarray(softmax(scores + np.log(self.class_prior_), axis=1))
        shortfalls = self._shortfalls(scores, frames)
        chances = self.calibration_.predict_proba(np.arcsinh(shortfalls / self.usual_shortfall_))
        chances[uninformative] = self.class_prior_
        return chances

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _train(self, sequences: Sequences, labels: Ints) -> None:
        """Learn from sequences and their indices into `classes_`."""
        raise NotImplementedError

    def _log_likelihoods(self, sequences: Sequences) -> Floats:
        raise NotImplementedError

    def _shortfalls(self, scores: Floats, frames: Ints) -> Floats:
        """Each score less its row's best, on one scale for short and long sequences.

        Chance differences in a sum over frames grow as the root of their number.
        """
        return np.asarray(relative_scores(scores) / np.sqrt(np.maximum(frames, 1))[:, None])

    def _begin(self, X: Any, y: ArrayLike) -> tuple[Sequences, Ints]:
        sequences = self._training_sequences(X)
        self.classes_, labels = class_indices(y, len(sequences))
        self.class_prior_ = np.bincount(labels) / len(labels)
        self.n_features_in_ = sequences[0].shape[1]
        return sequences, labels

    def _finish(self, sequences: Sequences, labels: Ints) -> Self:
        self.calibration_ = None
        if self.calibrate:
            scores, frames = self._log_likelihoods(sequences), sequences.observed
            shortfalls = self._shortfalls(scores, frames)
            sizes = -shortfalls[np.isfinite(shortfalls) & (shortfalls < 0)]
            self.usual_shortfall_ = float(np.median(sizes)) if len(sizes) else 1.0
            # Likelihood ratios have heavy tails; asinh keeps a few clips from setting the slope.
            tamed = np.arcsinh(shortfalls / self.usual_shortfall_)
            self.calibration_ = Calibration().fit(tamed, labels)
        return self
