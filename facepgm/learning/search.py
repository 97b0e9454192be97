"""The search for a start from which EM reaches the best optimum.

Varied starts run briefly, and the best go on. Then the least needed state is freed to split
another, for as long as that gains. Large data is searched on a sample of it.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice, pairwise
from typing import NamedTuple, TypeVar

import networkx as nx
import numpy as np

from facepgm.arrays import Ints
from facepgm.compute.tiles import Span, tiled
from facepgm.distributions.moments import Moments
from facepgm.errors import SequenceError
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Parent, Variable
from facepgm.inference.batch import Batch, with_inputs
from facepgm.inference.engine import Engine
from facepgm.inference.parameters import Parameters
from facepgm.learning.climbing import Progress, Stop, climb
from facepgm.learning.labelling import VIEWS, Group, View, frames_by
from facepgm.learning.splitting import mixtures
from facepgm.learning.starts import (
    features_of,
    flat_start,
    interchangeable,
    is_free,
    is_left_to_right,
    random_start,
)
from facepgm.learning.step import floored_values, owners

Item = TypeVar("Item")

STARTS, FINALISTS = 12, 3
# Up to this many frames, there are this many more starts.
FEW_FRAMES, CHANCES = 1000, 36
SHORT_RUN, LONG_RUN = 12, 120
# Within the search, a run ends once it gains less than this a frame.
ROUGH = 2e-5
SAMPLED_FRAMES, PIECE = 6000, 100
# A state that collapses on a frame or two gains about this much a dimension, and means nothing.
COLLAPSE = 10.0
_BEYOND_CHANCE = 3.0
_MOST_ROWS, _MOST_WEIGHTS = 1024, 2**24
_KINDS: tuple[View | None, ...] = ("values", "mix", None, "average", "values", "neighbours")


class Candidate(NamedTuple):
    score: float
    parameters: Parameters


def open_variables(network: Network, batch: Batch) -> list[Discrete]:
    """Those whose states neither labels, order nor initial values tell apart."""
    found = []
    for each in network.variables:
        if isinstance(each, Discrete) and each.size > 1 and interchangeable(each, batch):
            children = [c for c in network.variables if Parent(each.name) in c.parents]
            if any(
                c.initial is None and not (isinstance(c, Discrete) and c.frozen) for c in children
            ):
                found.append(each)
    return found


def needs_search(network: Network, batch: Batch) -> bool:
    """Not if all that is open is the components of known states, which splitting finds."""
    components = mixtures(network)
    return not all(e.name in components and e.parents for e in open_variables(network, batch))


def collapse_cost(parameters: Parameters, moments: Mapping[str, Moments]) -> float:
    """A floor that the user chose is part of the model, and costs nothing."""
    floored, network = floored_values(parameters, moments), parameters.cells.network
    unasked = [each.name for each in owners(network) if each.family.variance_floor is None]
    return COLLAPSE * sum(int(floored[name].sum()) for name in floored.keys() & unasked)


def crowded_chains(
    parameters: Parameters, batch: Batch, rng: np.random.Generator
) -> list[Discrete]:
    """The unlabelled left-to-right chains in which one state may do the work of two.

    Given the state, frames should be independent. If it holds two, each is like the one before.
    In little data that often does not show, and a search is cheap, so every such chain counts.
    """
    network, states, found = parameters.cells.network, None, []
    # A new start would also move what is frozen at the data's mean.
    if any(e.initial is None and (e.frozen or not e.family.movable) for e in owners(network)):
        return []
    for chain in network.variables:
        if not (isinstance(chain, Discrete) and is_left_to_right(chain)):
            continue
        children = [each for each in network.variables if Parent(chain.name) in each.parents]
        if chain.size == 1 or chain.name in batch.columns or any(c.initial for c in children):
            continue
        if batch.bounds[-1] < 2 * SAMPLED_FRAMES:
            found.append(chain)
            continue
        states = states or Engine(parameters.cells, batch, marginals=True).paths(parameters, rng)
        observed = (each for each in children if each.name in batch.columns)
        if any(_persistence(network, each, batch, states) > _BEYOND_CHANCE for each in observed):
            found.append(chain)
    return found


def _persistence(
    network: Network, child: Variable, batch: Batch, states: Mapping[str, Ints]
) -> float:
    """How alike successive errors, or their sizes, are in the worst state; in standard errors."""
    errors, components = features_of(child, batch), mixtures(network)
    axes, worst = {axis for axis in child.axes if axis.name not in components}, 0.0
    for frames in frames_by(axes, child, network, batch, states):
        own = errors[frames]
        for _ in range(2):
            own = own - own.mean(axis=0)
            products, own = np.vecdot(own[1:], own[:-1]), np.abs(own)
            worst = max(worst, products.sum() / math.sqrt(products @ products + 1e-12))
    return worst


class Search:
    """`batch` is the data, and `reference` that from which flat and random starts are taken.

    chains: left-to-right ones to search as well, since their order did not suffice
    """

    def __init__(
        self,
        network: Network,
        batch: Batch,
        reference: Batch,
        moments: Mapping[str, Moments],
        rng: np.random.Generator,
        progress: Progress,
        chains: Sequence[Discrete] = (),
    ) -> None:
        self._hidden = [*chains, *open_variables(network, batch)]
        self._network, self._reference, self._moments = network, reference, moments
        self._rng, self._progress = rng, progress
        self._flat = flat_start(network, reference, moments, rng)
        self._cells, self._whole = self._flat.cells, batch
        self._use(_sample_of(network, self._hidden, batch, rng))

    def _use(self, batch: Batch) -> None:
        self._batch = batch
        self._engine = Engine(self._cells, batch)
        self._sampler = Engine(self._cells, batch, marginals=True)
        self._groups = _groups(self._network, self._hidden, batch, self._rng)
        self._prepared = {
            each: self._flat.emission(each).prepare(
                with_inputs(each, batch.columns[each.name], batch.inputs_of(each))
            )
            for each in self._network.variables
            if isinstance(each, Continuous) and each.name in batch.columns and each.initial is None
            if math.prod(self._network.shape(each.name)[:-1]) <= _MOST_ROWS
        }

    def starts(self) -> Iterator[Parameters]:
        """The flat start, and then others of every kind, without end."""
        yield self._flat
        yield from self._guesses(_KINDS)

    def _guesses(self, kinds: Sequence[View | None]) -> Iterator[Parameters]:
        try:
            drawn = self._sampler.paths(self._flat, self._rng)
        except SequenceError:  # Name the clip by its place among all.
            Engine(self._cells, self._whole).statistics(self._flat)
            raise
        for view in cycle(kinds):
            if view is None or not self._groups:
                data = self._reference, self._moments, self._rng
                yield random_start(self._network, *data, self._cells)
                continue
            states = dict(drawn)
            for group in self._groups:
                contexts, labels = group.contexts(states), group.labels(states)
                for frames in contexts:
                    labels[frames] = group.clustered(frames, view)
                states |= group.states(labels, contexts)
            yield self._fitted(states)

    def best(self) -> Parameters:
        best = self._best_of(islice(self.starts(), STARTS), Candidate(-math.inf, self._flat))
        patience = sum(16 * len(group.shape) + min(group.size, 16) for group in self._groups)
        best = self._improved(best, patience)
        if self._groups and self._whole.bounds[-1] <= FEW_FRAMES:
            # Little data has many optima, and its best need not look like clusters.
            lucky = self._best_of(islice(self._guesses(["chance"]), CHANCES), best)
            best = self._improved(lucky, patience) if lucky.score > best.score + 1 else lucky
        if self._batch is self._whole:
            return best.parameters
        start = best.parameters.softened()  # What the sample never showed must stay possible.
        if sum(group.size for group in self._groups) * self._whole.bounds[-1] > _MOST_WEIGHTS:
            return start
        # A rare state may lie wholly outside the sample.
        self._use(self._whole)
        best = self._run(start, Stop(LONG_RUN, rough=ROUGH))
        return self._improved(best, 4 * len(self._groups)).parameters

    def _best_of(self, starts: Iterable[Parameters], best: Candidate) -> Candidate:
        brief = [self._run(each, Stop(SHORT_RUN, rough=ROUGH)) for each in starts]
        for each in sorted(brief, key=lambda each: -each.score)[:FINALISTS]:
            best = max(best, self._challenge(each.parameters, best), key=lambda c: c.score)
        return best

    def _run(self, parameters: Parameters, stop: Stop) -> Candidate:
        try:
            run = climb(self._engine, parameters, stop, self._progress)
        except SequenceError:
            return Candidate(-math.inf, parameters)
        score = run.history[-1] - collapse_cost(run.parameters, self._moments)
        return Candidate(score, run.parameters)

    def _challenge(self, parameters: Parameters, best: Candidate) -> Candidate:
        return self._run(parameters, Stop(LONG_RUN, rough=ROUGH, rival=best.score))

    def _improved(self, best: Candidate, patience: int) -> Candidate:
        """Try moves until this many in a row have gained next to nothing."""
        moves, failures = self._moves(best.parameters), 0
        for _ in range(4 * patience):
            trial = self._challenge(next(moves), best)
            failures = 0 if trial.score > best.score + 1 else failures + 1
            if trial.score > best.score:
                best = trial
            if not failures:
                moves = self._moves(best.parameters)
            if failures == patience:
                break
        return best

    def _moves(self, parameters: Parameters) -> Iterator[Parameters]:
        """Without end: a state is freed and another split, with ever less obvious choices.

        Joint states also swap, since a path follows the tables and hides that they should.
        """
        rng = self._rng
        for turn, view in enumerate(cycle(("values", "values", "mix", "values", *VIEWS[1:]))):
            if turn % 4 == 0:
                states, again = (self._sampler.paths(parameters, rng) for _ in range(2))
            for group in self._groups:
                contexts, labels = group.contexts(states), group.labels(states)
                frames = contexts[rng.integers(len(contexts))]
                own = labels[frames]
                if group.twists and turn % 6 == 4:
                    labels[frames] = group.twists[turn // 6 % len(group.twists)][own]
                elif len(group.shape) > 1 and turn % 3 == 2:
                    a, b = _chosen(group.close_pairs(own, frames), turn // 2, rng)
                    labels[frames] = np.where(own == a, b, np.where(own == b, a, own))
                else:
                    ranked = group.spare(own, group.labels(again)[frames], frames)
                    spare, heir = _chosen(ranked, turn, rng)
                    own[own == spare] = heir
                    if halves := group.halves(own, frames, view):
                        own[_chosen(halves, turn, rng)] = spare
                    labels[frames] = group.arranged(own)
                yield self._fitted(states | group.states(labels, contexts))

    def _fitted(self, states: Mapping[str, Ints]) -> Parameters:
        """The M-step on a state for every variable and frame. Declared initial values stand.

        The states need not be a possible path: a forbidden move is not counted.
        """
        network, batch, cells, flat = self._network, self._batch, self._cells, self._flat
        counts, values = np.full(cells.count, 0.5), flat.values.copy()
        for each in network.variables:
            if isinstance(each, Discrete):
                table, index = (
                    cells.tables[each.name],
                    (*batch.parent_states(network, each, states), states[each.name]),
                )
                used = table.probabilities[index]
                if each.has_lag:
                    used[batch.bounds[:-1]] = table.start[
                        tuple(i[batch.bounds[:-1]] for i in index)
                    ]
                counts += np.bincount(used, minlength=cells.count)
        values = cells.normalised(counts * cells.learned * ~cells.declared, values)
        emissions = dict(flat.emissions)
        for owner in {each.same_as or each.name for each in self._prepared}:
            own = [each for each in self._prepared if owner in (each.name, each.same_as)]
            weighed = [(self._prepared[each], *self._weights(each, states)) for each in own]
            for _ in range(0 if own[0].frozen else 1 if own[0].family.closed_form else 5):
                first, *rest = (emissions[owner].statistics(*each) for each in weighed)
                emissions[owner] = emissions[owner].updated(sum(rest, first))
        return Parameters(cells, cells.settled(values), emissions, flat.slopes)

    def _weights(self, variable: Continuous, states: Mapping[str, Ints]) -> tuple[Ints, Span]:
        """Every row, and its frames. One with very few also gets a little of all the others."""
        shape, count = (
            self._network.shape(variable.name)[:-1],
            len(self._batch.columns[variable.name]),
        )
        parents = self._batch.parent_states(self._network, variable, states)
        rows = np.arange(math.prod(shape))
        chosen = np.ravel_multi_index(parents, shape) if shape else np.zeros(count, np.intp)
        weights = 1.0 * (rows[:, None] == chosen)
        weights[np.bincount(chosen, minlength=len(rows)) < 5] += 1 / count
        return rows, Span(np.ascontiguousarray(tiled(weights)), 0, len(rows), count)


def _chosen(ranked: list[Item], turn: int, rng: np.random.Generator) -> Item:
    return ranked[(rng.geometric(1 / (1 + turn / 8)) - 1) % len(ranked)]


def _groups(
    network: Network, hidden: list[Discrete], batch: Batch, rng: np.random.Generator
) -> list[Group]:
    links = nx.Graph()
    children = [e for e in network.variables if e.name in batch.columns and e not in hidden]
    links.add_edges_from(
        (parent, child)
        for child in children
        for parent in hidden
        if Parent(parent.name) in child.parents and parent.static == child.static
        if child.initial is None
    )
    groups = [
        Group(
            network,
            [e for e in hidden if e in part],
            [e for e in children if e in part],
            batch,
            rng,
        )
        for part in nx.connected_components(links)
    ]
    return [group for group in groups if group.size <= _MOST_ROWS]


def _sample_of(
    network: Network, hidden: list[Discrete], batch: Batch, rng: np.random.Generator
) -> Batch:
    """Pieces spread over large data; whole clips if a chain minds where they begin or end."""
    wanted = max(SAMPLED_FRAMES, 200 * max((each.size for each in hidden), default=0))
    if batch.bounds[-1] < 2 * wanted:
        return batch
    chains = [e for e in network.variables if isinstance(e, Discrete) and (e.has_lag or e.static)]
    cut = all(
        is_free(each) and each.end == "any" and (not each.static or each not in hidden)
        for each in chains
    )
    piece = PIECE if cut else int(batch.lengths.max())
    begins = np.concatenate([np.arange(a, b, piece) for a, b in pairwise(batch.bounds.tolist())])
    count = math.ceil(len(begins) * wanted / batch.bounds[-1])
    kept = np.unique(((np.arange(count) + rng.random(count)) * len(begins) / count).astype(np.intp))
    return batch.pieces(network, begins[kept], np.diff(begins, append=batch.bounds[-1])[kept])
