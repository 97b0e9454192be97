"""Landmark schemes: which point is which, and a schematic neutral face in each.

Shapes use image axes (x to the right, y down), with the origin between the eyes and the distance
between the eyes' centres as the unit. "Right" is the subject's, which is on the image's left.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.errors import DataError

REGIONS = (
    "right_inner_brow", "left_inner_brow", "right_outer_brow", "left_outer_brow",
    "right_eye", "left_eye", "right_nose_wing", "left_nose_wing",
    "upper_lip", "right_lip_corner", "left_lip_corner", "lower_lip", "chin",
)  # fmt: skip
UPPER_FACE = REGIONS[: REGIONS.index("upper_lip")]
LOWER_FACE = REGIONS[len(UPPER_FACE) :]


@dataclass(frozen=True, eq=False, repr=False)
class Scheme:
    """A numbering of landmarks.

    name: such as "ibug-68".
    neutral: (points, 2) a schematic face at rest.
    mirror: (points,) each point's twin across the midline.
    stable: the points that expressions hardly move.
    regions: the points of each of the 13 REGIONS.
    """

    name: str
    neutral: Floats
    mirror: Ints
    stable: Ints
    regions: Mapping[str, Ints]

    @property
    def points(self) -> int:
        return len(self.neutral)

    def __repr__(self) -> str:
        return f"Scheme({self.name!r})"


def _symmetric(
    name: str,
    half: Mapping[tuple[int, int], tuple[float, float]],
    stable: Sequence[int],
    regions: Mapping[str, Sequence[int]],
) -> Scheme:
    """Complete a face from its right half: {(point, twin): (distance from the midline, y)}."""
    count = max(map(max, half)) + 1
    neutral, mirror = np.zeros((count, 2)), np.zeros(count, np.intp)
    for (point, twin), (x, y) in half.items():
        neutral[point], neutral[twin] = (-x, y), (x, y)
        mirror[point], mirror[twin] = twin, point
    members = {}
    for region in REGIONS:
        points = np.array(regions[region.removeprefix("right_").removeprefix("left_")])
        members[region] = mirror[points] if region.startswith("left_") else points
    return Scheme(name, neutral, mirror, np.union1d(stable, mirror[list(stable)]), members)


def _without(scheme: Scheme, name: str, dropped: Sequence[int]) -> Scheme:
    kept = np.setdiff1d(np.arange(scheme.points), dropped)

    def renumbered(points: Ints) -> Ints:
        return np.searchsorted(kept, points[np.isin(points, kept)])

    regions = {region: renumbered(points) for region, points in scheme.regions.items()}
    return Scheme(
        name, scheme.neutral[kept], renumbered(scheme.mirror), renumbered(scheme.stable), regions
    )


# fmt: off
IBUG_68 = _symmetric(
    "ibug-68",
    {
        # jaw
        (0, 16): (1.12, 0.05), (1, 15): (1.11, 0.35), (2, 14): (1.07, 0.65), (3, 13): (1.01, 0.95),
        (4, 12): (0.90, 1.22), (5, 11): (0.73, 1.45), (6, 10): (0.53, 1.65), (7, 9): (0.28, 1.80),
        (8, 8): (0.0, 1.85),
        # brow
        (17, 26): (0.90, -0.22), (18, 25): (0.76, -0.35), (19, 24): (0.57, -0.40),
        (20, 23): (0.37, -0.38), (21, 22): (0.18, -0.31),
        # nose
        (27, 27): (0.0, 0.0), (28, 28): (0.0, 0.19), (29, 29): (0.0, 0.38), (30, 30): (0.0, 0.57),
        (31, 35): (0.23, 0.71), (32, 34): (0.12, 0.75), (33, 33): (0.0, 0.78),
        # eye
        (36, 45): (0.71, 0.0), (37, 44): (0.58, -0.07), (38, 43): (0.43, -0.07),
        (39, 42): (0.29, 0.02), (40, 47): (0.42, 0.06), (41, 46): (0.57, 0.06),
        # lips, outside and then inside
        (48, 54): (0.41, 1.12), (49, 53): (0.26, 1.04), (50, 52): (0.10, 0.99),
        (51, 51): (0.0, 1.01), (59, 55): (0.27, 1.24), (58, 56): (0.12, 1.29),
        (57, 57): (0.0, 1.30), (60, 64): (0.35, 1.12), (61, 63): (0.11, 1.11),
        (62, 62): (0.0, 1.12), (67, 65): (0.11, 1.13), (66, 66): (0.0, 1.14),
    },
    stable=[27, 28, 29, 30, 36, 39],
    regions={
        "inner_brow": [20, 21], "outer_brow": [17, 18, 19], "eye": [37, 38, 40, 41],
        "nose_wing": [31, 32], "upper_lip": [50, 51, 52, 62], "lip_corner": [48, 60],
        "lower_lip": [56, 57, 58, 66], "chin": [7, 8, 9],
    },
)

KINECT_100 = _symmetric(
    "kinect-100",
    {
        # eye and iris
        (0, 8): (0.29, 0.02), (1, 9): (0.38, -0.05), (2, 10): (0.50, -0.08), (3, 11): (0.62, -0.05),
        (4, 12): (0.71, 0.0), (5, 13): (0.62, 0.05), (6, 14): (0.50, 0.07), (7, 15): (0.38, 0.05),
        (87, 88): (0.50, 0.0),
        # brow: its top, its bottom and a line above it. GFE's files run from 31 at the temple to
        # 35 at the nose, though its picture of the points shows the reverse.
        (16, 26): (0.24, -0.40), (17, 27): (0.44, -0.45), (18, 28): (0.66, -0.42),
        (19, 29): (0.82, -0.33), (20, 30): (0.90, -0.21), (21, 31): (0.87, -0.17),
        (22, 32): (0.76, -0.25), (23, 33): (0.63, -0.30), (24, 34): (0.44, -0.32),
        (25, 35): (0.25, -0.29), (90, 95): (0.23, -0.51), (91, 96): (0.44, -0.55),
        (92, 97): (0.71, -0.53), (93, 98): (0.90, -0.41), (94, 99): (0.99, -0.26),
        # nose
        (36, 47): (0.14, -0.02), (37, 46): (0.17, 0.13), (38, 45): (0.21, 0.27),
        (39, 44): (0.31, 0.42), (40, 43): (0.28, 0.57), (41, 42): (0.07, 0.57),
        (89, 89): (0.0, 0.46),
        # lips, outside and then inside
        (48, 54): (0.41, 1.00), (49, 53): (0.30, 0.88), (50, 52): (0.14, 0.79),
        (51, 51): (0.0, 0.81), (59, 55): (0.31, 1.09), (58, 56): (0.17, 1.15),
        (57, 57): (0.0, 1.17), (60, 64): (0.33, 1.00), (61, 63): (0.18, 0.94),
        (62, 62): (0.0, 0.92), (67, 65): (0.18, 0.99), (66, 66): (0.0, 0.99),
        # jaw
        (68, 86): (1.02, 0.12), (69, 85): (1.04, 0.38), (70, 84): (1.03, 0.62),
        (71, 83): (1.01, 0.88), (72, 82): (0.97, 1.14), (73, 81): (0.88, 1.37),
        (74, 80): (0.73, 1.54), (75, 79): (0.53, 1.69), (76, 78): (0.29, 1.78),
        (77, 77): (0.0, 1.82),
    },
    stable=[0, 4, 36, 37, 38],
    regions={
        "inner_brow": [16, 17, 24, 25], "outer_brow": [18, 19, 20, 21, 22, 23],
        "eye": [1, 2, 3, 5, 6, 7], "nose_wing": [39, 40], "upper_lip": [50, 51, 52, 62],
        "lip_corner": [48, 60], "lower_lip": [56, 57, 58, 66], "chin": [76, 77, 78],
    },
)
# fmt: on

INNER_LIP_CORNERS = (60, 64)
AAM_66 = _without(IBUG_68, "aam-66", INNER_LIP_CORNERS)

SCHEMES = {scheme.points: scheme for scheme in (AAM_66, IBUG_68, KINECT_100)}


def scheme_of(points: int) -> Scheme:
    """The scheme with this many points."""
    if points not in SCHEMES:
        known = ", ".join(map(str, SCHEMES))
        raise DataError(f"{points} landmarks a frame is no known scheme; those have {known} points")
    return SCHEMES[points]


def points_around(scheme: Scheme, regions: Collection[str]) -> Bools:
    """(points,) true for those that lie nearer to one of these regions than to any other."""
    gaps = np.linalg.norm(scheme.neutral[:, None] - scheme.neutral, axis=2)
    nearest = np.argmin([gaps[own].min(axis=0) for own in scheme.regions.values()], axis=0)
    return np.isin(nearest, [i for i, name in enumerate(scheme.regions) if name in regions])
