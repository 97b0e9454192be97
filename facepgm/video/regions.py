"""The three ways in which Popa et al. divide the face: a grid, 8 large regions, 13 small ones."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import cv2
import numpy as np

from facepgm.arrays import Floats
from facepgm.errors import ModelError, check_count, check_positive
from facepgm.face.alignment import Complexes, as_complex, as_points
from facepgm.face.schemes import IBUG_68
from facepgm.video.images import Field

_KIND = "layout of regions"


@dataclass(frozen=True)
class Region:
    """A box on the upright face, in eye distances.

    name: begins the names of its columns.
    points: those of the 68 whose mean it follows; with none, it stays put between the eyes.
    x, y: how far its centre is to the right of that place, and below it.
    width, height: its size.
    """

    name: str
    points: tuple[int, ...]
    x: float
    y: float
    width: float
    height: float

    def __post_init__(self) -> None:
        vars(self)["points"] = tuple(map(int, self.points))
        check_positive(f"the width of region {self.name!r}", self.width)
        check_positive(f"the height of region {self.name!r}", self.height)
        for point in self.points:
            check_count(f"a point of region {self.name!r}", point, 0, 67)

    def mirrored(self) -> "Region":
        """The twin on the other side of the face."""
        sides = ("right_", "left_") if "right_" in self.name else ("left_", "right_")
        name = self.name.replace(*sides)
        points = tuple(IBUG_68.mirror[list(self.points)])
        return Region(name, points, -self.x, self.y, self.width, self.height)


@dataclass(frozen=True)
class Layout:
    """A division of the face.

    regions: at least one, with distinct names.
    """

    regions: Sequence[Region]

    def __post_init__(self) -> None:
        vars(self)["regions"] = tuple(self.regions)
        if not 0 < len(set(self.names)) == len(self.regions):
            raise ModelError("a layout needs at least one region, and a different name for each")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(region.name for region in self.regions)

    def boxes(self, points: Complexes) -> tuple[Complexes, Complexes]:
        """(regions,) top left and bottom right corners, for (68,) points in the face's frame."""
        weights, offsets, sizes = self._arrays
        centres = weights @ points.real + 1j * (weights @ points.imag) + offsets
        return centres - sizes / 2, centres + sizes / 2

    def covering(self, parts: Sequence[str]) -> tuple[str, ...]:
        """The regions that, on a neutral face, reach the middle of any of these standard ones."""
        face = as_complex(IBUG_68.neutral)
        middles = np.mean(LANDMARKS.boxes(face), axis=0)[np.isin(LANDMARKS.names, parts), None]
        first, last = self.boxes(face)
        # A part on the midline belongs to the regions on both sides of it.
        inside = (as_points(middles - first) > -1e-9) & (as_points(last - middles) > -1e-9)
        return tuple(np.array(self.names)[inside.all(axis=-1).any(axis=0)].tolist())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file at `path` that `load` and `--regions` read."""
        from facepgm.storage.archive import write

        write(path, _KIND, self)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Layout":
        """The layout that `save` wrote at `path`."""
        from facepgm.storage.archive import read

        return read(path, _KIND, cls)

    @cached_property
    def _arrays(self) -> tuple[Floats, Complexes, Complexes]:
        weights = np.zeros((len(self.regions), 68))
        for row, region in zip(weights, self.regions, strict=True):
            np.add.at(row, list(region.points), 1 / max(len(region.points), 1))
        offsets = np.array([complex(region.x, region.y) for region in self.regions])
        sizes = np.array([complex(region.width, region.height) for region in self.regions])
        return weights, offsets, sizes


Means: TypeAlias = Callable[[Complexes, Complexes], tuple[Complexes, Complexes]]
"""Gives the centres and the mean motions of boxes with these top left and bottom right corners."""


class BoxMeans:
    """A field whose top left is at `corner`, and whose pixels are `step` wide, in other units."""

    def __init__(self, flow: Field, corner: complex, step: float) -> None:
        self._sums = as_complex(cv2.integral(flow, sdepth=cv2.CV_64F))
        self._corner, self._step = corner, step

    def __call__(self, top_left: Complexes, bottom_right: Complexes) -> tuple[Complexes, Complexes]:
        """The centre and the mean motion of each box's part in the field; NaN if it has none."""
        height, width = self._sums.shape
        edges = (np.array([top_left, bottom_right]) - self._corner) / self._step
        left, right = edges.real.round().clip(0, width - 1).astype(np.intp)
        top, bottom = edges.imag.round().clip(0, height - 1).astype(np.intp)
        sums, area = self._sums, (right - left) * (bottom - top)
        total = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        centres = self._corner + self._step * (left + right + 1j * (top + bottom)) / 2
        return centres, total * (self._step / np.where(area > 0, area, np.nan))


def grid(rows: int = 6, columns: int = 4) -> Layout:
    """Equal cells from the forehead to the chin, named row_1_column_1 and so on.

    rows, columns: how many cells there are down and across.
    """
    check_count("rows", rows)
    check_count("columns", columns)
    width, height = 2 / columns, 2.625 / rows
    return Layout(
        [
            Region(
                f"row_{row + 1}_column_{column + 1}",
                (),
                (column + 0.5) * width - 1,
                (row + 0.5) * height - 0.625,
                width,
                height,
            )
            for row in range(rows)
            for column in range(columns)
        ]
    )


def _both_sides(*regions: Region) -> Layout:
    sided = ([r, r.mirrored()] if r.name.startswith("right_") else [r] for r in regions)
    return Layout([region for twins in sided for region in twins])


def _at(name: str, x: float, y: float, width: float, height: float) -> Region:
    return Region(name, tuple(IBUG_68.regions[name]), x, y, width, height)


LARGE = _both_sides(
    Region("right_brow", (36, 39), 0, -0.42, 0.95, 0.5),
    Region("right_eye", (36, 39), 0, 0.03, 0.95, 0.4),
    Region("right_cheek", (36, 39, 30, 48), -0.15, 0.14, 0.95, 0.62),
    Region("right_mouth", (48, 54), -0.42, 0.2, 0.84, 0.9),
)
"""Placed by the corners of the eyes and mouth and by the nose, and covering the face."""

LANDMARKS = _both_sides(
    _at("right_inner_brow", 0, 0.05, 0.3, 0.26),
    _at("right_outer_brow", 0, 0.05, 0.36, 0.26),
    _at("right_eye", 0, 0, 0.36, 0.22),
    _at("right_nose_wing", -0.06, -0.08, 0.24, 0.26),
    _at("upper_lip", 0, -0.03, 0.4, 0.16),
    _at("right_lip_corner", -0.04, 0, 0.24, 0.24),
    _at("lower_lip", 0, 0.04, 0.4, 0.18),
    _at("chin", 0, -0.18, 0.5, 0.26),
)
"""The 13 regions that landmark features have too, under the same names."""

LAYOUTS = {"landmarks": LANDMARKS, "large": LARGE, "grid": grid()}
