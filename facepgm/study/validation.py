"""Cross-validating several arms on the same folds."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from statistics import median_low

import cloudpickle
import numpy as np

from facepgm.arrays import Ints
from facepgm.data.corpus import Corpus
from facepgm.data.resampling import resample
from facepgm.errors import DataError, FacePGMError, ModelError, check_count, suggestion
from facepgm.recognition.catalogue import build, find
from facepgm.recognition.contract import Target, abilities
from facepgm.recognition.targets import is_labelled, targets_and_notes
from facepgm.study.cache import Outcome, Store, code_digest, digest, estimator_digest
from facepgm.study.folds import assign_folds
from facepgm.study.jobs import Arm, Bench, Contrast, Job
from facepgm.study.results import Results, caveats, job_tables, record
from facepgm.study.scores import MEAN, effects_table, pool, predictions_table, results_table, score
from facepgm.study.workers import run_locally, run_on_cluster

UNLIKE_RATES = 1.5


def cross_validate(
    corpus: Corpus,
    arms: Sequence[Arm | str],
    *,
    target: str | Sequence[str] = "au",
    folds: int | str = 10,
    seed: int = 0,
    contrasts: Sequence[Contrast] = (),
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
    listed = [arms] if isinstance(arms, Arm | str) else arms
    declared = [Arm(arm) if isinstance(arm, str) else arm for arm in listed]
    check_names(declared, contrasts)
    targets, left_out = targets_and_notes(corpus, target)
    if any(one.name == MEAN for one in targets):
        raise DataError(f"{MEAN!r} names the mean over targets in results; rename that label")
    used = replace(corpus, clips=[c for c in corpus if any(is_labelled(c, t) for t in targets)])
    if unlabelled := len(corpus) - len(used):
        left_out.append(f"{unlabelled} of the {len(corpus)} clips have no label and are not used.")
    used, on_rates = at_like_rates(used, targets)
    split = assign_folds([clip.subject for clip in used], folds, seed)
    bench = Bench(used.clips, targets)
    jobs = plan(bench, declared, split.of_clip, seed, used.digest)
    run = record(used, bench, declared, split, seed)

    done, reused = _complete(bench, jobs, Store(cache), workers, scheduler, progress)
    position = {arm.name: index for index, arm in enumerate(declared)}
    done = {
        job: done[job] for job in sorted(jobs, key=lambda job: (position[job.arm], job.targets))
    }
    if all(outcome.error is not None for outcome in done.values()):
        raise FacePGMError(f"every fit failed; {jobs[0].arm}: {done[jobs[0]].error}")

    pooled = pool(bench, declared, done)
    scores = score(bench, split, pooled, seed)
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
            **run,
            "fits": {"total": len(jobs), "reused": reused},
            "notes": [*corpus.notes, *left_out, *on_rates, *notes, *caveats(bench, split, done)],
        },
        example=targets[0].example,
    )


def _complete(
    bench: Bench,
    jobs: Sequence[Job],
    store: Store,
    workers: int | None,
    scheduler: str | None,
    progress: Callable[[int, int], None] | None,
) -> tuple[dict[Job, Outcome], int]:
    """Every job's outcome, and how many of them the store already held."""
    report = progress or (lambda finished, total: None)
    done = {job: kept for job in jobs if (kept := store.get(job.key)) is not None}
    reused = len(done)
    report(reused, len(jobs))
    if left := [job for job in jobs if job not in done]:
        outcomes = (
            run_on_cluster(bench, left, scheduler)
            if scheduler
            else run_locally(bench, left, workers)
        )
        with closing(outcomes):
            for job, outcome in outcomes:
                store.put(job.key, outcome)
                done[job] = outcome
                report(len(done), len(jobs))
    return done, reused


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


def plan(bench: Bench, arms: Sequence[Arm], fold_of: Ints, seed: int, data: str) -> list[Job]:
    """Every fit of the study. All estimators are built here, so a bad option fails at once.

    Within a fold the arms take turns, so that a change in the machine's load favours no arm's
    timings, and so that arms can share what they derive from the fold's training clips.
    """
    labelled = np.array([[is_labelled(clip, t) for clip in bench.clips] for t in bench.targets])
    estimators = [_estimators(arm, bench, seed) for arm in arms]
    code = code_digest()

    @cache
    def splits(indices: tuple[int, ...]) -> list[tuple[int, Ints, Ints, str]]:
        used = labelled[list(indices)].any(axis=0)
        found = []
        for fold in np.unique(fold_of[used]):
            train, test = (
                np.flatnonzero(used & side) for side in (fold_of != fold, fold_of == fold)
            )
            found.append((int(fold), train, test, digest(train.tolist(), test.tolist())))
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
                jobs.append(
                    Job(key, arm.name, fold, indices, train, test, pickled, jointly, stages, *keep)
                )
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


def at_like_rates(corpus: Corpus, targets: Sequence[Target]) -> tuple[Corpus, list[str]]:
    """The corpus with clips far from the median rate brought to it, and a note if there are any.

    Clips with frame targets keep their frames, since each labelled frame is scored.
    """
    rates = {clip: clip.rate for clip in corpus if clip.timed and len(clip) > 1}
    usual = median_low(rates.values() or [1.0])
    odd = {clip for clip, rate in rates.items() if max(rate / usual, usual / rate) > UNLIKE_RATES}
    if not odd:
        return corpus, []
    found = f"{len(odd)} of the clips are far from the usual {usual:.3g} frames a second"
    if any(target.per_frame for target in targets):
        return corpus, [f"{found}; their labelled frames are scored as they are."]
    clips = [resample(clip, usual) if clip in odd else clip for clip in corpus]
    return replace(corpus, clips=clips), [f"{found}, and were resampled to that."]
