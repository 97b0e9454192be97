"""SVMs: a linear one on a codebook, and one on the Hankel kernel.

The second joins the kernel with two things that it is blind to.
H·Hᵀ is the same for a motion and its opposite, and centring removes the shape. So the direction
from the first frame to the apex, and the shape at the apex, each add a linear kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.svm import SVC, LinearSVC

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.folds import inner_folds
from facepgm.classifiers.hankel.base import DynamicsClassifier
from facepgm.classifiers.hankel.representations import HankelCodebook, HankelMatrix
from facepgm.classifiers.sequences import centre_and_scale
from facepgm.errors import DataError, check_count
from facepgm.hankel import Stack, similarities
from facepgm.hankel.matrices import STILL, Centring

# The weights of dynamics, direction and shape, then the SVM's C. Of equal scores the first wins.
SETTINGS = tuple(product([(1.0, 1.0, 1.0), (2.0, 1.0, 1.0), (1.0, 1.0, 2.0)], [1.0, 10.0]))
# The three kernels of this many take 600 MB.
MOST_SEQUENCES = 5000


@dataclass(frozen=True, eq=False)
class Margins:
    """One linear SVM a class against all others, in which every class weighs the same."""

    weights: Floats
    offsets: Floats

    @classmethod
    def fitted(cls, features: Floats, labels: Ints, penalty: float = 0.1) -> "Margins":
        """Codebook features differ little, so `penalty` (C) applies to them once standardised."""
        mean, spread = centre_and_scale(features, unit=1)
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
    """The class with the widest margin, on a sequence's dissimilarities from `codebook` medoids.

    codebook: medoids.
    order: block rows of each Hankel matrix.
    centring: what is taken as the face at rest, as in `hankel_matrix`.
    seed: fixes the choice of medoids.
    """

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


class KernelClassifier(DynamicsClassifier):
    """SVMs for each pair of classes; a class scores its worst margin against any other.

    The kernels' weights and C are those of the best mean recall over `folds` folds of the training
    subjects. After fitting they are `weights_` and `penalty_`.

    order: block rows of each Hankel matrix.
    centring: what is taken as the face at rest, as in `hankel_matrix`.
    seed: fixes the inner folds.
    """

    def __init__(
        self, order: int = 2, centring: Centring = "clip", folds: int = 5, seed: int = 0
    ) -> None:
        self.order = order
        self.centring = centring
        self.folds = folds
        self.seed = seed

    def fit(self, X: Any, y: ArrayLike, subjects: Sequence[str | None] | None = None) -> Self:
        check_count("folds", self.folds, least=2)
        sequences, labels, usable = self._begin(X, y)
        if len(sequences) > MOST_SEQUENCES:
            raise DataError(
                f"the kernel SVM trains on at most {MOST_SEQUENCES:,} sequences, not "
                f"{len(sequences):,}; the codebook SVM takes any number"
            )
        apexes = _ends(sequences)[1]
        self.mean_shape_ = apexes.mean(axis=0)
        spread = float(np.sqrt(apexes.var(axis=0).sum()))
        self.shape_spread_ = spread if spread > STILL * np.abs(apexes).max() else np.inf
        kernels = self._kernels(sequences, sequences)

        owners = None if subjects is None else [subjects[index] for index in usable]
        splits = inner_folds(owners, len(labels), self.folds, self.seed)
        self.weights_, self.penalty_ = max(
            SETTINGS,
            key=lambda setting: _mean_recall(kernels @ setting[0], labels, splits, setting[1]),
        )
        svm = _svm(kernels @ self.weights_, labels, self.penalty_)
        self.sequences_ = [sequences[index].copy() for index in svm.support_]
        self.coefficients_, self.offsets_ = _duels(svm)
        return self

    def _order(self) -> int:
        return self.order

    def _chances(self, sequences: list[Floats]) -> Floats:
        kernel = self._kernels(sequences, self.sequences_) @ self.weights_
        margins = np.tensordot(kernel, self.coefficients_, 1) + self.offsets_
        return np.asarray(softmax(margins.min(axis=2), axis=1))

    def _kernels(self, first: list[Floats], second: list[Floats]) -> Floats:
        """(first, second, 3): likeness in dynamics, in direction and in shape."""
        own = self._described(first)
        other = own if second is first else self._described(second)
        linear = (mine @ theirs.T for mine, theirs in zip(own[1:], other[1:], strict=True))
        return np.dstack([similarities(own[0], other[0]), *linear])

    def _described(self, sequences: list[Floats]) -> tuple[Stack, Floats, Floats]:
        firsts, apexes = _ends(sequences)
        lengths = np.linalg.norm(apexes - firsts, axis=1, keepdims=True)
        moving = lengths > STILL * np.abs(apexes).max(axis=1, keepdims=True)
        return (
            HankelMatrix(self.order, self.centring).transform(sequences),
            (apexes - firsts) / np.where(moving, lengths, np.inf),
            (apexes - self.mean_shape_) / self.shape_spread_,
        )


def _ends(sequences: list[Floats]) -> tuple[Floats, Floats]:
    """Each sequence's first tracked frame, and its apex: the frame farthest from that one."""
    tracked = [frames[~np.isnan(frames).any(axis=1)] for frames in sequences]
    apexes = [frames[np.square(frames - frames[0]).sum(axis=1).argmax()] for frames in tracked]
    return np.array([frames[0] for frames in tracked]), np.array(apexes)


def _svm(kernel: Floats, labels: Ints, penalty: float) -> Any:
    return SVC(C=penalty, kernel="precomputed", class_weight="balanced").fit(kernel, labels)


def _mean_recall(
    kernel: Floats, labels: Ints, splits: list[tuple[Ints, Ints]], penalty: float
) -> float:
    right = np.zeros(len(labels))
    for train, test in splits:
        if len(np.unique(labels[train])) > 1:
            svm = _svm(kernel[np.ix_(train, train)], labels[train], penalty)
            right[test] = svm.predict(kernel[np.ix_(test, train)]) == labels[test]
    return float(np.mean(np.bincount(labels, right) / np.bincount(labels)))


def _duels(svm: Any) -> tuple[Floats, Floats]:
    """Plain arrays, (support vectors, classes, classes) and (classes, classes), that give each
    class's margin over each other one. Over itself, it is infinite.
    """
    count = len(svm.classes_)
    owner = np.repeat(np.arange(count), svm.n_support_)
    # scikit-learn turns the signs round when there are two classes.
    sign = -1 if count == 2 else 1
    coefficients, offsets = np.zeros((len(owner), count, count)), np.zeros((count, count))
    for pair, (first, second) in enumerate(zip(*np.triu_indices(count, 1), strict=True)):
        coefficients[owner == first, first, second] = svm.dual_coef_[second - 1, owner == first]
        coefficients[owner == second, first, second] = svm.dual_coef_[first, owner == second]
        offsets[first, second] = svm.intercept_[pair]
    offsets = sign * (offsets - offsets.T)
    np.fill_diagonal(offsets, np.inf)
    return sign * (coefficients - coefficients.transpose(0, 2, 1)), offsets
