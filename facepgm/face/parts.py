"""Larger parts of the face, made of regions."""

from collections.abc import Collection

import numpy as np

from facepgm.arrays import Bools
from facepgm.face.schemes import REGIONS, Scheme

UPPER_FACE = REGIONS[: REGIONS.index("upper_lip")]
LOWER_FACE = REGIONS[len(UPPER_FACE) :]


def points_around(scheme: Scheme, regions: Collection[str]) -> Bools:
    """(points,) true for those that lie nearer to one of these regions than to any other."""
    gaps = np.linalg.norm(scheme.neutral[:, None] - scheme.neutral, axis=2)
    nearest = np.argmin([gaps[own].min(axis=0) for own in scheme.regions.values()], axis=0)
    return np.isin(nearest, [i for i, name in enumerate(scheme.regions) if name in regions])
