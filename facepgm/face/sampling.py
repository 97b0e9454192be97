"""Choosing and labelling frames by how much of a clip's motion has passed."""

import numpy as np

from facepgm.arrays import Bools, Floats, Ints

_CLUSTERING_PASSES = 50


def distance_travelled(steps: Floats) -> Floats:
    """(steps,) running sum of the lengths of (steps, ...) moves; a lost value adds nothing."""
    squares = np.nansum(steps**2, axis=tuple(range(1, steps.ndim)))
    return np.asarray(np.sqrt(squares).cumsum())


def key_frames(travelled: Floats, count: int) -> Ints:
    """`count` rising frame indices, one from each k-means cluster of (frames,) `travelled`.

    The first and last clusters give the first and last frames, so that no motion is dropped; the
    others give the frame nearest their mean. A clip with too few frames keeps them all.
    """
    frames = len(travelled)
    if frames <= count:
        return np.arange(frames)
    sums = np.concatenate([[0], travelled.cumsum()])
    order = np.arange(1, count)
    means = np.linspace(travelled[0], travelled[-1], count)
    edges = np.zeros(count + 1, np.intp)
    edges[-1] = frames
    for _ in range(_CLUSTERING_PASSES):
        # The values rise, so clusters are runs of frames. Each run keeps at least one.
        cuts = travelled.searchsorted((means[:-1] + means[1:]) / 2)
        cuts = np.maximum.accumulate((cuts - order).clip(0, frames - count)) + order
        if (cuts == edges[1:-1]).all():
            break
        edges[1:-1] = cuts
        means = np.diff(sums[edges]) / np.diff(edges)
    inner = [
        start + abs(travelled[start:stop] - mean).argmin()
        for start, stop, mean in zip(edges[1:-2], edges[2:-1], means[1:-1], strict=True)
    ]
    return np.array([0, *inner, frames - 1], np.intp)


def active_frames(velocities: Floats, share: float = 0.5) -> Bools:
    """Rule-derived frame labels for a clip that is labelled at its apex only.

    (steps,) true once `share` of the motion in (steps, dimension) `velocities` has passed. The last
    step is always active, and is the only active one in a motionless clip.
    """
    travelled = distance_travelled(velocities)
    active = (travelled >= share * travelled[-1:]) & (travelled > 0)
    active[-1:] = True
    return active
