"""One Hankel HMM for each class."""

import numpy as np
from scipy.special import softmax

from facepgm.architectures.hankel import hankel_hmm
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.hankel.base import DynamicsClassifier
from facepgm.classifiers.hankel.representations import HankelWindows
from facepgm.hankel import Stack
from facepgm.hankel.centring import Centring
from facepgm.inference.model import Model
from facepgm.learning.em import train


class HankelHMMClassifier(DynamicsClassifier):
    """The class whose HMM over sliding windows gives the highest likelihood.

    Each class's states are medoids of its own windows, and stay as they are; transitions and rates
    take `iterations` steps of EM. After fitting, `models_` has a `Model` for each of `classes_`.
    """

    def __init__(
        self,
        states: int = 10,
        window: int = 5,
        order: int = 2,
        centring: Centring = "clip",
        iterations: int = 5,
        seed: int = 0,
    ) -> None:
        self.states = states
        self.window = window
        self.order = order
        self.centring = centring
        self.iterations = iterations
        self.seed = seed

    @property
    def model_(self) -> Model:
        """The last class's model: for an action unit, that of its presence."""
        return self.models_[-1]

    def _order(self) -> int:
        return self.order

    def _train(self, sequences: list[Floats], labels: Ints) -> None:
        self.models_: list[Model] = []
        self.histories_ = {}
        for label, name in enumerate(self.classes_):
            windows, clips = self._windows([sequences[i] for i in np.flatnonzero(labels == label)])
            network = hankel_hmm(windows, self.states, self.seed)
            fit = train(network, clips, iterations=self.iterations, tolerance=0, seed=self.seed)
            self.models_.append(fit.model)
            self.histories_[str(name)] = fit.history

    def _chances(self, sequences: list[Floats]) -> Floats:
        clips = self._windows(sequences)[1]
        scores = np.column_stack([model.log_likelihood(clips) for model in self.models_])
        # Windows overlap, so their evidence is averaged rather than summed.
        seen = [[np.count_nonzero(~np.isnan(clip["H"][:, 0]))] for clip in clips]
        return np.asarray(softmax(scores / seen, axis=1))

    def _windows(self, sequences: list[Floats]) -> tuple[Stack, list[dict[str, Floats]]]:
        representation = HankelWindows(self.window, self.order, self.centring)
        windows, counts = representation.end_to_end(sequences)
        parts = np.split(windows.observations(), np.cumsum(counts)[:-1])
        return windows, [{"H": part} for part in parts]
