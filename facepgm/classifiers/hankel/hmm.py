"""One Hankel HMM for each class."""

from typing import Literal, TypeAlias, get_args

import numpy as np
from scipy.special import softmax

from facepgm.architectures.hankel import hankel_hmm
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.hankel.base import DynamicsClassifier
from facepgm.classifiers.hankel.representations import HankelWindows
from facepgm.errors import check_choice
from facepgm.hankel import Stack
from facepgm.hankel.matrices import Centring
from facepgm.learning.em import train

Rates: TypeAlias = Literal["shared", "state"]


class HankelHMMClassifier(DynamicsClassifier):
    """The class whose HMM over sliding windows gives the highest likelihood.

    Each class's states are medoids of its own windows, and stay as they are; transitions and rates
    take `iterations` steps of EM. `rates` is one "shared" number, or one for each "state", which
    favours the classes whose windows lie close together. Once fitted, `model_` holds every HMM.

    states: exemplars a class.
    window: frames in each sliding window.
    order: block rows of each Hankel matrix.
    centring: what is taken as the face at rest, as in `hankel_matrix`.
    seed: fixes the choice of medoids.
    """

    def __init__(
        self,
        states: int = 10,
        window: int = 5,
        order: int = 2,
        centring: Centring = "clip",
        rates: Rates = "shared",
        iterations: int = 5,
        seed: int = 0,
    ) -> None:
        self.states = states
        self.window = window
        self.order = order
        self.centring = centring
        self.rates = rates
        self.iterations = iterations
        self.seed = seed

    def _order(self) -> int:
        return self.order

    def _train(self, sequences: list[Floats], labels: Ints) -> None:
        check_choice("rates", self.rates, get_args(Rates))
        names = list(map(str, self.classes_))
        order = np.argsort(labels, kind="stable")
        windows, counts, values = self._windows([sequences[index] for index in order])
        owners = np.repeat(labels[order], counts)
        by_class = {name: windows[owners == label] for label, name in enumerate(names)}
        network = hankel_hmm(by_class, self.states, self.rates == "shared", self.seed)
        clips = [
            {"Class": names[c], "H": own} for c, own in zip(labels[order], values, strict=True)
        ]
        fit = train(network, clips, iterations=self.iterations, tolerance=0)
        self.model_, self.histories_ = fit.model, {"all classes": fit.history}

    def _chances(self, sequences: list[Floats]) -> Floats:
        values = self._windows(sequences)[2]
        scores = [
            self.model_.log_likelihood([{"Class": str(name), "H": own} for own in values])
            for name in self.classes_
        ]
        # Windows overlap, so their evidence is averaged rather than summed.
        seen = [np.count_nonzero(~np.isnan(own[:, 0])) for own in values]
        return np.asarray(softmax(np.divide(scores, seen), axis=0).T)

    def _windows(self, sequences: list[Floats]) -> tuple[Stack, Ints, list[Floats]]:
        """All windows, each sequence's count, and its windows as the network reads them."""
        representation = HankelWindows(self.window, self.order, self.centring)
        windows, counts = representation.end_to_end(sequences)
        return windows, counts, np.split(windows.observations(), np.cumsum(counts)[:-1])
