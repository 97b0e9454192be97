"""The course of an expression: how far each point has moved, and where it is, step by step."""

from collections.abc import Iterable, Sequence

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.data.clip import Clip
from facepgm.errors import DataError, check_count
from facepgm.face.alignment import as_complex, as_points, mirrored, superimpose
from facepgm.face.schemes import points_around, scheme_of
from facepgm.features.base import ClipTransformer, landmarks_of
from facepgm.features.motion import RegionMotion

# Faces differ in shape more than they move, so shape is scaled down to be shrunk harder.
SHAPE_SCALE = 0.5


class Course(ClipTransformer):
    """Each clip as (steps, columns): the means of stretches of time after its first frame.

    The columns come in this order, each part only if it is asked for:
    points: for a scheme of this many landmarks, their displacement since the first tracked frame
        and then their position, in the aligned face; NaN if the shape is not the clip's own.
    flow: the displacement of these regions, from optical flow.
    values: a table with this many columns: their change since the first row, then the values.

    With `taper` a face's stretches shorten steadily towards its apex: the last frame or, if by then
    it is over halfway back to rest, the frame farthest from the first. Otherwise they are equal.
    `steps=None` gives a row for every frame. What is lost throughout a step is NaN. `mirror`
    averages the face with its mirror image and keeps one half.
    """

    def __init__(
        self,
        points: int = 68,
        flow: Sequence[str] = (),
        values: int = 0,
        steps: int | None = 5,
        taper: bool = True,
        mirror: bool = True,
        shape: bool = True,
    ) -> None:
        self.points = points
        self.flow = flow
        self.values = values
        self.steps = steps
        self.taper = taper
        self.mirror = mirror
        self.shape = shape

    @classmethod
    def like(cls, clip: Clip) -> "Course":
        """One that reads all that this clip has."""
        points = 0 if clip.scheme is None else clip.scheme.points
        return cls(points, tuple(sorted(clip.flow)), len(clip.columns))

    def describe(self, clip: Clip) -> Floats:
        if self.steps is not None:
            check_count("steps", self.steps)
        parts = []
        if self.points:
            change, *position = self._with_change(self._face(clip))
            parts += [change, *(each if clip.own_shape else each * np.nan for each in position)]
        if self.flow and self.points and not clip.flow:
            parts.append(np.full((len(clip), 2 * len(self.flow)), np.nan))
        elif self.flow:
            moved = RegionMotion(self.flow, "displacement", source="flow", per_frame=True)
            parts.append(moved.describe(clip))
        if self.values:
            if clip.values is None or len(clip.columns) != self.values:
                raise DataError(f"{clip.name} has {len(clip.columns)} columns, not {self.values}")
            parts += self._with_change(clip.values)
        frames = np.hstack(parts)
        if self.steps is None:
            return frames
        cuts = np.linspace(0, 1, self.steps + 1)
        if not (self.taper and (self.points or self.flow)):
            return _stretch_means(frames, clip.times, cuts)
        rising = slice(_apex(parts[0]) + 1)
        return _stretch_means(frames[rising], clip.times[rising], 1 - (1 - cuts) ** 2)

    @property
    def dimension(self) -> int:
        kept = len(self._kept_points()) if self.points else 0
        return (1 + self.shape) * (2 * kept + self.values) + 2 * len(self.flow)

    def columns(self, regions: Iterable[str]) -> list[int]:
        """The columns that describe these regions and the points around them."""
        wanted, inside = set(regions), []
        if self.points:
            scheme = scheme_of(self.points)
            own = points_around(scheme, wanted)
            own = (own | own[scheme.mirror] if self.mirror else own)[self._kept_points()]
            inside += [own.repeat(2)] * (1 + self.shape)
        inside.append(np.array([region in wanted for region in self.flow], bool).repeat(2))
        return list(np.flatnonzero(np.concatenate(inside)).tolist())

    def nuisance(self) -> Floats:
        """(directions, columns) in which the face moves if it is aligned a little differently.

        That happens whenever points are lost, so a model should read nothing into them.
        """
        if not self.points:
            return np.empty((0, self.dimension))
        points = as_complex(scheme_of(self.points).neutral[self._kept_points()])
        moves = [np.full_like(points, 1j), points]
        moves += [] if self.mirror else [1j * move for move in moves]
        each = np.kron(np.eye(1 + self.shape), as_points(np.array(moves)).reshape(len(moves), -1))
        return np.pad(each, ((0, 0), (0, self.dimension - each.shape[1])))

    def _kept_points(self) -> Ints:
        across = scheme_of(self.points).neutral[:, 0]
        return np.flatnonzero((across <= 0) | (not self.mirror))

    def _face(self, clip: Clip) -> Floats:
        landmarks = landmarks_of(clip)
        if landmarks.shape[1] != self.points:
            raise DataError(f"{clip.name} has {landmarks.shape[1]} landmarks, not {self.points}")
        shapes = _aligned(landmarks)
        if self.mirror:
            twins = mirrored(shapes)
            # Where one side is hidden, the other stands for both.
            shapes = (np.fmin(shapes, twins) + np.fmax(shapes, twins)) / 2
        return shapes[:, self._kept_points()].reshape(len(clip), -1)

    def _with_change(self, values: Floats) -> list[Floats]:
        first = np.take_along_axis(values, np.isnan(values).argmin(axis=0)[None], axis=0)
        # One sighting, as in a still picture, says nothing of movement.
        first[:, (~np.isnan(values)).sum(axis=0) < 2] = np.nan
        return [values - first, *[SHAPE_SCALE * values] * self.shape]


def _aligned(landmarks: Floats) -> Floats:
    """Each frame placed on the neutral face by the points that it has."""
    scheme = scheme_of(landmarks.shape[1])
    seen = ~np.isnan(landmarks.sum(axis=2))
    if seen.all():
        return superimpose(landmarks, scheme.neutral)
    shapes = np.full_like(landmarks, np.nan)
    for pattern in np.unique(seen[seen.any(axis=1)], axis=0):
        frames = (seen == pattern).all(axis=1)
        shapes[frames] = superimpose(landmarks[frames], scheme.neutral, np.flatnonzero(pattern))
    return shapes


def _apex(displacements: Floats) -> int:
    distances = np.sqrt(np.nansum(displacements**2, axis=1))
    last = len(distances) - 1 - np.isnan(displacements[::-1]).all(axis=1).argmin()
    return int(last if distances[last] >= distances.max() / 2 else distances.argmax())


def _stretch_means(frames: Floats, times: Floats, cuts: Floats) -> Floats:
    """`cuts` run from 0 to 1 over the tracked part. A frame stands for the time since the last."""
    tracked = np.flatnonzero(~np.isnan(frames).all(axis=1))
    if len(tracked) < 2:
        return np.tile(np.fmax.reduce(frames), (len(cuts) - 1, 1))
    times, frames = times[tracked[0] : tracked[-1] + 1], frames[tracked[0] + 1 : tracked[-1] + 1]
    edges = np.interp(times, times[[0, -1]], [0, 1])
    shares = np.diff(np.clip(edges, cuts[:-1, None], cuts[1:, None]), axis=1).round(12)
    totals = shares @ ~np.isnan(frames)
    return np.asarray(shares @ np.nan_to_num(frames) / np.where(totals > 0, totals, np.nan))
