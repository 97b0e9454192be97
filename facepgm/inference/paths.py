"""Single paths along a chain: the best one, or a draw. Arguments are as in `recursion`."""

import math

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.simd import (
    WIDTH,
    Vector,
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
from facepgm.inference.elimination import LOWEST
from facepgm.inference.recursion import Moves, add_by_frame, advance, edges_into
from facepgm.inference.tracks import FIRST, NO_SLACK, handed_on, recorded

Best = tuple[Vector, Vector]  # a score, and the previous state on the way to it


@inlined
def _better(best: Best, score: Vector, origin: Vector) -> Best:
    return maximum(score, best[0]), if_above(score, best[0], origin, best[1])


@inlined
def _advance_best(nodes: Floats, origins: Floats, room: int, moves: Moves) -> None:
    for group in range(len(moves.real)):
        a = b = c = d = (splat(-np.inf), splat(0.0))
        for edge in edges_into(group, moves):
            source, at = item(moves.sources, (edge,)), edge * GROUP
            score, origin = load(nodes, (source,)), load(origins, (source,))
            a = _better(a, score + item(moves.logs, (at,)), origin)
            b = _better(b, score + item(moves.logs, (at + 1,)), origin)
            c = _better(c, score + item(moves.logs, (at + 2,)), origin)
            d = _better(d, score + item(moves.logs, (at + 3,)), origin)
        node = room + group * GROUP
        for score, origin in (a, b, c, d):
            store(nodes, (node,), score), store(origins, (node,), origin)
            node += 1


@kernel
def best_scores(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    marks: Ints,
    crossing: Ints,
    evidence: Floats,
    scores: Floats,
    pointers: Floats,
    peaks: Floats,
) -> None:
    """From the evidence's logs, the best path to each state; ties go to the lowest state.

    scores:   gets its log joint, less that of the best of all; its openings hold a guess
    pointers: gets its state in the frame before, counted in vectors from the array's start
    peaks:    (lanes, padded frames) gains what each frame adds to the best of all
    """
    lanes, steps, states = len(evidence), len(marks), evidence.shape[2]
    room, new = room_for(states), GROUP * len(real)
    nodes, origins = vectors(room + new), vectors(room + new)
    start, gains = vectors(states), vectors(steps)
    for lane in range(lanes):
        for state in range(states):
            store(nodes, (state,), splat(-np.inf if state else 0.0))
            store(origins, (state,), splat(lane * (steps + 1) * states + state))
        moves = Moves(starts, sources, real, weights[lane, 0], logs[lane, 0])
        _advance_best(nodes, origins, room, moves)
        moves = Moves(starts, sources, real, weights[lane, 1], logs[lane, 1])
        for state in range(states):
            store(start, (state,), load(nodes, (new + state,)))
        for passes in range(WIDTH):
            for state in range(states):
                store(nodes, (state,), load(scores, (lane, steps, state)))
            for t in range(steps):
                _advance_best(nodes, origins, room, moves)
                peak, first = splat(-np.inf), item(marks, (t, FIRST))
                for state in range(states):
                    score = where(first, load(start, (state,)), load(nodes, (new + state,)))
                    score = store(nodes, (state,), score + load(evidence, (lane, t, state)))
                    store(pointers, (lane, t, state), load(origins, (new + state,)))
                    peak = maximum(peak, score)
                peak = maximum(store(gains, (t,), peak), LOWEST)
                for state in range(states):
                    store(nodes, (state,), load(nodes, (state,)) - peak)
                if recorded(nodes, scores, lane, t, passes > 0, NO_SLACK):
                    break
            if handed_on(scores[lane, steps - 1], scores, lane, crossing, True, NO_SLACK):
                break
        add_by_frame(gains, peaks, lane)


@kernel
def followed(bounds: Ints, marks: Ints, pointers: Floats, lanes: Ints, last: Ints) -> Ints:
    """Each frame's state, from each sequence's lane and last state."""
    steps, states, rows = len(marks), pointers.shape[2], pointers.reshape(-1, WIDTH)
    path = np.zeros(WIDTH * steps, np.intp)
    for sequence in range(len(lanes)):
        path[bounds[sequence + 1] - 1] = lanes[sequence] * (steps + 1) * states + last[sequence]
    # All tracks at once, from state 0 at the cuts; then from the true states, until paths meet.
    for step in range(steps - 1, 0, -1):
        for track in range(WIDTH):
            if not item(marks, (step, FIRST)) >> track & 1:
                t = track * steps + step
                path[np.uintp(t - 1)] = item(rows, (step * states + item(path, (t,)), track))
    for cut in range((WIDTH - 1) * steps, 0, -steps):
        for t in range(cut, cut - steps, -1):
            track, step = divmod(t, steps)
            state = int(rows[step * states + path[t], track])
            if marks[step, FIRST] >> track & 1 or state == path[t - 1]:
                break
            path[t - 1] = state
    for t in range(len(path) if len(pointers) > 1 else 0):
        path[t] %= states
    return path[: bounds[-1]]


@kernel
def drawn_back(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    bounds: Ints,
    beliefs: Floats,
    lanes: Ints,
    last: Ints,
    rng: np.random.Generator,
) -> Ints:
    """Each frame's state, drawn back from each sequence's lane and last state."""
    steps, states, path = beliefs.shape[1] - 1, beliefs.shape[2], np.empty(bounds[-1], np.intp)
    room, new = room_for(states), GROUP * len(real)
    nodes, inner = vectors(room + new), real[: (new - room) // GROUP]
    for sequence in range(len(bounds) - 1):
        lane, node = lanes[sequence], last[sequence]
        moves = Moves(starts, sources, inner, weights[lane, 1], logs[lane, 1])
        for t in range(bounds[sequence + 1] - 1, bounds[sequence], -1):
            path[t], node = node, node + new
            track, step = divmod(t - 1, steps)
            for state in range(states):
                store(nodes, (state,), load(beliefs, (lane, step, state)))
            advance(nodes, 0, room, moves, len(inner))
            while node >= room:
                group, place = divmod(node - room, GROUP)
                node, best = 0, -np.inf
                for edge in edges_into(group, moves):
                    source, log = item(sources, (edge,)), item(moves.logs, (edge * GROUP + place,))
                    if log > -np.inf:  # The best after Gumbel noise is a draw.
                        score = item(nodes, (source, track))
                        score = math.log(score) if score > 0 else score
                        score += log - math.log(-math.log(rng.random()))
                        node, best = (source, score) if score > best else (node, best)
        path[bounds[sequence]] = node
    return path
