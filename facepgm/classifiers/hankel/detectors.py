"""Labelling every frame of a long recording by the window around it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.hankel.base import closeness
from facepgm.classifiers.hankel.representations import HankelCodebook
from facepgm.classifiers.hankel.svm import Margins
from facepgm.classifiers.sequences import NamedColumns, frame_labels
from facepgm.errors import DataError
from facepgm.hankel import Stack, dissimilarities, medoids
from facepgm.hankel.dissimilarity import blocks, sample_size
from facepgm.hankel.matrices import Centring, Series
from facepgm.hankel.stacks import bounds_of

# Neighbouring windows share most of their frames, so more than this a class teach an SVM little.
SVM_WINDOWS = 3000


class _Detector(NamedColumns, ClassifierMixin, BaseEstimator):
    """Takes a (frames,) array of labels a sequence, with -1 for unlabelled frames.

    A frame's window starts `window // 2` frames before it, and stays within the recording. A
    window that lost frames leave empty is not trained on, and is given the class shares.
    """

    window: int
    order: int
    centring: Centring
    seed: int

    def fit(self, X: Any, y: Sequence[Ints]) -> Self:
        sequences = self._training_sequences(X)
        labels = np.concatenate(frame_labels(y, sequences))
        series = Series(sequences, self.order, self.centring)
        starts = series.around(self.window)
        labels[~series.seen(self.window, starts)] = -1
        self.classes_, counts = np.unique(labels[labels >= 0], return_counts=True)
        if len(counts) < 2:
            raise DataError("training needs tracked, labelled frames of two classes")
        self.class_prior_, self.n_features_in_ = counts / counts.sum(), sequences[0].shape[1]

        rng = np.random.default_rng(self.seed)
        samples = [rng.permutation(starts[labels == c])[: self._sample()] for c in self.classes_]
        windows = series.windows(self.window, np.concatenate(samples))
        self._train(windows, np.repeat(np.arange(len(samples)), list(map(len, samples))))
        return self

    def predict_proba(self, X: Any) -> list[Floats]:
        """A (frames, classes) array a sequence. Every class has had the same weight in training."""
        check_is_fitted(self)
        series = Series(self._sequences(X, self.n_features_in_), self.order, self.centring)
        starts = series.around(self.window)
        chances = np.empty((len(starts), len(self.classes_)))
        for block in blocks(len(starts), self.window * self.order * self.n_features_in_):
            windows = series.windows(self.window, starts[block])
            found = self._chances(windows)
            chances[block] = np.where(windows.seen[:, None], found, self.class_prior_)
        return np.split(chances, series.bounds[1:-1])

    def predict(self, X: Any) -> list[np.ndarray]:
        return [self.classes_[frames.argmax(axis=1)] for frames in self.predict_proba(X)]

    def _sample(self) -> int:
        """How many windows of each class training takes."""
        raise NotImplementedError

    def _train(self, windows: Stack, labels: Ints) -> None:
        raise NotImplementedError

    def _chances(self, windows: Stack) -> Floats:
        raise NotImplementedError


class NearestDetector(_Detector):
    """The class of the nearest of `medoids` windows a class.

    `y` holds a (frames,) array of labels a sequence, with -1 for unlabelled.
    window: frames around each frame.
    order: block rows of each Hankel matrix.
    centring: what is taken as the face at rest, as in `hankel_matrix`.
    seed: fixes the choice of windows.
    """

    def __init__(
        self,
        medoids: int = 300,
        window: int = 10,
        order: int = 2,
        centring: Centring = "running",
        seed: int = 0,
    ) -> None:
        self.medoids = medoids
        self.window = window
        self.order = order
        self.centring = centring
        self.seed = seed

    def _sample(self) -> int:
        return sample_size(self.medoids)

    def _train(self, windows: Stack, labels: Ints) -> None:
        members = [np.flatnonzero(labels == label) for label in range(len(self.classes_))]
        chosen = [own[medoids(windows[own], self.medoids, self.seed)] for own in members]
        self.medoids_ = windows[np.concatenate(chosen)]
        self.class_bounds_ = bounds_of(list(map(len, chosen)))

    def _chances(self, windows: Stack) -> Floats:
        tables = (
            dissimilarities(windows[block], self.medoids_)
            for block in blocks(len(windows), len(self.medoids_))
        )
        nearest = [np.minimum.reduceat(table, self.class_bounds_[:-1], axis=1) for table in tables]
        return closeness(np.vstack(nearest))


class CodebookDetector(_Detector):
    """A linear SVM on each window's dissimilarities from `codebook` medoids.

    `y` holds a (frames,) array of labels a sequence, with -1 for unlabelled.
    window: frames around each frame.
    order: block rows of each Hankel matrix.
    centring: what is taken as the face at rest, as in `hankel_matrix`.
    seed: fixes the choice of windows.
    """

    def __init__(
        self,
        codebook: int = 50,
        window: int = 10,
        order: int = 2,
        centring: Centring = "running",
        seed: int = 0,
    ) -> None:
        self.codebook = codebook
        self.window = window
        self.order = order
        self.centring = centring
        self.seed = seed

    def _sample(self) -> int:
        return SVM_WINDOWS

    def _train(self, windows: Stack, labels: Ints) -> None:
        self.codebook_ = HankelCodebook(self.codebook, self.seed).fit(windows)
        self.margins_ = Margins.fitted(self.codebook_.transform(windows), labels)

    def _chances(self, windows: Stack) -> Floats:
        return self.margins_.chances(self.codebook_.transform(windows))
