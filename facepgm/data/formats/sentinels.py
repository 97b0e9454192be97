"""Numbers that programs write where they measured nothing."""

from collections.abc import Callable, Sequence

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.data.corpus import Omission

_NINES = [10**digits - 1 for digits in range(3, 8)]
_SENTINELS = (*_NINES, *(-nines for nines in _NINES), -99, -999.9, -9999.9, -32768, 65535)
_HUGE = 1e30
"""Such as the largest number in single precision."""


def sentinels_in(values: Floats) -> Bools:
    """(frames, columns) true for a code such as -9999 that lies far from the rest of its column."""
    found = np.asarray((values <= -99) | (values == 999) | (values >= 9999))
    if not found.any():
        return found
    found[found] = np.isin(values[found], _SENTINELS) | (abs(values[found]) >= _HUGE)
    for column in np.flatnonzero(found.any(axis=0)):
        rows = found[:, column]
        codes, others = values[rows, column], values[~rows, column]
        if np.isnan(others).all():
            rows[rows] = (codes <= -999) | (codes >= 9999)
        else:
            low, high = np.nanmin(others), np.nanmax(others)
            rows[rows] = np.maximum(low - codes, codes - high) > np.maximum(
                high - low, abs(codes) / 2
            )
    return found


def _rows_of_minus_one(values: Floats) -> Bools:
    """Among several measurements that are never negative otherwise."""
    rows = values[:, 0] == -1
    if rows.any():
        others = values[~rows]
        rows &= (values[rows] == -1).all() and not (others < 0).any() and (others % 1 > 0).any()
    return np.asarray(rows[:, None] & (values.shape[1] > 1))


def _unplaced(flat: Floats) -> Bools:
    """Some trackers put the points that they cannot see at (0, 0) or (-1, -1)."""
    across, down = flat[:, ::2], flat[:, 1::2]
    points = (across == down) & ((across == 0) | (across == -1))
    return np.asarray(points & (points.sum(axis=1, keepdims=True) > 1)).repeat(2, axis=1)


def blank_sentinels(
    values: Floats, place: Callable[[int, int], str], whole_frames: bool = False
) -> list[Omission]:
    """Make them NaN in (frames, columns), in place, and name the first by its `place`."""
    found = sentinels_in(values) | (_unplaced if whole_frames else _rows_of_minus_one)(values)
    if not found.any():
        return []
    frame, column = np.argwhere(found)[0]
    more = f", and {found.sum() - 1:,} more such values" * int(found.sum() > 1)
    item = f"{values[frame, column]:.10g} in {place(frame, column)}{more}"
    values[found.any(axis=1) if whole_frames else found] = np.nan
    return [Omission(item, "it is a code for no value" + "; the frame is lost" * whole_frames)]


def blank_lost_faces(landmarks: Floats, name: str, numbers: Sequence[int] | Ints) -> list[Omission]:
    """Make NaN, in place, each frame with a sentinel or with all its points in one place.

    landmarks: (frames, points, 2), contiguous. numbers: of the frames.
    """
    flat = landmarks.reshape(len(landmarks), 2 * landmarks.shape[1])
    landmarks[(landmarks == landmarks[:, :1, :1]).all(axis=(1, 2))] = np.nan
    return blank_sentinels(flat, lambda frame, _: f"frame {numbers[frame]} of {name}", True)
