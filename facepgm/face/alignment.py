"""Taking the head's pose out of landmarks, and where the regions then are.

Points are handled as complex numbers x + iy, on which a similarity is a product and a sum.
"""

from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats, Ints
from facepgm.face.schemes import REGIONS, scheme_of

Complexes: TypeAlias = NDArray[np.complex128]

HEAD_POSE = ("x", "y", "roll", "zoom")
"""The columns of `head_pose`."""


def as_complex(points: Floats) -> Complexes:
    """(..., 2) coordinates as (...) complex numbers, without a copy where possible."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_points(numbers: Complexes) -> Floats:
    """The inverse of `as_complex`."""
    return np.ascontiguousarray(numbers)[..., None].view(np.float64)


def similarity(shapes: Floats, reference: Floats) -> tuple[Complexes, Complexes]:
    """The least-squares `factor * shape + shift ≈ reference` of each of (..., points, 2) shapes.

    Both results are (..., 1), and NaN where a point is lost or all points coincide.
    """
    source, target = as_complex(shapes), as_complex(reference)
    source_centre = source.mean(-1, keepdims=True)
    target_centre = target.mean(-1, keepdims=True)
    centred = source - source_centre
    spread = (centred.real**2 + centred.imag**2).sum(-1, keepdims=True)
    overlap = (centred.conj() * (target - target_centre)).sum(-1, keepdims=True)
    factor = overlap * (1 / np.where(spread > 0, spread, np.nan))
    return factor, target_centre - factor * source_centre


def superimpose(shapes: Floats, reference: Floats, points: Ints | slice = slice(None)) -> Floats:
    """(..., points, 2) shapes moved onto a reference by the similarity that best fits `points`."""
    factor, shift = similarity(shapes[..., points, :], reference[..., points, :])
    return as_points(factor * as_complex(shapes) + shift)


def align(landmarks: Floats) -> Floats:
    """(..., points, 2) landmarks in the frame of their scheme's neutral face, in eye distances.

    Each frame is placed by its own stable points, so nothing is fitted and no other frame is used.
    """
    scheme = scheme_of(landmarks.shape[-2])
    return superimpose(landmarks, scheme.neutral, scheme.stable)


def mirrored(shapes: Floats) -> Floats:
    """Aligned (..., points, 2) shapes or displacements as a mirror would show them."""
    return as_points(-as_complex(shapes[..., scheme_of(shapes.shape[-2]).mirror, :]).conj())


@cache
def _averaging(points: int) -> Floats:
    """(points, regions) weights."""
    weights = np.zeros((points, len(REGIONS)))
    for column, members in enumerate(scheme_of(points).regions.values()):
        weights[members, column] = 1 / len(members)
    return weights


def region_centres(landmarks: Floats) -> Floats:
    """(frames, 13, 2) centres of the regions in the aligned face; NaN where a point is lost."""
    scheme = scheme_of(landmarks.shape[-2])
    factor, shift = similarity(landmarks[:, scheme.stable], scheme.neutral[scheme.stable])
    points, weights = as_complex(landmarks), _averaging(scheme.points)
    lost = np.isnan(points)
    if lost.any():
        centres = np.where(lost @ weights > 0, np.nan, np.where(lost, 0, points) @ weights)
    else:
        centres = points @ weights
    return as_points(factor * centres + shift)


def head_pose(landmarks: Floats) -> Floats:
    """(frames, 4) what alignment removes, counted from the first tracked frame.

    The columns are x and y in eye distances, clockwise roll in radians, and the log of the size.
    """
    scheme = scheme_of(landmarks.shape[-2])
    stable = landmarks[:, scheme.stable]
    factor = similarity(stable, scheme.neutral[scheme.stable])[0][:, 0]
    tracked = np.flatnonzero(~np.isnan(factor))
    pose = np.full((len(landmarks), len(HEAD_POSE)), np.nan)
    if len(tracked):
        centres, factor = stable[tracked].mean(axis=1), factor[tracked]
        change = factor[0] / factor
        pose[tracked, :2] = (centres - centres[0]) * abs(factor[0])
        pose[tracked, 2] = np.unwrap(np.angle(change))
        pose[tracked, 3] = np.log(abs(change))
    return pose
