"""M-steps that have no closed form: the frames that they keep, and Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from facepgm.arrays import Floats

# The exponential of a larger intercept is too near the edge of float64.
LARGEST_INTERCEPT = 600.0


@dataclass(frozen=True)
class WeightedFrames:
    """Statistics that sum nothing up: pieces of (frames, any) data with (rows, frames) weights.

    They add and scale as arrays of sums do.
    """

    pieces: tuple[tuple[Floats, Floats], ...]

    def __add__(self, other: "WeightedFrames") -> "WeightedFrames":
        return WeightedFrames(self.pieces + other.pieces)

    def __mul__(self, factor: float) -> "WeightedFrames":
        if factor == 1:
            return self
        return WeightedFrames(tuple((data, factor * weights) for data, weights in self.pieces))

    def joined(self) -> tuple[Floats, Floats]:
        if len(self.pieces) == 1:
            return self.pieces[0]
        data, weights = zip(*self.pieces, strict=True)
        return np.vstack(data), np.hstack(weights)


def design_of(inputs: Floats) -> tuple[Floats, Floats]:
    """(frames, [1, inputs]) in standard units, and the matrix that takes coefficients of those
    to coefficients of the inputs as given.
    """
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0)
    varies = spread > 1e-12 * np.abs(centre)
    scale = varies / np.where(varies, spread, 1)
    back = np.diag(np.append(1.0, scale))
    back[1:, 0] = -centre * scale
    return np.column_stack([np.ones(len(inputs)), (inputs - centre) * scale]), back


def newton_direction(gradient: Floats, curvature: Floats) -> Floats:
    """(..., k) from that and (..., k, k); 0 where the data leaves it open, or it cannot gain."""
    unit = np.maximum(np.abs(curvature).max(axis=(-2, -1), keepdims=True), 1e-100)
    inverse = np.linalg.pinv(curvature / unit, rcond=1e-12, hermitian=True) / unit
    direction = (inverse @ gradient[..., None])[..., 0]
    return np.where((direction * gradient).sum(axis=-1, keepdims=True) < 1e-13, 0.0, direction)


def newton_step(
    start: Floats,
    gradient: Floats,
    curvature: Floats,
    back: Floats,
    objective: Callable[[Floats], float],
) -> Floats:
    """Coefficients (outputs, [1, inputs]) no worse than `start`: the step is halved until it gains.

    `gradient` and `curvature`, the negated Hessian, are in the units of `design_of`.
    """
    direction = newton_direction(gradient.ravel(), curvature)
    if not direction.any():
        return start
    step = direction.reshape(start.shape) @ back / max(np.abs(direction).max() / 10, 1)
    with np.errstate(over="ignore", invalid="ignore"):
        before = objective(start)
        for _ in range(20):
            trial = start + step
            if np.abs(trial[:, 0]).max() < LARGEST_INTERCEPT and objective(trial) >= before:
                return trial
            step /= 2
    return start
