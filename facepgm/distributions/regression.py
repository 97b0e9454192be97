"""Newton's method for what is log-linear in the inputs: Poisson rates, and the rows of tables.

Coefficients are (groups, outputs, [intercept, slopes]), and each group is a regression of its own.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.products import run_of
from facepgm.compute.simd import Vector, item, load, splat, store
from facepgm.distributions.frames import Tiled

# The exponential of a larger intercept is too near the edge of float64.
LARGEST_INTERCEPT = 600.0
# Up to here eˣ ≤ 1 + x + x², so a Newton step that moves no log further is sure to gain.
_SAFE_RISE = 1.79
_LONGEST_STEP, _HALVINGS = 10, 20

# Given coefficients, `units` and which groups are wanted: (groups, sums, pairs), the `pairs` of
# inputs times the objective's value, then times each output's error, then times the negated
# second derivative in each two outputs, in the order of an upper triangle.
Derivatives = Callable[[Floats, Floats, Bools], Floats]


class Design:
    """A block's inputs, (frames, inputs), and their `tiles`."""

    def __init__(self, inputs: Floats) -> None:
        self.inputs, self.tiles = inputs, Tiled.of(inputs, np.zeros(inputs.shape[1])).values

    @cached_property
    def extent(self) -> Floats:
        """(5, inputs): the count, mean, variance, least and greatest."""
        x = self.inputs.T.copy()
        return np.array([np.full(len(x), x.shape[1]), x.mean(1), x.var(1), x.min(1), x.max(1)])


@inlined
def predicted(coefficients: Floats, group: int, output: int, inputs: Floats, tile: int) -> Vector:
    log = splat(item(coefficients, (group, output, 0)))
    for j in range(inputs.shape[1]):
        log += load(inputs, (tile, j)) * item(coefficients, (group, output, 1 + j))
    return log


@kernel
def pairs(inputs: Floats, units: Floats) -> Floats:
    """A run of the upper triangle of u uᵀ, where u is [1, (inputs - units[0]) · units[1]]."""
    size = 1 + inputs.shape[1]
    count = size * (size + 1) // 2
    result = run_of(count)[: len(inputs)]
    for tile in range(len(inputs)):
        store(result, (tile, 0), splat(1.0))
        for j in range(size - 1):
            store(result, (tile, 1 + j), (load(inputs, (tile, j)) - units[0, j]) * units[1, j])
        at = size
        for i in range(1, size):
            for j in range(i, size):
                store(result, (tile, at), load(result, (tile, i)) * load(result, (tile, j)))
                at += 1
    return result


def ascended(start: Floats, designs: Sequence[Design], derivatives: Derivatives) -> Floats:
    """Coefficients no worse than `start`, by a Newton step that is halved until it gains.

    An intercept of -inf marks an output that is ruled out.
    """
    units, reach = _standard(designs)
    sums = derivatives(start, units, np.ones(len(start), bool))
    allowed = start[..., 0] > -np.inf
    direction = _direction(sums, *start.shape[1:]) * allowed[..., None]
    direction /= np.maximum(np.abs(direction).max(axis=(1, 2), keepdims=True) / _LONGEST_STEP, 1)
    rise = (direction.max(axis=1, initial=0) - direction.min(axis=1, initial=0)) @ reach
    step = direction * np.append(1, units[1])
    step[..., 0] -= step[..., 1:] @ units[0]

    best, waiting = start.copy(), rise > 0
    for _ in range(_HALVINGS):
        trial = start + step
        intercepts = np.where(allowed, trial[..., 0], 0)
        within = intercepts.max(1, initial=0) - intercepts.min(1, initial=0) < LARGEST_INTERCEPT
        gains = waiting & within
        if (doubtful := gains & (rise > _SAFE_RISE)).any():
            gains &= ~doubtful | (derivatives(trial, units, doubtful)[:, 0, 0] >= sums[:, 0, 0])
        best[gains] = trial[gains]
        if not (waiting := waiting & ~gains).any():
            break
        step, rise = step / 2, rise / 2
    return best


def _standard(designs: Sequence[Design]) -> tuple[Floats, Floats]:
    """The inputs' centre and scale, (2, inputs), and how far each of u then lies from 0."""
    counts, means, variances, lows, highs = np.stack([each.extent for each in designs], axis=1)
    shares = counts / counts.sum(axis=0)
    centre = (shares * means).sum(axis=0)
    spread = np.sqrt((shares * (variances + (means - centre) ** 2)).sum(axis=0))
    varies = spread > 1e-12 * np.abs(centre)
    scale = varies / np.where(varies, spread, 1)
    reach = np.maximum(highs - centre, centre - lows).max(axis=0) * scale
    return np.array([centre, scale]), np.append(1, reach)


def _direction(sums: Floats, outputs: int, size: int) -> Floats:
    """(groups, outputs, size); 0 where the data leaves it open, or it cannot gain."""
    gradient = sums[:, 1 : 1 + outputs, :size].reshape(len(sums), -1, 1)
    places = 1 + outputs + _triangle(outputs)[:, None, :, None], _triangle(size)[:, None]
    curvature = sums[:, *places].reshape(len(sums), outputs * size, -1)
    unit = np.maximum(np.abs(curvature).max(axis=(1, 2), keepdims=True), 1e-100)
    direction = np.linalg.pinv(curvature / unit, rcond=1e-12, hermitian=True) / unit @ gradient
    return np.where(direction.mT @ gradient < 1e-13, 0.0, direction).reshape(-1, outputs, size)


def _triangle(size: int) -> Ints:
    """(size, size): each entry's place in the upper triangle of a symmetric matrix."""
    index = np.arange(size)
    row, column = np.minimum.outer(index, index), np.maximum.outer(index, index)
    return np.asarray(row * (2 * size - row - 1) // 2 + column)
