"""The account of a study that goes beside its scores: conditions, timings, failures and notes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from facepgm.classifiers.folds import ENOUGH_SUBJECTS
from facepgm.data.corpus import Corpus
from facepgm.features.motion import motion_source
from facepgm.recognition.catalogue import describe, find, options_of
from facepgm.recognition.contract import UNLABELLED
from facepgm.study.arms import Arm
from facepgm.study.folds import Folds
from facepgm.study.jobs import Bench, Job, Outcome
from facepgm.study.keys import package_digest, versions
from facepgm.study.pooling import Rows


def record(
    corpus: Corpus, bench: Bench, arms: Sequence[Arm], folds: Folds, seed: int
) -> dict[str, Any]:
    """What a reader needs in order to repeat the study."""
    conditions, descriptions = {}, {}
    for arm in arms:
        model = arm.model or arm.name
        builder = find(model)
        label = model if isinstance(model, str) else getattr(model, "__name__", "function")
        for name in arm.reported_names:
            conditions[name] = {"model": label} | options_of(builder, arm.options, seed)
            descriptions[name] = describe(builder)
    return {
        "format": 1,
        "targets": {target.name: list(target.classes) for target in bench.targets},
        "seed": seed,
        "folds": folds.count,
        "subject_independent": folds.subject_independent,
        "protocol": folds.protocol,
        "data": {
            "name": corpus.name,
            "clips": len(corpus),
            "subjects": len(corpus.subjects),
            "frames": corpus.frames,
            "simulated": corpus.simulated,
            "motion": " and ".join(sorted({motion_source(clip) for clip in corpus})),
            "digest": corpus.digest,
        },
        "conditions": conditions,
        "descriptions": descriptions,
        "versions": versions() | {"source": package_digest()},
    }


def job_tables(bench: Bench, done: Mapping[Job, Outcome]) -> dict[str, pd.DataFrame]:
    """Timings, failures and EM histories. A fit that serves several targets is listed as "all"."""
    timings, failures, histories = [], [], []
    for job, outcome in done.items():
        first = bench.targets[job.targets[0]]
        where = (job.arm, first.name if len(job.targets) == 1 else "all", job.fold)
        if outcome.error is None:
            timings.append((*where, outcome.train_seconds, outcome.predict_seconds))
        else:
            failures.append((*where, outcome.error))
        classes = {str(index): name for index, name in enumerate(first.classes)}
        for label, history in outcome.histories.items():
            histories += [(*where, classes.get(label, label), *step) for step in enumerate(history)]
    place = ["arm", "target", "fold"]
    return {
        "timings": pd.DataFrame(timings, columns=[*place, "train_seconds", "predict_seconds"]),
        "failures": pd.DataFrame(failures, columns=[*place, "error"]),
        "histories": pd.DataFrame(histories, columns=[*place, "label", "step", "objective"]),
    }


def caveats(bench: Bench, folds: Folds, done: Mapping[Job, Outcome]) -> list[str]:
    """Sentences on whatever limits the meaning of the scores."""
    notes = []
    if not folds.subject_independent:
        notes.append(
            "The same person may be in training and test clips, so these scores do not tell how "
            "the models do on new people, and they have no intervals."
        )
    elif len({clip.subject for clip in bench.clips}) < ENOUGH_SUBJECTS:
        notes.append(f"With fewer than {ENOUGH_SUBJECTS} subjects there are no intervals.")
    if unseen := _classes_in_one_fold(bench, folds):
        notes.append(
            "Every example of these classes lies in one fold, whose models never saw the class "
            f"and cannot predict it: {', '.join(unseen)}."
        )
    if failed := sum(outcome.error is not None for outcome in done.values()):
        notes.append(
            f"{failed} of {len(done)} fits failed, as listed in failures.csv. Their arms have no "
            "score for those targets, and no mean."
        )
    warned = Counter((job.arm, text) for job, outcome in done.items() for text in outcome.warnings)
    notes += [
        f"{arm} warned in {count} of its fits: {text.strip().splitlines()[0]}"
        for (arm, text), count in warned.most_common(5)
        if text.strip()
    ]
    return notes


def _classes_in_one_fold(bench: Bench, folds: Folds) -> list[str]:
    found = []
    for target in bench.targets:
        rows = Rows.of(bench, target)
        for index in np.setdiff1d(rows.truth, UNLABELLED):
            if np.ptp(folds.of_clip[rows.clip[rows.truth == index]]) == 0:
                found.append(f"{target.name} = {target.classes[index]}")
    return found
