"""Calibrating any model on its answers for training subjects that it did not see."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.calibration import Calibration
from facepgm.classifiers.folds import inner_folds
from facepgm.data.clip import Clip
from facepgm.recognition import fitting
from facepgm.recognition.contract import UNLABELLED, Target
from facepgm.recognition.targets import encode

# With fewer held-out examples than this, in all or of one class, a calibration is mostly noise.
_LEAST_EXAMPLES, _LEAST_OF_A_CLASS = 20, 5
LEAST_SLOPE = 1e-3
"""For a model no better than chance: its answers keep their order, close to the class shares."""
# Rows × classes² in one Newton step.
_MOST_WORK = 2_000_000


def calibrations(
    estimator: Any,
    clips: Sequence[Clip],
    targets: Sequence[Target],
    jointly: bool,
    folds: int,
    seed: int,
) -> dict[str, Calibration]:
    """A calibration of the unfitted `estimator` for each target that has enough data for one."""
    if targets[0].per_frame and len(clips) < 2 * folds:
        clips = [block for clip in clips for block in _blocks(clip, folds)]
    answers: dict[Target, list[tuple[Floats, Ints]]] = {target: [] for target in targets}
    for kept, held in inner_folds([clip.subject for clip in clips], len(clips), folds, seed):
        train, test = [clips[i] for i in kept], [clips[i] for i in held]
        try:
            fitted = fitting.fit(estimator, train, targets, jointly)
            found = fitting.probabilities(fitted, [clip.unlabelled() for clip in test], targets)
        except ValueError:
            # The fit on all clips succeeded, so this part of them is too small for the model.
            continue
        for target, chances in zip(targets, found, strict=True):
            # A fit that never met a class says nothing about how the final one scores it.
            if set(_truth(train, target)) >= set(range(len(target.classes))):
                answers[target].append((chances, _truth(test, target)))
    fits = {target.name: _fit(own, target) for target, own in answers.items() if own}
    return {name: calibration for name, calibration in fits.items() if calibration is not None}


def calibrated(calibration: Calibration | None, chances: Floats) -> Floats:
    """(rows, classes) a model's own probabilities, corrected."""
    return chances if calibration is None else calibration.predict_proba(_logs(chances))


def _fit(answers: list[tuple[Floats, Ints]], target: Target) -> Calibration | None:
    chances, truth = map(np.concatenate, zip(*answers, strict=True))
    classes, known = len(target.classes), truth[truth != UNLABELLED]
    # The frames of one event, or of one pause, are hardly more than one example.
    examples = known[np.diff(known, prepend=UNLABELLED) != 0] if target.per_frame else known
    counts = np.bincount(examples, minlength=classes)
    if counts.sum() < _LEAST_EXAMPLES or counts.min() < _LEAST_OF_A_CLASS:
        return None
    step = -(-len(known) * classes**2 // _MOST_WORK)
    chosen = np.concatenate([np.flatnonzero(truth == index)[::step] for index in range(classes)])
    calibration = Calibration().fit(_logs(chances[chosen]), truth[chosen])
    calibration.slope_ = calibration.slope_ or LEAST_SLOPE
    return calibration


def _truth(clips: Sequence[Clip], target: Target) -> Ints:
    truth = np.hstack(list(encode(clips, target)))
    if target.per_frame:
        truth[np.concatenate([clip.lost for clip in clips])] = UNLABELLED
    return truth


def _logs(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(chances)


def _blocks(clip: Clip, count: int) -> list[Clip]:
    length = -(-len(clip) // count)
    return [clip.cut(start, start + length) for start in range(0, len(clip), length)]
