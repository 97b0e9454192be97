"""Bringing a clip into the form that a model was trained on: its frame rate and its columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import Clip, frame_times
from facepgm.data.limits import check_frames
from facepgm.errors import DataError

_SAME_RATE = 0.02
_SAME_TIME = 1e-6


def resample(clip: Clip, rate: float) -> Clip:
    """The clip at `rate` frames a second; the very same clip if it is within 2% of that already.

    Landmarks and values are interpolated, and are lost next to a lost frame. Flow is averaged over
    each new step. Frame labels are those of the nearest frame.
    """
    if not 0 < rate < np.inf:
        raise DataError(f"a frame rate must be above 0, not {rate}")
    if len(clip) == 1 or abs(clip.rate / rate - 1) <= _SAME_RATE:
        return clip
    frames = max(int((clip.times[-1] - clip.times[0]) * rate + _SAME_TIME), 1) + 1
    check_frames(frames, clip.name)
    times = np.minimum(clip.times[0] + frame_times(frames, rate), clip.times[-1])
    places = np.interp(times, clip.times, np.arange(len(clip)))
    places = np.where(abs(places - places.round()) < _SAME_TIME, places.round(), places)
    nearest = nearest_frames(clip.times, times)

    def interpolated(array: Floats) -> Floats:
        before, after = array[np.floor(places).astype(int)], array[np.ceil(places).astype(int)]
        share = (places % 1).reshape(-1, *[1] * (array.ndim - 1))
        return np.asarray(before + share * (after - before))

    def averaged(flow: Floats) -> Floats:
        steps = np.vstack([[0, 0], flow[1:] * np.diff(clip.times)[:, None]])
        moves = np.diff(interpolated(np.nancumsum(steps, axis=0)), axis=0)
        unknown = np.diff(interpolated(np.isnan(steps).cumsum(axis=0, dtype=float)), axis=0) > 0
        velocities = np.where(unknown, np.nan, moves / np.diff(times)[:, None])
        return np.vstack([[np.nan, np.nan], velocities])

    return replace(
        clip,
        times=times,
        landmarks=None if clip.landmarks is None else interpolated(clip.landmarks),
        flow={region: averaged(flow) for region, flow in clip.flow.items()},
        values=None if clip.values is None else interpolated(clip.values),
        frame_labels={name: marks[nearest] for name, marks in clip.frame_labels.items()},
        source=None,
    )


def nearest_frames(times: Floats, wanted: Floats) -> Ints:
    """For each `wanted` time, the index of the nearest of the rising `times`."""
    return np.searchsorted((times[:-1] + times[1:]) / 2, wanted)


def with_columns(clip: Clip, columns: Sequence[str]) -> Clip:
    """A plain table with just these columns, in this order; letter case does not matter."""
    if clip.values is None:
        raise DataError(f"{clip.name} is no table of plain numbers")
    index = {name.casefold(): column for column, name in enumerate(clip.columns)}
    index |= {name: column for column, name in enumerate(clip.columns)}
    for name in columns:
        if name not in index and name.casefold() not in index:
            raise DataError(f"{clip.name} has no column {name!r}")
    order = [index[name if name in index else name.casefold()] for name in columns]
    return replace(clip, values=clip.values[:, order], columns=tuple(columns))
