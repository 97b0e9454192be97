"""Guesses at which frames belong together, from which the search makes its starts and moves.

A guess is a label for every frame, so it serves any family and any graph.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations, permutations
from typing import Literal

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.distance import pdist
from scipy.special import xlogy

from facepgm.arrays import Bools, Floats, Ints, crossed
from facepgm.graph.network import Network
from facepgm.graph.variables import Discrete, Parent, Variable
from facepgm.inference.batch import Batch
from facepgm.learning.starts import ages_of, features_of, is_left_to_right, k_means

# How a frame is seen: by its values; by those of the frames about it, averaged; by how often each
# kind of value occurs about it; or beside the frames before and after it. "chance" ignores it.
View = Literal["values", "average", "mix", "neighbours", "chance"]
VIEWS: tuple[View, ...] = ("values", "average", "mix", "neighbours")
_MOST_ARRANGED, _MOST_KINDS, _FEWEST_SPLIT = 27, 32, 6
# What cutting one normal cluster in two seems to gain a frame; a true split gains more.
_PLAIN_CUT = -0.5 * math.log(1 - 2 / math.pi) - math.log(2)


class Group:
    """Hidden variables that are parents of the same observed `children`.

    A label is one of their joint states. Frames are labelled apart in each state of the children's
    other parents, which is their context.
    """

    def __init__(
        self,
        network: Network,
        variables: list[Discrete],
        children: list[Variable],
        batch: Batch,
        rng: np.random.Generator,
    ) -> None:
        self._network, self._batch, self._rng = network, batch, rng
        self.variables, self._children = variables, children
        self.shape = tuple(each.size for each in variables)
        self.size = math.prod(self.shape)
        self._points = np.hstack([features_of(each, batch) for each in children])
        self._ages = ages_of(batch)

    def contexts(self, states: Mapping[str, Ints]) -> list[Ints]:
        """The frames of each context that occurs."""
        first, *others = self._children
        shared = {axis for axis in first.axes if all(axis in each.axes for each in others)}
        axes = {axis for axis in shared if not axis.lagged} - {
            Parent(v.name) for v in self.variables
        }
        return frames_by(axes, first, self._network, self._batch, states)

    def labels(self, states: Mapping[str, Ints]) -> Ints:
        return np.asarray(
            np.ravel_multi_index([states[v.name] for v in self.variables], self.shape)
        )

    def states(self, labels: Ints, contexts: list[Ints]) -> dict[str, Ints]:
        """Those of a left-to-right chain are renamed in the order in which they tend to come."""
        columns = np.array(np.unravel_index(labels, self.shape))
        for each, column in zip(self.variables, columns, strict=True):
            for frames in contexts if is_left_to_right(each) else ():
                column[frames] = _in_order(column[frames], self._ages[frames], each.size)
        return {each.name: column for each, column in zip(self.variables, columns, strict=True)}

    def clustered(self, frames: Ints, view: View) -> Ints:
        """Labels for these frames by k-means: all at once by their values, or else the first
        variable by the view, and the rest within its states.
        """
        if view == "chance":
            runs = np.cumsum(self._rng.random(len(frames)) < 1 / self._rng.choice([2, 5, 10]))
            return np.asarray(self._rng.integers(self.size, size=runs[-1] + 1)[runs])
        if view == "values" and self.size <= _MOST_ARRANGED:
            return self.arranged(k_means(self._points[frames], self.size, self._rng))
        labels, rest = (
            k_means(self._seen(frames, view), self.shape[0], self._rng),
            self.size // self.shape[0],
        )
        within = np.zeros_like(labels)
        for state in np.unique(labels) if rest > 1 else ():
            own = labels == state
            within[own] = k_means(self._points[frames[own]], rest, self._rng)
        return labels * rest + within

    def _seen(self, frames: Ints, view: View) -> Floats:
        if view == "values":
            return self._points[frames]
        if view == "neighbours":
            return np.hstack([self._points.take(frames + k, 0, mode="clip") for k in (-1, 0, 1)])
        points = self._points if view == "average" else self._kinds
        return np.asarray(uniform_filter1d(points[frames], self._rng.choice([5, 7, 11]), axis=0))

    @cached_property
    def _kinds(self) -> Floats:
        """(frames, kinds): the fine cluster of each frame's values, with their lags and inputs."""
        regressors = [features_of(c, self._batch, True) for c in self._children]
        count = min(3 * self.size + 2, _MOST_KINDS)
        return np.eye(count)[k_means(np.hstack(regressors), count, self._rng)]

    def spare(self, labels: Ints, again: Ints, frames: Ints) -> list[tuple[int, int]]:
        """Each label with its likeliest heir, the least needed first.

        A label is needed as far as it is common, and two draws of the path agree on it.
        """
        pairs = crossed(labels, again, self.size, self.size)
        both = (pairs + pairs.T) / 2
        counts, agreed = both.sum(axis=1), np.diagonal(both)
        need = counts * np.log((counts + 1) / (counts - agreed + 0.5))
        centres = self._centres(labels, frames)
        apart = ((centres[:, None] - centres) ** 2).sum(axis=2)
        likeness = both + 0.1 / (1 + apart) - 1e18 * np.eye(self.size)
        return [(label, int(likeness[label].argmax())) for label in np.argsort(need).tolist()]

    def close_pairs(self, labels: Ints, frames: Ints) -> list[tuple[int, int]]:
        """Pairs of labels, those with the nearest centres first."""
        pairs = list(combinations(range(self.size), 2))
        return [pairs[place] for place in pdist(self._centres(labels, frames)).argsort()]

    def _centres(self, labels: Ints, frames: Ints) -> Floats:
        members = labels == np.arange(self.size)[:, None]
        return np.asarray(
            members @ self._points[frames] / np.maximum(members.sum(axis=1), 1)[:, None]
        )

    def halves(self, labels: Ints, frames: Ints, view: View) -> list[Ints]:
        """For each label, the places of one side of its best cut; the clearest cut first."""
        errors = self._points[frames] - self._centres(labels, frames)[labels]
        unit, found = errors.std(axis=0) + 1e-9 if view == "values" else 1.0, []
        for label in range(self.size):
            if len(own := np.flatnonzero(labels == label)) >= _FEWEST_SPLIT:
                gain, side = _cut(self._seen(frames[own], view) / unit)
                found.append((gain, own[side]))
        return [places for _, places in sorted(found, key=lambda each: -each[0])]

    def arranged(self, labels: Ints) -> Ints:
        """Renamed so that the variables' own tables best explain how the labels follow each other.

        This groups components into states, and finds the chains behind a factorial model's means.
        """
        if len(self.shape) == 1 or self.size > _MOST_ARRANGED:
            return labels
        moves = crossed(labels[:-1], labels[1:], self.size, self.size).astype(float)
        places = np.arange(self.size)
        swaps = np.tile(places, (math.comb(self.size, 2) + 1, 1))
        for swap, (a, b) in zip(swaps[1:], combinations(places, 2), strict=True):
            swap[[a, b]] = b, a
        best, highest = places, -math.inf
        for order in [
            places,
            *(self._rng.permutation(places) for _ in range(2 * (self.size <= 16))),
        ]:
            while True:
                orders = order[swaps]
                scores = self._table_scores(moves[orders[:, :, None], orders[:, None, :]])
                if scores.max() < scores[0] + 1e-6:
                    break
                order = orders[scores.argmax()]
            if scores[0] > highest + 1e-6:
                best, highest = order, scores[0]
        return np.argsort(best)[labels]

    @cached_property
    def twists(self) -> list[Ints]:
        """Renamings that turn one chain's states round in the last state of another.

        They mend a chain that tells whether two others agree, which no single swap improves.
        """
        chains, found = [axis for axis, each in enumerate(self.variables) if each.has_lag], []
        for axes in permutations(chains, 2):
            found.append(order := np.arange(self.size))
            own = np.moveaxis(order.reshape(self.shape), axes, (0, 1))
            own[-1] = np.roll(own[-1], 1, axis=0)
        return found

    def _table_scores(self, moves: Floats) -> Floats:
        """The best log-likelihood of the group's tables, for each of (any, from, to) counts."""
        scores = np.zeros(len(moves))
        for pick, size in self._families:
            counts = (moves.reshape(len(moves), -1) @ pick).reshape(len(moves), -1, size)
            totals = counts.sum(axis=2)
            scores += xlogy(counts, counts).sum(axis=(1, 2)) - xlogy(totals, totals).sum(axis=1)
        return scores

    @cached_property
    def _families(self) -> list[tuple[Floats, int]]:
        """For each variable, the matrix from joint moves to its table's entries, and its size."""
        axes = [Parent(each.name, lagged) for lagged in (True, False) for each in self.variables]
        grid, found = np.indices(self.shape * 2).reshape(len(axes), -1), []
        for each in self.variables:
            family = [axes.index(p) for p in (*each.parents, Parent(each.name)) if p in axes]
            sizes = [(self.shape * 2)[axis] for axis in family]
            entries = np.ravel_multi_index(tuple(grid[family]), sizes)
            found.append((np.eye(math.prod(sizes))[entries], each.size))
        return found


