"""Normalised block-Hankel matrices of sequences, and of their windows.

Column j of a matrix stacks frames j to j + order − 1. Only H·Hᵀ matters, so a column of zeros is
no column at all: that is how columns with a lost frame are left out.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import kernel
from facepgm.errors import DataError, SequenceError, check_choice, check_count
from facepgm.hankel.stacks import Stack, bounds_of, normalise

Centring: TypeAlias = Literal["clip", "window", "first", "running", "none"]

# The running neutral is the median of this many frames, taken anew every RUNNING_STEP frames.
RUNNING_SPAN = 300
RUNNING_STEP = 30
# Motion below this share of the values' own size is rounding error, which has no direction.
STILL = 1e-9
HIGHEST_ORDER = 32
LONGEST_WINDOW = 300


def hankel_matrix(sequence: ArrayLike, order: int = 2, centring: Centring = "clip") -> Floats:
    """One normalised matrix (order · d, frames − order + 1) of the whole.

    sequence: (frames, d), with NaN in lost frames
    order:    the frames stacked in a column
    centring: what is taken from each frame: the mean of the "clip" or of the "window", the "first"
              frame, a "running" median, or "none"
    """
    return Series([_as_frames(sequence)], order, centring).wholes()[0]


def hankel_windows(
    sequence: ArrayLike, window: int = 5, order: int = 2, centring: Centring = "clip"
) -> Stack:
    """A matrix (order · d, window − order + 1) wherever a window fits.

    sequence: (frames, d), with NaN in lost frames
    window:   its frames; a shorter sequence is one window
    order:    the frames stacked in a column
    centring: what is taken from each frame: the mean of the "clip" or of the "window", the "first"
              frame, a "running" median, or "none"
    """
    series = Series([_as_frames(sequence)], order, centring)
    return series.windows(window, series.sliding(window)[0])


class Series:
    """Centred (frames, d) sequences, end to end, from which Hankel matrices are cut."""

    def __init__(self, sequences: Sequence[Floats], order: int, centring: Centring) -> None:
        check_count("order", order, most=HIGHEST_ORDER)
        self.order, self.own_mean = order, centring == "window"
        self.bounds = bounds_of([len(frames) for frames in sequences])
        frames = np.concatenate(sequences)
        sizes = np.fmax.reduceat(np.fmax.reduce(np.abs(frames), 1, initial=0.0), self.bounds[:-1])
        if np.isinf(sizes).any():
            index = int(sizes.argmax())
            frame = np.argwhere(np.isinf(sequences[index]))[0, 0]
            raise SequenceError(index, f"frame {frame} (from 0) is infinite")
        self.noise = STILL * sizes
        self.frames = np.ascontiguousarray(centred(frames, self.bounds, centring))
        self.tracked = np.asarray(~np.isnan(self.frames).any(axis=1))

    def wholes(self) -> Stack:
        """One matrix a sequence."""
        return self._cut(self.bounds[:-1], np.diff(self.bounds))

    def sliding(self, window: int) -> tuple[Ints, Ints]:
        """The first frame of every window, and how many windows each sequence has."""
        check_window(window, self.order)
        counts = np.maximum(np.diff(self.bounds) - window + 1, 1)
        shifts = self.bounds[:-1] - bounds_of(counts)[:-1]
        return np.arange(counts.sum()) + np.repeat(shifts, counts), counts

    def around(self, window: int) -> Ints:
        """For every frame, the first frame of the window around it, kept within its sequence."""
        check_window(window, self.order)
        lengths = np.diff(self.bounds)
        first, last = np.repeat(self.bounds[:-1], lengths), np.repeat(self.bounds[1:], lengths)
        starts = np.arange(len(first)) - window // 2
        return np.maximum(np.minimum(starts, last - window), first)

    def windows(self, window: int, starts: Ints) -> Stack:
        """A matrix for the window at each of `starts`, which count through all sequences."""
        return self._cut(starts, np.full(len(starts), window))

    def seen(self, window: Ints | int, starts: Ints) -> Bools:
        """Which of those windows have a column without a lost frame, without building them."""
        lost = bounds_of(~self.tracked)
        complete = bounds_of(lost[self.order :] == lost[: -self.order])
        firsts = np.maximum(self._ends(starts, window)[1] - self.order + 1, starts)
        return np.asarray(complete.take(firsts, mode="clip") > complete.take(starts, mode="clip"))

    def _ends(self, starts: Ints, lengths: Ints | int) -> tuple[Ints, Ints]:
        """Each window's sequence, and its end within that."""
        sequence = np.searchsorted(self.bounds, starts, side="right") - 1
        return sequence, np.minimum(starts + lengths, self.bounds[sequence + 1])

    def _cut(self, starts: Ints, lengths: Ints) -> Stack:
        sequence, ends = self._ends(starts, lengths)
        bounds = bounds_of(np.maximum(lengths - self.order + 1, 1))
        columns = np.zeros((bounds[-1], self.order * self.frames.shape[1]))
        _fill(columns, bounds, self.frames, self.tracked, starts, ends, self.own_mean)
        normalise(columns, bounds, self.noise[sequence])
        return Stack(columns, bounds, self.seen(lengths, starts))


