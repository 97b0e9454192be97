"""Textured faces that follow simulated landmarks, so that their optical flow is known exactly."""

import os
from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import Delaunay

from facepgm.arrays import Floats, Ints
from facepgm.data.painting import CORNER, OUTLINE, PIXELS, SHAPE, blotches, paint_face
from facepgm.data.simulation import simulate
from facepgm.data.writing import simulated_folder
from facepgm.face.alignment import as_complex, as_points
from facepgm.tables import write_csv
from facepgm.video.images import Field, Picture, pixel_places
from facepgm.video.normalisation import pose_of
from facepgm.video.writing import write_video

_FRACTION_BITS = 4


class Portrait:
    """One simulated person before a still background. The skin is stretched over the landmarks.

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


def _rigged(landmarks: Floats) -> Floats:
    """The landmarks and an outline beyond the hair and neck, which moves with the head."""
    return np.vstack([landmarks, as_points(pose_of(landmarks)(as_complex(OUTLINE)))])


@cache
def _triangles() -> Ints:
    return np.asarray(Delaunay(np.vstack([SHAPE, OUTLINE])).simplices)


def steadied(landmarks: Floats) -> Floats:
    """Simulated (frames, 68, 2) landmarks without their tracker's jitter, which is no motion."""
    return np.asarray(gaussian_filter1d(landmarks, 1, axis=0, mode="nearest"))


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
