"""Pooling the folds' outcomes into predictions, scores with intervals, and paired effects."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.folds import ENOUGH_SUBJECTS
from facepgm.recognition.contract import BINARY, LEVELS, UNLABELLED, Target
from facepgm.recognition.targets import rows_of
from facepgm.recognition.timelines import Timeline
from facepgm.study.cache import Outcome
from facepgm.study.events import event_totals
from facepgm.study.folds import Folds
from facepgm.study.jobs import Arm, Bench, Contrast, Job

MEAN = "mean"
# Arm, then target, then metric: the value on the data, followed by its values on the resamples.
Scores: TypeAlias = dict[str, dict[str, dict[str, Floats]]]

RESAMPLES = 2000
LEVEL = 0.95
# Resampling sees a subject's luck in testing, but not the luck that it brings to the other folds'
# training. Where there is nothing to learn, the two are equally large (Nadeau and Bengio, 2003).
_WIDENING = np.sqrt(2)
_BOUNDS = {"kappa": (-1, 1), "icc": (-1, 1)} | dict.fromkeys(
    ("onset_error", "offset_error", "time_ratio"), (0, np.inf)
)


@dataclass(frozen=True, eq=False)
class Rows:
    """Every clip or frame of the bench, as one target sees it."""

    target: Target
    clip: Ints
    frame: Ints
    truth: Ints

    @classmethod
    def of(cls, bench: Bench, target: Target) -> "Rows":
        counts = [len(clip) if target.per_frame else 1 for clip in bench.clips]
        frame = np.concatenate([np.arange(count) for count in counts])
        truth = rows_of(bench.clips, target)
        return cls(target, np.repeat(np.arange(len(counts)), counts), frame, truth)


@dataclass(frozen=True, eq=False)
class Pooled:
    """One arm's out-of-fold answers at the labelled rows `at`; a failed fit leaves some out."""

    arm: str
    rows: Rows
    at: Ints
    probabilities: Floats

    @property
    def complete(self) -> bool:
        return len(self.at) == np.count_nonzero(self.rows.truth != UNLABELLED)


def pool(bench: Bench, arms: Sequence[Arm], done: Mapping[Job, Outcome]) -> list[Pooled]:
    """In the order of arms, then of targets."""
    parts = defaultdict(list)
    for job, outcome in done.items():
        for stage, answers in enumerate(outcome.probabilities):
            for target, answer in zip(job.targets, answers, strict=True):
                parts[job.arm, stage, target].append((job.test, answer))
    every_rows = [Rows.of(bench, target) for target in bench.targets]
    return [
        _pooled(name, rows, parts[arm.name, stage, target])
        for arm in arms
        for stage, name in enumerate(arm.reported_names)
        for target, rows in enumerate(every_rows)
    ]


def _pooled(arm: str, rows: Rows, folds: Iterable[tuple[Ints, Floats]]) -> Pooled:
    chances = np.full((len(rows.truth), len(rows.target.classes)), np.nan)
    for clips, answer in folds:
        chances[np.isin(rows.clip, clips)] = answer
    at = np.flatnonzero(~np.isnan(chances[:, 0]) & (rows.truth != UNLABELLED))
    return Pooled(arm, rows, at, chances[at])


def predictions_table(bench: Bench, folds: Folds, pooled: Sequence[Pooled]) -> pd.DataFrame:
    names = np.array([clip.name for clip in bench.clips], dtype=object)
    subjects = np.array([clip.subject for clip in bench.clips], dtype=object)
    tables = []
    for part in pooled:
        target, clip, chances = part.rows.target, part.rows.clip[part.at], part.probabilities
        classes = np.arange(2) if target.binary else np.array(target.classes, dtype=object)
        columns = {
            "arm": part.arm,
            "clip": names[clip],
            "subject": subjects[clip],
            "fold": folds.of_clip[clip],
            "target": target.name,
            "truth": classes[part.rows.truth[part.at]],
            "predicted": classes[chances.argmax(axis=1)],
            "score": chances[:, 1] if target.binary else chances.max(axis=1),
        }
        if target.per_frame:
            columns["frame"] = part.rows.frame[part.at]
        tables.append(pd.DataFrame(columns))
    return pd.concat([table for table in tables if len(table)], ignore_index=True)


def headline(classes: Mapping[str, Sequence[str]], per_frame: bool) -> str:
    """The metric by which arms are ranked, from each target's classes."""
    if all(tuple(own) == BINARY for own in classes.values()):
        units = all(re.fullmatch("AU[0-9]+", name) for name in classes)
        return "auc" if per_frame else "f1" if units else "balanced_accuracy"
    ordered = all(len(own) > 2 and set(own) <= set(LEVELS) for own in classes.values())
    return "icc" if ordered and per_frame else "balanced_accuracy"


def score(bench: Bench, folds: Folds, pooled: Sequence[Pooled], seed: int) -> Scores:
    """All arms share the resamples of subjects, so their differences are paired."""
    owner = np.zeros(len(bench.clips), dtype=np.intp)
    if folds.subject_independent:
        owner = np.unique([str(clip.subject) for clip in bench.clips], return_inverse=True)[1]
    weights = subject_weights(owner.max() + 1, seed)
    scores: Scores = defaultdict(dict)
    for part in pooled:
        scores[part.arm][part.rows.target.name] = {
            name: values[0] + _WIDENING * (values - values[0])
            for name, values in _metrics(bench, part, owner, weights).items()
        }
    for arm, by_target in scores.items():
        complete = all(part.complete for part in pooled if part.arm == arm)
        names = dict.fromkeys(name for metrics in by_target.values() for name in metrics)
        by_target[MEAN] = {
            name: defined_mean([m[name] for m in by_target.values() if name in m])
            * (1 if complete else np.nan)
            for name in names
        }
    return scores


