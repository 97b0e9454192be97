"""A Gaussian node's parameters, the options of their training, and the scale of its data."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats, fixed_array
from facepgm.compute.compiled import kernel
from facepgm.errors import ModelError

# A feature that never varies has no scale. One variance for every state favours none of them.
CONSTANT_VARIANCE = 1e-6


@dataclass(frozen=True)
class GaussianOptions:
    """What `Network.gaussian` was told; `tied_axes` index the node's discrete parents."""

    covariance: Literal["diagonal", "full"] = "diagonal"
    tied_axes: tuple[int, ...] = ()
    variance_floor: float = 1e-6
    shrinkage: float = 0.0
    shrink_towards: Literal["diagonal", "spherical"] = "diagonal"
    order: int = 0
    frozen_means: bool = False
    frozen_covariances: bool = False


@dataclass(frozen=True, eq=False, init=False)
class Gaussian:
    """One normal distribution for each configuration of the parents.

    means:        (*parents, d)
    variances:    (*parents, d), or (d,) for all; the diagonal if covariances are given
    covariances:  (*parents, d, d), or (d, d) for all; None for a diagonal Gaussian
    coefficients: (*parents, d, order * d) for an autoregressive node, whose mean is
                  means + coefficients @ [x(t-1), ..., x(t-order)]
    """

    means: Floats
    variances: Floats
    covariances: Floats | None
    coefficients: Floats | None

    def __init__(
        self,
        means: ArrayLike,
        variances: ArrayLike | None = None,
        covariances: ArrayLike | None = None,
        coefficients: ArrayLike | None = None,
    ) -> None:
        centres = fixed_array(means, "means")
        square = (*centres.shape, centres.shape[-1])
        if variances is not None:
            variances = fixed_array(variances, "variances")
        if covariances is None and variances is not None and np.shape(variances) == square:
            covariances, variances = variances, None
        if covariances is not None:
            matrices = _positive_definite(_shaped(covariances, "covariances", centres, square))
            diagonal = np.diagonal(matrices, axis1=-2, axis2=-1)
            if variances is not None and not np.array_equal(variances, diagonal):
                raise ModelError("give a Gaussian variances or covariances, not both")
        elif variances is not None:
            matrices, diagonal = None, _shaped(variances, "variances", centres, centres.shape)
            if diagonal.min() < 1e-200:
                raise ModelError(f"variances must be positive, not {diagonal.min():g}")
        else:
            raise ModelError("a Gaussian needs variances or covariances")
        lags = None if coefficients is None else fixed_array(coefficients, "coefficients")
        if lags is not None and (lags.shape[:-1] != centres.shape or lags.shape[-1] % square[-1]):
            raise ModelError(f"coefficients {lags.shape} do not fit means {centres.shape}")
        object.__setattr__(self, "means", centres)
        object.__setattr__(self, "variances", diagonal)
        object.__setattr__(self, "covariances", matrices)
        object.__setattr__(self, "coefficients", lags)

    @property
    def matrices(self) -> Floats:
        """(*parents, d, d) covariance matrices, of a diagonal Gaussian too."""
        if self.covariances is not None:
            return self.covariances
        return self.variances[..., None] * np.eye(self.means.shape[-1])


def _shaped(values: ArrayLike, what: str, means: Floats, shape: tuple[int, ...]) -> Floats:
    array = fixed_array(values, what)
    if array.shape == shape:
        return array
    if array.shape != shape[means.ndim - 1 :]:
        raise ModelError(
            f"means of shape {means.shape} need {what} of shape {shape}, not {array.shape}"
        )
    return fixed_array(np.broadcast_to(array, shape), what)


def _positive_definite(matrices: Floats) -> Floats:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        raise ModelError("covariances must be positive definite") from None
    deviations = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    scale = deviations[..., :, None] * deviations[..., None, :]
    if (np.abs(matrices - matrices.mT) > 1e-6 * scale).any():
        raise ModelError("covariances must be symmetric")
    return matrices


@dataclass(frozen=True)
class Moments:
    """Per-dimension mean, variance, variance floor and shrinkage target, each (d,)."""

    mean: Floats
    variance: Floats
    floor: Floats
    target: Floats
    prior_frames: float
    frames: int

    @classmethod
    def of(cls, values: Floats, options: GaussianOptions) -> "Moments":
        """From (frames, d), with NaN for missing values."""
        anchor, counts, first, second = _sums(np.ascontiguousarray(values))
        shift = first / np.maximum(counts, 1)
        mean, variance = anchor + shift, second / np.maximum(counts, 1) - shift**2

        varies = variance > (1e-14 * mean) ** 2 + 1e-180
        floor = np.where(varies, options.variance_floor * variance, CONSTANT_VARIANCE)
        variance = np.maximum(variance, floor)
        spherical = options.shrink_towards == "spherical"
        target = np.full_like(variance, variance.mean()) if spherical else variance
        prior_frames = options.shrinkage / (1 - options.shrinkage) * counts.max()
        return cls(mean, variance, floor, target, float(prior_frames), int(counts.max()))

    @classmethod
    def for_scoring(cls, means: Floats) -> "Moments":
        """Only a centre, taken from the model so that no score depends on other clips."""
        rows = means.reshape(-1, means.shape[-1])
        # The mean nearest to 0 costs no state more precision than its own size does.
        centre = rows[np.abs(rows).argmin(axis=0), np.arange(rows.shape[1])]
        unit = np.ones_like(centre)
        return cls(centre, unit, 0 * unit, unit, 0.0, 0)


@kernel
def _sums(values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each dimension's first value, and the count, sum and sum of squares measured from it.

    Measured so, a constant feature has a variance of exactly 0.
    """
    frames, d = values.shape
    anchor, counts, first, second = np.zeros(d), np.zeros(d), np.zeros(d), np.zeros(d)
    for i in range(d):
        for t in range(frames):
            if not math.isnan(values[t, i]):
                anchor[i] = values[t, i]
                break
    for t in range(frames):
        for i in range(d):
            present = not math.isnan(values[t, i])
            x = values[t, i] - anchor[i] if present else 0.0
            counts[i] += present
            first[i] += x
            second[i] += x * x
    return anchor, counts, first, second
