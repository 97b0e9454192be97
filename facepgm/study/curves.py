"""Pooling the structure study's fits into learning curves and paired differences."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pandas as pd

from facepgm.arrays import Floats, Ints
from facepgm.study.cache import Outcome
from facepgm.study.contenders import (
    ARMS,
    BASELINE,
    COSTS,
    LEARNED,
    SHUFFLED,
    STRENGTHS,
    CurveJob,
)
from facepgm.study.scores import subject_weights, with_interval


def curve_tables(
    done: Mapping[CurveJob, Outcome], frames: Floats, owner: Ints, fold: Ints, seed: int
) -> dict[str, pd.DataFrame]:
    """The tables of `Curves`. The arrays give each clip's measured frames, subject and fold."""
    scores: dict[tuple[str, int], Floats] = defaultdict(lambda: np.full(len(frames), np.nan))
    costs = defaultdict(list)
    for job, outcome in done.items():
        for arm in job.arms:
            measures = outcome.measures.get(arm, np.full(len(COSTS) + 1, np.nan))
            costs[arm, job.frames].append(measures[: len(COSTS)])
            scores[arm, job.frames][job.parts.test] = measures[len(COSTS) :]
        if SHUFFLED in outcome.measures:
            scores[SHUFFLED, job.frames][job.parts.test] = outcome.measures[SHUFFLED]

    weights = _weights(owner, fold, seed)
    totals = weights @ np.bincount(owner, frames)

    def mean(values: Floats) -> tuple[float, float, float]:
        return with_interval(
            weights @ np.bincount(owner, values) / np.where(totals, totals, np.nan)
        )

    def gain(first: str, second: str, size: int) -> tuple[float, float, float]:
        return mean(scores[second, size] - scores[first, size])

    groups = list(dict.fromkeys(job.arms for job in done))
    sizes = sorted({job.frames for job in done})
    curves = [
        (arm, n, *mean(scores[arm, n]), *gain(BASELINE, arm, n), *np.mean(costs[arm, n], axis=0))
        for arms in groups
        for arm in arms
        for n in sizes
    ]
    pairs = [(arm, LEARNED) for arm in (*ARMS, SHUFFLED) if arm != LEARNED]
    pairs += [(flat, own) for own, flat in groups[1:]]
    effects = [(*pair, size, *gain(*pair, size)) for pair in pairs for size in sizes]
    failures = [
        (arm, f"{job.frames} frames", job.fold, outcome.error)
        for job, outcome in done.items()
        for arm in job.arms
        if outcome.error is not None
    ]
    columns = ["log_likelihood", "low", "high", "gain", "gain_low", "gain_high"]
    return {
        "curves": pd.DataFrame(curves, columns=["arm", "frames", *columns, *COSTS]),
        "effects": pd.DataFrame(
            effects, columns=["first", "second", "frames", "value", "low", "high"]
        ),
        "edges": _edges(done),
        "failures": pd.DataFrame(failures, columns=["arm", "target", "fold", "error"]),
    }


def _weights(owner: Ints, fold: Ints, seed: int) -> Floats:
    """(1 + resamples, subjects). Folds are drawn too, since each has its own luck in training."""
    weights, folds = subject_weights(owner.max() + 1, seed), fold.max() + 1
    of_subject = np.zeros(weights.shape[1], np.intp)
    of_subject[owner] = fold
    draws = np.random.default_rng([seed, 1]).multinomial(folds, [1 / folds] * folds, len(weights))
    draws[0] = 1
    return np.asarray(weights * draws[:, of_subject])


def _edges(done: Mapping[CurveJob, Outcome]) -> pd.DataFrame:
    """In how many folds each edge was learned, and its mean strength in those."""
    rows = [
        (job.frames, list(job.feeds)[source], list(job.feeds)[target], strength)
        for job, outcome in done.items()
        for (source, target), strength in np.ndenumerate(outcome.measures.get(STRENGTHS, []))
        if not np.isnan(strength)
    ]
    keys = ["frames", "source", "target"]
    found = pd.DataFrame(rows, columns=[*keys, "strength"]).groupby(keys)["strength"]
    return found.agg(folds="size", strength="mean").reset_index()