def frames_by(
    axes: set[Parent], child: Variable, network: Network, batch: Batch, states: Mapping[str, Ints]
) -> list[Ints]:
    """A child's frames in each configuration of these parents that occurs."""
    codes = np.zeros(len(batch.columns[child.name]), np.intp)
    for axis, column in zip(child.axes, batch.parent_states(network, child, states), strict=True):
        if axis in axes:
            codes = codes * network.shape(axis.name)[-1] + column
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def _in_order(labels: Ints, ages: Ints, size: int) -> Ints:
    """Renamed by how often each comes after the others, within a clip.

    Its mean age would mislead: only the quickest clips reach the last states.
    """
    members = np.eye(size)[labels]
    earlier = members.cumsum(axis=0) - members
    begins = np.maximum.accumulate(np.arange(len(ages)) * (np.diff(ages, prepend=0) <= 0))
    before = (earlier - earlier[begins]).T @ members
    lateness = ((before + 0.5) / (before + before.T + 1)).sum(axis=0)
    return np.asarray(lateness.argsort().argsort()[labels])


def _cut(points: Floats) -> tuple[float, Bools]:
    """The best cut across the longest axis: what it gains in log-likelihood, and one side."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1]
    ordered, count = np.sort(along), len(along)
    below = np.arange(1, count)
    between = ordered.cumsum()[:-1] ** 2 * count / (below * (count - below))
    place, total = int(between.argmax()), along @ along + 1e-200
    share = below[place] / count
    entropy = -share * math.log(share) - (1 - share) * math.log(1 - share)
    gain = -0.5 * math.log(max(1 - between[place] / total, 1e-3)) - entropy
    return count * (gain - _PLAIN_CUT), along > ordered[place]
