"""From arms, targets and folds to the list of jobs."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import cloudpickle
import numpy as np

from facepgm.arrays import Ints
from facepgm.errors import FacePGMError, ModelError, suggestion
from facepgm.recognition.catalogue import build, find
from facepgm.recognition.contract import abilities
from facepgm.recognition.targets import is_labelled
from facepgm.study.arms import Arm, Contrast
from facepgm.study.jobs import Bench, Job
from facepgm.study.keys import code_digest, digest, estimator_digest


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
