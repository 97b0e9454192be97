"""The head's turning in three dimensions: measuring it from landmarks, and undoing it.

A schematic face with depth is fitted to the points that expressions hardly move, through a distant
camera. Axes are the image's (x to the right, y down) and z away from the camera.
"""

from functools import cache

import numpy as np

from facepgm.arrays import Bools, Floats
from facepgm.errors import DataError
from facepgm.face.alignment import Complexes, as_complex, as_points
from facepgm.face.schemes import AAM_66, IBUG_68, INNER_LIP_CORNERS

ANGLES = ("yaw", "pitch", "roll")
"""The columns of `head_angles`, in degrees. Each is positive as the nose turns to the image's left,
as it turns down, and as the head tilts clockwise in the image."""

MOST_YAW, MOST_PITCH = 45.0, 35.0
"""Degrees. Past these, part of the face is hidden, and a tracker only guesses its points."""

# How far each point of the right half lies behind the eyes, in eye distances.
# fmt: off
_BEHIND = {
    0: 0.85, 1: 0.8, 2: 0.75, 3: 0.65, 4: 0.5, 5: 0.3, 6: 0.1, 7: -0.1, 8: -0.2,
    17: 0.2, 18: 0.05, 19: -0.1, 20: -0.2, 21: -0.25,
    27: -0.25, 28: -0.35, 29: -0.45, 30: -0.55, 31: -0.25, 32: -0.3, 33: -0.35,
    36: 0.1, 37: 0, 38: -0.05, 39: 0, 40: -0.03, 41: 0,
    48: -0.15, 49: -0.3, 50: -0.38, 51: -0.4, 57: -0.35, 58: -0.33, 59: -0.25,
    60: -0.15, 61: -0.3, 62: -0.3, 66: -0.3, 67: -0.3,
}
# fmt: on
DEPTH = np.array([_BEHIND[p if p in _BEHIND else twin] for p, twin in enumerate(IBUG_68.mirror)])
"""(68,) z of the schematic face."""

# The temples, the nose and the corners of the eyes; these have one number in both schemes.
RIGID = np.array([0, 1, 2, 14, 15, 16, 27, 28, 29, 30, 31, 33, 35, 36, 39, 42, 45])
_FEWEST_RIGID = 12


def has_pose(landmarks: Floats | None) -> bool:
    """Whether these (..., points, 2) landmarks are of a scheme whose depth is known."""
    return landmarks is not None and landmarks.shape[-2:] in (
        (AAM_66.points, 2),
        (IBUG_68.points, 2),
    )


def rotations(angles: Floats) -> Floats:
    """(..., 3, 3) matrices for (..., 3) ANGLES: the head pitches, then yaws, then rolls."""
    radians = np.moveaxis(np.radians(angles), -1, 0)
    (sy, sp, sr), (cy, cp, cr) = np.sin(radians), np.cos(radians)
    rows = [
        [cr * cy, cr * sy * sp - sr * cp, cr * sy * cp + sr * sp],
        [sr * cy, sr * sy * sp + cr * cp, sr * sy * cp - cr * sp],
        [-sy, cy * sp, cy * cp],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def turned(shapes: Floats, angles: Floats, depth: Floats = DEPTH) -> Floats:
    """(..., points, 2) shapes that face the camera, as seen once they turn by (..., 3) ANGLES.

    depth: (..., points) z of each point, in the units of `shapes`.
    """
    camera = rotations(angles)[..., :2, :].swapaxes(-1, -2)
    return np.asarray(shapes @ camera[..., :2, :] + depth[..., None] * camera[..., 2:, :])


def head_angles(landmarks: Floats) -> Floats:
    """(..., 3) ANGLES of (..., 68 or 66, 2) landmarks; NaN where too many rigid points are lost.

    The shape of a person's own face shifts their pitch by some degrees, alike in every frame.
    """
    return _angles(_cameras(landmarks))


def turned_too_far(angles: Floats) -> Bools:
    """(...) true where (..., 3) ANGLES are past MOST_YAW or MOST_PITCH."""
    return np.asarray((abs(angles[..., :2]) > [MOST_YAW, MOST_PITCH]).any(axis=-1))


def facing(landmarks: Floats) -> Floats:
    """(..., 68 or 66, 2) landmarks as they would be if the head had neither yaw nor pitch.

    The face keeps its place, size and roll in the image. Frames that are turned too far, or whose
    turn is unknown, are NaN.
    """
    cameras = _cameras(landmarks)
    angles = _angles(cameras)
    angles[turned_too_far(angles)] = np.nan
    (a, b, u), (c, d, v) = np.moveaxis(rotations(angles)[..., :2, :, None], (-3, -2), (0, 1))
    # Each point is taken to have the schematic depth, which leaves two equations for its x and y.
    size = np.sqrt((abs(cameras[..., :3]) ** 2).sum(axis=-1, keepdims=True) / 2)
    origin, depth = cameras[..., 3:], size * _solid(landmarks.shape[-2])[:, 2]
    seen = as_complex(landmarks) - origin
    x, y = seen.real - u * depth, seen.imag - v * depth
    upright = ((d * x - b * y) + 1j * (a * y - c * x)) * (1 / (a * d - b * c))
    return as_points(origin + upright * np.exp(1j * np.radians(angles[..., 2:])))


@cache
def _solid(points: int) -> Floats:
    """(points, 3) schematic face, around the middle of its nose and eyes."""
    face = np.column_stack([IBUG_68.neutral, DEPTH])
    face -= face[IBUG_68.stable].mean(axis=0)
    return face if points == IBUG_68.points else np.delete(face, INNER_LIP_CORNERS, axis=0)


@cache
def _design() -> tuple[Floats, Floats]:
    """(rigid points, 4) their places in the solid face and a 1; and its pseudo-inverse."""
    design = np.column_stack([_solid(IBUG_68.points)[RIGID], np.ones(len(RIGID))])
    return design, np.linalg.pinv(design)


def _cameras(landmarks: Floats) -> Complexes:
    """(..., 4) the images of the face's three axes and of its origin, by least squares."""
    if not has_pose(landmarks):
        raise DataError(f"a head's turn is found from 68 or 66 points, not {landmarks.shape[-2]}")
    rigid = as_complex(landmarks[..., RIGID, :])
    design, inverse = _design()
    cameras = rigid @ inverse.T
    seen = ~np.isnan(rigid)
    partly = ~seen.all(axis=-1) & (seen.sum(axis=-1) >= _FEWEST_RIGID)
    for pattern in np.unique(seen[partly], axis=0) if partly.any() else ():
        frames = (seen == pattern).all(axis=-1)
        cameras[frames] = rigid[frames][:, pattern] @ np.linalg.pinv(design[pattern]).T
    # Points that coincide are no face.
    cameras[abs(cameras[..., 0]) <= 1e-9 * abs(cameras[..., 3])] = np.nan
    return np.asarray(cameras)


def _angles(cameras: Complexes) -> Floats:
    roll = np.angle(cameras[..., 0])
    across, down, away, _ = np.moveaxis(cameras * np.exp(-1j * roll)[..., None], -1, 0)
    pitch = np.arctan2(-away.imag, down.imag)
    yaw = np.arctan2(away.real * np.cos(pitch) + down.real * np.sin(pitch), across.real)
    return np.degrees(np.stack([yaw, pitch, roll], axis=-1))