def centred(frames: Floats, bounds: Ints, centring: Centring) -> Floats:
    """(frames, d) of sequences end to end, each less its mean, first frame or running median.

    Lost frames take no part. A window's own mean is not the sequence's to remove, so "window"
    changes nothing here.
    """
    check_choice("centring", centring, get_args(Centring))
    if centring in ("none", "window"):
        return frames
    tracked = np.asarray(~np.isnan(frames).any(axis=1))
    if centring == "clip":
        sums = np.add.reduceat(np.where(tracked[:, None], frames, 0.0), bounds[:-1])
        counts = np.maximum(np.add.reduceat(tracked, bounds[:-1], dtype=int), 1)
        return np.asarray(frames - np.repeat(sums / counts[:, None], np.diff(bounds), axis=0))
    result = frames.copy()
    for start, end in pairwise(bounds):
        own = tracked[start:end]
        if own.any():
            known, latest = frames[start:end][own], np.maximum(np.cumsum(own) - 1, 0)
            first = centring == "first"
            result[start:end] -= (
                known[0] if first else _running_median(known)[latest // RUNNING_STEP]
            )
    return result


def _running_median(frames: Floats) -> Floats:
    """A neutral frame for each RUNNING_STEP frames; near an end, the span stays whole."""
    middles = np.arange(0, len(frames), RUNNING_STEP) + RUNNING_STEP // 2
    starts = np.clip(middles - RUNNING_SPAN // 2, 0, max(len(frames) - RUNNING_SPAN, 0))
    distinct, owner = np.unique(starts, return_inverse=True)
    # Sorting is vectorised, and several times faster than the selection behind `np.median`.
    spans = (np.sort(frames[start : start + RUNNING_SPAN], axis=0) for start in distinct)
    medians = [(span[(len(span) - 1) // 2] + span[len(span) // 2]) / 2 for span in spans]
    return np.array(medians)[owner]


def check_window(window: int, order: int) -> None:
    check_count("order", order, most=HIGHEST_ORDER)
    check_count("window", window, least=max(order, 2), most=LONGEST_WINDOW)


def _as_frames(sequence: ArrayLike) -> Floats:
    frames = np.asarray(sequence, dtype=np.float64)
    if frames.ndim not in (1, 2) or not frames.size:
        raise DataError(f"a sequence has shape (frames, dimension), not {frames.shape}")
    return frames.reshape(len(frames), -1)


@kernel
def _fill(
    columns: Floats,
    bounds: Ints,
    frames: Floats,
    tracked: Bools,
    starts: Ints,
    ends: Ints,
    own_mean: bool,
) -> None:
    """Write each matrix's complete columns."""
    dimension = frames.shape[1]
    order = columns.shape[1] // dimension
    mean = np.zeros(dimension)
    for index, start in enumerate(starts):
        if own_mean:
            mean[:], count = 0.0, 0
            for frame in range(start, ends[index]):
                if tracked[frame]:
                    count += 1
                    for value in range(dimension):
                        mean[value] += frames[frame, value]
            mean /= max(count, 1)
        for first in range(start, ends[index] - order + 1):
            if tracked[first : first + order].all():
                for lag in range(order):
                    block = columns[bounds[index] + first - start, lag * dimension :]
                    for value in range(dimension):
                        block[value] = frames[first + lag, value] - mean[value]
