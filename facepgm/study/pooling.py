"""Pooling the folds' outcomes into predictions, scores and paired effects."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from facepgm.arrays import Floats, Ints
from facepgm.recognition.contract import UNLABELLED, Target
from facepgm.recognition.targets import encode
from facepgm.study.arms import Arm, Contrast
from facepgm.study.folds import Folds
from facepgm.study.jobs import Bench, Job, Outcome
from facepgm.study.metrics import (
    area_under_curve,
    class_metrics,
    defined_mean,
    subject_weights,
    with_interval,
)
from facepgm.study.results import MEAN

# Arm, then target, then metric: the value on the data, followed by its values on the resamples.
Scores: TypeAlias = dict[str, dict[str, dict[str, Floats]]]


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
        truth = np.hstack(list(encode(bench.clips, target)))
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


def score(bench: Bench, folds: Folds, pooled: Sequence[Pooled], seed: int) -> Scores:
    """All arms share the resamples of subjects, so their differences are paired."""
    owner = np.zeros(len(bench.clips), dtype=np.intp)
    if folds.subject_independent:
        owner = np.unique([str(clip.subject) for clip in bench.clips], return_inverse=True)[1]
    weights = subject_weights(owner.max() + 1, seed)
    scores: Scores = defaultdict(dict)
    for part in pooled:
        scores[part.arm][part.rows.target.name] = _metrics(part, owner, weights)
    for arm, by_target in scores.items():
        complete = all(part.complete for part in pooled if part.arm == arm)
        names = dict.fromkeys(name for metrics in by_target.values() for name in metrics)
        by_target[MEAN] = {
            name: defined_mean([m[name] for m in by_target.values() if name in m])
            * (1 if complete else np.nan)
            for name in names
        }
    return scores


def _metrics(part: Pooled, owner: Ints, weights: Floats) -> dict[str, Floats]:
    target, truth = part.rows.target, part.rows.truth[part.at]
    owner, predicted = owner[part.rows.clip[part.at]], part.probabilities.argmax(axis=1)
    metrics = class_metrics(truth, predicted, owner, weights, len(target.classes), target.binary)
    if len(target.classes) == 2:
        metrics["auc"] = area_under_curve(truth, part.probabilities[:, 1], owner, weights)
    if not part.complete:
        # A score on some of the clips could not be compared with one on all of them.
        metrics = {name: values * np.nan for name, values in metrics.items()}
    if target.binary:
        metrics["positives"] = np.array([np.count_nonzero(part.rows.truth == 1)], dtype=float)
    return metrics


def results_table(scores: Scores) -> pd.DataFrame:
    rows = [
        (arm, target, metric, *with_interval(values))
        for arm, by_target in scores.items()
        for target, metrics in by_target.items()
        for metric, values in metrics.items()
    ]
    return pd.DataFrame(rows, columns=["arm", "target", "metric", "value", "low", "high"])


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
