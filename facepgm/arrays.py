"""The array types used throughout, and what counts as a missing value."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]


def is_missing(value: object) -> bool:
    """Whether one value is None, or is NaN or pandas' NA, which do not plainly equal themselves."""
    return value is None or str(value == value) != "True"
