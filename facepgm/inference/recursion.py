"""Along a chain, in all its `tracks` at once: the sums of a circuit, and filtering.

Scaled probabilities are fast but lose any state that falls far behind, and logs are exact but
slow. So a belief is held as itself (a positive number) until it drops below TINY, and as its log
(a negative number) from there on. A sum that reaches SAFE cannot feel the terms held as logs;
any other is redone in logs.

The first three arguments of each kernel are a circuit's `Wiring`. `weights` and their `logs` are
(lanes, [first frame, later frames], edges × GROUP + 1). `nodes` holds a vector for each node.
"""

from typing import NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import exp_finite, log_positive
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
    vectors,
    where,
)
from facepgm.inference.circuit import GROUP, room_for
from facepgm.inference.elimination import LOWEST, TINY, belief_of
from facepgm.inference.tracks import FIRST, ROUNDING, handed_on, recorded

SAFE = 1e-220
NO_SUMS = np.empty((0, 0, 0, WIDTH))


class Moves(NamedTuple):
    """A `Wiring`, with one lane's weights for first or for later frames."""

    starts: Ints
    sources: Ints
    real: Ints
    weights: Floats
    logs: Floats


@inlined
def log_of(belief: Vector) -> Vector:
    return if_above(belief, 0.0, log_positive(belief), belief)


@inlined
def edges_into(group: int, moves: Moves) -> range:
    return range(item(moves.starts, (group,)), item(moves.starts, (group + 1,)))


@inlined
def source_of(edge: int, nodes: Floats, base: int, moves: Moves) -> Vector:
    """The circuit's nodes begin at `base`."""
    return load(nodes, (base + item(moves.sources, (edge,)),))


@inlined
def _plus_edge(sums: Four, edge: int, nodes: Floats, base: int, moves: Moves) -> Four:
    source, at = maximum(source_of(edge, nodes, base, moves), 0.0), edge * GROUP
    return (
        sums[0] + source * item(moves.weights, (at,)),
        sums[1] + source * item(moves.weights, (at + 1,)),
        sums[2] + source * item(moves.weights, (at + 2,)),
        sums[3] + source * item(moves.weights, (at + 3,)),
    )


@inlined
def plain_sums(group: int, nodes: Floats, base: int, moves: Moves) -> Four:
    """A group's sums, without the terms held as logs."""
    edge, end = item(moves.starts, (group,)), item(moves.starts, (group + 1,))
    a = b = splat_four(0.0)  # In two parts, so that no addition waits for the one before.
    while edge + 1 < end:
        a = _plus_edge(a, edge, nodes, base, moves)
        b = _plus_edge(b, edge + 1, nodes, base, moves)
        edge += 2
    if edge < end:
        a = _plus_edge(a, edge, nodes, base, moves)
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@inlined
def mended(total: Vector, node: int, nodes: Floats, base: int, moves: Moves) -> Vector:
    """A node's plain `total`, redone in logs where it is not safe."""
    group, place, low, peak = node // GROUP, node % GROUP, below(total, SAFE), splat(-np.inf)
    for edge in edges_into(group, moves):  # Most such sums have no term at all.
        log = item(moves.logs, (edge * GROUP + place,))
        peak = maximum(peak, source_of(edge, nodes, base, moves) + log)
    if not low & below(-np.inf, peak):
        return where(low, -np.inf, total)
    peak, odds = splat(LOWEST), splat(0.0)
    for edge in edges_into(group, moves):
        log = item(moves.logs, (edge * GROUP + place,))
        if log > -np.inf:
            peak, odds = _joined(peak, odds, log_of(source_of(edge, nodes, base, moves)) + log)
    return where(low, belief_of(_log_sum(peak, odds)), total)


@inlined
def _joined(peak: Vector, odds: Vector, log: Vector) -> tuple[Vector, Vector]:
    """Add exp(log) to a sum that is held as exp(peak) × odds."""
    smaller = exp_finite(if_above(log, peak, peak - log, log - peak))
    return maximum(peak, log), if_above(log, peak, odds * smaller + 1.0, odds + smaller)


@inlined
def _log_sum(peak: Vector, odds: Vector) -> Vector:
    return if_above(odds, 0.0, peak + log_positive(odds), -np.inf)


@inlined
def advance(nodes: Floats, base: int, room: int, moves: Moves, exact: int) -> None:
    """Fill a circuit from the state that stands at `base`. Groups from `exact` on stay plain."""
    for group in range(len(moves.real)):
        a, b, c, d = plain_sums(group, nodes, base, moves)
        at, node = base + room + group * GROUP, group * GROUP
        store(nodes, (at,), a), store(nodes, (at + 1,), b)
        store(nodes, (at + 2,), c), store(nodes, (at + 3,), d)
        low = (below(a, SAFE) > 0) + 2 * (below(b, SAFE) > 0)
        low += 4 * (below(c, SAFE) > 0) + 8 * (below(d, SAFE) > 0)
        low = low & item(moves.real, (group,)) if group < exact else 0
        while low:
            if low & 1:
                store(nodes, (at,), mended(load(nodes, (at,)), node, nodes, base, moves))
            low, node, at = low >> 1, node + 1, at + 1


