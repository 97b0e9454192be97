"""Cross-validating several arms on the same folds."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress

import cloudpickle
import numpy as np
import pandas as pd

from facepgm.arrays import Floats, Ints
from facepgm.data.corpus import Corpus
from facepgm.data.resampling import SAME_RATE
from facepgm.errors import DataError, FacePGMError, ModelError, check_count, suggestion
from facepgm.recognition.catalogue import build, find
from facepgm.recognition.contract import UNLABELLED, abilities
from facepgm.recognition.inputs import InputForm
from facepgm.recognition.pipeline import check_calibration_folds
from facepgm.recognition.screening import measurable
from facepgm.recognition.targets import encode, is_labelled, labelled_for, targets_and_notes
from facepgm.study.cache import Outcome, Store, code_digest, digest, estimator_digest
from facepgm.study.folds import assign_folds, left_out_for_balance
from facepgm.study.jobs import Arm, Bench, Contrast, Job
from facepgm.study.results import Results, caveats, job_tables, record
from facepgm.study.scores import (
    MEAN,
    Rows,
    effects_table,
    pool,
    predictions_table,
    results_table,
    score,
)
from facepgm.study.workers import complete, same_workers

FollowUp = Callable[[pd.DataFrame], tuple[Sequence[Arm], Sequence[Contrast]]]


def cross_validate(
    corpus: Corpus,
    arms: Sequence[Arm | str],
    *,
    target: str | Sequence[str] = "au",
    folds: int | str = 10,
    seed: int = 0,
    contrasts: Sequence[Contrast] = (),
    follow_up: FollowUp | None = None,
    calibration_folds: int | None = None,
    title: str = "",
    notes: Sequence[str] = (),
    workers: int | None = None,
    scheduler: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Results:
    """Fit every arm on every fold, and score the pooled predictions for the held-out subjects.

    corpus: the labelled clips.
    arms: each an `Arm`, or a model's name.
    target: "au", "frames", a label, or several.
    folds: a number of folds by subject, or "loso" to leave one subject out.
    seed: fixes the folds, the resamples, and each arm's own seed unless it has one.
    contrasts: the paired differences to measure.
    follow_up: is given those effects, and returns further arms and contrasts to run.
    calibration_folds: as in `train_recogniser`, whose very steps each fold takes.
    title, notes: for the report.
    workers, scheduler: fits run on this many cores (all by default), or on the Dask cluster at this
        address, with equal results.
    cache: a folder that keeps finished fits, which are then not repeated.
    progress: is called with the fits done and their total.
    A fit that fails is listed in the result's `failures`.
    """
    if workers is not None:
        check_count("workers", workers)
    check_count("seed", seed, least=0)
    check_calibration_folds(calibration_folds)
    listed = [arms] if isinstance(arms, Arm | str) else arms
    declared = [Arm(arm) if isinstance(arm, str) else arm for arm in listed]
    check_names(declared, contrasts)
    targets, left_out = targets_and_notes(corpus, target)
    if any(one.name == MEAN for one in targets):
        raise DataError(f"{MEAN!r} names the mean over targets in results; rename that label")
    used = replace(corpus, clips=labelled_for(corpus, targets))
    if unlabelled := len(corpus) - len(used):
        left_out.append(f"{unlabelled} of the {len(corpus)} clips have no label and are not used.")
    kept, turned = measurable(used.clips)
    used, left_out = replace(used, clips=kept), left_out + turned
    form = InputForm.of(used.clips)
    bench = Bench(used.clips, [replace(t, example=form.conform(t.example)) for t in targets])
    split = assign_folds([clip.subject for clip in used], folds, seed, _examples(bench))
    done: dict[Job, Outcome] = {}
    reused, store = 0, Store(cache)

    def run(more: Sequence[Arm]) -> None:
        nonlocal reused
        jobs = plan(bench, more, split.of_clip, seed, used.digest, calibration_folds)
        before, report = len(done), progress or (lambda finished, total: None)
        outcomes, kept = complete(
            bench, jobs, store, workers, scheduler, lambda n, of: report(before + n, before + of)
        )
        position = {arm.name: index for index, arm in enumerate(more)}
        jobs.sort(key=lambda job: (position[job.arm], job.targets))
        done.update({job: outcomes[job] for job in jobs})
        reused += kept

    with same_workers():
        run(declared)
        if all(outcome.error is not None for outcome in done.values()):
            job, outcome = next(iter(done.items()))
            raise FacePGMError(f"every fit failed; {job.arm}: {outcome.error}")
        pooled = pool(bench, declared, done)
        scores = score(bench, split, pooled, seed)
        if follow_up:
            further, paired = follow_up(effects_table(scores, contrasts))
            declared, contrasts = [*declared, *further], [*contrasts, *paired]
            check_names(declared, contrasts)
            if further:
                run(further)
                pooled += (more := pool(bench, further, done))
                scores |= score(bench, split, more, seed)

    on_rates = _rate_notes(used, form.rate)
    named = target if isinstance(target, str) else ", ".join(target)
    return Results(
        predictions=predictions_table(bench, split, pooled),
        results=results_table(scores),
        effects=effects_table(scores, contrasts),
        **job_tables(bench, done),
        networks={job.arm: out.model for job, out in done.items() if out.model is not None},
        run={
            "title": title or f"Cross-validation of {named} on {corpus.name}",
            "target": named,
            **record(used, bench, declared, split, seed),
            "fits": {"total": len(done), "reused": reused},
            "notes": [*corpus.notes, *left_out, *on_rates, *notes, *caveats(bench, split, done)],
        },
        example=targets[0].example,
    )


def check_names(arms: Sequence[Arm], contrasts: Sequence[Contrast]) -> None:
    if not arms:
        raise ModelError("a study needs at least one arm")
    names = [name for arm in arms for name in arm.reported_names]
    for name, count in (Counter(names) | Counter(arm.name for arm in arms)).items():
        if count > 1:
            raise ModelError(f"{count} arms are called {name!r}; give each its own name")
    for contrast in contrasts:
        for name in (contrast.first, contrast.second):
            if name not in names:
                raise ModelError(
                    f"the effect of {contrast.factor} needs an arm called {name!r}; "
                    + suggestion(name, names)
                )


def plan(
    bench: Bench,
    arms: Sequence[Arm],
    fold_of: Ints,
    seed: int,
    data: str,
    calibration_folds: int | None = None,
) -> list[Job]:
    """Every fit of the study. All estimators are built here, so a bad option fails at once.

    Within a fold the arms take turns, so that a change in the machine's load favours no arm's
    timings, and so that arms can share what they derive from the fold's training clips.
    """
    labelled = np.array([[is_labelled(clip, t) for clip in bench.clips] for t in bench.targets])
    estimators = [_estimators(arm, bench, seed) for arm in arms]
    code, subjects = code_digest(), [clip.subject for clip in bench.clips]
    forms = {
        fold: InputForm.of(list(compress(bench.clips, fold_of != fold)))
        for fold in np.unique(fold_of).tolist()
    }

    @cache
    def splits(indices: tuple[int, ...]) -> list[tuple[int, Ints, Ints, str]]:
        used = labelled[list(indices)].any(axis=0)
        found, first, spared = [], bench.targets[indices[0]], {}
        if len(indices) == 1 and not first.per_frame:
            truth = np.asarray(encode(bench.clips, first))
            spared = left_out_for_balance(subjects, truth, fold_of, seed)
        for fold in np.unique(fold_of[used]):
            train, test = (
                np.flatnonzero(used & side) for side in (fold_of != fold, fold_of == fold)
            )
            train = train[~np.isin(train, spared.get(fold, ()))]
            split = digest(train.tolist(), test.tolist(), forms[fold], calibration_folds, seed)
            found.append((int(fold), train, test, split))
        return found

    jobs = []
    for arm, (jointly, built) in zip(arms, estimators, strict=True):
        for indices, estimator in built.items():
            targets = [bench.targets[index] for index in indices]
            about = [(target.name, target.classes, target.per_frame) for target in targets]
            what = digest(data, code, estimator_digest(estimator), about, jointly, len(arm.stages))
            pickled = cloudpickle.dumps(estimator)
            for turn, (fold, train, test, split) in enumerate(splits(indices)):
                keep = turn == 0, turn == 0 and indices[0] == 0
                key, stages = digest(what, split, keep), len(arm.stages)
                where = (arm.name, fold, indices, train, test, forms[fold])
                how = (calibration_folds, seed, pickled, jointly, stages)
                jobs.append(Job(key, *where, *how, *keep))
    return sorted(jobs, key=lambda job: (job.fold, job.targets))


def _estimators(arm: Arm, bench: Bench, seed: int) -> tuple[bool, dict[tuple[int, ...], object]]:
    """Whether the arm's model is joint, and its estimator for each group of targets."""
    builder = find(arm.model or arm.name)
    jointly = abilities(builder).jointly
    every = tuple(range(len(bench.targets)))
    try:
        return jointly, {
            group: build(builder, [bench.targets[i] for i in group], arm.options, seed)
            for group in ([every] if jointly else [(index,) for index in every])
        }
    except FacePGMError as error:
        raise ModelError(f"{arm.name}: {error}") from error.__cause__


def _examples(bench: Bench) -> Floats:
    """(clips, classes of all targets) how many clips or frames of each class a clip holds."""
    tables = []
    for target in bench.targets:
        rows, table = Rows.of(bench, target), np.zeros((len(bench.clips), len(target.classes)))
        np.add.at(table, (rows.clip, rows.truth), rows.truth != UNLABELLED)
        tables.append(table)
    return np.hstack(tables)


def _rate_notes(corpus: Corpus, rate: float) -> list[str]:
    odd = sum(c.timed and len(c) > 1 and abs(c.rate / rate - 1) > SAME_RATE for c in corpus)
    note = f"{odd} of the clips were resampled to the training rate, about {rate:.3g} a second."
    return [note] * bool(odd)
