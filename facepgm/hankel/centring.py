"""Taking the face at rest out of a sequence, so that what is left is its motion."""

from itertools import pairwise
from typing import Literal, TypeAlias, get_args

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.errors import ModelError, suggestion

Centring: TypeAlias = Literal["clip", "window", "first", "running", "none"]

# The running neutral is the median of this many frames, taken anew every RUNNING_STEP frames.
RUNNING_SPAN = 300
RUNNING_STEP = 30


def centred(frames: Floats, bounds: Ints, centring: Centring) -> Floats:
    """(frames, d) of sequences end to end, each less its mean, first frame or running median.

    Lost frames take no part. A window's own mean is not the sequence's to remove, so "window"
    changes nothing here.
    """
    if centring not in get_args(Centring):
        choices = suggestion(centring, get_args(Centring))
        raise ModelError(f"centring cannot be {centring!r}; {choices}")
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
