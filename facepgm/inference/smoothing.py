"""The backward pass along a chain. Arguments are as in `recursion`.

Each node shares its posterior among the edges that made it, in proportion: an edge gets its source
times its weight times the node's *ratio*, of posterior to sum. Shares lie in [0, 1], so plain
probabilities lose nothing here.

Counts cannot be taken back, so no pass stops early. Instead, a warm-up over each track's first
steps finds the openings. A chain forgets backwards about as fast as it did forwards.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import exp_finite
from facepgm.compute.products import Four, splat_four
from facepgm.compute.simd import (
    WIDTH,
    Vector,
    below,
    if_above,
    item,
    load,
    maximum,
    splat,
    store,
    total_of,
    vectors,
    where,
)
from facepgm.inference.circuit import GROUP, room_for
from facepgm.inference.elimination import NEGLIGIBLE
from facepgm.inference.recursion import (
    NO_SUMS,
    SAFE,
    Moves,
    advance,
    edges_into,
    log_of,
    mended,
    plain_sums,
    source_of,
)
from facepgm.inference.tracks import FIRST, LAST, ROUNDING, Tracks, handed_on

# Counts are taken for a run of steps at once, of at most this many steps and this many nodes.
RUN, RUN_NODES = 32, 2**14
# A posterior below this is not worth sharing out in logs: it moves no other by more than itself.
FAINT = 1e-200
NO_COUNTS = np.empty((1, 2, 0))
# One step, in which every track ends a sequence and none begins one.
_ONE_STEP = np.array([[0, 2**WIDTH - 1]]), np.full(WIDTH, -1), 0


class _Work(NamedTuple):
    """`nodes` and `ratios` hold a run of steps, `width` to each; `mass` holds one's posteriors."""

    nodes: Floats
    ratios: Floats
    mass: Floats
    room: int
    width: int


