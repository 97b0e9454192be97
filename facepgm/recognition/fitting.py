"""Fitting and asking any estimator over clips, whatever classes its training clips held."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.baselines import MajorityClassifier
from facepgm.data.clip import Clip
from facepgm.errors import DataError, ModelError, SequenceError
from facepgm.recognition.contract import UNLABELLED, Target
from facepgm.recognition.targets import encode, labelled_for

_ROUNDING = 1e-6


def fit(
    estimator: Any, clips: Sequence[Clip], targets: Sequence[Target], jointly: bool = False
) -> Any:
    """A fitted copy of `estimator`, trained on those clips that have a label.

    If they hold one class of a single target, there is nothing to learn and the result always
    answers that class.
    """
    if not (clips := labelled_for(clips, targets)):
        raise DataError(f"no training clip has the label {targets[0].name!r}")
    y: Any
    if jointly:
        y = np.column_stack([encode(clips, target) for target in targets])
    else:
        y = encode(clips, targets[0])
        if len(np.setdiff1d(np.concatenate(y) if targets[0].per_frame else y, UNLABELLED)) < 2:
            estimator = MajorityClassifier()
    with _naming(clips):
        fitted = clone(estimator)
        fitted.fit(clips, y)
    return fitted


def probabilities(fitted: Any, clips: Sequence[Clip], targets: Sequence[Target]) -> list[Floats]:
    """For each target, (rows, classes): a row a clip, or a row a frame of all clips in turn.

    A class that training never saw has probability 0.
    """
    with _naming(clips):
        if hasattr(fitted, "predict_proba"):
            return _in_full(fitted.predict_proba(clips), fitted.classes_, clips, targets)
        rows = np.hstack(fitted.predict(clips)).reshape(-1, len(targets))
    return [
        np.eye(len(target.classes))[_indices(row, target, "predict")]
        for target, row in zip(targets, rows.T, strict=True)
    ]


def staged_probabilities(
    fitted: Any, clips: Sequence[Clip], targets: Sequence[Target]
) -> list[list[Floats]]:
    """`probabilities` after each stage of training."""
    with _naming(clips):
        stages = list(fitted.staged_predict_proba(clips))
    return [_in_full(stage, fitted.classes_, clips, targets) for stage in stages]


def _in_full(
    answers: Any, seen: Any, clips: Sequence[Clip], targets: Sequence[Target]
) -> list[Floats]:
    if np.isscalar(seen[0]):
        answers, seen = [answers], [seen]
    tables = []
    for target, answer, classes in zip(targets, answers, seen, strict=True):
        given = np.concatenate(answer) if target.per_frame else np.asarray(answer, dtype=float)
        rows = sum(map(len, clips)) if target.per_frame else len(clips)
        if given.shape != (rows, len(classes)):
            raise ModelError(f"predict_proba gave shape {given.shape}, not {(rows, len(classes))}")
        if len(wrong := given[~((given >= -_ROUNDING) & (given <= 1 + _ROUNDING))]):
            raise ModelError(f"predict_proba gave {wrong[0]} for {target.name!r}: no probability")
        table = np.zeros((rows, len(target.classes)))
        table[:, _indices(classes, target, "classes_")] = given
        tables.append(table)
    return tables


def _indices(values: Any, target: Target, source: str) -> Ints:
    """NumPy would read -1 as the last class, and cut 0.9 down to the first."""
    values, count = np.asarray(values), len(target.classes)
    if wrong := set(values.tolist()) - set(range(count)):
        raise ModelError(
            f"{source} gave {min(wrong, key=str)!r}, but the classes of {target.name!r} are "
            f"numbered 0 to {count - 1}"
        )
    return np.asarray(values, dtype=np.intp)


@contextmanager
def _naming(clips: Sequence[Clip]) -> Iterator[None]:
    try:
        yield
    except SequenceError as error:
        raise DataError(f"{clips[error.index].name}: {error.problem}") from None
