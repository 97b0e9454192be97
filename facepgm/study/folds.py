"""The outer folds that every arm of a study shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.folds import balanced_folds
from facepgm.errors import DataError, ModelError


@dataclass(frozen=True)
class Folds:
    """Each clip's fold, and what a result from these folds may claim."""

    of_clip: Ints
    subject_independent: bool
    protocol: str

    @property
    def count(self) -> int:
        return int(self.of_clip.max()) + 1


def assign_folds(
    subjects: Sequence[str | None], folds: int | str, seed: int, examples: Floats | None = None
) -> Folds:
    """Split clips by subject into `folds` folds, or fewer if there are fewer subjects.

    The folds balance `examples`, which is (clips, classes), or else the numbers of clips.
    "loso" gives each subject a fold. Where subjects are not all known, or there is only one, the
    split cannot be by subject, and the protocol says so.
    """
    leave_one_out = str(folds).casefold() == "loso"
    if not leave_one_out and not (str(folds).isdecimal() and int(folds) >= 2):
        raise ModelError(f"folds must be a whole number of at least 2, or 'loso', not {folds!r}")
    if len(subjects) < 2:
        raise DataError("cross-validation needs at least two labelled clips")

    examples = np.ones((len(subjects), 1)) if examples is None else examples
    names = set(subjects) - {None}
    if None not in subjects and len(names) > 1:
        if leave_one_out:
            of_clip = np.unique(np.array(subjects), return_inverse=True)[1]
            return Folds(of_clip, True, f"Leave one subject out, over {len(names)} subjects.")
        of_clip = balanced_folds(subjects, examples, int(folds), seed)
        return Folds(of_clip, True, f"{of_clip.max() + 1} folds by subject.")

    if None in subjects:
        cause = f"{subjects.count(None)} of the {len(subjects)} clips name no subject"
    else:
        cause = "all clips are of one subject"
    if leave_one_out:
        raise DataError(f"cannot leave one subject out: {cause}; give a number of folds instead")
    groups = [
        ("subject", subject) if subject is not None and len(names) > 1 else ("clip", index)
        for index, subject in enumerate(subjects)
    ]
    of_clip = balanced_folds(groups, examples, int(folds), seed)
    protocol = f"{of_clip.max() + 1} folds by clip, not subject-independent: {cause}."
    return Folds(of_clip, False, protocol)


def left_out_for_balance(
    subjects: Sequence[str | None], truth: Ints, fold_of: Ints, seed: int
) -> dict[int, Ints]:
    """For a label of people, such as a diagnosis, the clips that each fold must not train on.

    A fold that tests one group alone leaves its training set poorer in that very group, and so
    scores below chance. Every fold therefore trains on the same number of each group's people.

    truth: (clips,) class indices, or -1.
    """
    known = np.flatnonzero(truth >= 0)
    names = [
        f"clip {i}" if subjects[i] is None else f"subject {subjects[i]}" for i in known.tolist()
    ]
    _, first, owner = np.unique(names, return_index=True, return_inverse=True)
    group, fold = truth[known][first], fold_of[known][first]
    if (group[owner] != truth[known]).any():
        return {}
    tested = np.zeros((fold_of.max() + 1, group.max() + 1), np.intp)
    np.add.at(tested, (fold, group), 1)
    # A group of one or two has nobody to spare.
    spare = np.where(tested.sum(axis=0) > tested.max(axis=0) + 1, tested.max(axis=0) - tested, 0)
    rng, found = np.random.default_rng(seed), {}
    for index in np.flatnonzero(spare.any(axis=1)) if (spare > 0)[tested == 0].any() else ():
        people = [
            rng.choice(np.flatnonzero((group == each) & (fold != index)), count, replace=False)
            for each, count in enumerate(spare[index])
        ]
        found[int(index)] = known[np.isin(owner, np.concatenate(people))]
    return found
