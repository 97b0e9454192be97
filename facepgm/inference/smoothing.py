"""The backward pass along a chain. Arguments are as in `recursion`.

Each node shares its posterior among the edges that made it, in proportion: an edge gets its source
times its weight times the node's *ratio*, of posterior to sum. Shares lie in [0, 1], so plain
probabilities lose nothing here.

Only the ratios wait for the frame after them. So the sums and the counts are taken for a run of
frames at once, while each group's weights stay in the nearest cache.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.simd import WIDTH, below, if_above, item, load, maximum, scratch, splat, store
from facepgm.inference.elimination import NEGLIGIBLE
from facepgm.inference.recursion import SAFE, Phase, log_of, log_sum, mend, plain_sums

# Frames in a run, a multiple of four; and the nodes past which a circuit takes just four.
RUN, MANY_NODES = 16, 4096
NO_COUNTS = np.empty((0, 0, 0))
_ONE_STEP = np.array([0, 2])


@inlined
def _share_in_logs(
    nodes: Floats,
    base: int,
    node: int,
    posterior: float,
    starts: Ints,
    sources: Ints,
    logs: Floats,
    phase: Phase,
    mass: Floats,
    head: int,
    counts: Floats,
) -> None:
    """For a node whose sum is too small to divide by."""
    total = log_sum(nodes, base, node, starts, sources, logs, phase)
    group, place = node // WIDTH, node % WIDTH
    for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
        source, log = item(sources, (edge,)), item(logs, (phase[0], phase[1], edge * WIDTH + place))
        if log > -np.inf:
            share = posterior * math.exp(log_of(item(nodes, (base + source,))) + log - total)
            mass[np.uintp(head + source)] += share
            if counts.size:
                counts[phase[0], phase[1], edge * WIDTH + place] += share


@inlined
def _fill_sums(
    nodes: Floats,
    used: int,
    width: int,
    group: int,
    at: int,
    starts: Ints,
    sources: Ints,
    weights: Floats,
    phase: Phase,
    sums: Floats,
) -> None:
    """A group's `plain_sums`, for the frames that fill `used` numbers; four share each weight."""
    for base in range(0, used, 4 * width):
        a = b = c = d = splat(0.0)
        for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
            source = base + item(sources, (edge,))
            weight = load(weights, (phase[0], phase[1], edge * WIDTH))
            a += maximum(item(nodes, (source,)), 0.0) * weight
            b += maximum(item(nodes, (source + width,)), 0.0) * weight
            c += maximum(item(nodes, (source + 2 * width,)), 0.0) * weight
            d += maximum(item(nodes, (source + 3 * width,)), 0.0) * weight
        store(sums, (base + at,), a)
        store(sums, (base + at + width,), b)
        store(sums, (base + at + 2 * width,), c)
        store(sums, (base + at + 3 * width,), d)


@inlined
def _add_products(
    nodes: Floats,
    ratios: Floats,
    used: int,
    width: int,
    starts: Ints,
    sources: Ints,
    products: Floats,
) -> None:
    """Add each edge's source times its ratio, over the frames that fill `used` numbers."""
    room = width - WIDTH * (len(starts) - 1)
    for group in range(len(starts) - 1):
        for base in range(0, used, 4 * width):
            at = base + room + group * WIDTH
            a, b = load(ratios, (at,)), load(ratios, (at + width,))
            c, d = load(ratios, (at + 2 * width,)), load(ratios, (at + 3 * width,))
            for edge in range(item(starts, (group,)), item(starts, (group + 1,))):
                source, total = base + item(sources, (edge,)), load(products, (edge * WIDTH,))
                total += maximum(item(nodes, (source,)), 0.0) * a
                total += maximum(item(nodes, (source + width,)), 0.0) * b
                total += maximum(item(nodes, (source + 2 * width,)), 0.0) * c
                total += maximum(item(nodes, (source + 3 * width,)), 0.0) * d
                store(products, (edge * WIDTH,), total)


@inlined
def _clear(array: Floats, begin: int, end: int) -> None:
    for at in range(begin, end, WIDTH):
        store(array, (at,), splat(0.0))


