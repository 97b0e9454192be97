"""Training a recogniser on a whole corpus, and saying how that went."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from facepgm.classifiers.calibration import LEAST_SLOPE
from facepgm.classifiers.folds import ENOUGH_SUBJECTS
from facepgm.compute.threads import one_blas_thread
from facepgm.data import Clip, Corpus
from facepgm.data.summary import counted
from facepgm.errors import ModelError
from facepgm.recognition import catalogue, fitting
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import Builder, Target, abilities
from facepgm.recognition.experience import Experience
from facepgm.recognition.inputs import InputForm, Inputs, gather
from facepgm.recognition.measuring import extractor_of, measure_flow, usual_record
from facepgm.recognition.pipeline import (
    calibration_folds_for,
    check_calibration_folds,
    fit_calibrated,
)
from facepgm.recognition.recogniser import Recogniser
from facepgm.recognition.screening import measurable
from facepgm.recognition.targets import labelled_for, targets_and_notes

_PROBES = 20


def train_recogniser(
    data: Inputs,
    model: str | Builder,
    target: str | Sequence[str] = "au",
    options: Mapping[str, object] | Conditions | None = None,
    *,
    flow: str | None = None,
    calibration_folds: int | None = None,
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Recogniser:
    """Train `model`, a catalogue name, "file.py:function" or a function, on every labelled clip.

    data: a corpus, clips, or paths that `read_corpus` reads.
    target: "au", "frames", a label, or several.
    options: the model's, as `facepgm models NAME` lists them.
    flow: measure optical flow in the corpus's pictures by this method, now and when predicting.
    calibration_folds: the model is also trained this many times with some subjects held out, and
        its answers for those calibrate the probabilities; 0 keeps the model's own. By default 3
        for frame labels and for a generative model on under 100 clips, and otherwise 0.
    seed: fixes every random choice.
    progress: is called with (fits done, fits in all).
    """
    check_calibration_folds(calibration_folds)
    builder = catalogue.find(model)
    name = catalogue.name_of(model)
    settled = catalogue.options_of(builder, options or {}, seed)
    corpus = gather(data)
    if flow:
        corpus = measure_flow(corpus, extractor_of(usual_record(corpus.clips), flow=flow))
    targets, notes = targets_and_notes(corpus, target)
    clips, left_out = measurable(labelled_for(corpus, targets))
    form = InputForm.of(clips)
    clips = [form.conform(clip) for clip in clips]
    targets = tuple(replace(each, example=form.conform(each.example)) for each in targets)

    jointly = abilities(builder).jointly
    groups = [targets] if jointly else [(each,) for each in targets]
    estimators, calibrations, reads_flow = {}, dict[str, Any](), False
    wanted: list[Target] = []
    for done, group in enumerate(groups):
        if progress:
            progress(done, len(groups))
        own = labelled_for(clips, group)
        try:
            estimator = catalogue.build(builder, group, options, seed)
        except ModelError as error:
            raise ModelError(f"{name}: {error}") from None
        with one_blas_thread():
            fitted, found = fit_calibrated(estimator, own, group, jointly, calibration_folds, seed)
            reads_flow = reads_flow or (bool(form.flow) and _reads_flow(fitted, own, group))
        calibrations |= found
        if calibration_folds_for(fitted, len(own), group[0].per_frame, calibration_folds):
            wanted += group
        estimators[tuple(each.name for each in group)] = fitted
    if progress:
        progress(len(groups), len(groups))

    subjects = {clip.subject for clip in clips}
    notes += _calibration_notes(wanted, calibrations, len(subjects))
    return Recogniser(
        name,
        {option: str(value) for option, value in settled.items()},
        {each.name: each.classes for each in targets},
        targets[0].per_frame,
        replace(form, method=flow) if reads_flow else replace(form, flow=()),
        estimators,
        calibrations,
        (_about(corpus, len(clips), subjects), *left_out, *notes),
        Experience.of(clips, targets[0].per_frame),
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
    if blind := [name for name, each in calibrations.items() if each.slope_ < 2 * LEAST_SLOPE]:
        notes.append(f"No better than chance on held-out data: {', '.join(blind)}.")
    return notes
