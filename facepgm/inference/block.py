"""Blocks: whole sequences of one chain, few enough to stay in the cache, run as one."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.simd import WIDTH
from facepgm.compute.tiles import tiled
from facepgm.compute.workspace import working_array
from facepgm.errors import SequenceError
from facepgm.graph.checks import refuse
from facepgm.graph.variables import Parent
from facepgm.inference.batch import UNOBSERVED, Batch, Columns
from facepgm.inference.elimination import LOWEST
from facepgm.inference.layer import Layer, Statistics, draw, layer_of
from facepgm.inference.layout import Chain, Chains, Weights
from facepgm.inference.parameters import Parameters
from facepgm.inference.paths import best_scores, drawn_back, followed
from facepgm.inference.plan import ChainPlan
from facepgm.inference.recursion import NO_SUMS, forward
from facepgm.inference.smoothing import NO_COUNTS
from facepgm.inference.tracks import Tracks, to_tiles

# Numbers that a block works on at once: small enough for the cache, large enough to hide Python.
BLOCK_NUMBERS = 500_000
MAX_NUMBERS = 2**28


class ForwardPass(NamedTuple):
    """A forward pass, which the next method to take it uses up. Odds and beliefs are in tracks."""

    tiles: Floats
    weights: Weights
    odds: Floats
    beliefs: Floats
    sums: Floats
    memory: int
    frame_log_likelihoods: Floats  # (lanes, frames)


def filtering(
    chain: Chain,
    layer: Layer,
    tracks: Tracks,
    parameters: Parameters,
    before: Floats | float = 1.0,
    keep: bool = False,
) -> ForwardPass:
    """`before` is the openings (lanes, states, WIDTH) or a guess; `keep` keeps the sums."""
    tiles, weights = layer.fill(parameters), parameters.weights(chain)
    logs = layer.eliminate(parameters, tiles, as_odds=True)
    odds = tracks.from_tiles(tiles, chain.layout.kept.start, chain.lane_count, chain.layout.states)
    beliefs, sums = working_array(*odds.shape), working_array(*odds.shape) if keep else NO_SUMS
    beliefs[:, -1] = before
    memory = forward(*weights.forwards, tracks.marks, tracks.crossing, odds, beliefs, sums, logs)
    return ForwardPass(tiles, weights, odds, beliefs, sums, memory, logs[:, : layer.width])


class Block:
    """Results are by lane."""

    def __init__(self, chain: Chain, columns: Columns, bounds: Ints) -> None:
        self.chain, self.bounds = chain, bounds
        first = np.zeros(bounds[-1], dtype=bool)
        first[bounds[:-1]] = True
        self.layer = layer_of(chain.layout, columns, first)
        self._tracks = Tracks(bounds)

    def filter(self, parameters: Parameters, for_backward: bool = False) -> ForwardPass:
        keep = for_backward and self.chain.plan.circuit.is_dense
        return filtering(self.chain, self.layer, self._tracks, parameters, keep=keep)

    def conclude(
        self, parameters: Parameters, run: ForwardPass, end: bool = True
    ) -> tuple[Floats, Floats]:
        """Log-likelihoods (lanes, sequences), and the posterior of each sequence's last state."""
        totals = np.add.reduceat(run.frame_log_likelihoods, self.bounds[:-1], axis=1)
        last = self._tracks.at_ends(run.beliefs)
        if not (end and self.chain.endings):
            return totals, np.maximum(last, 0, out=last)
        logs = self._ended(parameters, np.log(last, out=last, where=last > 0))
        endings = np.logaddexp.reduce(logs, axis=2)
        return totals + endings, np.exp(logs - np.maximum(endings, LOWEST)[..., None])

    def _ended(self, parameters: Parameters, logs: Floats) -> Floats:
        for cells in self.chain.endings:
            logs += parameters.logs[cells]
        return logs

    def statistics(self, parameters: Parameters, run: ForwardPass, final: Floats) -> Statistics:
        """Given the posterior of each lane and last state."""
        counts = np.empty(run.weights.values.shape)
        found = self.layer.statistics(parameters, self._passed_back(run, final, counts))
        for cells in self.chain.edges:
            found.count(cells, counts)
        for cells in self.chain.endings:
            found.count(cells, final.sum(axis=1))
        return found

    def smoothed(self, run: ForwardPass, final: Floats) -> dict[str, Floats]:
        self.layer.distribute(self._passed_back(run, final, NO_COUNTS))
        return self.layer.marginals(run.tiles)

    def _passed_back(self, run: ForwardPass, final: Floats, counts: Floats) -> Floats:
        """The tiles, with the state's posterior in their kept rows."""
        posteriors = run.odds
        run.weights.backward(
            self._tracks, run.memory, run.beliefs, run.sums, final, posteriors, counts
        )
        to_tiles(posteriors, run.tiles, self.chain.layout.kept.start)
        return run.tiles

    def filtered(
        self, parameters: Parameters, run: ForwardPass, lane_weights: Floats, means: Collection[str]
    ) -> dict[str, Floats]:
        """Marginals and these `means`, from no later frame; `lane_weights` is (lanes, frames)."""
        layout = self.chain.layout
        to_tiles(np.maximum(run.beliefs, 0, out=run.beliefs), run.tiles, layout.kept.start)
        run.tiles[:, layout.kept] *= tiled(lane_weights).repeat(layout.states, axis=1)
        self.layer.distribute(run.tiles)
        return self.layer.marginals(run.tiles) | self.layer.means(parameters, run.tiles, means)

    def best(self, parameters: Parameters) -> tuple[Floats, Floats]:
        """Pointers along best paths, and their scores (lanes, sequences, last states)."""
        layout, tracks, tiles = self.chain.layout, self._tracks, self.layer.fill(parameters)
        peaks = self.layer.eliminate(parameters, tiles)
        logs = tracks.from_tiles(tiles, layout.kept.start, layout.lane_count, layout.states)
        scores, pointers = working_array(*logs.shape), working_array(*logs.shape)
        scores[:, -1] = 0
        circuit = parameters.weights(self.chain).forwards
        best_scores(*circuit, tracks.marks, tracks.crossing, logs, scores, pointers, peaks)
        totals = np.add.reduceat(peaks[:, : self.layer.width], self.bounds[:-1], axis=1)
        return pointers, self._ended(parameters, tracks.at_ends(scores) + totals[..., None])

    def decode(self, parameters: Parameters, lanes: Ints) -> tuple[dict[Parent, Ints], Floats]:
        """The best path of each sequence in its lane, and its score."""
        pointers, whole = self.best(parameters)
        whole = whole[lanes, np.arange(len(lanes))]
        last = whole.argmax(axis=1)
        path = followed(self.bounds, self._tracks.marks, pointers, lanes, last)
        return self._by_axis(path), whole[np.arange(len(last)), last]

    def modes(self, parameters: Parameters, lanes: Ints) -> dict[Parent, Ints]:
        """Of a slice with no state: each frame's best joint states, in its sequence's lane."""
        tiles = self.layer.fill(parameters)
        self.layer.eliminate(parameters, tiles, best=True)
        return self.layer.choose(tiles, lanes.repeat(np.diff(self.bounds)), {}, None)

    def sample(
        self, parameters: Parameters, lanes: Ints, rng: np.random.Generator
    ) -> tuple[dict[Parent, Ints], Floats]:
        """Every discrete variable drawn from its posterior, and each sequence's log-likelihood."""
        run, own = self.filter(parameters), (lanes, np.arange(len(lanes)))
        totals, final = self.conclude(parameters, run)
        last = draw(final[own], rng)
        path = self._by_axis(
            drawn_back(*run.weights.forwards, self.bounds, run.beliefs, lanes, last, rng)
        )
        drawn = self.layer.choose(run.tiles, lanes.repeat(np.diff(self.bounds)), path, rng)
        return drawn, totals[own]

    def _by_axis(self, path: Ints) -> dict[Parent, Ints]:
        """As `np.unravel_index`, which is several times slower."""
        plan, found = self.chain.plan, {}
        for axis, size in zip(plan.state[:0:-1], plan.state_shape[:0:-1], strict=True):
            rest = path // size
            found[axis], path = path - size * rest, rest
        return found | dict.fromkeys(plan.state[:1], path)


