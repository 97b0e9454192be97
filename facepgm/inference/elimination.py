"""Variable elimination on tiles of logs, and its reverse, which gives posteriors.

It serves both a slice, where a column is a frame, and the static variables, where it is a sequence.
Both passes work in place. What is kept lies a column at a time: (lanes, columns, states or more).
"""

import math

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compiled import inlined, kernel
from facepgm.exponentials import exp_negative, log_positive
from facepgm.simd import WIDTH, if_above, item, load, maximum, scratch, splat, store, total_of

# Smaller posteriors count as 0, so that no product runs on slow subnormal numbers.
NEGLIGIBLE = 1e-290
TINY = 1e-250
LOG_TINY = math.log(TINY)


@inlined
def _add_row(tiles: Floats, tile: int, target: int, source: int) -> None:
    store(tiles, (tile, target), load(tiles, (tile, target)) + load(tiles, (tile, source)))


@kernel
def eliminate(
    steps: Ints,
    results: Ints,
    links: Ints,
    constants: Ints,
    logs: Floats,
    tiles: Floats,
    best: bool,
    as_odds: bool,
    kept: Floats,
    peaks: Floats,
) -> None:
    """Fill `kept` with the logs that remain, padded with -inf; with `best`, maximise, not sum.

    `peaks` (lanes, padded columns) gets their largest. Odds are exp(log - peak): each clique is
    left holding its own, and `as_odds` keeps them too, except that those below TINY stay logs.
    """
    offsets = np.zeros(tiles.shape[1])
    for k in range(len(constants)):
        offsets[constants[k, 0]] += logs[constants[k, 1]]
    lanes, columns, room = kept.shape
    for tile in range(len(tiles)):
        for step in range(len(steps)):
            first, end, size = steps[step, 0], steps[step, 1], steps[step, 2]
            for row in range(first, end if steps[step, 3] else first):
                store(tiles, (tile, row), splat(0.0))
            for link in range(steps[step, 4], steps[step, 5]):
                _add_row(tiles, tile, item(links, (link, 0)), item(links, (link, 1)))
            if step == len(results):
                break
            result = results[step]
            while first < end:
                peak, total = splat(-np.inf), splat(0.0)
                for row in range(first, first + size):
                    peak = maximum(peak, load(tiles, (tile, row)) + item(offsets, (row,)))
                for row in range(first, first + size):
                    odds = exp_negative(load(tiles, (tile, row)) + item(offsets, (row,)) - peak)
                    total += store(tiles, (tile, row), odds)
                store(
                    tiles,
                    (tile, result),
                    peak if best else peak + log_positive(maximum(total, 1.0)),
                )
                first, result = first + size, result + 1

        first, states = steps[-1, 0], (steps[-1, 1] - steps[-1, 0]) // lanes
        begin, count = tile * WIDTH, min(WIDTH, columns - tile * WIDTH)
        for lane in range(lanes):
            peak = splat(-np.inf)
            for row in range(first, first + states):
                log = store(tiles, (tile, row), load(tiles, (tile, row)) + item(offsets, (row,)))
                peak = maximum(peak, log)
            for row in range(first, first + states if as_odds else first):
                log = load(tiles, (tile, row)) - maximum(peak, -1e308)
                store(tiles, (tile, row), if_above(log, LOG_TINY, exp_negative(log), log))
            store(peaks, (lane, begin), peak)
            for place in range(count):
                store(kept, (lane, begin + place, room - WIDTH), splat(-np.inf))
            for state in range(states):
                for place in range(count):
                    value = item(tiles, (tile, first + state, place))
                    kept[np.uintp(lane), np.uintp(begin + place), np.uintp(state)] = value
            first += states


@kernel
def distribute(
    steps: Ints,
    results: Ints,
    links: Ints,
    constants: Ints,
    tiles: Floats,
    kept: Floats,
    counts: Floats,
) -> None:
    """From the posterior of what was kept, leave each factor's rows holding their posterior.

    The posteriors of constants, summed over columns, are added to `counts`.
    """
    tallies = scratch(tiles.shape[1] * WIDTH)
    lanes, columns, _ = kept.shape
    for tile in range(len(tiles)):
        for link in range(len(links)):
            store(tiles, (tile, item(links, (link, 1))), splat(0.0))
        first, states = steps[-1, 0], (steps[-1, 1] - steps[-1, 0]) // lanes
        for lane in range(lanes):
            for state in range(states):
                row = first + lane * states + state
                store(tiles, (tile, row), splat(0.0))
                for place in range(min(WIDTH, columns - tile * WIDTH)):
                    posterior = item(kept, (lane, tile * WIDTH + place, state))
                    tiles[np.uintp(tile), np.uintp(row), np.uintp(place)] = posterior

        for step in range(len(steps) - 1, -1, -1):
            first, end, size = steps[step, 0], steps[step, 1], steps[step, 2]
            result = results[step] if step < len(results) else -1
            while first < end and result >= 0:
                total = splat(0.0)
                for row in range(first, first + size):
                    total += load(tiles, (tile, row))
                scale = load(tiles, (tile, result)) / maximum(total, 1.0)
                for row in range(first, first + size):
                    share = load(tiles, (tile, row)) * scale
                    store(tiles, (tile, row), if_above(share, NEGLIGIBLE, share, 0.0))
                first, result = first + size, result + 1
            for row in range(steps[step, 0], end if len(constants) else 0):
                store(
                    tallies,
                    (row * WIDTH,),
                    load(tallies, (row * WIDTH,)) + load(tiles, (tile, row)),
                )
            for link in range(steps[step, 4], steps[step, 5]):
                _add_row(tiles, tile, item(links, (link, 1)), item(links, (link, 0)))
    for k in range(len(constants)):
        counts[constants[k, 1]] += total_of(load(tallies, (constants[k, 0] * WIDTH,)))
