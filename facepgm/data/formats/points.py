"""Landmarks as other programs write them, brought into a known scheme and a picture's axes."""

import re

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.tables.table import Table
from facepgm.errors import DataError
from facepgm.face.mesh import MESH_SIZES, MESH_VERTICES, are_shares
from facepgm.face.schemes import SCHEMES, scheme_of

_SIZES = (*SCHEMES, *MESH_SIZES)
_COORDINATE = re.compile(r"([a-z]*)(?:([xyz])([0-9]{1,6})|([0-9]{1,6})([xyz]))")
_LEAST_FIT = 0.85
"""The share of a shape's spread, along each axis, that a stretched schematic face explains."""
_FRONTAL_FIT = 0.98
_MOST_SQUEEZE = 1.55
_FRAMES_LOOKED_AT = 25


def coordinate_columns(table: Table) -> list[int]:
    """Those named as a coordinate of a point of a whole face."""
    return sorted(c for _, found in _families(table) for same in found.values() for c in same)


def point_columns(table: Table) -> list[int]:
    """x and y of each point of a scheme, under names such as x_0, X1 or part_0_x."""
    for points, found in _families(table)[:1]:
        for point in points:
            for axis in "xy":
                if (axis, point) not in found:
                    raise table.fault(table.header_row, f"the column {axis}_{point} is missing")
        namesakes = [found[axis, points[i]] for i in _kept(len(points)) for axis in "xy"]
        return _pixels(table, namesakes)
    return []


def _families(table: Table) -> list[tuple[range, dict[tuple[str, int], list[int]]]]:
    """The points and columns of each prefix that makes up a whole face, fewest points first."""
    by_prefix: dict[str, dict[tuple[str, int], list[int]]] = {}
    for column, name in enumerate(table.keys):
        if match := _COORDINATE.fullmatch(name):
            place = match[2] or match[5], int(match[3] or match[4])
            by_prefix.setdefault(match[1], {}).setdefault(place, []).append(column)
    families = []
    for _, found in sorted(by_prefix.items()):
        numbers = {point for _, point in found}
        points = range(0 if 0 in numbers else 1, max(numbers) + 1)
        if len(points) in _SIZES and len(found) > len(points):
            families.append((points, found))
    return sorted(families, key=lambda family: len(family[0]))


def _pixels(table: Table, namesakes: list[list[int]]) -> list[int]:
    """OpenFace's x and y are pixels; its X, Y and Z, which follow them, are millimetres."""
    firsts, lasts = [same[0] for same in namesakes], [same[-1] for same in namesakes]
    if firsts == lasts:
        return firsts
    depth = table.find("z_0")
    spatial = depth is not None and table.names[depth][0] == "Z"
    small = [[column for column in same if table.names[column][0].islower()] for same in namesakes]
    if (spatial or depth is None) and all(len(same) == 1 for same in small):
        return [same[0] for same in small]
    # The names have lost their case, so that only their order tells.
    if depth is not None and max(firsts) < min(lasts) and max(lasts) < depth:
        return firsts
    name = next(table.names[same[-1]] for same in namesakes if len(same) > 1)
    problem = f"two columns are named {name!r}; OpenFace's x_0 and X_0 must keep their case"
    raise table.fault(table.header_row, problem)


def _kept(points: int) -> Ints:
    return np.array(MESH_VERTICES) if points in MESH_SIZES else np.arange(points)


def in_scheme(points: Floats) -> Floats:
    """(frames, points, 2) of (frames, points, 2 or 3): without depth, and a mesh as 68 points."""
    return np.ascontiguousarray(points[:, _kept(points.shape[1]), :2])


def face_in(values: Floats) -> Floats | None:
    """The landmarks in unnamed (frames, values), if some usual order of them draws a face."""
    for axes in (2, 3):
        points, rest = divmod(values.shape[1], axes)
        if points in _SIZES and not rest:
            by_axis = values.reshape(-1, axes, points).swapaxes(1, 2)
            for shapes in map(in_scheme, (values.reshape(-1, points, axes), by_axis)):
                if is_face(shapes):
                    return shapes
    return None


def is_face(landmarks: Floats) -> bool:
    return bool((_stretches(landmarks)[1] > _LEAST_FIT).any())


def _stretches(landmarks: Floats) -> tuple[Floats, Floats]:
    """For some whole frames, the best (2, 2) map from the schematic face, and how well it fits."""
    whole = np.flatnonzero(
        np.ptp(landmarks[..., 0], axis=1) * np.ptp(landmarks[..., 1], axis=1) > 0
    )
    shapes = landmarks[whole[:: len(whole) // _FRAMES_LOOKED_AT + 1]]
    shapes = shapes - shapes.mean(axis=1, keepdims=True)
    neutral = scheme_of(landmarks.shape[1]).neutral
    neutral = neutral - neutral.mean(axis=0)
    maps = np.linalg.solve(neutral.T @ neutral, neutral.T) @ shapes
    return maps, (((neutral @ maps) ** 2).sum(axis=1) / (shapes**2).sum(axis=1)).min(axis=1)


def as_pictured(
    landmarks: Floats, size: tuple[float, float] | None, where: object
) -> tuple[Floats, list[str]]:
    """Landmarks with equal scales, x to the right and y down; and notes on what was found.

    size: the picture's width and height, if they are stated.
    """
    remedy = "state the picture's size in the columns width and height of a manifest"
    seen = landmarks[~np.isnan(landmarks).all(axis=(1, 2))]
    seen = seen[:: len(seen) // _FRAMES_LOOKED_AT + 1]
    if are_shares(seen) or (size and not (abs(seen) > 2).any()):
        if size is None:
            raise DataError(f"{where}: the points are shares of the width and height; {remedy}")
        landmarks = landmarks * size
    maps, fits = _stretches(landmarks)
    if not (fits > _LEAST_FIT).any():
        return landmarks, [f"The points in {where} do not draw a face; check their order."] * bool(
            len(fits)
        )
    # A turned head is narrower too, but it is also lopsided.
    across, down = np.linalg.norm(maps, axis=2).T
    squeezed = abs(np.log(down / across)) > np.log(_MOST_SQUEEZE)
    if size is None and squeezed.all() and np.median(fits) > _FRONTAL_FIT:
        raise DataError(
            f"{where}: the face is {np.median(down / across):.1f} times as tall for its width as "
            f"faces are; give x and y one scale or, if they have it, {remedy}"
        )
    maps = maps[fits > _LEAST_FIT]
    if np.median(np.linalg.det(maps)) > 0:
        return landmarks, []
    axis = int(np.median(maps[:, 1, 1]) < 0)
    along = landmarks[..., axis]
    along[:] = np.nanmin(along) + np.nanmax(along) - along
    fault = "have y upwards" if axis else "are mirrored"
    return landmarks, [f"The points in {where} {fault}, and were turned back."]
