"""Textured faces that follow simulated landmarks, so that their optical flow is known exactly."""

import os
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import Delaunay

from facepgm.arrays import Floats, Ints
from facepgm.data.simulation.faces import simulate
from facepgm.data.simulation.writing import simulated_folder
from facepgm.face.alignment import as_complex, as_points
from facepgm.face.schemes import IBUG_68
from facepgm.files import write_csv
from facepgm.video.images import Field, Grey, Picture, pixel_places
from facepgm.video.normalisation import pose_of
from facepgm.video.writing import write_video

_FRACTION_BITS = 4

PIXELS = 110
"""Of the painted face, in an eye distance."""
CORNER, _EXTENT = np.array([-1.8, -1.9]), np.array([3.6, 5.0])

SHAPE = IBUG_68.neutral.copy()
"""The 68 points as painted: the mouth is ajar, so that it has an inside to show."""
SHAPE[[55, 56, 57, 58, 59, 65, 66, 67], 1] += 0.1

_TURNS = np.linspace(0, 2 * np.pi, 16, endpoint=False)
OUTLINE = np.vstack(
    [
        np.column_stack([1.75 * np.sin(_TURNS), 0.6 - 2.45 * np.cos(_TURNS)]),
        [(-0.8, -0.95), (0, -1.15), (0.8, -0.95)],
    ]
)
"""Points that move with the skull: a ring around all that is painted, and the hairline."""


class Portrait:
    """One simulated person before a still background. The skin is stretched over the landmarks.

    seed: fixes the skin, the background and the noise.
    size: (width, height) of the pictures, in pixels.
    noise: the camera's, as a standard deviation in grey levels.
    """

    def __init__(
        self, seed: int = 0, size: tuple[int, int] = (640, 480), noise: float = 2.0
    ) -> None:
        self._rng = np.random.default_rng(seed)
        self._skin = paint_face(self._rng)
        wall = self._rng.uniform(120, 190) + 12 * blotches(self._rng, size[::-1], 6)
        self._wall = np.dstack([wall] * 3).clip(0, 255).astype(np.uint8)
        grain = noise * self._rng.standard_normal((size[1] + 64, size[0] + 64, 1))
        self._grain = grain.round().astype(np.int16).repeat(3, axis=2)

    def picture(self, landmarks: Floats) -> Picture:
        """The face with these (68, 2) landmarks, in pixels."""
        head = self._head(landmarks)
        cover = head[..., 3] / np.float32(255)
        colour = cv2.cvtColor(head, cv2.COLOR_BGRA2BGR)
        picture = cv2.blendLinear(colour, self._wall, cover, 1 - cover)
        (top, left), (height, width) = self._rng.integers(64, size=2), cover.shape
        grain = self._grain[top : top + height, left : left + width]
        return np.asarray(cv2.add(picture, grain, dtype=cv2.CV_8U))

    def flow(self, before: Floats, after: Floats) -> Field:
        """How each pixel of `picture(before)` moves to give `picture(after)`."""
        moves = self._mapping(_rigged(before), _rigged(after)) - pixel_places(*self._wall.shape[:2])
        return np.asarray(moves * (self._head(before)[..., 3:] > 127))

    def film(self, landmarks: Floats) -> Iterator[Picture]:
        """A picture for each of (frames, 68, 2) landmarks."""
        return map(self.picture, landmarks)

    def _head(self, landmarks: Floats) -> Picture:
        on_skin = (np.vstack([SHAPE, OUTLINE]) - CORNER) * PIXELS
        places = self._mapping(_rigged(landmarks), on_skin)
        return np.asarray(cv2.remap(self._skin, places, None, cv2.INTER_LINEAR))

    def _mapping(self, source: Floats, target: Floats) -> Field:
        """Where each pixel goes when every triangle of `source` points becomes that of `target`."""
        triangles = _triangles()
        owner = np.full(self._wall.shape[:2], len(triangles), np.uint8)
        corners = (source[triangles] * 2**_FRACTION_BITS).round().astype(np.int32)
        for number, triangle in enumerate(corners):
            cv2.fillConvexPoly(owner, triangle, number, cv2.LINE_8, _FRACTION_BITS)
        homogeneous = np.column_stack([source, np.ones(len(source))])
        # Closed lips and lids are triangles without area, which must not be inverted exactly.
        affine = np.zeros((256, 3, 2), np.float32)
        affine[: len(triangles)] = np.linalg.pinv(homogeneous[triangles], 1e-7) @ target[triangles]
        x, y = cv2.split(pixel_places(*owner.shape))
        per_x, per_y, fixed = (cv2.split(affine[:, term : term + 1]) for term in range(3))
        axes = zip(per_x, per_y, fixed, strict=True)
        return np.asarray(
            cv2.merge(
                [
                    cv2.LUT(owner, a) * x + cv2.LUT(owner, b) * y + cv2.LUT(owner, c)
                    for a, b, c in axes
                ]
            )
        )


