"""Classifiers that give all labels of a sequence at once: their base, and learned relations."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from facepgm.architectures.units import related_units
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.folds import inner_folds
from facepgm.classifiers.sequences import NamedColumns, centre_and_scale, counting_among
from facepgm.compute.threads import one_blas_thread
from facepgm.errors import DataError, check_positive
from facepgm.graph.variables import Continuous
from facepgm.inference.batch import pack
from facepgm.inference.engine import Engine
from facepgm.inference.model import Model
from facepgm.inference.parameters import Parameters
from facepgm.learning.em import train
from facepgm.learning.relations import learn_relations

Evidence = list[dict[str, Any]]

# How many frames a clip counts as during training.
TRAINING_WEIGHT = 0.5
# With fewer clips, held-out ones say too little about the weight.
_ENOUGH_CLIPS = 30
# More would take time, and hardly move one number.
_MOST_HELD_OUT = 300
_CLIPS_AT_ONCE = 64
# Added to held-out probabilities, so that a few wrong labels do not decide the weight.
_DOUBT = 0.01


class JointClassifier(NamedColumns, ClassifierMixin, BaseEstimator):
    """Base of the classifiers whose network has a static variable for each of `labels`.

    `labels` maps names to states, and `y` is (sequences, labels) of state indices, -1 for unknown.
    Frames of one clip are far from independent, so a clip's evidence counts as `weight` frames.
    With `weight=None` it is the weight under which held-out training subjects' labels are
    likeliest. A subclass supplies `_columns` and `_trained`.
    """

    labels: Mapping[str, Sequence[str]]
    weight: float | None
    standardise: bool
    seed: int

    def fit(self, X: Any, y: ArrayLike, subjects: Sequence[str] | None = None) -> Self:
        sequences = self._training_sequences(X)
        codes = self._checked(y, len(sequences))
        self._measure(sequences)
        evidence = self.evidence(sequences)
        self.classes_ = [np.arange(len(states)) for states in self.labels.values()]
        model, history = self._trained(evidence, codes)
        self.weight_ = self.weight or self._best_weight(evidence, codes, subjects)
        self.model_, self.histories_ = (
            weighted(model, self.weight_ / self.frames_),
            {"all": history},
        )
        return self

    def evidence(self, X: Any) -> Evidence:
        """The sequences as `model_` takes them."""
        columns = self._columns()
        return [
            {name: ((values - self.centre_) / self.scale_)[:, own] for name, own in columns.items()}
            for values in self._sequences(X, self.n_features_in_)
        ]

    def predict_proba(self, X: Any) -> list[Floats]:
        """For each label, (sequences, states)."""
        check_is_fitted(self)
        return posteriors(self.model_, self.evidence(X), self.labels)

    def predict(self, X: Any) -> Ints:
        return np.column_stack([chances.argmax(axis=1) for chances in self.predict_proba(X)])

    def _columns(self) -> Mapping[str, Sequence[int]]:
        """The columns that each continuous variable takes."""
        raise NotImplementedError

    def _trained(
        self, evidence: Evidence, codes: Ints, trial: bool = False
    ) -> tuple[Model, Floats]:
        """A model whose streams have the weight `_frame_weight`, and its history.

        A `trial` serves only to choose the weight.
        """
        raise NotImplementedError

    @property
    def _frame_weight(self) -> float:
        return TRAINING_WEIGHT / self.frames_

    def _labelled(self, evidence: Evidence, codes: Ints) -> Evidence:
        labels = self.labels.items()
        return [
            clip
            | {name: states[i] for (name, states), i in zip(labels, row, strict=True) if i >= 0}
            for clip, row in zip(evidence, codes.tolist(), strict=True)
        ]

    def _checked(self, y: ArrayLike, count: int) -> Ints:
        if self.weight is not None:
            check_positive("weight", self.weight)
        codes, wanted = np.asarray(y), (count, len(self.labels))
        if codes.shape != wanted:
            raise DataError(f"y has shape {codes.shape}, not (sequences, labels) = {wanted}")
        for (name, states), column in zip(self.labels.items(), codes.T, strict=True):
            if not np.isin(column, range(-1, len(states))).all():
                raise DataError(f"{name!r} must be whole numbers from -1 to {len(states) - 1}")
        return codes.astype(np.intp)

    def _measure(self, sequences: list[Floats]) -> None:
        frames = np.concatenate(sequences)
        self.n_features_in_, self.frames_ = frames.shape[1], len(frames) / len(sequences)
        self.centre_, spread = centre_and_scale(frames, unit=0 if self.standardise else 1)
        varies = np.isfinite(spread)
        if not varies.any():
            raise DataError("no feature varies among the training sequences")
        self.scale_ = spread if self.standardise else np.where(varies, 1.0, np.inf)
        self.variances_ = (np.where(varies, spread, 0.0) / self.scale_) ** 2

    def _under_weights(self, model: Model, evidence: Evidence) -> Callable[[float], list[Floats]]:
        """Each label's (sequences, states) posterior, as a function of a factor on the weight."""
        return lambda factor: posteriors(
            weighted(model, self._frame_weight * factor), evidence, self.labels
        )

    def _best_weight(
        self, evidence: Evidence, codes: Ints, subjects: Sequence[str] | None
    ) -> float:
        if len(evidence) < _ENOUGH_CLIPS:
            return TRAINING_WEIGHT
        trials, wanted, rng = [], _MOST_HELD_OUT, np.random.default_rng(self.seed)
        for kept, fold in inner_folds(subjects, len(evidence), seed=self.seed):
            if not wanted:
                break
            test = rng.permutation(fold)[:wanted]
            wanted -= len(test)
            model = self._trained([evidence[i] for i in kept], codes[kept], trial=True)[0]
            trials.append((self._under_weights(model, [evidence[i] for i in test]), codes[test].T))

        def loss(power: float) -> float:
            return -math.fsum(
                np.log(chances[truth >= 0, truth[truth >= 0]] + _DOUBT).sum()
                for answers, truths in trials
                for chances, truth in zip(answers(2**power), truths, strict=True)
            )

        best = minimize_scalar(loss, bounds=(-3, 3), options={"xatol": 0.3})
        return float(TRAINING_WEIGHT * 2**best.x)


