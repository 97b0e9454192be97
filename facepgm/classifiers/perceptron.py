"""A small neural network for several yes-or-no questions at once, held as plain arrays."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Perceptron:
    """Layers of (inputs, outputs) `weights` and (outputs,) `biases`, rectified in between."""

    weights: Sequence[Floats]
    biases: Sequence[Floats]

    @classmethod
    def fit(cls, rows: Floats, labels: Floats, hidden: int, passes: int, seed: int) -> "Perceptron":
        """Learn (rows, questions) labels of 0 and 1, with one layer of `hidden` units."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        learner = MLPClassifier(
            (hidden,),
            alpha=0.01,
            batch_size=256,
            learning_rate_init=0.002,
            max_iter=passes,
            random_state=seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            learner.fit(rows.astype(np.float32), labels)
        return cls(learner.coefs_, learner.intercepts_)

    def __call__(self, rows: Floats) -> Floats:
        """(rows, questions) log-odds of yes; NaN for a row that holds one."""
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            rows = np.maximum(rows @ weights + biases, 0)
        return np.asarray(rows @ self.weights[-1] + self.biases[-1])
