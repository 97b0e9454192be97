"""Along a chain, a vector of states at a time: filtering, smoothing and single paths.

Scaled probabilities are fast but lose any state that falls far behind, and logs are exact but
slow. So a belief is held as itself (a positive number) until it drops below TINY, and as its log
(a negative number) from there on. A sum that reaches SAFE cannot feel the terms held as logs;
any other is redone in logs.

The first three arguments of each kernel are a circuit's `Wiring`. `weights` and their `logs` are
(lanes, [first frame, later frames], edges, WIDTH). `states` is (lanes, frames, padded states), and
is overwritten: the evidence's odds become filtered beliefs, and those become posteriors.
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
    if_above,
    item,
    load,
    maximum,
    scratch,
    splat,
    store,
    total_of,
)
from facepgm.inference.elimination import LOG_TINY, NEGLIGIBLE, TINY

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
def _plain_sums(
    nodes: Floats, group: int, starts: Ints, sources: Ints, weights: Floats, phase: Phase
) -> Vector:
    total = splat(0.0)
    for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
        source = maximum(item(nodes, (item(sources, (edge,)),)), 0.0)
        total += source * load(weights, (phase[0], phase[1], edge))
    return total


@inlined
def _log_sum(
    nodes: Floats, group: int, place: int, starts: Ints, sources: Ints, logs: Floats, phase: Phase
) -> float:
    total = -np.inf
    for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
        log = item(logs, (phase[0], phase[1], edge, place))
        if log > -np.inf:
            total = _add_logs(total, log_of(item(nodes, (item(sources, (edge,)),))) + log)
    return total


@inlined
def advance(
    nodes: Floats,
    groups: int,
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    phase: Phase,
) -> None:
    """Fill the first groups of a circuit from the state at the head of `nodes`."""
    head = len(nodes) - WIDTH * len(real)
    for group in range(groups):
        at = head + group * WIDTH
        totals = store(nodes, (at,), _plain_sums(nodes, group, starts, sources, weights, phase))
        low, place = below(totals, SAFE) & item(real, (group,)), 0
        while low >> place:
            if low >> place & 1:
                total = _log_sum(nodes, group, place, starts, sources, logs, phase)
                nodes[at + place] = _belief_of(total)
            place += 1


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
    gains = np.ones(frames + WIDTH)
    new = WIDTH * len(real)
    nodes = scratch(room + new)
    for lane in range(lanes):
        for sequence in range(len(bounds) - 1):
            for at in range(0, room, WIDTH):
                store(nodes, (at,), load(before, (lane, at)))
            later, carried = 0 if begins else 1, 1.0
            for t in range(bounds[sequence], bounds[sequence + 1]):
                advance(nodes, len(real), starts, sources, real, weights, logs, (lane, later))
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
            store(gains, (t,), log_positive(load(gains, (t,))))
        for t in range(frames):
            peaks[lane, t] += gains[t]


@kernel
def backward(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    bounds: Ints,
    before: Floats,
    begins: bool,
    states: Floats,
    final: Floats,
) -> Floats:
    """Pass the posterior of each last frame, `final` (lanes, sequences, padded states), back.

    Each node shares its posterior among the edges that made it, in proportion. Shares lie in
    [0, 1], so plain probabilities lose nothing here. Returns the expected count of every edge.
    """
    lanes, _, room = states.shape
    counts = scratch(weights.size).reshape(weights.shape)
    new = WIDTH * len(real)
    nodes, mass = scratch(room + new), scratch(room + new)
    for lane in range(lanes):
        for sequence in range(len(bounds) - 1):
            begin = bounds[sequence]
            for at in range(0, room, WIDTH):
                store(mass, (at,), load(final, (lane, sequence, at)))
            for t in range(bounds[sequence + 1] - 1, begin - 1, -1):
                later = 0 if begins and t == begin else 1
                phase = (lane, later)
                for at in range(0, room, WIDTH):
                    store(mass, (new + at,), store(states, (lane, t, at), load(mass, (at,))))
                    store(mass, (at,), splat(0.0))
                    past = (
                        load(states, (lane, t - 1, at)) if t > begin else load(before, (lane, at))
                    )
                    store(nodes, (at,), past)
                advance(nodes, (new - room) // WIDTH, starts, sources, real, weights, logs, phase)
                for group in range(len(real) - 1, -1, -1):
                    at = room + group * WIDTH
                    edges = range(item(starts, (group,)), item(starts, (group + 1,)))
                    posteriors = load(mass, (at,))
                    posteriors = if_above(posteriors, NEGLIGIBLE, posteriors, 0.0)
                    totals = _plain_sums(nodes, group, starts, sources, weights, phase)
                    ratios = posteriors * if_above(SAFE, totals, 0.0, 1.0 / totals)
                    for edge in edges:
                        source = item(sources, (edge,))
                        prior = maximum(item(nodes, (source,)), 0.0) * load(
                            weights, (lane, later, edge)
                        )
                        shares = prior * ratios
                        mass[np.uintp(source)] += total_of(shares)
                        store(
                            counts, (lane, later, edge), load(counts, (lane, later, edge)) + shares
                        )
                    low, place = below(totals, SAFE) & below(0.0, posteriors), 0
                    while low >> place:
                        if low >> place & 1:
                            total = _log_sum(nodes, group, place, starts, sources, logs, phase)
                            for edge in edges:
                                log = log_of(nodes[sources[edge]]) + logs[lane, later, edge, place]
                                share = mass[at + place] * math.exp(log - total)
                                mass[sources[edge]] += share
                                counts[lane, later, edge, place] += share
                        place += 1
                    store(mass, (at,), splat(0.0))
    return counts


@inlined
def _advance_best(
    nodes: Floats, groups: int, starts: Ints, sources: Ints, logs: Floats, phase: Phase
) -> None:
    head = len(nodes) - WIDTH * (len(starts) - 1)
    for group in range(groups):
        best = splat(-np.inf)
        for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
            source = item(nodes, (item(sources, (edge,)),))
            best = maximum(best, source + load(logs, (phase[0], phase[1], edge)))
        store(nodes, (head + group * WIDTH,), best)


@kernel
def best_scores(
    starts: Ints, sources: Ints, real: Ints, logs: Floats, bounds: Ints, states: Floats
) -> None:
    """Turn the evidence's logs into the log joint of the best path that ends in each state."""
    lanes, _, room = states.shape
    new = WIDTH * len(real)
    nodes = scratch(room + new)
    for lane in range(lanes):
        for sequence in range(len(bounds) - 1):
            for at in range(0, room, WIDTH):
                store(nodes, (at,), splat(-np.inf))
            nodes[0] = 0.0
            for t in range(bounds[sequence], bounds[sequence + 1]):
                later = 1 if t > bounds[sequence] else 0
                _advance_best(nodes, len(real), starts, sources, logs, (lane, later))
                for at in range(0, room, WIDTH):
                    scores = load(nodes, (new + at,)) + load(states, (lane, t, at))
                    store(states, (lane, t, at), store(nodes, (at,), scores))