def posteriors(model: Model, evidence: Evidence, names: Collection[str]) -> list[Floats]:
    """(sequences, states) for each of these static variables."""
    parameters, found = Parameters.of(model.cells, model.parameters), []
    for first in range(0, len(evidence), _CLIPS_AT_ONCE):
        with counting_among(range(first, len(evidence))), one_blas_thread():
            batch = pack(model.network, evidence[first : first + _CLIPS_AT_ONCE])
            found.append(Engine(model.cells, batch, marginals=True).static_marginals(parameters))
    return [np.concatenate([each[name] for each in found]) for name in names]


def weighted(model: Model, weight: float) -> Model:
    """The same model with this weight on every continuous variable."""
    streams = (each for each in model.network.variables if isinstance(each, Continuous))
    changed = (replace(each, weight=weight) for each in streams)
    return Model(model.network.with_variables(*changed), model.parameters)


class RelationsClassifier(JointClassifier):
    """Trains `related_units`, on the `relations_` that it learns from the training labels.

    columns:      those that each label's evidence takes; by default all
    most_parents: of a label in the graph; 0 treats the labels as independent
    """

    def __init__(
        self,
        labels: Mapping[str, Sequence[str]],
        *,
        columns: Mapping[str, Sequence[int]] | None = None,
        most_parents: int = 2,
        weight: float | None = None,
        iterations: int = 3,
        standardise: bool = False,
        seed: int = 0,
    ) -> None:
        self.labels = labels
        self.columns = columns
        self.most_parents = most_parents
        self.weight = weight
        self.iterations = iterations
        self.standardise = standardise
        self.seed = seed

    def fit(self, X: Any, y: ArrayLike, subjects: Sequence[str] | None = None) -> Self:
        self.relations_ = []
        if self.most_parents:
            codes = self._checked(y, len(X))
            self.relations_ = learn_relations(list(self.labels), codes, self.most_parents)
        return super().fit(X, y, subjects)

    def _columns(self) -> Mapping[str, Sequence[int]]:
        every = range(self.n_features_in_)
        return {f"V {name}": (self.columns or {}).get(name) or every for name in self.labels}

    def _trained(
        self, evidence: Evidence, codes: Ints, trial: bool = False
    ) -> tuple[Model, Floats]:
        network = related_units(
            self.labels,
            self.relations_,
            dict(zip(self.labels, map(len, self._columns().values()), strict=True)),
            covariance="full",
            tied=True,
            shrinkage=0.01,
            shrink_towards="spherical",
            weight=self._frame_weight,
        )
        clips = self._labelled(evidence, codes)
        fit = train(network, clips, iterations=self.iterations, tolerance=0, seed=self.seed)
        return fit.model, fit.history
