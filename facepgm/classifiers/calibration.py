"""Turning class scores into probabilities."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator

from facepgm.arrays import Floats

_RIDGE = 1e-6
_NEWTON_STEPS = 100


class Calibration(BaseEstimator):
    """P(class) = softmax(slope × score + an offset a class), by Platt's method.

    Scores are (clips, classes) with a column for each class of `y` in sorted order, and only their
    differences matter. The slope is never negative, so the order of the scores is kept.
    """

    def fit(self, scores: ArrayLike, y: ArrayLike) -> Self:
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        classes = len(counts)
        relative = relative_scores(scores)
        finite = relative[np.isfinite(relative)]
        # A class that a clip rules out counts as a little worse than the worst score seen.
        self.lowest_ = float(finite.min(initial=0.0)) - 1.0
        relative = np.maximum(relative, self.lowest_)
        spread = float(np.sqrt(np.mean(relative**2))) or 1.0

        # One imagined miss a class keeps the slope finite when the scores separate the classes.
        doubt = 1 / (counts[labels, None] + 2)
        truth = np.where(np.eye(classes)[labels], 1 - doubt, doubt / max(classes - 1, 1))
        offsets = np.broadcast_to(np.eye(classes), (*relative.shape, classes))
        weights = _newton(np.dstack([relative / spread, offsets]), truth)
        if weights[0] < 0:
            weights = np.append(0.0, np.log(counts))
        self.slope_, self.offsets_ = float(weights[0] / spread), weights[1:]
        return self

    def predict_proba(self, scores: ArrayLike) -> Floats:
        relative = relative_scores(scores)
        relative[np.isneginf(relative)] = self.lowest_
        return np.asarray(softmax(self.slope_ * relative + self.offsets_, axis=1))


def calibrated(calibration: Calibration | None, chances: Floats) -> Floats:
    """(rows, classes) a model's own probabilities, corrected."""
    return chances if calibration is None else calibration.predict_proba(logs_of(chances))


def logs_of(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(chances)


def relative_scores(scores: ArrayLike) -> Floats:
    """Each score less its row's best; a row that rules out every class says nothing."""
    values = np.array(scores, dtype=float)
    values[np.isneginf(values).all(axis=1)] = 0.0
    return np.asarray(values - values.max(axis=1, keepdims=True))


def _newton(inputs: Floats, truth: Floats) -> Floats:
    """Weights of a softmax model with inputs (clips, classes, weights), by damped Newton steps."""

    def loss(weights: Floats) -> float:
        fit = np.sum(truth * log_softmax(inputs @ weights, axis=1))
        return float(_RIDGE / 2 * weights @ weights - fit)

    weights = np.zeros(inputs.shape[2])
    current = loss(weights)
    flat = inputs.reshape(-1, len(weights))
    for _ in range(_NEWTON_STEPS):
        chances = softmax(inputs @ weights, axis=1)
        gradient = (chances - truth).ravel() @ flat + _RIDGE * weights
        expected = np.einsum("nc,ncw->nw", chances, inputs)
        curvature = flat.T @ (chances.reshape(-1, 1) * flat) - expected.T @ expected
        step = np.linalg.solve(curvature + _RIDGE * np.eye(len(weights)), gradient)
        if gradient @ step < 1e-9:
            return np.asarray(weights - step)
        while (trial := loss(weights - step)) > current:
            step /= 2
        weights, current = weights - step, trial
    return weights
