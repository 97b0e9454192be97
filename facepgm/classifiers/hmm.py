"""One GMM-HMM for each class: of a given size, growing, or chosen inside the training data."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from facepgm.architectures.motion import VARIANCE_FLOOR, gmm_hmm
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.feeding import declared, packed, train_each_class
from facepgm.classifiers.folds import inner_folds
from facepgm.classifiers.generative import GenerativeClassifier
from facepgm.classifiers.sequences import NamedColumns, Sequences, class_indices, counting_among
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.inference.model import Model
from facepgm.learning.em import Fit, train
from facepgm.learning.splitting import split_mixtures


class HMMClassifier(GenerativeClassifier):
    """A GMM-HMM for each class of (frames, dimension) sequences.

    Variance floors and a flat start come from all training sequences, so every class begins from
    the same values. After fitting, `models_` has a `Model` for each of `classes_`.

    states, mixtures: hidden states, and Gaussians in each.
    topology: "left-to-right" or "ergodic".
    covariance: "diagonal" or "full".
    variance_floor: the least variance, as a share of the training data's.
    init: "flat", "random" or "segmental", as in `train`.
    iterations: EM steps at each mixture size.
    scoring: "forward" sums over all paths, and "viterbi" takes the best.
    calibrate: fit probabilities to the training sequences, in place of Bayes' rule.
    seed: fixes every random choice.
    """

    models_: list[Model]
    histories_: dict[str, Floats]

    def __init__(
        self,
        states: int = 3,
        mixtures: int = 4,
        *,
        topology: str = "left-to-right",
        covariance: Literal["diagonal", "full"] = "diagonal",
        variance_floor: float = VARIANCE_FLOOR,
        init: Literal["flat", "random", "segmental"] = "flat",
        iterations: int = 5,
        scoring: Literal["forward", "viterbi"] = "forward",
        calibrate: bool = True,
        seed: int = 0,
    ) -> None:
        self.states = states
        self.mixtures = mixtures
        self.topology = topology
        self.covariance = covariance
        self.variance_floor = variance_floor
        self.init = init
        self.iterations = iterations
        self.scoring = scoring
        self.calibrate = calibrate
        self.seed = seed

    @property
    def model_(self) -> Model:
        """The last class's model: for an action unit, that of its presence."""
        return self.models_[-1]

    def stages(self, X: Any, y: ArrayLike, sizes: Sequence[int]) -> list[Self]:
        """A fitted copy at each of the rising mixture `sizes`, all from one run of splitting."""
        if not len(sizes) or np.any(np.diff(sizes, prepend=0) < 1):
            raise ModelError(f"mixture sizes must rise from 1 or more, not {list(sizes)}")
        growing: Self = clone(self)
        data = growing._begin(X, y)
        return [
            copy(growing).set_params(mixtures=size)._finish(*data)
            for size in growing._grow(*data, sizes)
        ]

    def _train(self, sequences: Sequences, labels: Ints) -> None:
        self._run([self._network(self.mixtures)] * len(self.classes_), sequences, labels)

    def _grow(self, sequences: Sequences, labels: Ints, sizes: Sequence[int]) -> Iterator[int]:
        """Train at each of `sizes` in turn, at most doubling the mixtures between two rounds."""
        size = 1
        self._run([self._network(size)] * len(self.classes_), sequences, labels)
        for wanted in sizes:
            while size < wanted:
                size = min(2 * size, wanted)
                earlier = self.histories_
                self._run([split_mixtures(m, size) for m in self.models_], sequences, labels)
                self.histories_ = {k: np.append(earlier[k], v) for k, v in self.histories_.items()}
            yield size

    def _run(self, starts: Sequence[Network | Model], sequences: Sequences, labels: Ints) -> None:
        fits = train_each_class(starts, sequences, labels, self._em)
        self.models_ = [fit.model for fit in fits]
        self.histories_ = {
            str(name): np.asarray(fit.history)
            for name, fit in zip(self.classes_, fits, strict=True)
        }

    def _em(self, start: Network | Model, own: Any, moments_from: Any) -> Fit:
        options: dict[str, Any] = {"init": self.init} if isinstance(start, Network) else {}
        options |= {"iterations": self.iterations, "tolerance": 0, "seed": self.seed}
        return train(start, own, moments_from=moments_from, **options)

    def _network(self, mixtures: int) -> Network:
        names = ("states", "topology", "covariance", "variance_floor")
        options = {name: getattr(self, name) for name in names}
        return declared(gmm_hmm, regions=self.n_features_in_, mixtures=mixtures, **options)

    def _log_likelihoods(self, sequences: Sequences) -> Floats:
        clips = packed(self.model_.network, sequences)
        return np.column_stack(
            [model.log_likelihood(clips, scoring=self.scoring) for model in self.models_]
        )