@dataclass(frozen=True, eq=False)
class Part:
    """A block, and its place in the batch."""

    block: Block
    sequences: Ints
    frames: Ints | slice


def partition(chains: Chains, batch: Batch) -> list[Part]:
    parts, lengths, sizes = [], batch.lengths, chains.plan.statics.sizes
    for place, plan in enumerate(chains.plan.chains):
        names = [each.name for each in plan.variables if each.name in batch.columns]
        inputs = {name for each in plan.variables for name in each.inputs}
        for sequences, states in _alike(plan, batch):
            lanes = math.prod(sizes[name] for name in plan.statics if name not in states)
            _check_size(plan, lanes, sequences, lengths[sequences])
            chain = chains.given(place, states)
            for some in _runs(chain, sequences, lengths[sequences]):
                bounds = np.zeros(len(some) + 1, np.intp)
                lengths[some].cumsum(out=bounds[1:])
                frames = _frames(batch, some, bounds)
                columns = {name: batch.columns[name][frames] for name in names}
                columns |= {name: batch.inputs[name][frames] for name in inputs}
                parts.append(Part(Block(chain, columns, bounds), some, frames))
    return parts


def _alike(plan: ChainPlan, batch: Batch) -> Iterator[tuple[Ints, dict[str, int]]]:
    """Groups of sequences that observe the same states of the chain's static parents."""
    names = [name for name in plan.statics if name in batch.columns]
    if not names:
        yield np.arange(len(batch)), {}
        return
    groups: dict[tuple[int, ...], list[int]] = {}
    columns = (batch.columns[name].tolist() for name in names)
    for sequence, codes in enumerate(zip(*columns, strict=True)):
        groups.setdefault(codes, []).append(sequence)
    for codes, sequences in sorted(groups.items()):
        pairs = zip(names, codes, strict=True)
        yield np.array(sequences), {name: code for name, code in pairs if code != UNOBSERVED}


