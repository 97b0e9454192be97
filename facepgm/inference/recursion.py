"""Filtering and smoothing along a chain.

Scaled probabilities are fast but lose any state that falls far behind, and logs are exact but
slow. So a belief is held as itself (a positive number) until it drops below TINY, and as its log
(a negative number) from there on. A sum that reaches SAFE cannot feel the terms held as logs;
any other is redone in logs.
"""

import math

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats, Ints
from facepgm.compiled import inlined, kernel

Edges = NDArray[np.uint32]

TINY, SAFE = 1e-250, 1e-220
LOG_TINY = math.log(TINY)


@inlined
def log_of(belief: float) -> float:
    return math.log(belief) if belief > 0 else belief


@inlined
def belief_of(log: float) -> float:
    return math.exp(log) if log > LOG_TINY else log


@inlined
def _add_logs(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low - high > -40 else high


@inlined
def advance(
    nodes: Floats, count: int, starts: Edges, sources: Edges, weights: Floats, logs: Floats
) -> None:
    """Fill the first `count` nodes of a circuit from the state at the head of `nodes`."""
    states = np.uintp(len(nodes) - len(starts) + 1)
    for node in range(np.uintp(count)):
        first, last = starts[node], starts[node + np.uintp(1)]
        total = 0.0
        for edge in range(first, last):
            total += max(nodes[sources[edge]], 0.0) * weights[edge]
        if total < SAFE:
            total = -np.inf
            for edge in range(first, last):
                if logs[edge] > -np.inf:
                    total = _add_logs(total, log_of(nodes[sources[edge]]) + logs[edge])
            total = belief_of(total)
        nodes[states + node] = total


@kernel
def forward(
    starts: Edges,
    sources: Edges,
    weights: Floats,
    logs: Floats,
    evidence: Floats,
    scaled: Floats,
    peaks: Floats,
    bounds: Ints,
    before: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Filter every sequence in every lane.

    weights, logs: (lanes, [first frame, later frames], edges)
    evidence:      (lanes, states, frames) logs; `scaled` is exp(evidence - peaks)
    before:        (lanes, states) beliefs to go on from; with no lanes, sequences begin
    Returns predicted and filtered beliefs, (lanes, frames, states), and `totals` (lanes, frames).
    `peaks` is overwritten so that a frame's log-likelihood is its peak + log(total).
    """
    lanes, states, frames = evidence.shape
    predicted, filtered = np.empty((lanes, frames, states)), np.empty((lanes, frames, states))
    totals = np.ones((lanes, frames))
    count = len(starts) - 1
    nodes = np.empty(states + count)
    new = nodes[count:]
    for lane in range(lanes):
        for sequence in range(len(bounds) - 1):
            later = np.uintp(len(before) > 0)
            for state in range(states):
                nodes[state] = before[lane, state] if later else 1.0 if state == 0 else -np.inf
            for t in range(np.uintp(bounds[sequence]), np.uintp(bounds[sequence + 1])):
                advance(nodes, count, starts, sources, weights[lane, later], logs[lane, later])
                later = np.uintp(1)
                total = 0.0
                for state in range(states):
                    predicted[lane, t, state] = new[state]
                    nodes[state] = max(new[state], 0.0) * scaled[lane, state, t]
                    total += nodes[state]
                if total >= SAFE:
                    totals[lane, t], scale, log_total = total, 1 / total, np.nan
                else:
                    scale, log_total = 0.0, -np.inf
                    for state in range(states):
                        log_total = _add_logs(
                            log_total, log_of(new[state]) + evidence[lane, state, t]
                        )
                    peaks[lane, t] = log_total
                for state in range(states):
                    belief = nodes[state] * scale
                    if min(belief, nodes[state]) < TINY:
                        belief = -np.inf
                        if min(new[state], evidence[lane, state, t]) > -np.inf:
                            if math.isnan(log_total):
                                log_total = peaks[lane, t] + math.log(total)
                            joint = log_of(new[state]) + evidence[lane, state, t]
                            belief = belief_of(joint - log_total)
                    nodes[state] = filtered[lane, t, state] = belief
    return predicted, filtered, totals


@kernel
def backward(
    starts: Edges,
    sources: Edges,
    weights: Floats,
    logs: Floats,
    predicted: Floats,
    filtered: Floats,
    bounds: Ints,
    before: Floats,
    final: Floats,
    smoothed: Floats,
) -> Floats:
    """Pass the posterior of each last frame, `final` (lanes, sequences, states), back in time.

    Each node shares its posterior among the edges that made it, in proportion. Shares lie in
    [0, 1], so plain probabilities lose nothing here. Fills `smoothed` (lanes, states, frames), and
    returns the expected count of every edge, shaped as `weights`.
    """
    lanes, _, states = filtered.shape
    counts = np.zeros(weights.shape)
    count = len(starts) - 1
    nodes, mass = np.empty(states + count), np.zeros(states + count)
    new, new_mass = nodes[count:], mass[count:]
    for lane in range(lanes):
        for sequence in range(len(bounds) - 1):
            begin, end = bounds[sequence], bounds[sequence + 1]
            for state in range(states):
                mass[state] = final[lane, sequence, state]
            for step in range(end - begin):
                t, inside = np.uintp(end - 1 - step), step < end - begin - 1
                later = np.uintp(inside or len(before) > 0)
                for state in range(states):
                    smoothed[lane, state, t] = new_mass[state] = mass[state]
                    mass[state] = 0.0
                    new[state] = predicted[lane, t, state]
                    if inside:
                        nodes[state] = filtered[lane, t - np.uintp(1), state]
                    else:
                        nodes[state] = (
                            before[lane, state] if later else 1.0 if state == 0 else -np.inf
                        )
                weight, log, tally = weights[lane, later], logs[lane, later], counts[lane, later]
                advance(nodes, count - states, starts, sources, weight, log)
                for back in range(count):
                    node, place = np.uintp(count - 1 - back), np.uintp(states + count - 1 - back)
                    posterior, total = mass[place], nodes[place]
                    mass[place] = 0.0
                    first, last = starts[node], starts[node + np.uintp(1)]
                    if posterior < 1e-290:
                        continue
                    if total >= SAFE:
                        ratio = posterior / total
                        for edge in range(first, last):
                            share = max(nodes[sources[edge]], 0.0) * (weight[edge] * ratio)
                            mass[sources[edge]] += share
                            tally[edge] += share
                    else:
                        log_total = log_of(total)
                        for edge in range(first, last):
                            share = posterior * math.exp(
                                log_of(nodes[sources[edge]]) + log[edge] - log_total
                            )
                            mass[sources[edge]] += share
                            tally[edge] += share
    return counts
