"""The outer folds that every arm of a study shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Ints
from facepgm.classifiers.folds import subject_folds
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


def assign_folds(subjects: Sequence[str | None], folds: int | str, seed: int) -> Folds:
    """Split clips by subject into `folds` folds, or fewer if there are fewer subjects.

    "loso" gives each subject a fold. Where subjects are not all known, or there is only one, the
    split cannot be by subject, and the protocol says so.
    """
    leave_one_out = str(folds).casefold() == "loso"
    if not leave_one_out and not (str(folds).isdecimal() and int(folds) >= 2):
        raise ModelError(f"folds must be a whole number of at least 2, or 'loso', not {folds!r}")
    if len(subjects) < 2:
        raise DataError("cross-validation needs at least two labelled clips")

    names = set(subjects) - {None}
    if None not in subjects and len(names) > 1:
        if leave_one_out:
            of_clip = np.unique(np.array(subjects), return_inverse=True)[1]
            return Folds(of_clip, True, f"Leave one subject out, over {len(names)} subjects.")
        of_clip = subject_folds(subjects, int(folds), seed)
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
    of_clip = subject_folds(groups, int(folds), seed)
    protocol = f"{of_clip.max() + 1} folds by clip, not subject-independent: {cause}."
    return Folds(of_clip, False, protocol)
