"""Folds that keep each subject on one side."""

from collections.abc import Sequence

import numpy as np

from facepgm.arrays import Floats, Ints

# With fewer subjects than this, a split by subject leaves too little on either side.
ENOUGH_SUBJECTS = 5
_PASSES = 4


def subject_folds(subjects: Sequence[object], folds: int, seed: int) -> Ints:
    """Each clip's fold, from 0: subjects in seeded order join the fold with the fewest clips."""
    names, owner, counts = np.unique(
        [str(subject) for subject in subjects], return_inverse=True, return_counts=True
    )
    sizes = np.zeros(min(folds, len(names)), dtype=np.intp)
    fold_of = np.empty(len(names), dtype=np.intp)
    for subject in np.random.default_rng(seed).permutation(len(names)):
        fold_of[subject] = sizes.argmin()
        sizes[fold_of[subject]] += counts[subject]
    return fold_of[owner]


def balanced_folds(subjects: Sequence[object], examples: Floats, folds: int, seed: int) -> Ints:
    """Each clip's fold, from 0, such that the folds have like shares of every class.

    examples: (clips, classes) how many each clip holds; the classes may be of several labels.
    """
    names, owner = np.unique([str(subject) for subject in subjects], return_inverse=True)
    held = np.zeros((len(names), examples.shape[1]))
    np.add.at(held, owner, examples)
    # As in a chi-squared statistic, a surplus counts for more in a rare class.
    held /= np.sqrt(np.maximum(held.sum(axis=0), 1))
    order = np.random.default_rng(seed).permutation(len(names))
    loads = np.zeros((min(folds, len(names)), held.shape[1]))
    members, fold_of = np.zeros(len(loads), np.intp), np.full(len(names), -1)
    for subject in np.tile(order, _PASSES):
        if fold_of[subject] >= 0:
            loads[fold_of[subject]] -= held[subject]
            members[fold_of[subject]] -= 1
        # Ties go to the first fold, so that the classes' odd subjects meet there.
        crowding = np.where(members, (loads @ held[subject]).round(9), -1)
        fold_of[subject] = crowding.argmin()
        loads[fold_of[subject]] += held[subject]
        members[fold_of[subject]] += 1
    return fold_of[owner]


def inner_folds(
    subjects: Sequence[str | None] | None, count: int, folds: int = 3, seed: int = 0
) -> list[tuple[Ints, Ints]]:
    """(train, test) indices of `count` training clips, for choosing settings among them.

    The folds are by subject. With fewer than five subjects they are blocks of time: each
    subject's clips, in their order, are cut into `folds` runs.
    """
    known = np.array([""] * count if subjects is None else [str(name) for name in subjects])
    if len(set(known)) >= ENOUGH_SUBJECTS:
        fold_of = subject_folds(list(known), folds, seed)
    else:
        fold_of = np.empty(count, dtype=np.intp)
        for name in set(known):
            own = np.flatnonzero(known == name)
            fold_of[own] = np.arange(len(own)) * folds // len(own)
        if not fold_of.any():
            fold_of = np.arange(count) % folds
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in np.unique(fold_of)
    ]