def _metrics(bench: Bench, part: Pooled, of_clip: Ints, weights: Floats) -> dict[str, Floats]:
    target, truth = part.rows.target, part.rows.truth[part.at]
    owner, predicted = of_clip[part.rows.clip[part.at]], part.probabilities.argmax(axis=1)
    metrics = class_metrics(truth, predicted, owner, weights, len(target.classes), target.binary)
    if len(target.classes) == 2:
        metrics["auc"] = area_under_curve(truth, part.probabilities[:, 1], owner, weights)
    if target.ordered:
        levels = np.array(target.classes, dtype=float)
        metrics["icc"] = intraclass_correlation(levels[truth], levels[predicted], owner, weights)
    if target.per_frame:
        metrics |= _event_metrics(bench, part, of_clip, weights)
    else:
        del metrics["kappa"], metrics["time_ratio"]
    if not part.complete:
        # A score on some of the clips could not be compared with one on all of them.
        metrics = {name: values * np.nan for name, values in metrics.items()}
    if target.binary:
        metrics["positives"] = np.array([np.count_nonzero(part.rows.truth == 1)], dtype=float)
    return metrics


def _event_metrics(bench: Bench, part: Pooled, of_clip: Ints, weights: Floats) -> dict[str, Floats]:
    """Events are those that `predict` would list. Of an intensity, every level above 0 is one."""
    rows, target = part.rows, part.rows.target
    chances = np.zeros((len(rows.truth), len(target.classes)))
    chances[part.at] = part.probabilities
    classes, truth = target.classes, rows.truth
    if target.ordered:
        classes, truth = BINARY, np.minimum(truth, 1)
        chances = np.eye(2)[np.minimum(chances.argmax(axis=1), 1)]
    totals, start = np.zeros((weights.shape[1], 5)), 0
    for clip, subject in zip(bench.clips, of_clip, strict=True):
        own = slice(start, start := start + len(clip))
        timeline = Timeline(clip.name, target.name, classes, clip.times, chances[own], clip.lost)
        totals[subject] += event_totals(timeline, truth[own])
    labelled, predicted, matched, onsets, offsets = (weights @ totals).T
    return {
        "event_f1": _ratio(2 * matched, labelled + predicted),
        "onset_error": _ratio(onsets, matched),
        "offset_error": _ratio(offsets, matched),
    }


def results_table(scores: Scores) -> pd.DataFrame:
    rows = [
        (arm, target, metric, *np.clip(with_interval(values), *_bounds(metric)))
        for arm, by_target in scores.items()
        for target, metrics in by_target.items()
        for metric, values in metrics.items()
    ]
    return pd.DataFrame(rows, columns=["arm", "target", "metric", "value", "low", "high"])


def _bounds(metric: str) -> tuple[float, float]:
    return (0, np.inf) if metric == "positives" else _BOUNDS.get(metric, (0, 1))


def effects_table(scores: Scores, contrasts: Sequence[Contrast]) -> pd.DataFrame:
    rows = [
        (c.factor, c.first, c.second, target, metric, *with_interval(difference), c.note)
        for c in contrasts
        for target, metrics in scores[c.first].items()
        for metric, values in metrics.items()
        if metric != "positives"
        for difference in [scores[c.second][target][metric] - values]
    ]
    columns = ["factor", "first", "second", "target", "metric", "value", "low", "high", "note"]
    return pd.DataFrame(rows, columns=columns)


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
    """The scores that follow from counts, for each row of `weights`; NaN where undefined.

    `owner` is each prediction's subject. F1 is that of class 1 if `binary`, else the classes' mean.
    Kappa is Cohen's, and the time ratio is predicted over true rows outside the first class.
    """

    def weighted_count(labels: Ints, counted: Floats | None = None) -> Floats:
        cells = np.bincount(owner * classes + labels, counted, weights.shape[1] * classes)
        return np.asarray(weights @ cells.reshape(-1, classes))

    actual, called = weighted_count(truth), weighted_count(predicted)
    right = weighted_count(truth, (truth == predicted).astype(float))
    recall, f1 = _ratio(right, actual), _ratio(2 * right, actual + called)
    total = actual.sum(axis=1)
    accuracy, chance = _ratio(right.sum(axis=1), total), _ratio((actual * called).sum(1), total**2)
    return {
        "accuracy": accuracy,
        "balanced_accuracy": np.where((actual > 0).sum(axis=1) > 1, defined_mean(recall.T), np.nan),
        "f1": f1[:, 1] if binary else defined_mean(f1.T),
        "kappa": _ratio(accuracy - chance, 1 - chance),
        "time_ratio": _ratio(total - called[:, 0], total - actual[:, 0]),
    }


def intraclass_correlation(truth: Floats, found: Floats, owner: Ints, weights: Floats) -> Floats:
    """ICC(3,1) of Shrout and Fleiss between two ratings, for each row of `weights`."""
    count, x, y, xx, yy, xy = (
        weights @ np.bincount(owner, term, weights.shape[1])
        for term in (None, truth, found, truth**2, found**2, truth * found)
    )
    return _ratio(2 * (count * xy - x * y), count * (xx + yy) - x**2 - y**2)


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
