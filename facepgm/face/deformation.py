"""A schematic 68-point face that action units deform. Its numbers are drawn, and not fitted."""

from collections.abc import Mapping

import numpy as np

from facepgm.arrays import Floats
from facepgm.face.schemes import IBUG_68

_Moves = Mapping[tuple[int, ...], tuple[float, ...]]

_BROW = (17, 18, 19, 20, 21)
_UPPER_LID, _LOWER_LID = (37, 38), (40, 41)
_NOSE_WING = (31, 32)
_CORNER, _BESIDE_CORNER = (48, 60), (49, 59)
_UPPER_OUTSIDE, _UPPER_INSIDE = (49, 50, 51), (61, 62)
_LOWER_OUTSIDE, _LOWER_INSIDE = (57, 58, 59), (66, 67)
_UPPER_LIP, _LOWER_LIP = _UPPER_OUTSIDE + _UPPER_INSIDE, _LOWER_OUTSIDE + _LOWER_INSIDE
_CHIN, _JAW, _CHEEK = (6, 7, 8), (4, 5), (2, 3)

# For the right half at full intensity: {points: (outwards, downwards)} in eye distances.
# fmt: off
_MOVES: Mapping[str, _Moves] = {
    "AU1": {(20, 21): (0.005, -0.11), (19,): (0, -0.06), (18,): (0, -0.02)},
    "AU2": {(17, 18): (0.01, -0.10), (19,): (0, -0.08), (20, 21): (0, -0.03)},
    "AU4": {(20, 21): (-0.05, 0.08), (18, 19): (-0.03, 0.05), (17,): (-0.02, 0.02),
            _UPPER_LID: (0, 0.01)},
    "AU5": {_UPPER_LID: (0, -0.04), _BROW: (0, -0.01)},
    "AU6": {_LOWER_LID: (0, -0.03), _UPPER_LID: (0, 0.01), (17, 18): (0, 0.015),
            _CHEEK: (0.02, -0.02), _NOSE_WING: (0.01, -0.01), _CORNER: (0.01, -0.02)},
    "AU7": {_LOWER_LID: (0, -0.03), _UPPER_LID: (0, 0.015)},
    "AU9": {_NOSE_WING: (0.02, -0.07), (30, 33): (0, -0.03), _UPPER_LIP: (0, -0.06),
            (20, 21): (-0.01, 0.05), _CORNER: (0, -0.03), _LOWER_LIP: (0, -0.03)},
    "AU10": {_UPPER_LIP: (0, -0.07), _NOSE_WING: (0.02, -0.025), _CORNER: (0, -0.015)},
    "AU12": {_CORNER: (0.13, -0.12), _BESIDE_CORNER: (0.07, -0.04), _UPPER_LIP: (0.01, -0.03),
             _NOSE_WING: (0.025, -0.015), _CHEEK + _JAW: (0.025, 0)},
    "AU14": {_CORNER: (0.06, -0.015), _BESIDE_CORNER: (0.03, 0)},
    "AU15": {_CORNER: (0.015, 0.08), _BESIDE_CORNER: (0.01, 0.035)},
    "AU16": {_LOWER_LIP: (0.01, 0.07), _CORNER: (0, 0.01)},
    "AU17": {_CHIN: (0, -0.05), _LOWER_LIP: (0, -0.06), _UPPER_LIP: (0, -0.045)},
    "AU20": {_CORNER: (0.11, 0.035), _BESIDE_CORNER: (0.06, 0.02), _LOWER_LIP: (0.01, 0.015),
             _JAW: (0.02, 0.01)},
    "AU23": {_CORNER: (-0.05, 0), _BESIDE_CORNER: (-0.025, 0), _UPPER_OUTSIDE: (0, 0.025),
             _LOWER_OUTSIDE: (0, -0.03)},
    "AU24": {_UPPER_OUTSIDE: (0, 0.04), _LOWER_OUTSIDE: (0, -0.05), _CORNER: (0.01, 0)},
    "AU25": {_UPPER_LIP: (0, -0.02), _LOWER_LIP: (0, 0.07)},
    "AU26": {_LOWER_LIP + _CHIN: (0, 0.13), _JAW: (-0.01, 0.07), _CORNER: (-0.01, 0.06)},
    "AU27": {_LOWER_LIP + _CHIN: (0, 0.36), _JAW: (-0.03, 0.20), _CORNER: (-0.06, 0.17),
             _CHEEK: (-0.02, 0.05)},
    "AU43": {_UPPER_LID: (0, 0.11)},
}

