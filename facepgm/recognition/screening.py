"""Clips of 68 or 66 points made fit to be measured. Other clips pass unchanged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from facepgm.data import Clip
from facepgm.data.clip import remembered
from facepgm.data.formats.labels import is_unit
from facepgm.errors import DataError
from facepgm.face.pose import has_pose, head_angles
from facepgm.face.screening import jumps, screened
from facepgm.recognition.measuring import words_of

_TURNING = 8.0
"""Degrees through which a head moves in one clip, from which a model can learn what turns mean."""


def turn_is_noise(clips: Sequence[Clip]) -> bool:
    """Whether to take the head's turn out: where action units are coded, or heads keep still.

    Otherwise the turn may be the very thing that is labelled, as a nod is.
    """
    if any(is_unit(name) for clip in clips for name in (*clip.labels, *clip.frame_labels)):
        return True
    return bool(np.median([remembered(clip, _turn, _turn) for clip in clips]) < _TURNING)


def _turn(clip: Clip) -> float:
    if clip.landmarks is None or not has_pose(clip.landmarks):
        return 0.0
    angles = head_angles(clip.landmarks)[:, :2]
    return float(np.nan_to_num(np.fmax.reduce(angles) - np.fmin.reduce(angles)).max())


def with_jumps(clip: Clip) -> Clip:
    """The clip with a cut wherever its points jump, unless its pictures were searched for cuts."""
    searched = words_of(clip.measured_with).get("cuts") == "yes"
    if searched or clip.landmarks is None or not has_pose(clip.landmarks):
        return clip
    found = clip.times[jumps(clip.landmarks)]
    return replace(clip, cuts=tuple(np.union1d(clip.cuts, found).tolist())) if len(found) else clip


def screen(clip: Clip, facing: bool = True) -> Clip:
    """The clip with the frames lost that cannot be measured, and the others `facing` ahead."""
    if clip.landmarks is None or not has_pose(clip.landmarks):
        return clip
    landmarks = screened(clip.landmarks)
    if not facing:
        landmarks = np.where(np.isnan(landmarks), np.nan, clip.landmarks)
    dropped = np.isnan(landmarks).all(axis=(1, 2)) & ~clip.lost
    # Flow leads into a frame from the one before.
    blind = dropped | np.roll(dropped, 1) | np.isin(clip.times, clip.cuts)
    flow = {name: np.where(blind[:, None], np.nan, each) for name, each in clip.flow.items()}
    return replace(clip, landmarks=landmarks, flow=flow)


def measurable(clips: Sequence[Clip]) -> tuple[list[Clip], list[str]]:
    """Those in which `screen` leaves a frame, and a note on any others."""
    blank = [clip for clip in clips if not clip.lost.all() and screen(clip).lost.all()]
    lack = "no frame has a face that is turned to the camera"
    if blank and len(blank) == len(clips):
        raise DataError(f"in {clips[0].name}, as in every clip, {lack}")
    note = f"Left out, as {lack}: {', '.join(clip.name for clip in blank)}."
    return [clip for clip in clips if clip not in blank], [note] * bool(blank)
