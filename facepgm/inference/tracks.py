"""Frames side by side: a block's frames are cut into WIDTH equal runs, one to each place.

Along a chain, each frame waits for the one before. So the recursions take a *step* in every
*track* at once, on arrays (lanes, steps + 1, states, WIDTH). The extra row is each track's
*opening*: what the neighbouring track hands to it, where a sequence runs across the cut.

That is not known beforehand, so a first pass starts from a guess. Each further pass starts from
what was handed on, and stops where it agrees with the pass before. A chain that forgets its past
needs only a few more steps, and no chain needs more than one pass for each track.
"""

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.simd import WIDTH, Vector, below, load, scratch, splat, store, transpose, where
from facepgm.compute.tiles import padded
from facepgm.compute.workspace import working_array

# The columns of `marks`.
FIRST, LAST = range(2)
# The *slack* of two passes that agree: the share by which any number may differ. Sums never lose
# their rounding. Best paths get none, or the choice between tied ones would depend on the cuts.
ROUNDING, NO_SLACK = 2e-14, 0.0


class Tracks:
    """Frame i is at step i % steps of track i // steps. What lies past the last is padding.

    marks:    (steps, [FIRST, LAST]) a bit for each track that begins or ends a sequence there.
              Every frame of padding begins one
    crossing: (WIDTH,) the sequence that runs on from each track into the next, or -1
    is_cut:   whether any does
    """

    def __init__(self, bounds: Ints, single: bool = False, begins: bool = True) -> None:
        """With `single`, all frames lie in one track; without `begins`, they go on from others."""
        self._frames = frames = int(bounds[-1])
        steps = frames if single or frames <= WIDTH else padded(-(-frames // WIDTH))
        self.marks, self.crossing, self._ends = _marked(bounds, steps)
        if not begins:
            self.marks[0, FIRST] &= ~1
        self.is_cut = max(self.crossing.tolist()) >= 0

    def from_tiles(self, tiles: Floats, first: int, lanes: int, states: int) -> Floats:
        """The rows (lanes, states) of tiles, from row `first` on. Padding is 1."""
        found = working_array(lanes, len(self.marks) + 1, states, WIDTH)
        _from_tiles(tiles, first, self._frames, found)
        return found

    def at_ends(self, array: Floats) -> Floats:
        """(lanes, sequences, states): each sequence's last frame."""
        found = np.empty((len(array), len(self._ends), array.shape[2]))
        _copy_ends(self._ends, array, found, False)
        return found

    def set_ends(self, array: Floats, values: Floats) -> None:
        _copy_ends(self._ends, array, values, True)


@kernel
def _marked(bounds: Ints, steps: int) -> tuple[Ints, Ints, Ints]:
    """With the step and track of each sequence's last frame."""
    marks, crossing = np.zeros((steps, 2), np.intp), np.full(WIDTH, -1)
    ends = np.empty((len(bounds) - 1, 2), np.intp)
    step = track = 0
    for sequence in range(len(ends)):
        marks[step, FIRST] |= 1 << track
        step += bounds[sequence + 1] - bounds[sequence] - 1
        while step >= steps:
            crossing[track] = sequence
            step, track = step - steps, track + 1
        marks[step, LAST] |= 1 << track
        ends[sequence, 0], ends[sequence, 1] = step, track
        step, track = (step + 1, track) if step + 1 < steps else (0, track + 1)
    for t in range(steps):
        marks[t, FIRST] |= 2**WIDTH - (1 << min(track + (t < step), WIDTH))
    return marks, crossing, ends


@kernel
def _copy_ends(ends: Ints, array: Floats, values: Floats, write: bool) -> None:
    for lane in range(len(array)):
        for sequence in range(len(ends)):
            step, track = np.uintp(ends[sequence, 0]), np.uintp(ends[sequence, 1])
            for state in range(array.shape[2]):
                if write:
                    array[lane, step, state, track] = values[lane, sequence, state]
                else:
                    values[lane, sequence, state] = array[lane, step, state, track]


@kernel
def _from_tiles(tiles: Floats, first: int, frames: int, array: Floats) -> None:
    (lanes, rows, states, _), square = array.shape, scratch(WIDTH * WIDTH)
    span, ones = -(-(rows - 1) // WIDTH), splat(1.0)
    for run in range(span):
        for lane in range(lanes):
            for state in range(states):
                for track in range(WIDTH):
                    tile, row = track * span + run, first + lane * states + state
                    left = frames - tile * WIDTH
                    values = load(tiles, (tile, row)) if left > 0 else ones
                    if 0 < left < WIDTH:
                        values = where((1 << left) - 1, values, ones)
                    store(square, (track * WIDTH,), values)
                transpose(square, (0,))
                for k in range(WIDTH):
                    if run * WIDTH + k < rows - 1:
                        store(array, (lane, run * WIDTH + k, state), load(square, (k * WIDTH,)))


@kernel
def to_tiles(array: Floats, tiles: Floats, first: int) -> None:
    """Write `array` to the rows (lanes, states) of tiles, from row `first` on."""
    (lanes, rows, states, _), square = array.shape, scratch(WIDTH * WIDTH)
    span, zeros = -(-(rows - 1) // WIDTH), splat(0.0)
    for run in range(span):
        for lane in range(lanes):
            for state in range(states):
                for k in range(WIDTH):
                    step = run * WIDTH + k
                    values = load(array, (lane, step, state)) if step < rows - 1 else zeros
                    store(square, (k * WIDTH,), values)
                transpose(square, (0,))
                for track in range(WIDTH):
                    if track * span + run < len(tiles):
                        slot = (track * span + run, first + lane * states + state)
                        store(tiles, slot, load(square, (track * WIDTH,)))


@inlined
def _agree(new: Vector, old: Vector, slack: float) -> bool:
    ratio = new / old  # NaN, from equal zeros or infinities, lies on neither side.
    return not below(ratio, 1 - slack) | below(1 + slack, ratio)


@inlined
def recorded(nodes: Floats, array: Floats, lane: int, step: int, again: bool, slack: float) -> bool:
    """Copy the state at the head of `nodes` to a step. Returns whether a pass `again` may stop."""
    for state in range(array.shape[2]):
        again = again and _agree(load(nodes, (state,)), load(array, (lane, step, state)), slack)
        store(array, (lane, step, state), load(nodes, (state,)))
    return again


@inlined
def handed_on(
    ends: Floats, array: Floats, lane: int, crossing: Ints, forwards: bool, slack: float
) -> bool:
    """Open each track with what its neighbour holds in `ends` (states or more, WIDTH).

    Returns whether those were the openings already.
    """
    agreed, opening = True, array.shape[1] - 1
    for cut in range(WIDTH - 1):
        giver, taker = (cut, cut + 1) if forwards else (cut + 1, cut)
        for state in range(array.shape[2] if crossing[cut] >= 0 else 0):
            new, old = ends[state, giver], array[lane, opening, state, taker]
            agreed &= _agree(splat(new), splat(old), slack)
            array[lane, opening, state, taker] = new
    return agreed
