"""Nearest neighbours: of whole sequences, after time warping, or step by step with a vote."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.classifiers.hankel.base import DynamicsClassifier, closeness
from facepgm.classifiers.hankel.representations import Representation
from facepgm.hankel.dissimilarity import ROUNDING, blocks, warped_costs
from facepgm.hankel.stacks import bounds_of


class _NearestClassifier(DynamicsClassifier):
    """Keeps the training sequences, which take a fraction of the room of their matrices."""

    def __init__(self, representation: Representation) -> None:
        self.representation = representation

    def _order(self) -> int:
        return getattr(self.representation, "order", 1)

    def _train(self, sequences: list[Floats], labels: Ints) -> None:
        self.representation.steps(sequences[:1])  # so that a bad setting fails in `fit`
        self.sequences_ = [sequences[index].copy() for index in np.argsort(labels, kind="stable")]
        self.class_bounds_ = bounds_of(np.bincount(labels))


class VotingClassifier(_NearestClassifier):
    """Each step votes for the class of the nearest training step, and most votes win.

    A tie goes to the class whose nearest steps are nearer on average, and then to the first class.
    With `HankelMatrix` a sequence is one step, and this is the plain nearest neighbour.

    representation: `HankelMatrix`, `HankelWindows` or `RawFrames`, which makes the steps.
    """

    def _chances(self, sequences: list[Floats]) -> Floats:
        known, known_counts = self.representation.steps(self.sequences_)
        steps, counts = self.representation.steps(sequences)
        classes = bounds_of(known_counts)[self.class_bounds_[:-1]]
        nearest = np.vstack(
            [
                np.minimum.reduceat(self.representation.distances(steps[block], known), classes, 1)
                for block in blocks(len(steps), len(known))
            ]
        )
        return np.array([vote(own) for own in np.split(nearest, np.cumsum(counts)[:-1])])


def vote(nearest: Floats) -> Floats:
    """(steps, classes) least distances -> (classes,) shares, in which closeness is one more vote.

    That vote is split among the classes, so it settles a tie and can overturn nothing else. A step
    that is equally near to two classes, as a motionless one can be, abstains.
    """
    best = nearest <= nearest.min(axis=1, keepdims=True) + ROUNDING
    votes = best[best.sum(axis=1) == 1].sum(axis=0)
    return np.asarray((votes + closeness(nearest.mean(axis=0))) / (votes.sum() + 1))


class WarpingClassifier(_NearestClassifier):
    """The class of the nearest training sequence after dynamic time warping.

    A path's summed cost is divided by the longer sequence's steps, or short ones would always win.

    representation: `HankelMatrix`, `HankelWindows` or `RawFrames`, which makes the steps.
    """

    def _chances(self, sequences: list[Floats]) -> Floats:
        known, known_counts = self.representation.steps(self.sequences_)
        steps, counts = self.representation.steps(sequences)

        def tables(start: int, end: int) -> Iterator[Floats]:
            own = steps[start:end]
            for block in blocks(len(own), len(known)):
                yield self.representation.distances(own[block], known)

        costs = [warped_costs(tables(*ends), known_counts) for ends in pairwise(bounds_of(counts))]
        per_step = np.array(costs) / np.maximum(counts[:, None], known_counts)
        return closeness(np.minimum.reduceat(per_step, self.class_bounds_[:-1], axis=1))