def _check_size(plan: ChainPlan, lanes: int, sequences: Ints, lengths: Ints) -> None:
    width, longest = lanes * plan.slice.width, int(lengths.max())
    # Even one frame fills a tile, and a step and an opening of both odds and beliefs.
    vectors = plan.slice.width + 4 * math.prod(plan.state_shape)
    if lanes * (plan.circuit.numbers + WIDTH * vectors) > MAX_NUMBERS:
        refuse(
            plan.variables[0].name,
            f"one frame of it and the chains coupled with it, for {lanes:,} configurations of "
            f"hidden static parents, is past the limit of {MAX_NUMBERS:,} numbers",
        )
    if width * longest > MAX_NUMBERS:
        raise SequenceError(
            int(sequences[lengths.argmax()]),
            f"{longest:,} frames of {width:,} joint states around {plan.variables[0].name!r} are "
            f"past the limit of {MAX_NUMBERS:,} in all; cut it, or filter it with model.online()",
        )


def _runs(chain: Chain, sequences: Ints, lengths: Ints) -> list[Ints]:
    """Consecutive sequences in runs of nearly equal work, an even number of them if several."""
    ends = lengths.cumsum()
    width = chain.layout.rows + 2 * chain.lane_count * chain.layout.states
    blocks = int(ends[-1]) * width / BLOCK_NUMBERS
    if blocks <= 1:
        return [sequences]
    # Where the circuit is most of the work, longer tracks spend less of it on their cuts.
    count = math.ceil(blocks / min(max(chain.edges[0].size / (8 * width), 1), 4))
    count = min(count + count % 2, 2 * len(sequences))
    run_of = (ends - lengths // 2 - 1) * count // ends[-1]
    cuts = (np.flatnonzero(run_of[1:] != run_of[:-1]) + 1).tolist()
    return [sequences[begin:end] for begin, end in pairwise([0, *cuts, len(sequences)])]


def _frames(batch: Batch, sequences: Ints, bounds: Ints) -> Ints | slice:
    if sequences[-1] - sequences[0] == len(sequences) - 1:
        return slice(batch.bounds[sequences[0]], batch.bounds[sequences[-1] + 1])
    shifts = np.repeat(batch.bounds[sequences] - bounds[:-1], np.diff(bounds))
    return shifts + np.arange(bounds[-1])
