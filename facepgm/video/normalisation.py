"""Holding the face upright and at one size, and telling the head's motion from the face's own.

The face's frame is that of `face.schemes`: the origin between the eyes, and eye distances as units.
"""

from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import check_positive
from facepgm.face.alignment import Complexes, as_complex, as_points, similarity
from facepgm.face.pose import DEPTH, head_angles, rotations
from facepgm.face.schemes import IBUG_68
from facepgm.video.images import Field, Grey, Picture, grey, resample
from facepgm.video.regions import BoxMeans, Means

CORNER, EXTENT = -1.25 - 0.875j, 2.5 + 3.375j
"""The part of the face's frame that is looked at: its top left, and its width and height."""

_STABLE = [27, 28, 29, 30, 36, 39, 42, 45]
_PATCH = 0.13 * (1 + 1j)
_HUBER_PASSES = 4


@dataclass(frozen=True)
class Similarity:
    """The map z → factor · z + shift."""

    factor: complex
    shift: complex

    def __call__(self, points: Complexes) -> Complexes:
        return self.factor * points + self.shift

    def undo(self, points: Complexes) -> Complexes:
        return (points - self.shift) / self.factor


def pose_of(landmarks: Floats) -> Similarity:
    """The map from the face's frame to the picture, judged by (68, 2) landmarks."""
    factor, shift = similarity(IBUG_68.neutral[_STABLE], landmarks[_STABLE])
    return Similarity(factor.item(), shift.item())


@dataclass(frozen=True)
class View:
    """One frame's face. `pose` maps the face's frame, in which `points` lie, to the picture."""

    pose: Similarity
    points: Complexes
    pixels: Grey


@dataclass(frozen=True)
class Normaliser:
    """Landmarks only bring the face roughly into place; the head's motion is read from the flow.

    Whatever the landmarks' jitter does to a view is a similarity, and so leaves with the head's.

    eye_distance: pixels between the eyes in a view.
    """

    eye_distance: int = 64

    def __post_init__(self) -> None:
        check_positive("eye_distance", self.eye_distance)

    def view(self, picture: Picture, landmarks: Floats) -> View:
        """The face with these (68, 2) landmarks."""
        pose = pose_of(landmarks)
        step = 1 / self.eye_distance
        origin = pose.factor * (CORNER + step * (0.5 + 0.5j)) + pose.shift
        size = round(EXTENT.real / step), round(EXTENT.imag / step)
        pixels = grey(resample(picture, origin, pose.factor * step, size))
        return View(pose, pose.undo(as_complex(landmarks)), pixels)

    def means(self, flow: Field) -> BoxMeans:
        """The flow between two views, to be averaged over boxes of the face's frame."""
        return BoxMeans(flow, CORNER, 1 / self.eye_distance)

    def head_motion(self, means: Means, points: Complexes) -> Similarity:
        """How the eyes' corners and the nose moved between two views.

        A blink or a wrinkled nose moves some of them, so those that disagree count for less.
        """
        places, moves = means(points[_STABLE] - _PATCH, points[_STABLE] + _PATCH)
        weights = np.ones(len(places))
        for _ in range(_HUBER_PASSES):
            weights /= weights.sum()
            centre, shift = weights @ places, weights @ moves
            arms = places - centre
            change = (weights * arms.conj()) @ moves / (weights @ abs(arms) ** 2)
            misfit = abs(moves - shift - change * arms)
            weights = 1 / np.maximum(misfit, 0.0005)
        return Similarity(complex(1 + change), complex(shift - change * centre))


def without_turning(means: Means, points: Complexes) -> Means:
    """The same motion, less what the head's yaw and pitch add to a similarity.

    A small turn moves each place by one vector times its depth. That vector is read from the flow,
    since the landmarks' own angles jitter by more than a head turns in a frame.
    """
    solid = np.column_stack([IBUG_68.neutral, DEPTH])
    depths = solid @ rotations(head_angles(as_points(points)))[2]
    depths -= depths[_STABLE].mean()

    def depth(places: Complexes) -> Floats:
        nearness = 1 / (abs(places[:, None] - points) ** 2 + 0.003) ** 2
        return np.asarray(nearness @ depths / nearness.sum(axis=1))

    places, moves = means(points[_STABLE] - _PATCH, points[_STABLE] + _PATCH)
    design = np.column_stack([np.ones(len(places)), places, depth(places)])
    weights = np.ones(len(places))
    for _ in range(_HUBER_PASSES):
        weighted = design.conj().T * weights
        fit = np.linalg.solve(weighted @ design, weighted @ moves)
        weights = 1 / np.maximum(abs(moves - design @ fit), 0.0005)

    def remaining(first: Complexes, last: Complexes) -> tuple[Complexes, Complexes]:
        places, moves = means(first, last)
        return places, moves - fit[2] * depth(places)

    return remaining
