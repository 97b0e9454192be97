"""Training a recogniser on a whole corpus, and calibrating it on held-out subjects."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.calibration import Calibration, logs_of
from facepgm.classifiers.folds import ENOUGH_SUBJECTS, inner_folds
from facepgm.compute.threads import one_blas_thread
from facepgm.data import Clip, Corpus
from facepgm.data.summary import counted
from facepgm.errors import ModelError
from facepgm.recognition import catalogue, fitting
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import UNLABELLED, Builder, Target, abilities
from facepgm.recognition.inputs import InputForm, Inputs, gather, measure_flow
from facepgm.recognition.recogniser import Recogniser
from facepgm.recognition.targets import encode, is_labelled, targets_and_notes

_PROBES = 20
# With fewer held-out examples than this, in all or of one class, a calibration is mostly noise.
_LEAST_EXAMPLES, _LEAST_OF_A_CLASS = 20, 5
# For a model no better than chance: its answers keep their order, close to the class shares.
LEAST_SLOPE = 1e-3
# Rows × classes² in one Newton step.
_MOST_WORK = 2_000_000


def train_recogniser(
    data: Inputs,
    model: str | Builder,
    target: str | Sequence[str] = "au",
    options: Mapping[str, object] | Conditions | None = None,
    *,
    flow: str | None = None,
    calibration_folds: int = 3,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Recogniser:
    """Train `model`, a catalogue name, "file.py:function" or a function, on every labelled clip.

    data: a corpus, clips, or paths that `read_corpus` reads.
    target: "au", "frames", a label, or several.
    options: the model's, as `facepgm models NAME` lists them.
    flow: measure optical flow in the corpus's pictures by this method, now and when predicting.
    calibration_folds: the model is also trained this many times with some subjects held out, and
        its answers for those calibrate the probabilities; 0 keeps the model's own.
    seed: fixes every random choice.
    progress: is called with (fits done, fits in all).
    """
    if calibration_folds < 0 or calibration_folds == 1:
        raise ModelError(f"calibration takes 2 or more folds, or 0, not {calibration_folds}")
    builder = catalogue.find(model)
    name = catalogue.name_of(model)
    settled = catalogue.options_of(builder, options or {}, seed)
    if settled.get("calibrate") is False:
        calibration_folds = 0
    corpus = measure_flow(gather(data), flow) if flow else gather(data)
    targets, notes = targets_and_notes(corpus, target)
    clips = [clip for clip in corpus if any(is_labelled(clip, each) for each in targets)]
    form = InputForm.of(clips)
    clips = [form.conform(clip) for clip in clips]
    targets = tuple(replace(each, example=form.conform(each.example)) for each in targets)

    jointly = abilities(builder).jointly
    groups = [targets] if jointly else [(each,) for each in targets]
    estimators, calibrations, reads_flow = {}, dict[str, Any](), False
    for done, group in enumerate(groups):
        if progress:
            progress(done, len(groups))
        own = [clip for clip in clips if any(is_labelled(clip, each) for each in group)]
        try:
            estimator = catalogue.build(builder, group, options, seed)
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
        with one_blas_thread():
            fitted = fitting.fit(estimator, own, group, jointly)
            reads_flow = reads_flow or (bool(form.flow) and _reads_flow(fitted, own, group))
            if calibration_folds:
                calibrations |= _held_out_calibrations(
                    estimator, own, group, jointly, calibration_folds, seed
                )
        estimators[tuple(each.name for each in group)] = fitted
    if progress:
        progress(len(groups), len(groups))

    subjects = {clip.subject for clip in clips}
    if calibration_folds:
        notes += _calibration_notes(targets, calibrations, len(subjects))
    return Recogniser(
        name,
        {option: str(value) for option, value in settled.items()},
        {each.name: each.classes for each in targets},
        targets[0].per_frame,
        replace(form, method=flow) if reads_flow else replace(form, flow=()),
        estimators,
        calibrations,
        (_about(corpus, len(clips), subjects), *notes),
    )


def _reads_flow(fitted: Any, clips: Sequence[Clip], targets: Sequence[Target]) -> bool:
    """A video brings landmarks and flow. A model that ignores the flow must not demand it later."""
    some = [clip.unlabelled() for clip in clips[:: -(-len(clips) // _PROBES)]]
    if any(clip.landmarks is None for clip in some):
        return True
    still = [replace(c, flow={name: 0 * flow for name, flow in c.flow.items()}) for c in some]
    answers = (fitting.probabilities(fitted, each, targets) for each in (some, still))
    return not all(map(np.array_equal, *answers))


def _about(corpus: Corpus, clips: int, subjects: set[str | None]) -> str:
    people = "unknown subjects" if None in subjects else counted(len(subjects), "subject")
    return f"Trained on {counted(clips, 'simulated ' * corpus.simulated + 'clip')} of {people}."


def _calibration_notes(
    targets: Sequence[Target], calibrations: Mapping[str, Any], subjects: int
) -> list[str]:
    notes = []
    if calibrations and subjects >= ENOUGH_SUBJECTS:
        notes.append("Probabilities are calibrated on training subjects held out in turn.")
    elif calibrations:
        notes.append(
            f"With fewer than {ENOUGH_SUBJECTS} known subjects, probabilities are calibrated on "
            "held-out blocks of time, and may be too sure of a new person."
        )
    if few := [each.name for each in targets if each.name not in calibrations]:
        notes.append(
            f"Too few examples to hold any out, so the model's own probabilities: {', '.join(few)}."
        )
    if blind := [name for name, each in calibrations.items() if each.slope_ == LEAST_SLOPE]:
        notes.append(
            "No better than chance on held-out data, so always near the class shares: "
            f"{', '.join(blind)}."
        )
    return notes


def _held_out_calibrations(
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
    calibration = Calibration().fit(logs_of(chances[chosen]), truth[chosen])
    calibration.slope_ = calibration.slope_ or LEAST_SLOPE
    return calibration


def _truth(clips: Sequence[Clip], target: Target) -> Ints:
    truth = np.hstack(list(encode(clips, target)))
    if target.per_frame:
        truth[np.concatenate([clip.lost for clip in clips])] = UNLABELLED
    return truth


def _blocks(clip: Clip, count: int) -> list[Clip]:
    length = -(-len(clip) // count)
    return [clip.cut(start, start + length) for start in range(0, len(clip), length)]
