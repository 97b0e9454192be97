"""The two dynamic Bayesian networks of Popa et al., as classifiers of sequences."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from facepgm.architectures.motion import (
    ABSENT_PRESENT,
    VARIANCE_FLOOR,
    causal_dbn,
    gmm_hmm,
    state_dbn,
)
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.calibration import relative_scores
from facepgm.classifiers.feeding import (
    declared,
    fit_network,
    labelled,
    packed,
    train_each_class,
    with_frame_labels,
)
from facepgm.classifiers.generative import GenerativeClassifier
from facepgm.classifiers.networks import NetworkClassifier, class_variable
from facepgm.classifiers.sequences import Sequences
from facepgm.distributions.table import Table
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.inference.batch import UNOBSERVED, Batch
from facepgm.inference.model import Model
from facepgm.learning.em import train


def column_groups(regions: Sequence[str] | None, dimension: int) -> dict[str, int]:
    """Each region's share of the columns: a pair, or for the last an odd one that is left."""
    sizes = [2] * (dimension // 2) + [1] * (dimension % 2)
    names = [str(number + 1) for number in range(len(sizes))] if regions is None else regions
    if len(set(names)) != len(sizes):
        raise ModelError(f"{dimension} values a frame need {len(sizes)} names of regions")
    return dict(zip(names, sizes, strict=True))


def _state_names(classes: np.ndarray, class_names: Sequence[str] | None) -> Sequence[str]:
    if class_names is not None:
        return [class_names[index] for index in classes]
    return ABSENT_PRESENT if classes.tolist() == [0, 1] else [str(name) for name in classes]


class StateDBNClassifier(NetworkClassifier):
    """AU → S → M → V, trained on one label a sequence.

    With one mixture node it learns what `HMMClassifier` learns from the same start.

    per_region: give each pair of columns its own mixture node.
    regions: a name for each successive (Vx, Vy) pair of columns.
    label: the name of the class variable.
    class_names: names for labels that are indices, for drawings.
    The other parameters are those of `HMMClassifier`.
    """

    def __init__(
        self,
        states: int = 3,
        mixtures: int = 4,
        *,
        per_region: bool = False,
        regions: Sequence[str] | None = None,
        topology: str = "left-to-right",
        covariance: Literal["diagonal", "full"] = "diagonal",
        variance_floor: float = VARIANCE_FLOOR,
        init: Literal["flat", "random", "segmental"] = "flat",
        iterations: int = 5,
        scoring: Literal["forward", "viterbi"] = "forward",
        calibrate: bool = True,
        seed: int = 0,
        label: str = "AU",
        class_names: Sequence[str] | None = None,
    ) -> None:
        self.states = states
        self.mixtures = mixtures
        self.per_region = per_region
        self.regions = regions
        self.topology = topology
        self.covariance = covariance
        self.variance_floor = variance_floor
        self.init = init
        self.iterations = iterations
        self.scoring = scoring
        self.calibrate = calibrate
        self.seed = seed
        self.label = label
        self.class_names = class_names

    def _network(self) -> tuple[Network, Ints]:
        names = _state_names(self.classes_, self.class_names)
        network = declared(state_dbn, classes=names, label=self.label, **self._shape())
        return network, np.arange(len(self.classes_))

    def _start(self, network: Network, sequences: Sequences, labels: Ints) -> Network | Model:
        """Drawn values are those of each class's HMM, so that chance favours neither graph."""
        if self.init == "flat":
            return network
        hmm = declared(gmm_hmm, **self._shape())
        hmms = [hmm] * len(self.classes_)
        drawn = train_each_class(
            hmms, sequences, labels, train, init=self.init, iterations=0, seed=self.seed
        )
        values = {v.name: _stacked([fit.model[v.name] for fit in drawn]) for v in hmm.variables}
        return Model(network, values | {self.label: Table(self.class_prior_)})

    def _shape(self) -> dict[str, Any]:
        dimension = self.n_features_in_
        regions = column_groups(self.regions, dimension) if self.per_region else dimension
        names = ("states", "mixtures", "topology", "covariance", "variance_floor")
        return {"regions": regions} | {name: getattr(self, name) for name in names}


def _stacked(parts: list[Any]) -> Any:
    """Tables or Gaussians as one, with a new first axis."""
    given = [name for name, values in vars(parts[0]).items() if values is not None]
    return type(parts[0])(**{name: [getattr(part, name) for part in parts] for name in given})


class CausalDBNClassifier(GenerativeClassifier):
    """AU(t−1) → AU → Mᵢ → Vᵢ. A sequence's class is that of its last frame.

    mixtures: Gaussians for each region and class.
    neutral: give the class variable a further state, for frames that show no class.
    regions: a name for each successive (Vx, Vy) pair of columns.
    label: the name of the class variable.
    class_names: names for labels that are indices, for drawings.
    The other parameters are those of `HMMClassifier`.
    """

    def __init__(
        self,
        mixtures: int = 4,
        *,
        neutral: bool = False,
        regions: Sequence[str] | None = None,
        covariance: Literal["diagonal", "full"] = "diagonal",
        variance_floor: float = VARIANCE_FLOOR,
        init: Literal["flat", "random", "segmental"] = "flat",
        iterations: int = 5,
        scoring: Literal["forward", "viterbi"] = "forward",
        calibrate: bool = True,
        seed: int = 0,
        label: str = "AU",
        class_names: Sequence[str] | None = None,
    ) -> None:
        self.mixtures = mixtures
        self.neutral = neutral
        self.regions = regions
        self.covariance = covariance
        self.variance_floor = variance_floor
        self.init = init
        self.iterations = iterations
        self.scoring = scoring
        self.calibrate = calibrate
        self.seed = seed
        self.label = label
        self.class_names = class_names

    def fit(self, X: Any, y: ArrayLike, frame_labels: Sequence[Ints] | None = None) -> Self:
        """Without `frame_labels`, only each sequence's last frame is labelled.

        A frame label is an index into `classes_`, one more for neutral, or -1 for unlabelled.
        """
        sequences, labels = self._begin(X, y)
        network = declared(
            causal_dbn,
            regions=column_groups(self.regions, self.n_features_in_),
            classes=[*_state_names(self.classes_, self.class_names), *["(neutral)"] * self.neutral],
            mixtures=self.mixtures,
            label=self.label,
            covariance=self.covariance,
            variance_floor=self.variance_floor,
        )
        batch = packed(network, sequences)
        if frame_labels is None:
            clips = self._ending_in(batch, labels)
        else:
            variable = class_variable(network, self.label, static=False)
            clips = with_frame_labels(batch, variable, sequences, frame_labels)
        self.model_, self.histories_ = fit_network(
            network, clips, self.init, self.iterations, self.seed
        )
        return self._finish(sequences, labels)

    def _log_likelihoods(self, sequences: Sequences) -> Floats:
        """Up to a constant for each sequence; so that Bayes' rule gives P(AU at the last frame)."""
        batch, classes = packed(self.model_.network, sequences), len(self.classes_)
        if self.scoring == "forward":
            filtered = self.model_.filter(batch)
            with np.errstate(divide="ignore"):
                joint = np.log([posterior[self.label][-1, :classes] for posterior in filtered])
        else:
            clips = (self._ending_in(batch, label) for label in range(classes))
            joint = np.column_stack([self.model_.log_likelihood(c, self.scoring) for c in clips])
        return np.asarray(joint - np.log(self.class_prior_))

    def _shortfalls(self, scores: Floats, frames: Ints) -> Floats:
        # The odds of the last frame's state do not grow with the sequence's length.
        return relative_scores(scores)

    def _ending_in(self, batch: Batch, labels: Ints | int) -> Any:
        """With only each sequence's last frame labelled."""
        states = np.full(batch.bounds[-1], UNOBSERVED)
        states[batch.bounds[1:] - 1] = labels
        return labelled(batch, self.label, states)
