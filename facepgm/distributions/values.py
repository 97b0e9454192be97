"""Parameter arrays that cannot change under a model."""

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats
from facepgm.errors import ModelError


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
