"""Single paths along a chain: the best one, or a draw. Arguments are as in `recursion`."""

import math

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.simd import WIDTH, item, load, maximum, scratch, splat, store
from facepgm.inference.recursion import Phase, advance, log_of


@inlined
def _advance_best(
    nodes: Floats, room: int, groups: int, starts: Ints, sources: Ints, logs: Floats, phase: Phase
) -> None:
    for group in range(groups):
        best = splat(-np.inf)
        for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
            source = item(nodes, (item(sources, (edge,)),))
            best = maximum(best, source + load(logs, (phase[0], phase[1], edge * WIDTH)))
        store(nodes, (room + group * WIDTH,), best)


@kernel
def best_scores(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    size: int | None,
    bounds: Ints,
    states: Floats,
) -> None:
    """Turn the evidence's logs into the log joint of the best path that ends in each state."""
    lanes, _, room = states.shape
    room, new = (WIDTH, WIDTH) if size is None else (room, size)
    nodes = scratch(room + new)
    for lane in range(lanes):
        for sequence in range(len(bounds) - 1):
            for at in range(0, room, WIDTH):
                store(nodes, (at,), splat(-np.inf))
            nodes[0] = 0.0
            for t in range(bounds[sequence], bounds[sequence + 1]):
                later = 1 if t > bounds[sequence] else 0
                _advance_best(nodes, room, new // WIDTH, starts, sources, logs, (lane, later))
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
    size: int | None,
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
    room, new = (WIDTH, WIDTH) if size is None else (room, size)
    nodes = scratch(room + new)
    for sequence in range(len(bounds) - 1):
        lane, state = lanes[sequence], last[sequence]
        for t in range(bounds[sequence + 1] - 1, bounds[sequence], -1):
            path[t] = state
            for at in range(0, room, WIDTH):
                store(nodes, (at,), load(states, (lane, t - 1, at)))
            groups, later = (new - room) // WIDTH, min(t, 1)
            if rng is None:
                _advance_best(nodes, room, groups, starts, sources, logs, (lane, later))
            else:
                advance(nodes, room, groups, starts, sources, real, weights, logs, (lane, later))
            state += new
            while state >= room:
                group, place = (state - room) // WIDTH, state % WIDTH
                state, best = 0, -np.inf
                for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
                    source, log = (
                        item(sources, (edge,)),
                        item(logs, (lane, 1, edge * WIDTH + place)),
                    )
                    score = item(nodes, (source,))
                    if rng is not None and log > -np.inf:  # The best after Gumbel noise is a draw.
                        score = log_of(score) - math.log(-math.log(rng.random()))
                    state = source if score + log > best else state
                    best = max(best, score + log)
        path[bounds[sequence]] = state
    return path