# What a face with depth adds to those: {points: (outwards, downwards, backwards)}. Lips slide over
# the teeth, the jaw swings on its hinge, and skin drags its neighbours along.
_IN_DEPTH: Mapping[str, _Moves] = {
    "AU2": {(17, 18, 19): (0.01, -0.01, 0.03), _UPPER_LID: (0, -0.005, 0)},
    "AU4": {_BROW: (0, 0, -0.03)},
    "AU6": {_JAW: (0.01, -0.03, -0.02)},
    "AU9": {_UPPER_LIP + _CORNER: (0, -0.04, 0), _LOWER_LIP: (0, -0.05, 0), (30, 33): (0, -0.02, 0),
            _NOSE_WING: (0, -0.02, 0), (19,): (-0.01, 0.03, 0), _LOWER_LID: (0, -0.01, 0)},
    "AU10": {_UPPER_LIP: (0, -0.03, 0.01), _NOSE_WING: (0, -0.03, 0.02), _CORNER: (0, -0.03, 0)},
    "AU12": {_CORNER: (0, -0.02, 0.14), _BESIDE_CORNER: (0, -0.02, 0.06),
             _UPPER_LIP: (0, -0.02, 0.04), _LOWER_LIP: (0, -0.05, 0.03), _JAW: (0, -0.03, 0),
             _NOSE_WING: (0.015, -0.02, 0.03)},
    "AU14": {_CORNER: (0, 0, 0.09), _BESIDE_CORNER: (0, -0.01, 0.05)},
    "AU15": {_CORNER: (0, 0, 0.03)},
    "AU16": {_CHIN: (0, 0.03, 0.02)},
    "AU17": {_LOWER_LIP: (0, 0, -0.07), _CHIN: (0, 0.03, -0.07), _UPPER_LIP: (0, 0.025, 0)},
    "AU20": {_CORNER: (0, 0, 0.11), _BESIDE_CORNER: (0, 0, 0.05)},
    "AU25": {_LOWER_LIP: (0, 0.04, 0), _CHIN: (0, 0.02, 0)},
    "AU26": {_LOWER_LIP + _CHIN: (0, 0, 0.1), _CORNER + _JAW: (0, 0, 0.05)},
    "AU27": {_LOWER_LIP: (0, 0.1, 0.28), _CHIN: (0, 0.02, 0.35), _JAW: (0, 0, 0.16),
             _CORNER: (0, 0.05, 0.16), _UPPER_LIP: (0, 0.04, 0), (49,): (0, 0.05, 0.05)},
}
_ROUNDING: _Moves = {_CORNER: (-0.09, 0, -0.14), _BESIDE_CORNER: (-0.04, 0, 0),
                     _UPPER_LIP: (0, -0.03, -0.12), _LOWER_LIP: (0, 0.01, -0.11)}
# fmt: on

ACTION_UNITS = tuple(_MOVES)

_EYES = np.arange(36, 48).reshape(2, 6)
_TOPS = [37, 38, 43, 44, 61, 62, 63]
_BOTTOMS = [41, 40, 47, 46, 67, 66, 65]


def _displacement(moves: _Moves, axes: int = 2) -> Floats:
    half = np.zeros((68, axes))
    for points, move in moves.items():
        half[list(points), : len(move)] += move
    whole = half + half[IBUG_68.mirror] * (np.arange(68) != IBUG_68.mirror)[:, None]
    whole[:, 0] *= np.sign(IBUG_68.neutral[:, 0])
    return np.asarray(whole)


DISPLACEMENTS = np.stack([_displacement(moves) for moves in _MOVES.values()])
"""(AUs, 68, 2), in the order of ACTION_UNITS."""

SOLID_DISPLACEMENTS = np.stack(
    [_displacement(_MOVES[u], 3) + _displacement(_IN_DEPTH.get(u, {}), 3) for u in ACTION_UNITS]
)
"""(AUs, 68, 3), with z away from the camera."""

LIP_ROUNDING = _displacement(_ROUNDING, 3)
"""(68, 3), as in saying "oo"."""


def deform(face: Floats, activations: Floats, displacements: Floats = DISPLACEMENTS) -> Floats:
    """(..., 68, axes) shapes of a face as its action units move it.

    face: (68, axes) at rest, in eye distances.
    activations: (..., AUs) from 0 to 1, in the order of ACTION_UNITS.
    displacements: (AUs, 68, axes) the move of each unit at full intensity.
    """
    shapes = face + np.tensordot(activations, displacements, 1)
    # Lids and lips stop where they meet.
    shapes[..., _TOPS, 1] = np.minimum(shapes[..., _TOPS, 1], shapes[..., _BOTTOMS, 1])
    return np.asarray(shapes)


def smooth_field(rng: np.random.Generator, count: int = 1, reach: float = 0.3) -> Floats:
    """(count, 68, 2) random moves of unit variance, alike for points within `reach`."""
    gaps = IBUG_68.neutral[:, None] - IBUG_68.neutral
    weights = np.exp(-(gaps**2).sum(axis=-1) / (2 * reach**2))
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    return np.asarray(weights @ rng.standard_normal((count, 68, 2)))


def random_face(rng: np.random.Generator) -> Floats:
    """(68, 2) neutral face of one invented person."""
    face = IBUG_68.neutral * rng.normal(1, [0.02, 0.05])
    face[:17, 0] *= rng.normal(1, 0.05)
    face[17:27, 1] += rng.normal(0, 0.035)
    face[_EYES, 1] *= rng.normal(1, 0.12)
    mouth = face[48:].mean(axis=0)
    face[48:] = mouth + (face[48:] - mouth) * rng.normal(1, [0.07, 0.12]) + [0, rng.normal(0, 0.03)]
    return np.asarray(face + 0.015 * smooth_field(rng)[0])
