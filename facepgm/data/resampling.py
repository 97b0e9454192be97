"""A clip in another form: at another frame rate, with other columns, or cut into clips."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import DEFAULT_RATE, Clip, frame_times
from facepgm.data.corpus import Corpus, Omission
from facepgm.data.limits import check_frames
from facepgm.errors import DataError, check_rate

SAME_RATE = 0.02
SAME_TIME = 1e-6
LONGEST_STEP = 4.5
"""In usual steps: nothing is interpolated across a longer one."""
PAUSE = 1.0
"""Seconds without a measurement, after which nothing is known of what went before."""


def resample(clip: Clip, rate: float) -> Clip:
    """`clip` at `rate` frames a second; the very same clip if it is within 2% of that already.

    Landmarks and values are interpolated, and are lost next to a lost frame, at a cut and inside a
    pause of more than four frames. Flow is averaged over each new step. Frame labels are those of
    the nearest frame.
    """
    check_rate(rate)
    if len(clip) == 1 or abs(clip.rate / rate - 1) <= SAME_RATE:
        return clip
    frames = max(int((clip.times[-1] - clip.times[0]) * rate + SAME_TIME), 1) + 1
    check_frames(frames, clip.name)
    times = np.minimum(clip.times[0] + frame_times(frames, rate), clip.times[-1])
    places = np.interp(times, clip.times, np.arange(len(clip)))
    places = np.where(abs(places - places.round()) < SAME_TIME, places.round(), places)
    nearest = nearest_frames(clip.times, times)
    earlier, later = np.floor(places).astype(np.intp), np.ceil(places).astype(np.intp)
    paused = (clip.times[later] - clip.times[earlier]) * clip.rate > LONGEST_STEP
    shots = np.searchsorted(clip.cuts, clip.times, "right")
    paused |= shots[earlier] != shots[later]
    shares = np.where(paused, np.nan, places - earlier)

    def interpolated(array: Floats) -> Floats:
        share = shares.reshape(-1, *[1] * (array.ndim - 1))
        return np.asarray(array[earlier] + share * (array[later] - array[earlier]))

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
    )


def stretches(clip: Clip) -> list[slice]:
    """All frames, parted at each jump in the times, long run of lost frames, and cut."""
    tracked = np.flatnonzero(~clip.lost)
    longest = max(PAUSE, LONGEST_STEP / clip.rate)
    jumps = np.flatnonzero(np.diff(clip.times) > longest) + 1
    returns = tracked[1:][np.diff(clip.times[tracked]) > longest]
    shots = clip.times.searchsorted(clip.cuts)
    cuts = np.unique(np.concatenate([[0, len(clip)], jumps, returns, shots])).tolist()
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def at_rate(clip: Clip, rate: float, numbers: Ints | None = None) -> Clip:
    """The same frames as in `clip`, declared to come `rate` a second.

    numbers: (frames,) the frames' own numbers, where some were skipped.
    """
    check_rate(rate)
    counted = np.arange(len(clip)) if clip.timed else (clip.times * DEFAULT_RATE).round()
    times = (counted if numbers is None else counted[0] + numbers - numbers[0]) / rate
    stretch = np.append(1, np.diff(clip.times) / np.diff(times))[:, None]
    flow = {region: velocities * stretch for region, velocities in clip.flow.items()}
    cuts = tuple(np.interp(clip.cuts, clip.times, times).tolist())
    return replace(clip, times=times, flow=flow, timed=True, cuts=cuts)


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


def cut_into_clips(corpus: Corpus, frames: int = 15) -> Corpus:
    """`corpus` as consecutive clips of `frames` frames, each labelled as its last frame is.

    The cuts ignore the labels and all clips are equally long, so neither gives a label away. Only
    frame labels of 0 and 1 become clip labels; the clips keep their frame labels too.
    """
    if frames < 2:
        raise DataError(f"a clip needs at least 2 frames, not {frames}")
    graded = {
        name
        for recording in corpus
        for name, marks in recording.frame_labels.items()
        if not np.isin(marks[~np.isnan(marks)], (0, 1)).all()
    }
    clips, left_out = [], list(corpus.left_out)
    for recording in corpus:
        for stop in range(frames, len(recording) + 1, frames):
            clip = recording.cut(stop - frames, stop, f"{recording.name}@{stop - frames}")
            last = {
                name: int(marks[-1])
                for name, marks in clip.frame_labels.items()
                if name not in graded and not np.isnan(marks[-1])
            }
            clips.append(replace(clip, labels={**clip.labels, **last}))
        if rest := len(recording) % frames:
            item = f"the last {rest} of {len(recording)} frames of {recording.name}"
            left_out.append(Omission(item, f"too few for a clip of {frames}"))
    rule = (
        f"Recordings were cut into consecutive clips of {frames} frames, without regard to their "
        "labels; each clip has the label of its last frame."
    )
    return replace(corpus, clips=clips, left_out=left_out, notes=[*corpus.notes, rule])
