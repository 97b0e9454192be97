"""A person's face at rest: finding it in a recording, and telling when it is not there.

A half face is (..., 37, 2): the head's pose is taken out, the face is averaged with its mirror
image, and the right half of the 66 points is kept.
"""

import numpy as np

from facepgm.arrays import Floats
from facepgm.face.alignment import align, mirrored
from facepgm.face.deformation import ACTION_UNITS, SOLID_DISPLACEMENTS
from facepgm.face.pose import facing
from facepgm.face.schemes import IBUG_68, INNER_LIP_CORNERS

HALF = np.setdiff1d(np.flatnonzero(IBUG_68.neutral[:, 0] <= 0), INNER_LIP_CORNERS)
"""The number among the 68 of each point of a half face."""

_AT = {point: place for place, point in enumerate(HALF.tolist())}
_MOVES = dict(zip(ACTION_UNITS, SOLID_DISPLACEMENTS[:, HALF, :2], strict=True))
# Eye distances that hardly any mouth at rest reaches, whichever tracker sees it.
_BROAD_SMILE, _WIDE_OPEN = 0.7, 0.25
_OPENING_FRAMES = 90
"""A recording tends to begin at rest, so its first moment counts as much as this many frames."""

_SHUT, _PARTED = 0.6, 0.03
_MOUTH = (HALF < 17) | (HALF >= 48)


def half_faces(landmarks: Floats) -> Floats:
    """(..., 68 or 66, 2) landmarks as half faces. A hidden side is taken from the other."""
    shapes = align(facing(landmarks))
    twins = mirrored(shapes)
    kept = HALF if shapes.shape[-2] == IBUG_68.points else HALF - (HALF > 60) - (HALF > 64)
    return np.asarray((np.fmin(shapes, twins) + np.fmax(shapes, twins))[..., kept, :] / 2)


def eye_opening(faces: Floats) -> Floats:
    """(...) eye distances between the lids of half faces."""
    heights = faces[..., 1]
    return np.asarray(
        (heights[..., [_AT[40], _AT[41]]] - heights[..., [_AT[37], _AT[38]]]).mean(axis=-1)
    )


def lip_gap(faces: Floats) -> Floats:
    """(...) eye distances between the lips of half faces."""
    return np.asarray(faces[..., _AT[66], 1] - faces[..., _AT[62], 1])


def resting_face(faces: Floats) -> Floats:
    """The half face at rest among (frames, 37, 2) tracked ones, at 30 frames a second.

    It is their median, in which the first frames count more, and blinks, broad smiles and parted
    lips count less. Of two pictures, it is the first.
    """
    if len(faces) <= 2:
        return np.asarray(faces[0])
    opening, gap = eye_opening(faces), lip_gap(faces)
    odd = (opening < _SHUT * np.median(opening)) | (_smile(faces) > _BROAD_SMILE)
    counts = (1 + _OPENING_FRAMES * 0.5 ** np.arange(1, len(faces) + 1)) * np.where(odd, 1e-4, 1)
    closed = np.exp(-(gap - np.quantile(gap, 0.1)).clip(0) / _PARTED)
    weights = counts[:, None, None] * np.where(_MOUTH[:, None], closed[:, None, None], [1, 1])
    return np.asarray(np.quantile(faces, 0.5, axis=0, weights=weights, method="inverted_cdf"))


def held_expression(face: Floats) -> str | None:
    """What one half face does that no face at rest does, such as "smiles broadly"."""
    if _smile(face) > _BROAD_SMILE:
        return "smiles broadly"
    return "has its mouth wide open" if lip_gap(face) > _WIDE_OPEN else None


def relaxed(face: Floats) -> Floats:
    """One half face without its held expression, if it has any."""
    if not held_expression(face):
        return face
    smile = (_smile(face) - _smile(IBUG_68.neutral[HALF])).clip(0) / _smile(_MOVES["AU12"])
    face = face - smile * _MOVES["AU12"]
    for unit in ("AU25", "AU26", "AU27"):
        face = face - np.clip(lip_gap(face) / lip_gap(_MOVES[unit]), 0, 1) * _MOVES[unit]
    return np.asarray(face)


def _smile(faces: Floats) -> Floats:
    """The mouth's width, less the drop from the wings of the nose to its corners."""
    corner, wing = faces[..., _AT[48], :], faces[..., _AT[31], :]
    return np.asarray(-2 * corner[..., 0] - (corner[..., 1] - wing[..., 1]))
