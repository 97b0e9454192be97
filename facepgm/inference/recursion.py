"""Along a chain, a vector of states at a time: the sums of a circuit, and filtering.

Scaled probabilities are fast but lose any state that falls far behind, and logs are exact but
slow. So a belief is held as itself (a positive number) until it drops below TINY, and as its log
(a negative number) from there on. A sum that reaches SAFE cannot feel the terms held as logs;
any other is redone in logs.

The first three arguments of each kernel are a circuit's `Wiring`. `weights` and their `logs` are
(lanes, [first frame, later frames], edges × WIDTH). `size` is the number of nodes, or None for a
single group: Numba then compiles a version without the loops over groups.

`states` is (lanes, frames, padded states), and is overwritten: the evidence's odds become filtered
beliefs, and those become posteriors.
"""

import math

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.exponentials import log_positive
from facepgm.compute.simd import (
    WIDTH,
    Vector,
    below,
    item,
    load,
    maximum,
    scratch,
    splat,
    store,
    total_of,
)
from facepgm.inference.elimination import LOG_TINY, TINY

SAFE = 1e-220
# How far the sum of the running beliefs may stray from 1 before they are scaled back.
DRIFT = 1e30

Phase = tuple[int, int]  # the lane, and whether the frame is a later one


@inlined
def log_of(belief: float) -> float:
    return math.log(belief) if belief > 0 else belief


@inlined
def _belief_of(log: float) -> float:
    return math.exp(log) if log > LOG_TINY else log


