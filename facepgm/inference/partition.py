"""Cuts a batch into blocks: by chain, by what is observed of its static parents, then by size."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from facepgm.arrays import Ints
from facepgm.errors import SequenceError
from facepgm.graph.checks import refuse
from facepgm.inference.batch import Batch
from facepgm.inference.block import Block
from facepgm.inference.chain import Chains
from facepgm.inference.columns import UNOBSERVED
from facepgm.inference.plan import ChainPlan
from facepgm.simd import WIDTH

# Numbers that a block works on at once: small enough for the cache, large enough to hide Python.
BLOCK_NUMBERS = 500_000
MAX_NUMBERS = 2**28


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
        for sequences, states in _alike(plan, batch):
            lanes = math.prod(sizes[name] for name in plan.statics if name not in states)
            _check_size(plan, lanes, sequences, lengths[sequences])
            chain = chains.given(place, states)
            width = chain.layout.rows + lanes * chain.layout.room
            for some in _runs(sequences, lengths[sequences], width):
                bounds = np.zeros(len(some) + 1, np.intp)
                lengths[some].cumsum(out=bounds[1:])
                frames = _frames(batch, some, bounds)
                columns = {name: batch.columns[name][frames] for name in names}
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
    if lanes * (plan.circuit.numbers + WIDTH * plan.slice.width) > MAX_NUMBERS:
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


def _runs(sequences: Ints, lengths: Ints, width: int) -> list[Ints]:
    """Consecutive sequences in runs of nearly equal work, an even number of them if several."""
    ends = lengths.cumsum()
    count = math.ceil(int(ends[-1]) * width / BLOCK_NUMBERS)
    if count <= 1:
        return [sequences]
    count = min(count + count % 2, 2 * len(sequences))
    run_of = (ends - lengths // 2 - 1) * count // ends[-1]
    cuts = (np.flatnonzero(run_of[1:] != run_of[:-1]) + 1).tolist()
    return [sequences[begin:end] for begin, end in pairwise([0, *cuts, len(sequences)])]


def _frames(batch: Batch, sequences: Ints, bounds: Ints) -> Ints | slice:
    if sequences[-1] - sequences[0] == len(sequences) - 1:
        return slice(batch.bounds[sequences[0]], batch.bounds[sequences[-1] + 1])
    shifts = np.repeat(batch.bounds[sequences] - bounds[:-1], np.diff(bounds))
    return shifts + np.arange(bounds[-1])
