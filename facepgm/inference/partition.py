"""Cuts a batch into blocks: by chain, by what is observed of its static parents, then by size."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Ints
from facepgm.errors import SequenceError
from facepgm.inference.batch import UNOBSERVED, Batch
from facepgm.inference.block import Block
from facepgm.inference.plan import ChainPlan, Plan

# Numbers that a block works on at once: small enough for the cache, large enough to hide Python.
BLOCK_NUMBERS = 150_000
MAX_NUMBERS = 2**28


@dataclass(frozen=True)
class Part:
    """A block, and its place in the batch."""

    block: Block
    chain: int
    sequences: Ints
    frames: Ints | slice
    # Each lane's row in the factor that this chain sends to the static variables.
    rows: Ints


def partition(plan: Plan, batch: Batch) -> list[Part]:
    parts, lengths = [], batch.lengths
    for place, chain in enumerate(plan.chains):
        sizes = plan.statics.sizes
        scope = plan.statics.schedule.scopes[len(plan.statics.factors) + place]
        for sequences, states in _alike(chain, batch):
            count = math.prod(sizes[name] for name in chain.statics if name not in states)
            _check_size(chain, count, sequences, lengths[sequences])
            lanes = lanes_for(chain, states, sizes)
            rows = np.zeros(count, np.intp)
            for axis in scope:
                rows = rows * sizes[axis.name] + lanes[axis.name]
            for some in _runs(sequences, lengths[sequences], count * chain.slice.width):
                bounds = np.append(0, np.cumsum(lengths[some]))
                frames = _frames(batch, some, bounds)
                columns = {
                    each.name: batch.columns[each.name][frames]
                    for each in chain.variables
                    if each.name in batch.columns
                }
                block = Block(chain, plan.cells, columns, bounds, lanes)
                parts.append(Part(block, place, some, frames, rows))
    return parts


def lanes_for(
    chain: ChainPlan, states: Mapping[str, int], sizes: Mapping[str, int]
) -> dict[str, Ints]:
    """Every configuration of the static parents that agrees with the observed `states`."""
    grid = np.indices([1 if name in states else sizes[name] for name in chain.statics])
    return {name: grid[i].ravel() + states.get(name, 0) for i, name in enumerate(chain.statics)}


def _alike(chain: ChainPlan, batch: Batch) -> Iterator[tuple[Ints, dict[str, int]]]:
    """Groups of sequences that observe the same states of the chain's static parents."""
    names = [name for name in chain.statics if name in batch.columns]
    if not names:
        yield np.arange(len(batch)), {}
        return
    groups: dict[tuple[int, ...], list[int]] = {}
    for sequence, codes in enumerate(
        zip(*(batch.columns[name].tolist() for name in names), strict=True)
    ):
        groups.setdefault(codes, []).append(sequence)
    for codes, sequences in sorted(groups.items()):
        pairs = zip(names, codes, strict=True)
        yield np.array(sequences), {name: code for name, code in pairs if code != UNOBSERVED}


def _check_size(chain: ChainPlan, lanes: int, sequences: Ints, lengths: Ints) -> None:
    width, longest = lanes * chain.slice.width, int(lengths.max())
    if width * longest + lanes * len(chain.circuit.wiring.sources) > MAX_NUMBERS:
        raise SequenceError(
            int(sequences[lengths.argmax()]),
            f"{longest:,} frames of {width:,} joint states around {chain.variables[0].name!r} are "
            f"past the limit of {MAX_NUMBERS:,} in all; cut it, or filter it with model.online()",
        )


def _runs(sequences: Ints, lengths: Ints, width: int) -> list[Ints]:
    """Consecutive sequences in runs of nearly equal work, an even number of them if several."""
    ends = np.cumsum(lengths)
    count = math.ceil(int(ends[-1]) * width / BLOCK_NUMBERS)
    if count <= 1:
        return [sequences]
    count = min(count + count % 2, 2 * len(sequences))
    run_of = (ends - lengths // 2 - 1) * count // ends[-1]
    return np.split(sequences, np.flatnonzero(np.diff(run_of)) + 1)


def _frames(batch: Batch, sequences: Ints, bounds: Ints) -> Ints | slice:
    if sequences[-1] - sequences[0] == len(sequences) - 1:
        return slice(batch.bounds[sequences[0]], batch.bounds[sequences[-1] + 1])
    shifts = np.repeat(batch.bounds[sequences] - bounds[:-1], np.diff(bounds))
    return shifts + np.arange(bounds[-1])