class PomegranateHMMClassifier(HMMClassifier):
    """The same models from the same starting values, with EM's steps taken by pomegranate."""

    @classmethod
    def warm_up(cls) -> None:
        cls(2, 2, iterations=1).fit([[0.0, 1, 2, 4], [2.0, 0, 1, 3]], [0, 1])

    def _train(self, sequences: Sequences, labels: Ints) -> None:
        if self.init == "flat":
            next(self._grow(sequences, labels, [self.mixtures]))
        else:
            super()._train(sequences, labels)

    def _em(self, start: Network | Model, own: Any, moments_from: Any) -> Fit:
        from facepgm.interop import pomegranate_training

        if isinstance(start, Network):
            options: dict[str, Any] = {"init": self.init, "iterations": 0, "seed": self.seed}
            start = train(start, own, moments_from=moments_from, **options).model
        return pomegranate_training.train(
            start, own, iterations=self.iterations, moments_from=moments_from
        )


class GrowingHMMClassifier(ClassifierMixin, BaseEstimator):
    """`hmm` at each of the rising mixture `sizes`, all from one run of splitting and training.

    `stages_` holds a fitted `HMMClassifier` for each size; the last one predicts.
    """

    def __init__(self, hmm: HMMClassifier, sizes: Sequence[int] = (1, 2, 4, 8, 16)) -> None:
        self.hmm = hmm
        self.sizes = sizes

    def fit(self, X: Any, y: ArrayLike) -> Self:
        self.stages_ = self.hmm.stages(X, y, self.sizes)
        self.classes_ = self.stages_[-1].classes_
        return self

    def staged_predict_proba(self, X: Any) -> list[Floats]:
        check_is_fitted(self)
        return [stage.predict_proba(X) for stage in self.stages_]

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(self.stages_[-1].predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.asarray(self.stages_[-1].predict(X))


class NestedHMMClassifier(NamedColumns, ClassifierMixin, BaseEstimator):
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
        sequences = self._training_sequences(X)
        self.classes_, labels = class_indices(y, len(sequences))
        states, sizes = sorted(set(self.states)), sorted(set(self.mixtures))
        right, tested = np.zeros((len(states), len(sizes))), 0
        for kept, test in inner_folds(subjects, len(labels), self.folds, self.hmm.seed):
            if len(set(labels[kept])) < 2:
                continue
            tested += len(test)
            for row, count in enumerate(states):
                with counting_among(kept):
                    grown = self._grown(count, sizes, [sequences[i] for i in kept], labels[kept])
                with counting_among(test):
                    answers = [stage.predict([sequences[i] for i in test]) for stage in grown]
                right[row] += np.equal(answers, labels[test]).sum(axis=1)
        self.accuracies_ = right / max(tested, 1)
        row, column = divmod(int(right.argmax()), len(sizes))
        self.best_ = self._grown(states[row], sizes[: column + 1], sequences, y)[-1]
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.best_.predict_proba(self._sequences(X))

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.best_.predict(self._sequences(X))

    @property
    def model_(self) -> Model:
        return self.best_.model_

    @property
    def histories_(self) -> dict[str, Floats]:
        return self.best_.histories_

    def _grown(
        self, states: int, sizes: Sequence[int], sequences: list[Floats], y: ArrayLike
    ) -> list[HMMClassifier]:
        hmm: HMMClassifier = clone(self.hmm).set_params(states=states)
        return hmm.stages(sequences, y, sizes)
