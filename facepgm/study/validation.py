"""Cross-validating several arms on the same folds."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace

from facepgm.data.corpus import Corpus
from facepgm.errors import DataError, FacePGMError, ModelError
from facepgm.recognition.targets import is_labelled, targets_and_notes
from facepgm.study.arms import Arm, Contrast
from facepgm.study.cluster import run_on_cluster
from facepgm.study.folds import assign_folds
from facepgm.study.jobs import Bench, Job, Outcome
from facepgm.study.plan import check_names, plan
from facepgm.study.pooling import effects_table, pool, predictions_table, results_table, score
from facepgm.study.rates import at_like_rates
from facepgm.study.record import caveats, job_tables, record
from facepgm.study.results import MEAN, Results
from facepgm.study.store import Store
from facepgm.study.workers import run_locally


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

    `target` is "au", "frames", a label, or several; `folds` is a number or "loso". Fits run on
    `workers` cores (all by default) or on the Dask cluster at `scheduler`, with equal results.
    Those kept in the folder `cache` are not repeated. `progress` is called with the fits done and
    their total. A fit that fails is listed in the result's `failures`.
    """
    if workers is not None and workers < 1:
        raise ModelError(f"workers must be at least 1, or None for all cores, not {workers}")
    if seed < 0:
        raise ModelError(f"seed must be at least 0, not {seed}")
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
