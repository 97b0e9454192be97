"""Learning the size and place of the 13 regions by maximum motion entropy.

Popa et al. name the rule and no more. Here a box's motion in a frame falls into one of 25 classes:
still, or one of 8 directions at one of 3 speeds. The box whose classes have the highest entropy
over the training frames is the one that tells the most about them.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.video.extraction import as_polar
from facepgm.video.regions import LANDMARKS, Layout, Region

_SPEEDS = (0.05, 0.15, 0.45)
"""Eye distances a second. The first lies above what noise gives."""
_DIRECTIONS = 8
_CLASSES = 1 + len(_SPEEDS) * _DIRECTIONS

# The default comes first, and so wins a tie.
_SHIFTS = (0, -0.04, 0.04, -0.08, 0.08)
_CHANGES = list(product((1, 0.75, 1.3), _SHIFTS, _SHIFTS))


def _changed(region: Region, scale: float, outwards: float, down: float) -> Region:
    across = -outwards if region.name.startswith("right_") else outwards
    return replace(
        region,
        x=region.x + across,
        y=region.y + down,
        width=region.width * scale,
        height=region.height * scale,
    )


CANDIDATES = Layout(
    [
        replace(_changed(region, *change), name=f"{region.name}_{number}")
        for region in LANDMARKS.regions
        for number, change in enumerate(_CHANGES)
    ]
)
"""75 boxes for each of the 13 regions: 3 sizes in 5 × 5 places."""

_NAMES = {replace(region, name=""): region.name for region in CANDIDATES.regions}


def candidate_names(layout: Layout) -> list[str] | None:
    """The name in CANDIDATES of each region, if all of them are there."""
    boxes = [replace(region, name="") for region in layout.regions]
    return [_NAMES[box] for box in boxes] if all(box in _NAMES for box in boxes) else None


def motion_counts(velocities: Floats) -> Ints:
    """(boxes, 25) frames in each class, from (frames, boxes, 2) velocities. Clips' counts add."""
    known = ~np.isnan(velocities).any(axis=-1)
    angle, speed = as_polar(velocities[known]).T
    band = np.searchsorted(_SPEEDS, speed)
    direction = np.round(angle * _DIRECTIONS / (2 * np.pi)).astype(np.intp) % _DIRECTIONS
    classes = np.where(band > 0, 1 + (band - 1) * _DIRECTIONS + direction, 0)
    boxes = velocities.shape[1]
    cells = np.nonzero(known)[1] * _CLASSES + classes
    return np.bincount(cells, minlength=boxes * _CLASSES).reshape(boxes, _CLASSES)


def entropy(counts: Ints) -> Floats:
    """(boxes,) bits."""
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return np.asarray(-(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=-1))


def most_informative(counts: Ints) -> Layout:
    """The 13 regions, from the `motion_counts` of CANDIDATES. The layout stays symmetric."""
    bits = dict(zip(LANDMARKS.names, entropy(counts).reshape(-1, len(_CHANGES)), strict=True))
    centred = np.array([outwards == 0 for _, outwards, _ in _CHANGES])
    chosen = []
    for region in LANDMARKS.regions:
        side, _, part = region.name.partition("_")
        if side in ("right", "left"):
            worth = bits[f"right_{part}"] + bits[f"left_{part}"]
        else:
            worth = np.where(centred, bits[region.name], -1)
        chosen.append(_changed(region, *_CHANGES[worth.argmax()]))
    return Layout(chosen)
