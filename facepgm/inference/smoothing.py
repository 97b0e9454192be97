"""The backward pass along a chain. Arguments are as in `recursion`.

Each node shares its posterior among the edges that made it, in proportion: an edge gets its source
times its weight times the node's *ratio*, of posterior to sum. Shares lie in [0, 1], so plain
probabilities lose nothing here.

Counts cannot be taken back, so no pass stops early. Instead, a warm-up over each track's first
steps finds the openings. A chain forgets backwards about as fast as it did forwards.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import exp_negative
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
from facepgm.inference.circuit import GROUP
from facepgm.inference.elimination import NEGLIGIBLE
from facepgm.inference.recursion import SAFE, Phase, advance, log_of, mended, plain_sums, room_for
from facepgm.inference.tracks import FIRST, LAST, Tracks, handed_on

# Counts are taken for a run of steps at once, of at most this many steps and this many nodes.
RUN, RUN_NODES = 32, 2**14
# A posterior below this is not worth sharing out in logs: it moves no other by more than itself.
FAINT = 1e-200
NO_COUNTS = np.empty((0, 0, 0))
# One step, in which every track ends a sequence and none begins one.
_ONE_STEP = np.array([[0, 2**WIDTH - 1]]), np.full(WIDTH, -1), 0


@inlined
def _share_in_logs(
    nodes: Floats,
    base: int,
    node: int,
    total: Vector,
    posterior: Vector,
    starts: Ints,
    sources: Ints,
    logs: Floats,
    phase: Phase,
    mass: Floats,
    counts: Floats,
) -> None:
    """For a node whose sum, `total`, is too small to divide by."""
    group = node // GROUP
    log_total = log_of(mended(nodes, base, node, total, starts, sources, logs, phase))
    for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
        source, slot = item(sources, (edge,)), (phase[0], phase[1], edge * GROUP + node % GROUP)
        if item(logs, slot) > -np.inf:
            log = log_of(load(nodes, (base + source,))) + item(logs, slot) - log_total
            share = if_above(posterior, 0.0, posterior * exp_negative(log), 0.0)
            store(mass, (source,), load(mass, (source,)) + share)
            if counts.size:
                counts[slot] += total_of(share)


@inlined
def _count(
    nodes: Floats,
    ratios: Floats,
    used: int,
    width: int,
    room: int,
    starts: Ints,
    sources: Ints,
    weights: Floats,
    phase: Phase,
    counts: Floats,
) -> None:
    """Add each edge's share in the steps that fill `used` nodes, `width` to a step."""
    lane, later = phase
    for group in range(len(starts) - 1):
        at = room + group * GROUP
        for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
            a = b = c = d = splat(0.0)
            node, slot = item(sources, (edge,)), np.uintp(edge * GROUP)
            for base in range(0, used, width):
                source = maximum(load(nodes, (base + node,)), 0.0)
                a += source * load(ratios, (base + at,))
                b += source * load(ratios, (base + at + 1,))
                c += source * load(ratios, (base + at + 2,))
                d += source * load(ratios, (base + at + 3,))
            for total in (a, b, c, d):
                counts[lane, later, slot] += total_of(total) * item(weights, (lane, later, slot))
                slot += np.uintp(1)


