"""Each label's own evidence, combined through a learned graph of the labels."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from facepgm.architectures.units import related_units
from facepgm.arrays import Floats, Ints
from facepgm.classifiers.joint import Evidence, JointClassifier
from facepgm.inference.model import Model
from facepgm.learning.em import train
from facepgm.learning.relations import learn_relations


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

    def _trained(self, evidence: Evidence, codes: Ints) -> tuple[Model, Floats]:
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
