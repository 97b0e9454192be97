"""Scores of pooled predictions, and of the same predictions with subjects resampled."""

from collections.abc import Sequence

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.folds import ENOUGH_SUBJECTS

RESAMPLES = 2000
LEVEL = 0.95


def subject_weights(subjects: int, seed: int) -> Floats:
    """(1 + resamples, subjects): how often each subject counts. Row 0 is the data as it is."""
    whole = np.ones((1, subjects))
    if subjects < ENOUGH_SUBJECTS:
        return whole
    draws = np.random.default_rng(seed).multinomial(subjects, whole[0] / subjects, RESAMPLES)
    return np.vstack([whole, draws])


def class_metrics(
    truth: Ints, predicted: Ints, owner: Ints, weights: Floats, classes: int, binary: bool
) -> dict[str, Floats]:
    """Accuracy, balanced accuracy and F1 for each row of `weights`; NaN where undefined.

    `owner` is each prediction's subject. F1 is that of class 1 if `binary`, else the classes' mean.
    """

    def weighted_count(labels: Ints, counted: Floats | None = None) -> Floats:
        cells = np.bincount(owner * classes + labels, counted, weights.shape[1] * classes)
        return np.asarray(weights @ cells.reshape(-1, classes))

    actual, called = weighted_count(truth), weighted_count(predicted)
    right = weighted_count(truth, (truth == predicted).astype(float))
    recall, f1 = _ratio(right, actual), _ratio(2 * right, actual + called)
    return {
        "accuracy": _ratio(right.sum(axis=1), actual.sum(axis=1)),
        "balanced_accuracy": np.where((actual > 0).sum(axis=1) > 1, defined_mean(recall.T), np.nan),
        "f1": f1[:, 1] if binary else defined_mean(f1.T),
    }


def area_under_curve(truth: Ints, score: Floats, owner: Ints, weights: Floats) -> Floats:
    """The chance that a positive outscores a negative (a tie is half), for each row of `weights`.

    Pairs are counted once for each two subjects, so a resample costs the same for any number of
    frames.
    """
    subjects = weights.shape[1]
    order = np.argsort(score, kind="stable")
    positive, score, owner = truth[order] == 1, score[order], owner[order]
    high, high_owner = score[positive], owner[positive]
    low, low_owner = score[~positive], owner[~positive]
    wins = np.zeros((subjects, subjects))
    for subject in np.unique(low_owner):
        own = low[low_owner == subject]
        beaten = (own.searchsorted(high, "left") + own.searchsorted(high, "right")) / 2
        wins[subject] = np.bincount(high_owner, beaten, subjects)
    positives, negatives = (
        weights @ np.bincount(side, minlength=subjects) for side in (high_owner, low_owner)
    )
    return _ratio(np.einsum("rs,rs->r", weights @ wins, weights), positives * negatives)


def defined_mean(values: Floats | Sequence[Floats]) -> Floats:
    """The mean over the first axis of the values that are not NaN."""
    return _ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))


def with_interval(values: Floats) -> tuple[float, float, float]:
    """The value on the data, and the percentile interval of its resamples."""
    resampled = values[1:][np.isfinite(values[1:])]
    if not len(resampled):
        return float(values[0]), np.nan, np.nan
    low, high = np.quantile(resampled, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(values[0]), float(low), float(high)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))
