"""The array types used throughout, missing values, and arrays that cannot change."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facepgm.errors import ModelError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]


def is_missing(value: object) -> bool:
    """Whether one value is None, or is NaN or pandas' NA, which do not plainly equal themselves."""
    return value is None or str(value == value) != "True"


def fixed_array(values: ArrayLike, what: str) -> Floats:
    """A finite, read-only float64 copy."""
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ModelError(f"{what} must be an array of numbers: {error}") from None
    if array.ndim == 0 or array.size == 0:
        raise ModelError(f"{what} must be an array with at least one axis and one number")
    if not np.isfinite(array).all():
        raise ModelError(f"{what} must be finite")
    array.flags.writeable = False
    return array


def crossed(first: Ints, second: Ints, rows: int, columns: int) -> Ints:
    """(rows, columns): how often each pair of codes occurs."""
    return np.bincount(first * columns + second, minlength=rows * columns).reshape(rows, columns)
