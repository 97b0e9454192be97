"""Landmarks made fit to be measured: the turn taken out, false faces lost, and cuts found."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facepgm.arrays import Bools, Floats
from facepgm.face.alignment import align, as_complex
from facepgm.face.deformation import DISPLACEMENTS
from facepgm.face.pose import RIGID, facing, head_angles
from facepgm.face.schemes import IBUG_68, INNER_LIP_CORNERS

CALM_STEPS = 4
"""A cut is judged against this many steps before it, or as many as there are, if two or more."""

# Root mean squares, in eye distances, that no tracked face has: from the schematic face, and
# from the nearest smooth deformation of it.
_FARTHEST, _ROUGHEST = 0.45, 0.055
_SMOOTH_FIELDS, _REACH = 16, 0.4
# The least jump of the rigid points, in eye distances and as a multiple of the steps before it.
_JUMP, _SUDDEN = 0.12, 8


def screened(landmarks: Floats) -> Floats:
    """(frames, 68 or 66, 2) landmarks facing the camera; NaN if turned too far, or if no face.

    A frame that shows too few points to tell its turn stays as it is.
    """
    unknown = np.isnan(head_angles(landmarks)[:, 0])
    shapes = np.where(unknown[:, None, None], landmarks, facing(landmarks))
    neutral, smooth = _smooth_deformations(landmarks.shape[1])
    apart = (align(shapes) - neutral).reshape(len(shapes), -1)
    rough = apart - apart @ smooth @ smooth.T
    shapes[((apart**2).mean(1) > _FARTHEST**2) | ((rough**2).mean(1) > _ROUGHEST**2)] = np.nan
    return shapes


def jumps(landmarks: Floats) -> Bools:
    """(frames,) true where a calm head is suddenly elsewhere. No later frame counts.

    That is all that (frames, 68 or 66, 2) landmarks show of a cut between shots.
    """
    places, face = as_complex(landmarks[:, RIGID]), as_complex(IBUG_68.neutral[RIGID])
    sizes = places[1:].std(axis=1) / face.std()
    moves = np.sqrt((abs(np.diff(places, axis=0)) ** 2).mean(axis=1))
    steps = moves / np.where(sizes > 0, sizes, np.nan)
    found = np.zeros(len(landmarks), bool)
    if len(steps) > 2:
        before = sliding_window_view(np.pad(steps, (CALM_STEPS, 0)), CALM_STEPS)[:-1].max(axis=1)
        found[3:] = ((steps > _JUMP) & (steps > _SUDDEN * before))[2:]
    return found


@cache
def _smooth_deformations(points: int) -> tuple[Floats, Floats]:
    """The schematic face, and an orthonormal basis of how real ones differ from it."""
    kept = np.delete(np.arange(68), INNER_LIP_CORNERS if points < 68 else [])
    neutral = IBUG_68.neutral[kept]
    nearness = np.exp(-((neutral[:, None] - neutral) ** 2).sum(axis=2) / (2 * _REACH**2))
    fields = np.kron(np.linalg.eigh(nearness)[1][:, -_SMOOTH_FIELDS:], np.eye(2))
    units = DISPLACEMENTS[:, kept].reshape(len(DISPLACEMENTS), -1).T
    return neutral, np.linalg.qr(np.hstack([fields, units]))[0]