@inlined
def _add_share(mass: Floats, nodes: Floats, base: int, node: int, passed: Vector) -> None:
    store(mass, (node,), load(mass, (node,)) + maximum(load(nodes, (base + node,)), 0.0) * passed)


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
    final: Floats,
    posteriors: Floats,
    counts: Floats,
) -> Floats:
    """`backward` with one set of weights. Returns first frames' posteriors, summed in a step."""
    lanes, steps, states = len(beliefs), len(marks), beliefs.shape[2]
    room, new = room_for(states), GROUP * len(real)
    inner = (new - room) // GROUP
    width = room + new + 1  # Odd, so that a run's steps do not compete for one place in the cache.
    run = width * (min(max(RUN_NODES // width, 1), RUN, steps) if counts.size else 1)
    nodes, ratios, mass = vectors(run), vectors(run), vectors(width)
    opened = np.zeros((lanes, 2, states, WIDTH))
    for lane in range(lanes):
        phase, end, warming = (lane, later), warm or steps, warm > 0
        for state in range(states):
            store(posteriors, (lane, steps, state), splat(0.0))
        while True:
            for state in range(states):
                guess = maximum(load(beliefs, (lane, end - 1, state)), 0.0)
                store(mass, (state,), guess if warming else load(posteriors, (lane, steps, state)))
                store(opened, (lane, 0, state), splat(0.0))
            for at in range(counts.shape[2]):
                counts[lane, later, at] = 0.0
            base = 0
            for t in range(end - 1, -1, -1):
                first, last = item(marks, (t, FIRST)), item(marks, (t, LAST))
                for state in range(states - 1, -1, -1):  # Downwards, so that memory is read ahead.
                    slot = (lane, t, state)
                    posterior = where(last, load(posteriors, slot), load(mass, (state,)))
                    store(posteriors, slot, posterior)
                    if first:  # A first frame passes nothing on.
                        so_far = load(opened, (lane, 0, state))
                        store(opened, (lane, 0, state), where(first, so_far + posterior, so_far))
                    store(mass, (new + state,), where(first, 0.0, posterior))
                    store(mass, (state,), splat(0.0))
                    store(
                        nodes, (base + state,), load(beliefs, (lane, t - 1 if t else steps, state))
                    )
                for node in range(room, new):
                    store(mass, (node,), splat(0.0))
                advance(nodes, base, room, inner, starts, sources, real, weights, logs, phase)
                for stage in range(len(stages) - 3, -1, -1):
                    inputs, outputs = item(stages, (stage,)), item(stages, (stage + 1,))
                    for node in range(outputs, min(item(stages, (stage + 2,)), new + states)):
                        posterior, total = load(mass, (node,)), load(nodes, (base + node,))
                        felt, low = below(NEGLIGIBLE, posterior), below(total, SAFE)
                        store(ratios, (base + node,), where(felt & ~low, posterior / total, 0.0))
                        if low := low & below(FAINT, posterior):
                            _share_in_logs(
                                nodes, base, node - room, total, where(low, posterior, 0.0),
                                starts, sources, logs, phase, mass, counts,
                            )  # fmt: skip
                    for at in range(inputs, outputs, GROUP):
                        a, b, c, d = plain_sums(
                            ratios,
                            base,
                            at // GROUP,
                            back_starts,
                            back_sources,
                            back_weights,
                            phase,
                        )
                        _add_share(mass, nodes, base, item(targets, (at,)), a)
                        _add_share(mass, nodes, base, item(targets, (at + 1,)), b)
                        _add_share(mass, nodes, base, item(targets, (at + 2,)), c)
                        _add_share(mass, nodes, base, item(targets, (at + 3,)), d)
                if counts.size and not warming:
                    base += width
                    if base == run or not t:
                        _count(
                            nodes,
                            ratios,
                            base,
                            width,
                            room,
                            starts,
                            sources,
                            weights,
                            phase,
                            counts,
                        )
                        base = 0
            _rescale(mass, states, final, lane, crossing)
            if handed_on(mass, posteriors, lane, crossing, False) and not warming:
                break
            end, warming = steps, False
    return opened


def backward(
    circuit: tuple[Any, ...],
    tracks: Tracks,
    memory: int,
    beliefs: Floats,
    final: Floats,
    posteriors: Floats,
    counts: Floats,
) -> None:
    """Fill `posteriors` from that of each last frame, `final` (lanes, sequences, states).

    circuit: the arguments that `forward` takes up to `logs`, then a `Reversal` and its weights
    memory:  as `forward` gave it
    counts:  gets the expected count of every edge, unless it is NO_COUNTS
    """
    pass_back: Callable[..., Floats] = _pass_back
    tracks.set_ends(posteriors, final)
    warm = min(memory + memory // 4 + 4, len(tracks.marks)) if memory else 0
    opened = pass_back(
        *circuit, 1, tracks.marks, tracks.crossing, warm, beliefs, final, posteriors, counts
    )
    if counts.size:  # All first frames step from state 0, so they count as one such step.
        origin = np.full(opened.shape, -np.inf)
        origin[:, :, 0] = 1
        pass_back(*circuit, 0, *_ONE_STEP, origin, final, opened, counts)