@kernel
def _pass_back(
    starts: Ints,
    sources: Ints,
    real: Ints,
    weights: Floats,
    logs: Floats,
    size: int | None,
    stages: Ints,
    back_starts: Ints,
    back_sources: Ints,
    targets: Ints,
    back_weights: Floats,
    later: int,
    bounds: Ints,
    states: Floats,
    final: Floats,
    counts: Floats,
) -> Floats:
    """`backward` with one set of weights. Returns the sum of each lane's first posteriors."""
    (lanes, _, room), counting = states.shape, counts.size > 0
    room, new, depth = (WIDTH, WIDTH, 1) if size is None else (room, size, len(stages) - 2)
    width, run = room + new, RUN if new < MANY_NODES else 4
    nodes, ratios, sums = scratch(run * width), scratch(run * width), scratch(WIDTH)
    # The posteriors of a run's nodes. Frames overlap: the new state of one is the head of the next.
    mass, opened = scratch(run * new + room), np.zeros((lanes, room))
    products = scratch(len(sources) * WIDTH if counting else 0)
    for lane in range(lanes):
        phase, sequence = (lane, later), len(bounds) - 2
        for at in range(0, room, WIDTH):
            store(mass, (at,), load(final, (lane, sequence, at)))
        for end in range(states.shape[1], 0, -run):
            begin = max(end - run, 0)
            frames = end - begin
            for at in range(0, room, WIDTH):
                store(mass, (frames * new + at,), load(mass, (at,)))
                for k in range(frames - 1, -1, -1):  # Downwards, so that memory is read ahead.
                    store(nodes, (k * width + at,), load(states, (lane, max(begin + k - 1, 0), at)))
            _clear(mass, 0, frames * new)
            for group in range(new // WIDTH):  # `ratios` first holds 1 / sum, or 0 if unsafe.
                at = room + group * WIDTH
                _fill_sums(
                    nodes, frames * width, width, group, at, starts, sources, weights, phase, ratios
                )
                for base in range(0, frames * width, width):
                    totals = load(ratios, (base + at,))
                    store(ratios, (base + at,), if_above(SAFE, totals, 0.0, 1.0 / totals))
                    if at < new:
                        store(nodes, (base + at,), totals)
                        low = below(totals, SAFE) & item(real, (group,))
                        mend(nodes, base, room, group, low, starts, sources, logs, phase)

            for k in range(frames - 1, -1, -1):
                base, head = k * width, k * new
                for at in range(0, room, WIDTH):
                    store(states, (lane, begin + k, at), load(mass, (head + new + at,)))
                if begin + k == item(bounds, (sequence,)):  # A first frame passes nothing on.
                    sequence = max(sequence - 1, 0)
                    for at in range(0, room, WIDTH):
                        store(
                            opened,
                            (lane, at),
                            load(opened, (lane, at)) + load(states, (lane, begin + k, at)),
                        )
                        store(mass, (head + at,), load(final, (lane, sequence, at)))
                    _clear(ratios, base, base + width)
                    continue
                for stage in range(depth - 1, -1, -1):
                    inputs, outputs, limit = 0, room, width
                    if depth > 1:
                        inputs, outputs, limit = stages[stage], stages[stage + 1], stages[stage + 2]
                    for at in range(outputs, limit, WIDTH):
                        posteriors, inverses = load(mass, (head + at,)), load(ratios, (base + at,))
                        shares = if_above(posteriors, NEGLIGIBLE, posteriors * inverses, 0.0)
                        store(ratios, (base + at,), shares)
                        low, node = below(inverses, NEGLIGIBLE) & below(NEGLIGIBLE, posteriors), at
                        while low:
                            if low & 1:
                                _share_in_logs(
                                    nodes, base, node - room, item(mass, (head + node,)),
                                    starts, sources, logs, phase, mass, head, counts,
                                )  # fmt: skip
                            low, node = low >> 1, node + 1
                    for at in range(inputs, outputs, WIDTH):
                        passed = plain_sums(
                            ratios,
                            base,
                            at // WIDTH,
                            back_starts,
                            back_sources,
                            back_weights,
                            phase,
                        )
                        if depth == 1:  # A single stage has its inputs in their own order.
                            passed *= maximum(load(nodes, (base + at,)), 0.0)
                            store(mass, (head + at,), load(mass, (head + at,)) + passed)
                            continue
                        store(sums, (0,), passed)
                        for place in range(WIDTH):
                            node = item(targets, (at + place,))
                            share = max(item(nodes, (base + node,)), 0.0) * item(sums, (place,))
                            mass[np.uintp(head + node)] += share
            if counting:
                _clear(ratios, frames * width, run * width)
                _add_products(nodes, ratios, frames * width, width, starts, sources, products)
        for at in range(0, len(products), WIDTH):
            slot = (lane, later, at)
            store(counts, slot, load(counts, slot) + load(products, (at,)) * load(weights, slot))
        _clear(products, 0, len(products))
    return opened


def backward(
    circuit: tuple[Any, ...], bounds: Ints, states: Floats, final: Floats, counts: Floats
) -> None:
    """Pass the posterior of each last frame, `final` (lanes, sequences, padded states), back.

    circuit: the arguments that `forward` takes up to `size`, then a `Reversal` and its weights
    counts:  gains the expected count of every edge, unless it is NO_COUNTS
    """
    pass_back: Callable[..., Floats] = _pass_back
    opened = pass_back(*circuit, 1, bounds, states, final, counts)
    if counts.size:  # All first frames step from state 0, so they count as one such step.
        step = np.full((len(opened), 2, opened.shape[1]), -np.inf)
        step[:, 0, 0] = 1
        pass_back(*circuit, 0, _ONE_STEP, step, opened[:, None], counts)
