"""Removing the head's position, size and roll from landmarks, all frames at once.

Points are handled as complex numbers x + iy, on which a similarity is a product and a sum.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats, Ints
from facepgm.face.schemes import scheme_of

Complexes: TypeAlias = NDArray[np.complex128]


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
