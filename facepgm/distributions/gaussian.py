"""The Gaussian family: its parameters and options. `diagonal` and `full` run it."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Bools, Floats, Ints, fixed_array
from facepgm.compute.compiled import kernel
from facepgm.distributions.moments import Moments
from facepgm.distributions.protocol import Emission, Family, Node, irregular_direction, rows_of
from facepgm.errors import ModelError, suggestion


@dataclass(frozen=True, eq=False, init=False)
class Gaussian:
    """One normal distribution for each configuration of the parents.

    means:        (*parents, d)
    variances:    (*parents, d), or (d,) for all; the diagonal if covariances are given
    covariances:  (*parents, d, d), or (d, d) for all; None for a diagonal Gaussian
    coefficients: (*parents, d, order * d + inputs) for a node with lags or inputs, whose mean is
                  means + coefficients @ [x(t-1), ..., x(t-order), inputs]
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
            matrices = _shaped(covariances, "covariances", centres, square)
            _check_positive_definite(matrices.reshape(-1, *square[-2:]))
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
        if lags is not None and lags.shape[:-1] != centres.shape:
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


def _check_positive_definite(matrices: Floats) -> None:
    if len(matrices) > 1 and np.array_equal(matrices[0], matrices[-1]):  # They are probably tied.
        matrices = matrices[np.append(True, (matrices[1:] != matrices[:-1]).any(axis=(1, 2)))]
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        raise ModelError("covariances must be positive definite") from None
    deviations = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))
    scale = deviations[..., :, None] * deviations[..., None, :]
    if (np.abs(matrices - matrices.mT) > 1e-6 * scale).any():
        raise ModelError("covariances must be symmetric")


@dataclass(frozen=True)
class GaussianOptions(Family):
    """What `Network.gaussian` was told; `tied_axes` index the node's discrete parents."""

    covariance: Literal["diagonal", "full"] = "diagonal"
    tied_axes: tuple[int, ...] = ()
    variance_floor: float | None = None
    shrinkage: float = 0.0
    shrink_towards: Literal["diagonal", "spherical"] = "diagonal"
    order: int = 0
    frozen_means: bool = False
    frozen_covariances: bool = False

    title, parameters, tied_parts = "Gaussian", Gaussian, ("variances", "covariances")
    takes_inputs = True

    @property
    def caption(self) -> str:
        return ""

    @property
    def movable(self) -> bool:
        return not self.frozen_means

    def frozen_parts(self, distribution: Gaussian) -> tuple[str, ...]:
        means = ("means", "coefficients") if self.frozen_means else ()
        return means + (self.tied_parts if self.frozen_covariances else ())

    def check(self, initial: object) -> None:
        for option, value, choices in (
            ("covariance", self.covariance, ("diagonal", "full")),
            ("shrink_towards", self.shrink_towards, ("diagonal", "spherical")),
        ):
            if value not in choices:
                raise ModelError(f"unknown {option} {value!r}: {suggestion(value, choices)}")
        if not (isinstance(self.shrinkage, Real) and 0 <= self.shrinkage < 1):
            raise ModelError(f"shrinkage must be from 0 to below 1, not {self.shrinkage!r}")
        super().check(initial)

    def size(self, node: Node) -> int:
        matrices = self.order + (self.covariance == "full")
        return math.prod(node.shape) * max(matrices * node.shape[-1] + node.inputs, 1)

    def prior(self, moments: Moments) -> tuple[float, Floats]:
        """The imagined frames of shrinkage, and their variances (d,)."""
        target = moments.variance
        if self.shrink_towards == "spherical":
            target = np.full_like(target, target.mean())
        return self.shrinkage / (1 - self.shrinkage) * moments.frames, target

    def emission(self, distribution: Gaussian, node: Node, moments: Moments | None) -> Emission:
        # Both build on this module.
        from facepgm.distributions.diagonal import DiagonalEmission
        from facepgm.distributions.full import FullEmission

        self.check_values(distribution, node)
        if (distribution.covariances is None) == (self.covariance == "full"):
            wanted = "covariances" if self.covariance == "full" else "variances"
            raise ModelError(
                f"it is declared with covariance={self.covariance!r}, so it needs {wanted}"
            )
        scale = moments or Moments.for_scoring(distribution.means, node.inputs)
        if self.covariance == "diagonal" and distribution.coefficients is None:
            return DiagonalEmission(distribution.means, distribution.variances, self, scale)
        return FullEmission(distribution, self, scale)

    def started(self, centres: Floats, moments: Moments, node: Node) -> Gaussian:
        count = self.order * node.shape[-1] + node.inputs
        slopes = np.zeros((*node.shape, count)) if count else None
        if self.covariance == "full":
            return Gaussian(centres, covariances=np.diag(moments.variance), coefficients=slopes)
        return Gaussian(centres, moments.variance, coefficients=slopes)

    def parted(self, distribution: Gaussian, signs: Floats, size: int) -> Gaussian:
        """Along the longest axis, in units of each dimension's own deviation.

        Halves that start much closer, as HTK's do, sit on a saddle that EM takes hundreds of steps
        to leave. A diagonal Gaussian has no longest axis, so it takes an irregular direction; EM
        soon turns that towards the data's.
        """
        deviations = np.sqrt(distribution.variances)
        direction = irregular_direction(deviations.shape[-1], size)
        if (matrices := distribution.covariances) is not None:
            widths, axes = np.linalg.eigh(
                matrices / deviations[..., None] / deviations[..., None, :]
            )
            longest = axes[..., -1] * np.sqrt(widths[..., -1:])
            direction = longest * np.copysign(1, longest @ direction)[..., None]
        means = distribution.means + signs[..., None] * deviations * direction
        return replace(distribution, means=means)

    def means(self, distribution: Gaussian, regressors: Floats) -> Floats:
        means = distribution.means[..., None]
        if distribution.coefficients is not None:
            means = means + distribution.coefficients @ regressors.T
        return means.reshape(-1, *means.shape[-2:])

    def sample(
        self,
        distribution: Gaussian,
        parents: tuple[Ints, ...],
        values: Floats,
        inputs: Floats,
        bounds: Ints,
        rng: np.random.Generator,
    ) -> Floats:
        """Lags before a sequence's start are taken as 0."""
        rows, d = rows_of(parents, distribution.means.shape), values.shape[1]
        drawn = rng.standard_normal(values.shape)
        gains, gain_of = np.zeros((0, d, d)), np.full(len(rows), -1)
        if distribution.covariances is None:
            drawn *= np.sqrt(distribution.variances).reshape(-1, d)[rows]
        else:
            matrices = distribution.covariances.reshape(-1, d, d)
            for row in np.unique(rows):
                own = np.flatnonzero(rows == row)
                drawn[own] = drawn[own] @ np.linalg.cholesky(matrices[row]).T
            gains, gain_of = _gains(matrices, rows, ~np.isnan(values))
        drawn += distribution.means.reshape(-1, d)[rows]
        lags = np.zeros((1, d, 0))
        if distribution.coefficients is not None:
            slopes = distribution.coefficients.reshape(-1, *distribution.coefficients.shape[-2:])
            lags = slopes[..., : self.order * d].copy()
            drawn += np.einsum("tik,tk->ti", slopes[..., self.order * d :][rows], inputs)
        if self.order or not np.isnan(values).all():
            _complete(drawn, np.array(values), lags, rows, bounds, gains, gain_of)
        return drawn

    def free_parameters(self, distribution: Gaussian, node: Node) -> int:
        rows, d = math.prod(node.shape[:-1]), node.shape[-1]
        means = rows * d * (1 + self.order * d + node.inputs)
        spreads = rows // math.prod(node.shape[axis] for axis in self.tied_axes)
        spreads *= math.comb(d + 1, 2) if self.covariance == "full" else d
        return means * (not self.frozen_means) + spreads * (not self.frozen_covariances)

    def floored(self, distribution: Gaussian, moments: Moments) -> Bools:
        """A full covariance is floored in the dimensions along which its narrow axes mostly lie."""
        if self.frozen_covariances:
            return np.zeros(distribution.means.shape, bool)
        if distribution.covariances is None:
            return moments.at_floor(distribution.variances)
        unit = np.sqrt(moments.floor)
        leaders, sets = self.distinct(distribution.means.shape[:-1])
        matrices = distribution.covariances.reshape(-1, len(unit), len(unit))[leaders]
        widths, axes = np.linalg.eigh(matrices / np.outer(unit, unit))
        shares = (axes**2 * (widths[:, None] < 1.01)).sum(axis=-1)[sets]
        shares = shares.reshape(distribution.means.shape)
        return np.asarray((shares > 0.5 / len(unit)) & moments.varies)

    def advice(self, values: Floats) -> str:
        seen = values[~np.isnan(values)]
        if seen.min() >= 0 and (seen == np.floor(seen)).all():
            return "its values are counts or levels, which net.poisson or net.discrete suits"
        if seen.min() == 0 and (zeros := float(np.mean(seen == 0))) > 0.02:
            return f"{zeros:.0%} of its values are exactly 0, which net.gamma(zeros=True) suits"
        return super().advice(values) + "; for outliers, try net.student"


