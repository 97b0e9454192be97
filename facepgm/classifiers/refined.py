"""A network classifier whose training ends with discriminative steps."""

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.networks import NetworkClassifier, as_data, as_evidence
from facepgm.graph.network import Network
from facepgm.learning.discriminative import refine


class RefinedClassifier(NetworkClassifier):
    """As `NetworkClassifier`, then `refinements` steps of `refine` in which a clip counts once."""

    def __init__(
        self,
        network: Network,
        label: str = "AU",
        *,
        iterations: int = 5,
        refinements: int = 5,
        seed: int = 0,
    ) -> None:
        super().__init__(network, label, iterations=iterations, seed=seed)
        self.refinements = refinements

    def _train(self, sequences: list[Floats], labels: Ints) -> None:
        super()._train(sequences, labels)
        if self.refinements:
            names = as_data(self.model_.network[self.label], self.states_[labels])
            evidence = zip(as_evidence(self.network, sequences), names, strict=True)
            clips = [clip | {self.label: name} for clip, name in evidence]
            scale = 1 / float(np.mean([len(each) for each in sequences]))
            fit = refine(self.model_, clips, self.label, iterations=self.refinements, scale=scale)
            self.model_ = fit.model
