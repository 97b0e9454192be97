"""The frame descriptors of Lo Presti and La Cascia: landmarks (L), their distances (D), or both."""

import math
import weakref
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, Self, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted

from facepgm.arrays import Floats
from facepgm.compute.compiled import kernel
from facepgm.data.clip import Clip
from facepgm.errors import DataError, ModelError, check_choice
from facepgm.face.alignment import align, superimpose
from facepgm.face.schemes import scheme_of
from facepgm.features.base import landmarks_of, plain_values
from facepgm.hankel.dissimilarity import blocks
from facepgm.hankel.stacks import bounds_of

Kind: TypeAlias = Literal["L", "D", "L+D"]
Alignment: TypeAlias = Literal["all", "stable", "none"]

# Components come from at most this many frames, evenly spaced: D of 48,000 would fill 830 MB.
MOST_FRAMES = 8000

# Up to this many dimensions or frames, the whole decomposition is cheap.
_FEW = 400
_FIRST_GUESS = 64
# Below this share of the largest variance, a direction is rounding error.
_NEGLIGIBLE = 1e-10


class FrameDescriptor(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Each clip as (frames, components): a descriptor, on the training clips' principal axes.

    descriptor: "L" for coordinates, or a plain table's values; "D" for the distances between all
        pairs of points; "L+D" for both.
    alignment: each frame is moved onto a neutral face by "all" its points, by those that are
        "stable" under expressions, or not at all.
    variance: the share that the components keep.
    whitening: each component is divided by its variance to this power, from 0 to 0.5, so that the
        mouth does not drown the eyes.

    A frame with any missing value is lost, and all NaN.
    """

    def __init__(
        self,
        descriptor: Kind = "L",
        alignment: Alignment = "all",
        variance: float = 0.99,
        whitening: float = 0.25,
    ) -> None:
        self.descriptor = descriptor
        self.alignment = alignment
        self.variance = variance
        self.whitening = whitening

    def check(self) -> None:
        """Refuse settings that have no meaning."""
        check_choice("descriptor", self.descriptor, get_args(Kind))
        check_choice("alignment", self.alignment, get_args(Alignment))
        if not 0 < self.variance <= 1:
            raise ModelError(f"variance is a share above 0 and up to 1, not {self.variance!r}")
        if not 0 <= self.whitening <= 0.5:
            raise ModelError(f"whitening must be from 0 to 0.5, not {self.whitening!r}")

    def fit(self, clips: Sequence[Clip], y: object = None) -> Self:
        self.fit_transform(clips)
        return self

    def fit_transform(self, clips: Sequence[Clip], y: object = None) -> list[Floats]:
        self.check()
        self.mean_, self.axes_, variances, projected = _fitted(
            tuple(map(weakref.ref, clips)), self.descriptor, self.alignment, self.variance
        )
        self.scales_ = np.where(variances > 0, variances, 1.0) ** -self.whitening
        return [frames * self.scales_ for frames in projected]

    def transform(self, clips: Sequence[Clip]) -> list[Floats]:
        check_is_fitted(self)
        how = self.descriptor, self.alignment, self.mean_, self.axes_
        return [_projected(clip, *how) * self.scales_ for clip in clips]


def describe(
    clip: Clip, descriptor: Kind = "L", alignment: Alignment = "all", frames: slice = slice(None)
) -> Floats:
    """(frames, d) before any reduction. Of 68 points, L has 136 values and D has 2,278."""
    values = plain_values(clip)
    if values is not None and descriptor == "L":
        return values[frames]
    shapes = landmarks_of(clip)[frames]
    points = shapes.shape[1]
    if alignment == "all":
        shapes = superimpose(shapes, scheme_of(points).neutral)
    elif alignment == "stable":
        shapes = align(shapes)
    coordinates = 2 * points * (descriptor != "D")
    described = np.empty((len(shapes), coordinates + math.comb(points, 2) * (descriptor != "L")))
    if descriptor != "D":
        described[:, :coordinates] = shapes.reshape(-1, coordinates)
    if descriptor != "L":
        _write_distances(described, coordinates, shapes.transpose(0, 2, 1).copy())
    return described


# Within a fold, all arms and repeats of a study ask for the same components.
@lru_cache(maxsize=4)
def _fitted(
    references: tuple[weakref.ref[Clip], ...], descriptor: Kind, alignment: Alignment, share: float
) -> tuple[Floats, Floats, Floats, list[Floats]]:
    """The mean, axes and variances of these clips' frames, and each clip on those axes."""
    clips = [clip for reference in references if (clip := reference()) is not None]
    if not clips:
        raise DataError("training needs at least one clip")
    mean, sample = _sample(clips, descriptor, alignment)
    axes, variances = principal_components(sample, share)
    return mean, axes, variances, [_projected(c, descriptor, alignment, mean, axes) for c in clips]


def _sample(
    clips: Sequence[Clip], descriptor: Kind, alignment: Alignment
) -> tuple[Floats, NDArray[np.floating]]:
    """The mean of evenly spaced frames, of those that are complete, and the frames less it."""
    bounds = bounds_of([len(clip) for clip in clips])
    step = math.ceil(sum(np.count_nonzero(~clip.lost) for clip in clips) / MOST_FRAMES) or 1
    dimension = describe(clips[0], descriptor, alignment, slice(1)).shape[1]
    # Distances are many, and single precision finds their axes twice as fast.
    precision: type[np.floating] = np.float64 if descriptor == "L" else np.float32
    sample, count = np.empty((math.ceil(bounds[-1] / step), dimension), precision), 0
    for clip, passed in zip(clips, bounds, strict=False):
        frames = describe(clip, descriptor, alignment, slice(-passed % step, None, step))
        _check_dimension(clip, frames, dimension)
        complete = ~np.isnan(frames).any(axis=1)
        sample[count : count + complete.sum()] = frames if complete.all() else frames[complete]
        count += complete.sum()
    if not count:
        raise DataError("no training clip has a frame without missing values")
    mean = sample[:count].mean(axis=0, dtype=float)
    sample[:count] -= mean.astype(precision)
    return mean, sample[:count]


def _projected(
    clip: Clip, descriptor: Kind, alignment: Alignment, mean: Floats, axes: Floats
) -> Floats:
    projected = np.empty((len(clip), axes.shape[1]))
    for block in blocks(len(clip), len(mean)):
        frames = describe(clip, descriptor, alignment, block)
        _check_dimension(clip, frames, len(mean))
        projected[block] = (frames - mean) @ axes
    return projected


def _check_dimension(clip: Clip, frames: Floats, dimension: int) -> None:
    if frames.shape[1] != dimension:
        raise DataError(
            f"{clip.name} gives {frames.shape[1]} values a frame and the training clips "
            f"{dimension}: its landmarks or columns are not the same"
        )


@kernel
def _write_distances(described: Floats, first: int, shapes: Floats) -> None:
    """From column `first` on, for (frames, 2, points) shapes: pairs (1, 0), (2, 0), (2, 1), ..."""
    for frame in range(len(shapes)):
        x, y = shapes[frame, 0], shapes[frame, 1]
        for point in range(len(x)):
            part = described[frame, first + point * (point - 1) // 2 :]
            for other in range(point):
                part[other] = math.sqrt((x[point] - x[other]) ** 2 + (y[point] - y[other]) ** 2)


def principal_components(centred: NDArray[np.floating], share: float) -> tuple[Floats, Floats]:
    """(frames, d) of mean zero -> the axes (d, components), and the variance along each.

    Of many dimensions, such as the 2,278 distances in a face, only the leading axes are sought.
    Constant frames give one axis, of variance zero.
    """
    wanted = share * np.einsum("fd,fd->", centred, centred, dtype=float)
    count = _FIRST_GUESS
    while min(centred.shape) > max(_FEW, 4 * count):
        _, sizes, axes = randomized_svd(centred, count, n_iter=2, random_state=0)
        squares = sizes.astype(float) ** 2
        if squares.sum() >= wanted:
            break
        count *= 2
    else:
        squares, axes = _every_axis(centred.astype(float, copy=False))
    reached = np.count_nonzero(np.cumsum(squares) < wanted) + 1
    kept = max(min(reached, np.count_nonzero(squares > _NEGLIGIBLE * squares[0])), 1)
    return np.ascontiguousarray(axes[:kept].T, float), squares[:kept] / len(centred)


def _every_axis(centred: Floats) -> tuple[Floats, Floats]:
    """The sums of squares in falling order, and their axes as rows."""
    if len(centred) < centred.shape[1]:
        _, sizes, axes = np.linalg.svd(centred, full_matrices=False)
        return sizes**2, axes
    squares, axes = np.linalg.eigh(centred.T @ centred)
    return np.maximum(squares[::-1], 0.0), axes.T[::-1]
