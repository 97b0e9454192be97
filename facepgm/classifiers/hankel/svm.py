"""A linear SVM on a codebook of Hankel matrices."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax
from sklearn.svm import LinearSVC

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.hankel.base import DynamicsClassifier
from facepgm.classifiers.hankel.representations import HankelCodebook, HankelMatrix
from facepgm.hankel.centring import Centring
from facepgm.hankel.dissimilarity import ROUNDING


@dataclass(frozen=True, eq=False)
class Margins:
    """One linear SVM a class against all others, in which every class weighs the same."""

    weights: Floats
    offsets: Floats

    @classmethod
    def fitted(cls, features: Floats, labels: Ints, penalty: float = 0.1) -> "Margins":
        """Codebook features differ little, so `penalty` (C) applies to them once standardised."""
        mean, spread = features.mean(axis=0), features.std(axis=0)
        spread[spread < ROUNDING] = np.inf
        svm = LinearSVC(C=penalty, class_weight="balanced", dual=False, tol=1e-3)
        svm.fit((features - mean) / spread, labels)
        weights = svm.coef_ / spread
        offsets = svm.intercept_ - weights @ mean
        if len(weights) == 1:
            return cls(np.vstack([-weights, weights]), np.append(-offsets, offsets))
        return cls(weights, offsets)

    def chances(self, features: Floats) -> Floats:
        """(rows, classes): the softmax of the margins."""
        return np.asarray(softmax(features @ self.weights.T + self.offsets, axis=1))


class CodebookClassifier(DynamicsClassifier):
    """The class with the widest margin, on a sequence's dissimilarities from `codebook` medoids."""

    def __init__(
        self, codebook: int = 50, order: int = 2, centring: Centring = "clip", seed: int = 0
    ) -> None:
        self.codebook = codebook
        self.order = order
        self.centring = centring
        self.seed = seed

    def _order(self) -> int:
        return self.order

    def _train(self, sequences: list[Floats], labels: Ints) -> None:
        matrices = HankelMatrix(self.order, self.centring).transform(sequences)
        self.codebook_ = HankelCodebook(self.codebook, self.seed).fit(matrices)
        self.margins_ = Margins.fitted(self.codebook_.transform(matrices), labels)

    def _chances(self, sequences: list[Floats]) -> Floats:
        matrices = HankelMatrix(self.order, self.centring).transform(sequences)
        return self.margins_.chances(self.codebook_.transform(matrices))