def write_rendered_faces(
    path: str | os.PathLike[str], subjects: int = 10, clips_per_subject: int = 6, seed: int = 0
) -> None:
    """`simulate(...)` as 640 × 480 videos, with a manifest of their subjects and labels."""
    corpus, rows = simulate(subjects, clips_per_subject, seed), []
    with simulated_folder(path) as root:
        for number, subject in enumerate(corpus.subjects):
            portrait = Portrait(seed * 1000 + number)
            for clip in (clip for clip in corpus if clip.subject == subject):
                assert clip.landmarks is not None
                video = f"videos/{clip.name}.avi"
                write_video(root / video, portrait.film(steadied(clip.landmarks)), clip.rate)
                rows.append({"path": video, "subject": subject, **clip.labels})
        write_csv(pd.DataFrame(rows), root / "manifest.csv")


def steadied(landmarks: Floats) -> Floats:
    """Simulated (frames, 68, 2) landmarks without their tracker's jitter, which is no motion."""
    return np.asarray(gaussian_filter1d(landmarks, 1, axis=0, mode="nearest"))


def _rigged(landmarks: Floats) -> Floats:
    """The landmarks and an outline beyond the hair and neck, which moves with the head."""
    return np.vstack([landmarks, as_points(pose_of(landmarks)(as_complex(OUTLINE)))])


@cache
def _triangles() -> Ints:
    return np.asarray(Delaunay(np.vstack([SHAPE, OUTLINE])).simplices)


def blotches(rng: np.random.Generator, shape: tuple[int, ...], size: float) -> Grey:
    """Random values of unit variance that are alike within `size` pixels."""
    smooth = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), size)
    return np.asarray(smooth / smooth.std())


class _Canvas:
    """Colour and cover, painted on in eye distances."""

    def __init__(self) -> None:
        width, height = (_EXTENT * PIXELS).round().astype(int)
        self.colour = np.zeros((height, width, 3), np.float32)
        self.cover = np.zeros((height, width), np.float32)

    def mask(self, outline: Floats, blur: float = 0.008, line: float = 0) -> Grey:
        """The inside of an outline or, with a `line` width, the line itself."""
        mask = np.zeros(self.cover.shape, np.uint8)
        corners = [((outline - CORNER) * PIXELS * 16).round().astype(np.int32)]
        if line:
            cv2.polylines(mask, corners, False, 255, max(round(line * PIXELS), 1), cv2.LINE_AA, 4)
        else:
            cv2.fillPoly(mask, corners, 255, cv2.LINE_AA, 4)
        return np.asarray(cv2.GaussianBlur(mask, (0, 0), blur * PIXELS) / np.float32(255))

    def paint(self, mask: Grey, colour: ArrayLike) -> None:
        x, y, width, height = cv2.boundingRect((mask > 0).view(np.uint8))
        part = np.s_[y : y + height, x : x + width]
        self.colour[part] += mask[part][..., None] * (np.asarray(colour) - self.colour[part])
        self.cover = np.maximum(self.cover, mask)


def _oval(x: float, y: float, across: float, down: float) -> Floats:
    turns = np.linspace(0, 2 * np.pi, 48)
    return np.column_stack([x + across * np.cos(turns), y + down * np.sin(turns)])


def _curve(points: ArrayLike) -> Floats:
    knots = np.asarray(points)
    spline = make_interp_spline(np.linspace(0, 1, len(knots)), knots, k=2)
    return np.asarray(spline(np.linspace(0, 1, 60)))


def _between(upper: list[int], lower: list[int]) -> Floats:
    return np.vstack([_curve(SHAPE[upper]), _curve(SHAPE[lower])[::-1]])


