"""Principal components, as many as explain a share of the variance."""

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from facepgm.arrays import Floats

# Up to this many dimensions or frames, the whole decomposition is cheap.
_FEW = 400
_FIRST_GUESS = 64
# Below this share of the largest variance, a direction is rounding error.
_NEGLIGIBLE = 1e-10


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
