"""Single paths through a chain: the best one, or one drawn from the posterior."""

import math

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compiled import inlined, kernel
from facepgm.inference.recursion import Edges, advance, log_of


@inlined
def _advance_best(nodes: Floats, count: int, starts: Edges, sources: Edges, logs: Floats) -> None:
    states = np.uintp(len(nodes) - len(starts) + 1)
    for node in range(np.uintp(count)):
        best = -np.inf
        for edge in range(starts[node], starts[node + np.uintp(1)]):
            best = max(best, nodes[sources[edge]] + logs[edge])
        nodes[states + node] = best


@kernel
def best_scores(
    starts: Edges, sources: Edges, logs: Floats, evidence: Floats, bounds: Ints
) -> Floats:
    """(lanes, frames, states): the log joint of the best path that ends in each state."""
    lanes, states, frames = evidence.shape
    scores = np.empty((lanes, frames, states))
    count = len(starts) - 1
    nodes = np.empty(states + count)
    new = nodes[count:]
    for lane in range(lanes):
        for sequence in range(len(bounds) - 1):
            nodes[:states] = -np.inf
            nodes[0], later = 0.0, np.uintp(0)
            for t in range(np.uintp(bounds[sequence]), np.uintp(bounds[sequence + 1])):
                _advance_best(nodes, count, starts, sources, logs[lane, later])
                later = np.uintp(1)
                for state in range(states):
                    nodes[state] = scores[lane, t, state] = new[state] + evidence[lane, state, t]
    return scores


@kernel
def trace_back(
    starts: Edges,
    sources: Edges,
    weights: Floats,
    logs: Floats,
    messages: Floats,
    bounds: Ints,
    lanes: Ints,
    last: Ints,
    seed: int,
) -> Ints:
    """Each frame's state, from each sequence's lane and last state.

    With a negative seed, `messages` are best scores and the best path is followed; ties go to the
    lowest state. Otherwise they are filtered beliefs and a path is drawn.
    """
    _, frames, states = messages.shape
    path = np.empty(frames, np.intp)
    count = len(starts) - 1
    nodes = np.empty(states + count)
    if seed >= 0:
        np.random.seed(seed)
    for sequence in range(len(bounds) - 1):
        lane, state = lanes[sequence], last[sequence]
        weight, log = weights[lane, 1], logs[lane, 1]
        for t in range(bounds[sequence + 1] - 1, bounds[sequence], -1):
            path[t] = state
            for source in range(states):
                nodes[source] = messages[lane, t - 1, source]
            if seed < 0:
                _advance_best(nodes, count - states, starts, sources, log)
            else:
                advance(nodes, count - states, starts, sources, weight, log)
            state += count
            while state >= states:
                node, best = np.uintp(state - states), -np.inf
                state = 0
                for edge in range(starts[node], starts[node + np.uintp(1)]):
                    score = nodes[sources[edge]]
                    if seed >= 0:  # The best after Gumbel noise is a draw.
                        score = log_of(score) - math.log(np.random.standard_exponential())
                    if score + log[edge] > best:
                        best, state = score + log[edge], np.intp(sources[edge])
        path[bounds[sequence]] = state
    return path