def paint_face(rng: np.random.Generator) -> Picture:
    """(height, width, 4) colour and cover of a head, with its top left at CORNER."""
    canvas = _Canvas()
    skin = np.array([150, 175, 225]) * rng.uniform(0.55, 1.05)
    hair = np.array([25, 35, 50]) * rng.uniform(0.5, 1.4)
    _paint_head(canvas, skin, hair)
    _paint_nose_and_mouth(canvas, skin)
    for side in (np.arange(68), IBUG_68.mirror):
        _paint_eye(canvas, side, skin, hair)
    shape = canvas.cover.shape
    texture = 0.025 * blotches(rng, shape, 1.2) + 0.02 * blotches(rng, shape, 3)
    colour = canvas.colour * (1 + texture)[..., None]
    return np.dstack([colour, 255 * canvas.cover]).clip(0, 255).astype(np.uint8)


def _paint_head(canvas: _Canvas, skin: Floats, hair: Floats) -> None:
    mask, paint = canvas.mask, canvas.paint
    canvas.colour[:] = hair
    paint(mask(_oval(0, -0.3, 1.33, 1.4)), hair)
    paint(mask(_oval(0, 1.9, 0.75, 0.95)), 0.62 * skin)
    for x in (-1.17, 1.17):
        paint(mask(_oval(x, 0.33, 0.13, 0.33)), 0.75 * skin)
    outline = np.vstack([_curve(SHAPE[:17]), _curve([SHAPE[16], *OUTLINE[:-4:-1], SHAPE[0]])])
    face = mask(outline)
    paint(face, 0.72 * skin)
    paint(face * mask(_oval(0, 0.3, 0.9, 1.4), 0.15), skin)


def _paint_nose_and_mouth(canvas: _Canvas, skin: Floats) -> None:
    mask, paint = canvas.mask, canvas.paint
    for side in (-1, 1):
        flank = [(0.16 * side, 0.05), (0.15 * side, 0.35), (0.25 * side, 0.62)]
        paint(0.5 * mask(_curve(flank), 0.04, 0.07), 0.6 * skin)
        wing = [(0.22 * side, 0.55), (0.28 * side, 0.68), (0.19 * side, 0.76)]
        paint(0.7 * mask(_curve(wing), 0.015, 0.025), 0.5 * skin)
        fold = [(0.3 * side, 0.68), (0.46 * side, 0.9), (0.52 * side, 1.15)]
        paint(0.35 * mask(_curve(fold), 0.03, 0.04), 0.6 * skin)
        paint(mask(_oval(0.12 * side, 0.71, 0.065, 0.035), 0.012), 0.25 * skin)
    paint(0.6 * mask(_curve(SHAPE[31:36]), 0.025, 0.04), 0.55 * skin)
    paint(0.6 * mask(_oval(0, 0.54, 0.08, 0.07), 0.04), 1.12 * skin)
    paint(0.5 * mask(_oval(0, 1.49, 0.22, 0.04), 0.04), 0.6 * skin)
    paint(mask(_between([*range(48, 55)], [48, 59, 58, 57, 56, 55, 54])), skin * [0.68, 0.55, 0.8])
    inside = mask(_between([60, 61, 62, 63, 64], [60, 67, 66, 65, 64]))
    paint(inside, (20, 20, 45))
    paint(inside * mask(_oval(0, 1.12, 0.24, 0.04)), (190, 200, 205))
    paint(mask(_curve(SHAPE[[48, 61, 62, 63, 54]]), line=0.015), 0.25 * skin)


def _paint_eye(canvas: _Canvas, point: Ints, skin: Floats, hair: Floats) -> None:
    """`point` renumbers the right side's landmarks as this side's."""
    mask, paint = canvas.mask, canvas.paint
    upper, lower = point[[36, 37, 38, 39]].tolist(), point[[36, 41, 40, 39]].tolist()
    x = SHAPE[upper, 0].mean()
    paint(0.55 * mask(_oval(x, -0.05, 0.3, 0.17), 0.06), 0.6 * skin)
    paint(0.6 * mask(_curve(SHAPE[upper] - [0, 0.07]), 0.012, 0.015), 0.45 * skin)
    eye = mask(_between(upper, lower))
    paint(eye, (200, 205, 210))
    paint(eye * mask(_oval(x, -0.01, 0.09, 0.09)), 1.6 * hair)
    paint(eye * mask(_oval(x, -0.01, 0.04, 0.04)), (8, 8, 8))
    paint(mask(_curve(SHAPE[upper]), line=0.02), 0.6 * hair)
    brow = _curve(SHAPE[point[17:22]] + [0, 0.04])
    paint(0.9 * mask(brow, 0.015, 0.075), hair)
