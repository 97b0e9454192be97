"""Any network with a class variable, as a classifier of sequences or of their frames."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.feeding import fit_network, labelled, packed, shared_out, with_frame_labels
from facepgm.classifiers.generative import GenerativeClassifier
from facepgm.classifiers.sequences import NamedColumns, Sequences
from facepgm.errors import DataError, ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete
from facepgm.inference.model import Model
from facepgm.learning.discriminative import refine


def class_variable(network: Network, label: str, static: bool) -> Discrete:
    variable = network[label]
    if not isinstance(variable, Discrete) or variable.static != static:
        kind = "static, with one value a clip" if static else "per frame, not static"
        raise ModelError(f"the class variable {label!r} must be discrete and {kind}")
    return variable


def states_of(variable: Discrete, classes: np.ndarray) -> Ints:
    """The state that each class stands for: a whole number is an index, and text is a name."""
    names = list(variable.labels or ())
    for value in classes.tolist():
        if value not in names and value not in range(variable.size):
            raise DataError(f"the label {value!r} is not a state of {variable.name!r}")
    return np.array([names.index(v) if v in names else v for v in classes.tolist()], dtype=np.intp)


class NetworkClassifier(GenerativeClassifier):
    """Classifies sequences with `network`, whose static variable `label` is the class.

    Labels are that variable's state names or indices. The continuous variables take each
    sequence's columns in their order. After fitting, `model_` is the trained `Model`.

    init: "flat", "random" or "segmental", as in `train`.
    iterations: EM steps at each mixture size.
    scoring: "forward" sums over all paths, and "viterbi" takes the best.
    calibrate: fit probabilities to the training sequences, in place of Bayes' rule.
    refinements: discriminative steps of `refine` after EM.
    seed: fixes every random choice.
    """

    model_: Model
    refinements: int = 0

    def __init__(
        self,
        network: Network,
        label: str = "AU",
        *,
        init: Literal["flat", "random", "segmental"] = "flat",
        iterations: int = 5,
        scoring: Literal["forward", "viterbi"] = "forward",
        calibrate: bool = True,
        refinements: int = 0,
        seed: int = 0,
    ) -> None:
        self.network = network
        self.label = label
        self.init = init
        self.iterations = iterations
        self.scoring = scoring
        self.calibrate = calibrate
        self.refinements = refinements
        self.seed = seed

    def _network(self) -> tuple[Network, Ints]:
        """The network to train, and the state of its class variable for each of `classes_`."""
        variable = class_variable(self.network, self.label, static=True)
        return self.network, states_of(variable, self.classes_)

    def _start(self, network: Network, sequences: Sequences, labels: Ints) -> Network | Model:
        """The network, to be initialised by `init`, or a model with its starting values."""
        return network

    def _train(self, sequences: Sequences, labels: Ints) -> None:
        network, self.states_ = self._network()
        clips = labelled(packed(network, sequences), self.label, self.states_[labels])
        start = self._start(network, sequences, labels)
        self.model_, self.histories_ = fit_network(
            start, clips, self.init, self.iterations, self.seed
        )
        if self.refinements:
            # A clip counts once, however long it is.
            scale = 1 / float(sequences.lengths.mean())
            self.model_ = refine(
                self.model_, clips, self.label, iterations=self.refinements, scale=scale
            ).model

    def _log_likelihoods(self, sequences: Sequences) -> Floats:
        batch = packed(self.model_.network, sequences)
        each = (labelled(batch, self.label, np.full(len(batch), state)) for state in self.states_)
        joint = [self.model_.log_likelihood(clips, self.scoring) for clips in each]
        return np.asarray(np.column_stack(joint) - np.log(self.class_prior_))


class ChainClassifier(NamedColumns, ClassifierMixin, BaseEstimator):
    """Base of the classifiers of frames whose `model_` has the per-frame class variable `label`."""

    label: str
    model_: Model

    def evidence(self, X: Any) -> list[dict[str, Any]]:
        """Sequences as clips for `model_`."""
        raise NotImplementedError

    def predict(self, X: Any) -> list[Ints]:
        return [self.classes_[chances.argmax(axis=1)] for chances in self.predict_proba(X)]

    def filter(self, rows: Floats) -> Floats:
        """(frames, classes) for one (frames, dimension) sequence, from no later frame."""
        return np.asarray(self.model_.filter(self.evidence([rows])[0])[self.label])

    def online(self, lag: int) -> "_ChainFollower":
        """Takes one row at a time, and answers `lag` frames behind."""
        return _ChainFollower(self, lag)


class _ChainFollower:
    def __init__(self, classifier: ChainClassifier, lag: int) -> None:
        self._classifier, self._filter = classifier, classifier.model_.online(lag)

    def step(self, row: Floats) -> Floats | None:
        (clip,) = self._classifier.evidence([row])
        answer = self._filter.step({name: values[0] for name, values in clip.items()})
        return None if answer is None else answer[self._classifier.label]

    def finish(self) -> list[Floats]:
        return [answer[self._classifier.label] for answer in self._filter.finish()]


class FrameClassifier(ChainClassifier):
    """Labels every frame with `network`, whose per-frame variable `label` is the class.

    `y` holds a (frames,) array of state indices for each sequence, with -1 for unlabelled.
    Probabilities are smoothed: they use the whole sequence.

    init: "flat", "random" or "segmental", as in `train`.
    iterations: EM steps at each mixture size.
    seed: fixes every random choice.
    """

    def __init__(
        self,
        network: Network,
        label: str = "AU",
        *,
        init: Literal["flat", "random", "segmental"] = "flat",
        iterations: int = 5,
        seed: int = 0,
    ) -> None:
        self.network = network
        self.label = label
        self.init = init
        self.iterations = iterations
        self.seed = seed

    def fit(self, X: Any, y: Sequence[Ints]) -> Self:
        variable = class_variable(self.network, self.label, static=False)
        sequences = self._training_sequences(X)
        clips = with_frame_labels(packed(self.network, sequences), variable, sequences, y)
        self.classes_ = np.arange(variable.size)
        self.model_, self.histories_ = fit_network(
            self.network, clips, self.init, self.iterations, self.seed
        )
        return self

    def predict_proba(self, X: Any) -> list[Floats]:
        check_is_fitted(self)
        return [posterior[self.label] for posterior in self.model_.smooth(self.evidence(X))]

    def evidence(self, X: Any) -> list[dict[str, Any]]:
        return [shared_out(self.network, values) for values in self._sequences(X)]