@inlined
def _add_logs(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low - high > -40 else high


@inlined
def _term(
    nodes: Floats, base: int, edge: int, sources: Ints, weights: Floats, phase: Phase
) -> Vector:
    source = maximum(item(nodes, (base + item(sources, (edge,)),)), 0.0)
    return source * load(weights, (phase[0], phase[1], edge * WIDTH))


@inlined
def plain_sums(
    nodes: Floats, base: int, group: int, starts: Ints, sources: Ints, weights: Floats, phase: Phase
) -> Vector:
    """A group's sums, without the terms held as logs. The circuit's nodes begin at `base`."""
    edge, end = item(starts, (group,)), item(starts, (group + 1,))
    a = b = c = d = splat(0.0)  # In four parts, so that no addition waits for the one before.
    while edge + 4 <= end:
        a += _term(nodes, base, edge, sources, weights, phase)
        b += _term(nodes, base, edge + 1, sources, weights, phase)
        c += _term(nodes, base, edge + 2, sources, weights, phase)
        d += _term(nodes, base, edge + 3, sources, weights, phase)
        edge += 4
    if edge + 2 <= end:
        a += _term(nodes, base, edge, sources, weights, phase)
        b += _term(nodes, base, edge + 1, sources, weights, phase)
        edge += 2
    if edge < end:
        c += _term(nodes, base, edge, sources, weights, phase)
    return (a + b) + (c + d)


@inlined
def log_sum(
    nodes: Floats, base: int, node: int, starts: Ints, sources: Ints, logs: Floats, phase: Phase
) -> float:
    total, group = -np.inf, node // WIDTH
    for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
        log = item(logs, (phase[0], phase[1], edge * WIDTH + node % WIDTH))
        if log > -np.inf:
            total = _add_logs(total, log_of(item(nodes, (base + item(sources, (edge,)),))) + log)
    return total


@inlined
def mend(
    nodes: Floats,
    base: int,
    room: int,
    group: int,
    low: int,
    starts: Ints,
    sources: Ints,
    logs: Floats,
    phase: Phase,
) -> None:
    """Redo in logs each node of a group that has its bit set in `low`."""
    node = group * WIDTH
    while low:
        if low & 1:
            total = log_sum(nodes, base, node, starts, sources, logs, phase)
            nodes[np.uintp(base + room + node)] = _belief_of(total)
        low, node = low >> 1, node + 1


@inlined
def advance(
    nodes: Floats,
    room: int,
    groups: int,
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    phase: Phase,
) -> None:
    """Fill the first groups of a circuit from the state at the head of `nodes`."""
    for group in range(groups):
        totals = plain_sums(nodes, 0, group, starts, sources, weights, phase)
        store(nodes, (room + group * WIDTH,), totals)
        low = below(totals, SAFE) & item(real, (group,))
        mend(nodes, 0, room, group, low, starts, sources, logs, phase)


@inlined
def _normalise(
    nodes: Floats, real: Ints, states: Floats, where: tuple[int, int], total: float
) -> tuple[float, float]:
    """Turn the joints at the head of `nodes` into beliefs; their sum was exp(first) × second."""
    (lane, t), room, new = where, states.shape[2], WIDTH * len(real)
    scale, shift, log_total = 1 / total, 0.0, np.nan
    if total < SAFE:
        scale, shift, total = 0.0, -np.inf, 1.0
        for state in range(room):
            shift = _add_logs(shift, log_of(nodes[new + state]) + log_of(states[lane, t, state]))
    for at in range(0, room, WIDTH):
        joints = load(nodes, (at,))
        low = below(joints, TINY) | below(store(nodes, (at,), joints * scale), TINY)
        low, state = low & item(real, ((new - room + at) // WIDTH,)), at
        while low:
            if low & 1:
                predicted, odds = item(nodes, (new + state,)), item(states, (lane, t, state))
                belief = -np.inf
                if min(predicted, odds) > -np.inf:
                    log_total = shift + math.log(total) if math.isnan(log_total) else log_total
                    belief = _belief_of(log_of(predicted) + log_of(odds) - log_total)
                nodes[np.uintp(state)] = belief
            low, state = low >> 1, state + 1
    return shift, total


@kernel
def forward(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    size: int | None,
    bounds: Ints,
    before: Floats,
    begins: bool,
    states: Floats,
    peaks: Floats,
) -> None:
    """Filter every sequence in every lane, from the beliefs `before` (lanes, padded states).

    `peaks` (lanes, padded frames) becomes each frame's log-likelihood given the frames before it.
    """
    lanes, frames, room = states.shape
    room, new = (WIDTH, WIDTH) if size is None else (room, size)
    gains = np.empty(frames + WIDTH)
    store(gains, (frames,), splat(1.0))
    nodes = scratch(room + new)
    for lane in range(lanes):
        for sequence in range(len(bounds) - 1):
            for at in range(0, room, WIDTH):
                store(nodes, (at,), load(before, (lane, at)))
            later, carried = 0 if begins else 1, 1.0
            for t in range(bounds[sequence], bounds[sequence + 1]):
                advance(
                    nodes, room, new // WIDTH, starts, sources, real, weights, logs, (lane, later)
                )
                later, sums, low = 1, splat(0.0), 0
                for group in range(room // WIDTH):
                    at = group * WIDTH
                    odds = maximum(load(states, (lane, t, at)), 0.0)
                    joints = store(nodes, (at,), maximum(load(nodes, (new + at,)), 0.0) * odds)
                    low |= below(joints, TINY) & item(real, ((new - room) // WIDTH + group,))
                    sums += joints
                total = total_of(sums)
                # The next frame need not wait for a division, as long as nothing can be lost.
                if low or not 1 / DRIFT < total < DRIFT:
                    shift, total = _normalise(nodes, real, states, (lane, t), total)
                    peaks[lane, t] += shift
                    gains[np.uintp(t)], carried = total / carried, 1.0
                else:
                    gains[np.uintp(t)], carried = total / carried, total
                for group in range(room // WIDTH):
                    at = group * WIDTH
                    store(states, (lane, t, at), load(nodes, (at,)) * (1 / carried))
        for t in range(0, frames, WIDTH):
            store(peaks, (lane, t), load(peaks, (lane, t)) + log_positive(load(gains, (t,))))
