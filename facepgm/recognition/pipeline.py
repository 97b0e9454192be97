"""The one way from labelled clips to a calibrated model, for a study's folds and for `train`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.baselines import MajorityClassifier
from facepgm.classifiers.calibration import Calibration, calibrated, keeping_shares, tempering
from facepgm.classifiers.folds import inner_folds
from facepgm.classifiers.generative import GenerativeClassifier
from facepgm.data.clip import Clip
from facepgm.errors import ModelError
from facepgm.recognition import fitting
from facepgm.recognition.clips import between_pauses, final_step, in_one_shot, without_labels
from facepgm.recognition.contract import UNLABELLED, Target
from facepgm.recognition.targets import rows_of

_FOLDS = 3
# On fewer clips, a generative model learns so many by heart that they cannot calibrate it.
_FEW_CLIPS = 100
# With fewer examples than this, in all or of one class, a calibration is mostly noise.
_LEAST_EXAMPLES, _LEAST_OF_A_CLASS = 20, 5


def check_calibration_folds(folds: int | None) -> None:
    if folds is not None and (folds < 0 or folds == 1):
        raise ModelError(f"calibration takes 2 or more folds, or 0, not {folds}")


def calibration_folds_for(estimator: Any, clips: int, per_frame: bool, asked: int | None) -> int:
    """How many times the model is trained again to calibrate it, on this many training clips."""
    decider = final_step(estimator)
    generative = isinstance(decider, GenerativeClassifier)
    if isinstance(decider, MajorityClassifier) or (generative and not decider.calibrate):
        return 0
    if asked is not None:
        return asked
    return _FOLDS if per_frame or (generative and clips < _FEW_CLIPS) else 0


def fit_calibrated(
    estimator: Any,
    clips: Sequence[Clip],
    targets: Sequence[Target],
    jointly: bool,
    folds: int | None,
    seed: int,
) -> tuple[Any, dict[str, Calibration]]:
    """A fitted copy of `estimator`, and a calibration for each target that needs and allows one.

    clips: those that are labelled, all in one `InputForm`.
    folds: as `calibration_folds` in `train_recogniser`.
    """
    per_frame = targets[0].per_frame
    clips = _continuous(clips, per_frame)
    fitted = fitting.fit(estimator, clips, targets, jointly)
    folds = calibration_folds_for(fitted, len(clips), per_frame, folds)
    wanted = [target for target in targets if folds and _enough(_truth(clips, target), target)]
    if not wanted:
        return fitted, {}
    if per_frame and len(clips) < 2 * folds:
        clips = [block for clip in clips for block in _blocks(clip, folds)]
    answers: dict[Target, list[tuple[Floats, Ints]]] = {target: [] for target in wanted}
    for kept, held in inner_folds([clip.subject for clip in clips], len(clips), folds, seed):
        train, test = [clips[i] for i in kept], [clips[i] for i in held]
        try:
            part = fitting.fit(estimator, train, targets, jointly)
            found = fitting.probabilities(part, [without_labels(clip) for clip in test], targets)
        except ValueError:
            # The fit on all clips succeeded, so this part of them is too small for the model.
            continue
        for target, chances in zip(targets, found, strict=True):
            # A fit that never met a class says nothing about how the final one scores it.
            if target in answers and _has_every_class(_truth(train, target), target):
                answers[target].append((chances, _truth(test, target)))

    calibrations = {}
    for target in filter(answers.get, answers):
        chances, truth = map(np.concatenate, zip(*answers[target], strict=True))
        if _enough(truth, target):
            known = truth != UNLABELLED
            method = keeping_shares if per_frame else tempering
            calibrations[target.name] = method(chances[known], truth[known])
    return fitted, calibrations


def calibrated_probabilities(
    fitted: Any,
    calibrations: Mapping[str, Calibration],
    clips: Sequence[Clip],
    targets: Sequence[Target],
) -> list[Floats]:
    """As `fitting.probabilities`, for what `fit_calibrated` gave."""
    clips = _continuous(clips, targets[0].per_frame)
    answers = zip(targets, fitting.probabilities(fitted, clips, targets), strict=True)
    return [calibrated(calibrations.get(target.name), chances) for target, chances in answers]


def _continuous(clips: Sequence[Clip], per_frame: bool) -> list[Clip]:
    """Nothing is measured across a cut."""
    return between_pauses(clips) if per_frame else list(map(in_one_shot, clips))


def _has_every_class(truth: Ints, target: Target) -> bool:
    return bool(np.isin(range(len(target.classes)), truth).all())


def _enough(truth: Ints, target: Target) -> bool:
    known = truth[truth != UNLABELLED]
    # The frames of one event, or of one pause, are hardly more than one example.
    examples = known[np.diff(known, prepend=UNLABELLED) != 0] if target.per_frame else known
    counts = np.bincount(examples, minlength=len(target.classes))
    return bool(counts.sum() >= _LEAST_EXAMPLES and counts.min() >= _LEAST_OF_A_CLASS)


def _truth(clips: Sequence[Clip], target: Target) -> Ints:
    truth = rows_of(clips, target)
    if target.per_frame:
        truth[np.concatenate([clip.lost for clip in clips])] = UNLABELLED
    return truth


def _blocks(clip: Clip, count: int) -> list[Clip]:
    length = -(-len(clip) // count)
    return [clip.cut(start, start + length) for start in range(0, len(clip), length)]
