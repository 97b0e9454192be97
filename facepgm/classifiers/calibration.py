"""Turning class scores into probabilities."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator

from facepgm.arrays import Floats, Ints

_RIDGE = 1e-6
_NEWTON_STEPS = 100
# For a model no better than chance: its answers keep their order, and claim next to nothing.
LEAST_SLOPE = 1e-3
_MOST_SLOPE = 10.0
_SHARING_ROUNDS = 8


class Calibration(BaseEstimator):
    """P(class) = softmax(slope × score + an offset a class), by Platt's method.

    Scores are (clips, classes) with a column for each class of `y` in sorted order, and only their
    differences matter. The slope is never negative, so the order of the scores is kept.
    """

    def fit(self, scores: ArrayLike, y: ArrayLike) -> Self:
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        relative, self.lowest_ = _bounded(scores)
        spread = float(np.sqrt(np.mean(relative**2))) or 1.0

        weights = _newton(relative / spread, _softened(labels, counts))
        if weights[0] < 0:
            weights = np.append(0.0, np.log(counts))
        self.slope_, self.offsets_ = float(weights[0] / spread), weights[1:]
        return self

    def predict_proba(self, scores: ArrayLike) -> Floats:
        relative = relative_scores(scores)
        relative[np.isneginf(relative)] = self.lowest_
        return np.asarray(softmax(self.slope_ * relative + self.offsets_, axis=1))


def tempering(chances: Floats, truth: Ints) -> Calibration:
    """A calibration that makes (rows, classes) probabilities surer or less sure, by a slope alone.

    No answer changes, so a rare class is found as often as before.
    """
    calibration = Calibration()
    calibration.classes_, counts = np.unique(truth, return_counts=True)
    relative, calibration.lowest_ = _bounded(logs_of(chances))
    wanted = _softened(truth, counts)
    best = minimize_scalar(
        lambda power: -np.sum(wanted * log_softmax(np.exp(power) * relative, axis=1)),
        bounds=np.log([LEAST_SLOPE, _MOST_SLOPE]),
    )
    calibration.slope_, calibration.offsets_ = float(np.exp(best.x)), np.zeros(len(counts))
    return calibration


def keeping_shares(chances: Floats, truth: Ints) -> Calibration:
    """Platt's slope, with offsets under which each class is answered as often as it is true.

    Platt's own offsets would never answer a class that is rare and hard to see.
    """
    calibration = Calibration().fit(logs_of(chances), truth)
    calibration.slope_ = max(calibration.slope_, LEAST_SLOPE)
    scores = calibration.slope_ * _bounded(logs_of(chances))[0]
    offsets, counts = calibration.offsets_, np.bincount(truth)
    for _ in range(_SHARING_ROUNDS if len(counts) > 2 else 1):
        for index in range(1, len(counts)):
            leads = scores[:, index] - np.delete(scores + offsets, index, axis=1).max(axis=1)
            levels, ties = np.unique(leads, return_counts=True)
            # Cuts lie between distinct leads, so that rounding never decides an answer.
            cuts = np.r_[levels[0] - 1, (levels[1:] + levels[:-1]) / 2, levels[-1] + 1]
            above = len(leads) - np.r_[0, ties.cumsum()]
            offsets[index] = -cuts[abs(above - counts[index]).argmin()]
    return calibration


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


def _bounded(scores: ArrayLike) -> tuple[Floats, float]:
    """Relative scores, in which a class that is ruled out is a little below the worst; and that."""
    relative = relative_scores(scores)
    lowest = float(relative[np.isfinite(relative)].min(initial=0.0)) - 1.0
    return np.maximum(relative, lowest), lowest


def _softened(labels: Ints, counts: Ints) -> Floats:
    """One imagined miss a class keeps the slope finite when the scores separate the classes."""
    doubt = 1 / (counts[labels, None] + 2)
    own = labels[:, None] == np.arange(len(counts))
    return np.where(own, 1 - doubt, doubt / max(len(counts) - 1, 1))


def _newton(scores: Floats, truth: Floats) -> Floats:
    """The slope and then the offsets for (rows, classes) scores, by damped Newton steps."""
    # NumPy sums over a few long rows many times faster than along many short ones.
    scores, truth = np.ascontiguousarray(scores.T), np.ascontiguousarray(truth.T)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = weights[0] * scores + weights[1:, None]
        logs -= logs.max(axis=0)
        logs -= np.log(np.exp(logs).sum(axis=0))
        return float(_RIDGE / 2 * weights @ weights - np.vdot(truth, logs)), logs

    weights = np.zeros(1 + len(scores))
    current, logs = loss(weights)
    for _ in range(_NEWTON_STEPS):
        excess = (chances := np.exp(logs)) - truth
        gradient = np.append(np.vdot(excess, scores), excess.sum(axis=1)) + _RIDGE * weights
        centred = scores - (chances * scores).sum(axis=0)
        pulls = chances * centred
        curvature = np.diag(np.append(np.vdot(pulls, centred), chances.sum(axis=1)) + _RIDGE)
        curvature[0, 1:] = curvature[1:, 0] = pulls.sum(axis=1)
        curvature[1:, 1:] -= chances @ chances.T
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < 1e-9:
            return np.asarray(weights - step)
        while (trial := loss(weights - step))[0] > current:
            step /= 2
        weights, (current, logs) = weights - step, trial
    return weights