@inlined
def _normalise_in_logs(
    nodes: Floats, new: int, odds: Floats, lane: int, t: int, total: Vector
) -> Vector:
    """Turn the joints at the head of `nodes` into beliefs; returns their sum, held as one."""
    unsafe, scale, log_total = below(total, SAFE), 1.0 / total, log_positive(total)
    if unsafe:
        peak, sums = splat(LOWEST), splat(0.0)
        for state in range(odds.shape[2]):
            log = log_of(load(nodes, (new + state,))) + log_of(load(odds, (lane, t, state)))
            peak, sums = _joined(peak, sums, log)
        log_total = where(unsafe, _log_sum(peak, sums), log_total)
    for state in range(odds.shape[2]):
        predicted, own = load(nodes, (new + state,)), load(odds, (lane, t, state))
        joint = load(nodes, (state,))
        low = below(joint, TINY) | unsafe
        belief = where(low, -np.inf, joint * scale)
        if low & below(-np.inf, predicted + own):
            log = log_of(predicted) + log_of(own) - maximum(log_total, LOWEST)
            belief = where(low, belief_of(log), belief)
        store(nodes, (state,), belief)
    return where(unsafe, log_total, total)


@inlined
def add_by_frame(gains: Floats, peaks: Floats, lane: int) -> None:
    """Add `gains` (steps, WIDTH) to a lane of `peaks` (lanes, frames or more)."""
    steps, frames = len(gains), peaks.shape[1]
    for track in range(WIDTH):
        for t in range(min(steps, frames - track * steps)):
            peaks[lane, np.uintp(track * steps + t)] += item(gains, (t, track))


@inlined
def _condition(nodes: Floats, start: Floats, first: int, odds: Floats, lane: int, t: int) -> Vector:
    """From the predictions that end `nodes`, put a step's beliefs at their head.

    Tracks with a bit in `first` predict `start` instead. Returns the odds' mean, held as a belief.
    """
    states, total, low = len(start), splat(0.0), 0
    new = len(nodes) - room_for(states)
    for state in range(states):
        predicted = where(first, load(start, (state,)), load(nodes, (new + state,)))
        own = load(odds, (lane, t, state))
        store(nodes, (new + state,), predicted)
        joint = store(nodes, (state,), maximum(predicted, 0.0) * maximum(own, 0.0))
        total += joint
        low |= below(joint, TINY) & below(-np.inf, predicted + own)
    if low | below(total, SAFE):
        return _normalise_in_logs(nodes, new, odds, lane, t, total)
    scale = 1.0 / total
    for state in range(states):
        joint = load(nodes, (state,))
        store(nodes, (state,), if_above(joint, 0.0, joint * scale, -np.inf))
    return total


@kernel
def forward(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    marks: Ints,
    crossing: Ints,
    odds: Floats,
    beliefs: Floats,
    sums: Floats,
    peaks: Floats,
) -> int:
    """Fill `beliefs`, whose openings hold a guess, from the evidence's `odds`.

    `sums` keeps each state's prediction for the backward pass, unless it is NO_SUMS.
    `peaks` (lanes, padded frames) becomes each frame's log-likelihood given the frames before it.
    Returns the chain's *memory*: the most steps that it took to forget a guess.
    """
    lanes, steps, states, memory = len(odds), len(marks), odds.shape[2], 0
    room, groups, new = room_for(states), len(real), GROUP * len(real)
    nodes, start, gains = vectors(room + new), vectors(states), vectors(steps)
    for lane in range(lanes):
        for state in range(states):
            store(nodes, (state,), splat(-np.inf if state else 1.0))
        advance(
            nodes, 0, room, Moves(starts, sources, real, weights[lane, 0], logs[lane, 0]), groups
        )
        moves = Moves(starts, sources, real, weights[lane, 1], logs[lane, 1])
        for state in range(states):
            store(start, (state,), load(nodes, (new + state,)))
        for passes in range(WIDTH):
            for state in range(states):
                store(nodes, (state,), load(beliefs, (lane, steps, state)))
            for t in range(steps):
                advance(nodes, 0, room, moves, groups)
                for state in range(sums.shape[2]):
                    store(sums, (lane, t, state), load(nodes, (new + state,)))
                store(gains, (t,), _condition(nodes, start, item(marks, (t, FIRST)), odds, lane, t))
                if recorded(nodes, beliefs, lane, t, passes > 0, ROUNDING):
                    break
            memory = max(memory, t + 1 if passes else 0)
            if handed_on(beliefs[lane, steps - 1], beliefs, lane, crossing, True, ROUNDING):
                break
        for t in range(steps):
            store(gains, (t,), log_of(load(gains, (t,))))
        add_by_frame(gains, peaks, lane)
    return memory