@inlined
def _share_in_logs(
    node: int, posterior: Vector, work: _Work, base: int, moves: Moves, counts: Floats
) -> None:
    """For a node whose sum is too small to divide by."""
    total = load(work.nodes, (base + work.room + node,))
    log_total = log_of(mended(total, node, work.nodes, base, moves))
    for edge in edges_into(node // GROUP, moves):
        slot, source = edge * GROUP + node % GROUP, (item(moves.sources, (edge,)),)
        if moves.logs[slot] > -np.inf:
            log = log_of(source_of(edge, work.nodes, base, moves)) + moves.logs[slot] - log_total
            share = if_above(posterior, 0.0, posterior * exp_finite(log), 0.0)
            store(work.mass, source, load(work.mass, source) + share)
            if len(counts):
                counts[slot] += total_of(share)


@inlined
def _take_ratios(
    begin: int, end: int, work: _Work, base: int, moves: Moves, counts: Floats
) -> None:
    for node in range(begin, end):
        posterior, total = load(work.mass, (node,)), load(work.nodes, (base + node,))
        felt, low = below(NEGLIGIBLE, posterior), below(total, SAFE)
        store(work.ratios, (base + node,), where(felt & ~low, posterior / total, 0.0))
        if low := low & below(FAINT, posterior):
            _share_in_logs(node - work.room, where(low, posterior, 0.0), work, base, moves, counts)


@inlined
def _plus_step(sums: Four, edge: int, at: int, work: _Work, base: int, moves: Moves) -> Four:
    source = maximum(source_of(edge, work.nodes, base, moves), 0.0)
    return (
        sums[0] + source * load(work.ratios, (base + at,)),
        sums[1] + source * load(work.ratios, (base + at + 1,)),
        sums[2] + source * load(work.ratios, (base + at + 2,)),
        sums[3] + source * load(work.ratios, (base + at + 3,)),
    )


@inlined
def _add_counts(sums: Four, edge: int, moves: Moves, counts: Floats) -> None:
    for place in range(GROUP):
        slot = np.uintp(edge * GROUP + place)
        counts[slot] += total_of(sums[place]) * moves.weights[slot]


@inlined
def _count(work: _Work, used: int, moves: Moves, counts: Floats) -> None:
    """Add each edge's share in the steps that fill `used` nodes. Two edges share their loads."""
    for group in range(len(moves.real)):
        at, end = work.room + group * GROUP, item(moves.starts, (group + 1,))
        for edge in range(item(moves.starts, (group,)), end, 2):
            a = b = splat_four(0.0)
            for base in range(0, used, work.width):
                a = _plus_step(a, edge, at, work, base, moves)
                b = _plus_step(b, min(edge + 1, end - 1), at, work, base, moves)
            _add_counts(a, edge, moves, counts)
            if edge + 1 < end:
                _add_counts(b, edge + 1, moves, counts)


@inlined
def _add_share(node: int, passed: Vector, work: _Work, base: int) -> None:
    share = maximum(load(work.nodes, (base + node,)), 0.0) * passed
    store(work.mass, (node,), load(work.mass, (node,)) + share)


@inlined
def _share_back(begin: int, end: int, work: _Work, base: int, back: Moves, targets: Ints) -> None:
    """Give a stage's inputs their shares, from the ratios of its nodes."""
    for at in range(begin, end, GROUP):
        a, b, c, d = plain_sums(at // GROUP, work.ratios, base, back)
        _add_share(item(targets, (at,)), a, work, base)
        _add_share(item(targets, (at + 1,)), b, work, base)
        _add_share(item(targets, (at + 2,)), c, work, base)
        _add_share(item(targets, (at + 3,)), d, work, base)


@inlined
def _rescale(mass: Floats, states: int, final: Floats, lane: int, crossing: Ints) -> None:
    """Scale what each track hands on to its sequence's weight, which a guess does not have."""
    for cut in range(WIDTH - 1):
        weight = total = 0.0
        for state in range(states if crossing[cut] >= 0 else 0):
            weight, total = weight + final[lane, crossing[cut], state], total + mass[state, cut + 1]
        for state in range(states if total > 0 else 0):
            mass[state, cut + 1] *= weight / total


@kernel
def _pass_back(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    stages: Ints,
    back_starts: Ints,
    back_sources: Ints,
    targets: Ints,
    back_weights: Floats,
    later: int,
    marks: Ints,
    crossing: Ints,
    warm: int,
    beliefs: Floats,
    sums: Floats,
    final: Floats,
    posteriors: Floats,
    counts: Floats,
) -> Floats:
    """`backward` with the weights of `later` frames (1) or of first ones (0).

    The warm-up takes `warm` steps. Returns first frames' posteriors, summed in a step.
    """
    lanes, steps, states = len(beliefs), len(marks), beliefs.shape[2]
    room, new = room_for(states), GROUP * len(real)
    inner = (new - room) // GROUP
    width = room + new + 1  # Odd, so that a run's steps do not compete for one place in the cache.
    run = width * (min(max(RUN_NODES // width, 1), RUN, steps) if counts.size else 1)
    nodes, mass, opened = vectors(run), vectors(width), np.zeros((lanes, 2, states, WIDTH))
    work = _Work(nodes, vectors(run), mass, room, width)
    for lane in range(lanes):
        moves = Moves(starts, sources, real, weights[lane, later], logs[lane, later])
        back = Moves(back_starts, back_sources, real, back_weights[lane, later], moves.logs)
        redone = Moves(
            starts, sources, real[:inner] if sums.size else real, moves.weights, moves.logs
        )
        own = counts[lane if counts.size else 0, later]
        end, warming = warm or steps, warm > 0
        for state in range(states):
            store(posteriors, (lane, steps, state), splat(0.0))
        while True:
            for state in range(states):
                guess = maximum(load(beliefs, (lane, end - 1, state)), 0.0)
                store(mass, (state,), guess if warming else load(posteriors, (lane, steps, state)))
                store(opened, (lane, 0, state), splat(0.0))
            for at in range(len(own)):
                own[at] = 0.0
            base = 0
            for t in range(end - 1, -1, -1):
                first, last = item(marks, (t, FIRST)), item(marks, (t, LAST))
                before = t - 1 if t else steps
                for state in range(states - 1, -1, -1):  # Downwards, so that memory is read ahead.
                    slot = (lane, t, state)
                    posterior = where(last, load(posteriors, slot), load(mass, (state,)))
                    store(posteriors, slot, posterior)
                    if first:  # A first frame passes nothing on.
                        so_far = load(opened, (lane, 0, state))
                        store(opened, (lane, 0, state), where(first, so_far + posterior, so_far))
                    store(mass, (new + state,), where(first, 0.0, posterior))
                    store(mass, (state,), splat(0.0))
                    store(nodes, (base + state,), load(beliefs, (lane, before, state)))
                for node in range(room, new):
                    store(mass, (node,), splat(0.0))
                advance(nodes, base, room, redone, inner)
                for state in range(sums.shape[2]):
                    store(nodes, (base + new + state,), load(sums, (lane, t, state)))
                for stage in range(len(stages) - 3, -1, -1):
                    inputs, outputs = item(stages, (stage,)), item(stages, (stage + 1,))
                    limit = min(item(stages, (stage + 2,)), new + states)
                    _take_ratios(outputs, limit, work, base, moves, own)
                    _share_back(inputs, outputs, work, base, back, targets)
                if len(own) and not warming:
                    base += width
                    if base == run or not t:
                        _count(work, base, moves, own)
                        base = 0
            _rescale(mass, states, final, lane, crossing)
            # Each pass settles at least one more track, from the last one back.
            if handed_on(mass, posteriors, lane, crossing, False, ROUNDING) and not warming:
                break
            end, warming = steps, False
    return opened


def backward(
    circuit: tuple[Any, ...],
    tracks: Tracks,
    memory: int,
    beliefs: Floats,
    sums: Floats,
    final: Floats,
    posteriors: Floats,
    counts: Floats,
) -> None:
    """Fill `posteriors` from that of each last frame, `final` (lanes, sequences, states).

    circuit: the arguments that `forward` takes up to `logs`, then a `Reversal` and its weights
    memory:  as `forward` gave it, like `beliefs` and `sums`
    counts:  gets the expected count of every edge, unless it is NO_COUNTS
    """
    pass_back: Callable[..., Floats] = _pass_back
    tracks.set_ends(posteriors, final)
    warm = min(memory + memory // 4 + 4, len(tracks.marks)) if tracks.is_cut else 0
    opened = pass_back(
        *circuit, 1, tracks.marks, tracks.crossing, warm, beliefs, sums, final, posteriors, counts
    )
    if counts.size:  # All first frames step from state 0, so they count as one such step.
        origin = np.full(opened.shape, -np.inf)
        origin[:, :, 0] = 1
        pass_back(*circuit, 0, *_ONE_STEP, origin, NO_SUMS, final, opened, counts)
