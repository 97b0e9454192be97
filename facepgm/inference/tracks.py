"""Frames side by side: a block's frames are cut into WIDTH equal runs, one to each place.

Along a chain, each frame waits for the one before. So the recursions take a *step* in every
*track* at once, on arrays (lanes, steps + 1, states, WIDTH). The extra row is each track's
*opening*: what the neighbouring track hands to it, where a sequence runs across the cut.

That is not known beforehand, so it is guessed from a warm-up over the neighbour's nearest steps.
The pass is then repeated until every opening agrees with what the neighbour did hand on. A chain
that forgets its past needs one pass, and no chain needs more than one for each track.
"""

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.simd import WIDTH, load, scratch, splat, store, transpose, where
from facepgm.compute.tiles import padded
from facepgm.compute.workspace import working_array

# The columns of `marks`.
FIRST, LAST = range(2)
# The fewest steps of a warm-up that begins within a sequence.
WARM_UP = 48
# Openings agree if no number differs by more than this share, which is what rounding leaves.
AGREEMENT = 2e-14


class Tracks:
    """Frame i is at step i % steps of track i // steps. What lies past the last is padding.

    Kernels take its `cuts`, which are:
    marks:    (steps, [FIRST, LAST]) a bit for each track that begins or ends a sequence there.
              Every frame of padding begins one
    crossing: (WIDTH,) the sequence that runs on from each track into the next, or -1
    warm:     the steps of a warm-up
    """

    def __init__(self, bounds: Ints, single: bool = False, begins: bool = True) -> None:
        """single: all frames lie in the first track; begins: the first frame begins its sequence."""
        self.frames = frames = int(bounds[-1])
        self.steps = steps = frames if single or frames <= WIDTH else padded(-(-frames // WIDTH))
        marks, crossing, self._ends, longest = _marked(bounds, steps)
        marks[0, FIRST] ^= not begins
        # From a sequence's own beginning, a guess is certain to be right.
        whole = longest <= max(WARM_UP, steps // 4)
        warm = min(longest if whole else max(WARM_UP, steps // 16), steps)
        self.cuts = marks, crossing, warm

    def from_tiles(self, tiles: Floats, first: int, lanes: int, states: int) -> Floats:
        """The rows (lanes, states) of tiles, from row `first` on. Padding is 1."""
        found = working_array(lanes, self.steps + 1, states, WIDTH)
        _from_tiles(tiles, first, self.frames, found)
        return found

    def at_ends(self, array: Floats) -> Floats:
        """(lanes, sequences, states): each sequence's last frame."""
        found = np.empty((len(array), len(self._ends), array.shape[2]))
        _copy_ends(self._ends, array, found, False)
        return found

    def set_ends(self, array: Floats, values: Floats) -> None:
        _copy_ends(self._ends, array, values, True)


@kernel
def _marked(bounds: Ints, steps: int) -> tuple[Ints, Ints, Ints, int]:
    """With the step and track of each sequence's last frame, and the longest that crosses a cut."""
    marks, crossing = np.zeros((steps, 2), np.intp), np.full(WIDTH, -1)
    ends = np.empty((len(bounds) - 1, 2), np.intp)
    step = track = longest = 0
    for sequence in range(len(ends)):
        marks[step, FIRST] |= 1 << track
        length = bounds[sequence + 1] - bounds[sequence]
        step += length - 1
        while step >= steps:
            crossing[track], longest = sequence, max(longest, length)
            step, track = step - steps, track + 1
        marks[step, LAST] |= 1 << track
        ends[sequence, 0], ends[sequence, 1] = step, track
        step, track = (step + 1, track) if step + 1 < steps else (0, track + 1)
    for t in range(steps):
        marks[t, FIRST] |= 2**WIDTH - (1 << min(track + (t < step), WIDTH))
    return marks, crossing, ends, longest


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
                    tile = track * span + run
                    left = frames - tile * WIDTH
                    values = (
                        load(tiles, (tile, first + lane * states + state)) if left > 0 else ones
                    )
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
def handed_on(ends: Floats, array: Floats, lane: int, crossing: Ints, forwards: bool) -> bool:
    """Open each track with what its neighbour holds at the head of `ends` (nodes, WIDTH).

    Returns whether those were the openings already.
    """
    agreed, opening = True, array.shape[1] - 1
    for cut in range(WIDTH - 1):
        giver, taker = (cut, cut + 1) if forwards else (cut + 1, cut)
        for state in range(array.shape[2] if crossing[cut] >= 0 else 0):
            new, old = ends[state, giver], array[lane, opening, state, taker]
            agreed &= not abs(new - old) > AGREEMENT * min(abs(new), abs(old))
            array[lane, opening, state, taker] = new
    return agreed