@kernel
def trace_back(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    bounds: Ints,
    states: Floats,
    lanes: Ints,
    last: Ints,
    rng: np.random.Generator | None,
) -> Ints:
    """Each frame's state, from each sequence's lane and last state.

    Without `rng`, `states` are best scores and the best path is followed; ties go to the lowest
    state. With it, they are filtered beliefs and a path is drawn.
    """
    _, frames, room = states.shape
    path = np.empty(frames, np.intp)
    new = WIDTH * len(real)
    nodes = scratch(room + new)
    for sequence in range(len(bounds) - 1):
        lane, state = lanes[sequence], last[sequence]
        for t in range(bounds[sequence + 1] - 1, bounds[sequence], -1):
            path[t] = state
            for at in range(0, room, WIDTH):
                store(nodes, (at,), load(states, (lane, t - 1, at)))
            groups, later = (new - room) // WIDTH, min(t, 1)
            if rng is None:
                _advance_best(nodes, groups, starts, sources, logs, (lane, later))
            else:
                advance(nodes, groups, starts, sources, real, weights, logs, (lane, later))
            state += new
            while state >= room:
                group, place = (state - room) // WIDTH, state % WIDTH
                state, best = 0, -np.inf
                for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
                    source, log = item(sources, (edge,)), item(logs, (lane, 1, edge, place))
                    score = item(nodes, (source,))
                    if rng is not None and log > -np.inf:  # The best after Gumbel noise is a draw.
                        score = log_of(score) - math.log(-math.log(rng.random()))
                    state = source if score + log > best else state
                    best = max(best, score + log)
        path[bounds[sequence]] = state
    return path