def _gains(covariances: Floats, rows: Ints, seen: Bools) -> tuple[Floats, Ints]:
    """Matrices that carry seen values' errors to the lost ones; and each frame's, or -1."""
    partial, gain_of = seen.any(axis=1) & ~seen.all(axis=1), np.full(len(rows), -1)
    cases, gain_of[partial] = np.unique(
        np.column_stack([rows, seen])[partial], axis=0, return_inverse=True
    )
    gains = np.zeros((len(cases), *covariances.shape[1:]))
    for gain, case in zip(gains, cases, strict=True):
        matrix, known = covariances[case[0]], case[1:] > 0
        gain[:, known] = np.linalg.solve(matrix[np.ix_(known, known)], matrix[known]).T
    return gains, gain_of


@kernel
def _complete(
    drawn: Floats,
    values: Floats,
    lags: Floats,
    rows: Ints,
    bounds: Ints,
    gains: Floats,
    gain_of: Ints,
) -> None:
    """Frame by frame, add the lags' part to free draws, and condition them on the seen values."""
    d = drawn.shape[1]
    for sequence in range(len(bounds) - 1):
        for t in range(bounds[sequence], bounds[sequence + 1]):
            for lag in range(min(lags.shape[2] // d, t - bounds[sequence])):
                for i in range(d):
                    for j in range(d):
                        drawn[t, i] += lags[rows[t], i, lag * d + j] * drawn[t - 1 - lag, j]
            for j in range(d):
                if not math.isnan(values[t, j]):
                    for i in range(d if gain_of[t] >= 0 else 0):
                        if math.isnan(values[t, i]):
                            drawn[t, i] += gains[gain_of[t], i, j] * (values[t, j] - drawn[t, j])
                    drawn[t, j] = values[t, j]
