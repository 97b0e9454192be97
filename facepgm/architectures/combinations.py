"""Sets of labels that occur together, as the states of one variable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facepgm.architectures.motion import ABSENT_PRESENT
from facepgm.arrays import Floats, Ints
from facepgm.learning.relations import with_commonest

MOST_UNSEEN = 4096
MOST_INTERACTIONS = 48
# Likeness falls to 1/e over this many differing labels.
_LIKENESS_SCALE = 3


@dataclass(frozen=True, eq=False)
class Combinations:
    """Joint values of several labels.

    labels: {name: states}.
    codes: (combinations, labels) indices of states.
    seen: how many of the first rows occurred in training.
    """

    labels: Mapping[str, Sequence[str]]
    codes: Ints
    seen: int

    @classmethod
    def among(cls, labels: Mapping[str, Sequence[str]], codes: Ints) -> "Combinations":
        """Those in (clips, labels) codes. An unknown label, -1, counts as its commonest state."""
        distinct = np.unique(with_commonest(codes), axis=0)
        return cls(dict(labels), distinct, len(distinct))

    @property
    def names(self) -> list[str]:
        """Such as "AU1+AU2"; a label that is not absent or present reads "pain=mild"."""
        words = [
            ("", name) if tuple(states) == ABSENT_PRESENT else [f"{name}={s}" for s in states]
            for name, states in self.labels.items()
        ]
        return [
            "+".join(own[code] for own, code in zip(words, row, strict=True) if own[code]) or "none"
            for row in self.codes.tolist()
        ]

    def indicators(self) -> list[Floats]:
        """For each label, (combinations, states) with a 1 at its state."""
        sizes = map(len, self.labels.values())
        return [np.eye(size)[column] for size, column in zip(sizes, self.codes.T, strict=True)]

    def design(self) -> Floats:
        """(combinations, effects): one for each label that is present, then the interactions.

        Those hold what is not additive, as when AU1 and AU4 pull at the same brow. Under a ridge
        prior, two combinations share more of them the fewer labels they differ in.
        """
        indicators = self.indicators()
        states = np.hstack(indicators)
        likeness = np.exp((states @ states[: self.seen].T - len(indicators)) / _LIKENESS_SCALE)
        strengths, directions = np.linalg.eigh(likeness[: self.seen])
        interactions = likeness @ (directions / np.sqrt(strengths))[:, -MOST_INTERACTIONS:]
        own = [each[:, 1:] if each.shape[1] == 2 else each for each in indicators]
        return np.hstack([*own, interactions])

    def widened(self, counts: Floats) -> tuple["Combinations", Floats]:
        """With the likeliest unseen combinations, and P(combination) for (..., seen) counts.

        The share of clips that are alone in their combination estimates the chance of a new one
        (Good and Turing). That share of the counts has one of its labels changed.
        """
        total = counts.reshape(-1, self.seen).sum(axis=0)
        changed = []
        for place, states in enumerate(self.labels.values()):
            for state in range(len(states)):
                changed.append(self.codes.copy())
                changed[-1][:, place] = state
        differs = (np.array(changed) != self.codes).any(axis=2)
        novelty = (np.minimum(total, 1) @ (total < 1.5) + 1) / (total.sum() + 2)
        moves = novelty * differs / np.maximum(differs.sum(axis=0), 1)

        codes, place_of = np.unique(np.vstack([self.codes, *changed]), axis=0, return_inverse=True)
        own, reached = place_of.ravel()[: self.seen], place_of.ravel()[self.seen :]
        shares = np.vstack([np.full(self.seen, 1 - novelty), moves])
        spread = np.array(
            [
                np.bincount(np.append(own, reached), (shares * row).ravel(), len(codes))
                for row in counts.reshape(-1, self.seen)
            ]
        )
        unseen = np.setdiff1d(reached, own)
        likeliest = np.argsort(-spread.sum(axis=0)[unseen], kind="stable")[:MOST_UNSEEN]
        kept = np.append(own, unseen[likeliest])
        table = spread[:, kept] / spread[:, kept].sum(axis=1, keepdims=True)
        wider = Combinations(self.labels, codes[kept], self.seen)
        return wider, table.reshape(*counts.shape[:-1], -1)
