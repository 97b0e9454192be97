"""Table 1 of Lo Presti and La Cascia: every classifier on every descriptor."""

from typing import get_args

import numpy as np
import pandas as pd

from facepgm.features.descriptors import Kind
from facepgm.hankel.matrices import check_count
from facepgm.study.arms import Arm
from facepgm.study.comparison import BASELINES
from facepgm.study.results import Results

DESCRIPTORS: tuple[str, ...] = get_args(Kind)
# The paper's mean recall on CK+, in percent, for L, D and L+D.
PUBLISHED = {
    "hankel-nn": (85.3, 88.5, 89.1),
    "hankel-svm": (86.7, 88.4, 88.7),
    "hankel-dtw": (82.4, 85.0, 84.5),
    "hankel-vote": (87.7, 88.6, 89.0),
    "hankel-hmm": (84.2, 81.5, 82.1),
    "raw-dtw": (50.3, 56.4, 60.4),
    "raw-vote": (48.0, 51.1, 53.9),
    "raw-hmm": (42.5, 56.5, 52.8),
}
RANDOM = ("hankel-svm", "hankel-hmm", "raw-hmm")
_REPEAT = ", repeat "


def arms(repeats: int = 10, seed: int = 0) -> list[Arm]:
    """The paper's rows, `hankel-kernel` and the baselines; random models once for each repeat."""
    check_count("repeats", repeats)
    found = []
    for model in (*PUBLISHED, "hankel-kernel"):
        for descriptor in DESCRIPTORS:
            row, options = f"{model} {descriptor}", {"descriptor": descriptor}
            if model in RANDOM:
                found += [
                    Arm(f"{row}{_REPEAT}{turn + 1}", model, {**options, "seed": seed + turn})
                    for turn in range(repeats)
                ]
            else:
                found.append(Arm(row, model, options))
    return found + [Arm(baseline) for baseline in BASELINES]


def confusions(results: Results) -> dict[str, pd.DataFrame]:
    """For each row of the table, counts with the truth in rows, summed over repeats."""
    return {row: sum(repeats[1:], repeats[0]) for row, repeats in _by_row(results).items()}


def table(results: Results) -> pd.DataFrame:
    """In percent: each class's recall, their mean and its standard deviation over repeats, the
    accuracy, and the published mean recall. An arm with a failed fit has no part in it.
    """
    published = {
        f"{model} {descriptor}": figure
        for model, figures in PUBLISHED.items()
        for descriptor, figure in zip(DESCRIPTORS, figures, strict=True)
    }
    rows = {}
    for row, repeats in _by_row(results).items():
        counts = np.array(repeats)
        right = 100 * counts.diagonal(axis1=1, axis2=2)
        recall = right / counts.sum(axis=2)
        rows[row] = dict(zip(repeats[0].index, recall.mean(axis=0), strict=True)) | {
            "mean recall": recall.mean(),
            "sd": recall.mean(axis=1).std(ddof=1) if len(repeats) > 1 else np.nan,
            "accuracy": right.sum() / counts.sum(),
            "published": published.get(row, np.nan),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def _by_row(results: Results) -> dict[str, list[pd.DataFrame]]:
    """The confusion matrix of each repeat of each row."""
    predictions = results.predictions[~results.predictions["arm"].isin(results.failures["arm"])]
    classes = sorted(predictions["truth"].unique())
    found: dict[str, list[pd.DataFrame]] = {}
    for arm, rows in predictions.groupby("arm", sort=False):
        counts = rows.groupby(["truth", "predicted"]).size().unstack(fill_value=0)
        matrix = counts.reindex(index=classes, columns=classes, fill_value=0)
        found.setdefault(arm.partition(_REPEAT)[0], []).append(matrix)
    return found
