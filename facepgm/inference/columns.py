"""One variable's data, in any of the forms that users give it, as numbers or state indices."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats, Ints, is_missing
from facepgm.compiled import kernel
from facepgm.graph.variables import Continuous, Discrete, Variable

UNOBSERVED = -1
# Squares of larger values overflow.
LARGEST_VALUE = 1e100


class BadValueError(Exception):
    """A problem with a variable's data, at `row` if known. The caller says whose data it is."""

    def __init__(self, problem: str, row: int | None = None) -> None:
        self.problem, self.row = problem, row


def as_frames(variable: Variable, value: Any) -> NDArray[Any] | None:
    """(frames,) states or (frames, d) numbers; None for a variable that is wholly unobserved."""
    if _is_blank(value):
        return None
    if isinstance(variable, Discrete):
        if isinstance(value, list | tuple):
            value = [None if state is np.ma.masked else state for state in value]
        array = np.array(value.tolist() if np.ma.isMaskedArray(value) else value, dtype=object)
        array = array[:, 0] if array.shape[1:] == (1,) else array
        if array.ndim != 1:
            raise BadValueError(f"has shape {array.shape}, not (frames,)")
        return array
    d = variable.dimension
    if isinstance(value, list | tuple) and any(row is None for row in value):
        value = [[np.nan] * d if row is None else np.atleast_1d(row) for row in value]
    array = _numbers(value)
    array = array.reshape(-1, d) if array.ndim == 1 and (d == 1 or not len(array)) else array
    if array.shape[1:] != (d,):
        raise BadValueError(f"has shape {array.shape}, not (frames, {d})")
    return array


def as_one(variable: Variable, value: Any) -> Any:
    """A static variable's value, or one frame's: a state, or (d,) numbers."""
    if isinstance(variable, Discrete):
        if not isinstance(value, str | int | None) and np.ndim(value):
            raise BadValueError("takes one state here, not a list")
        return value.tolist() if isinstance(value, np.ndarray) else value  # None if masked
    if _is_blank(value):
        return np.full(variable.dimension, np.nan)
    vector = _numbers(value)
    if vector.shape != (variable.dimension,) and (vector.ndim or variable.dimension > 1):
        raise BadValueError(f"has shape {vector.shape}, not ({variable.dimension},)")
    return vector.reshape(-1)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _numbers(value: Any) -> Floats:
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    try:
        if hasattr(value, "to_numpy"):  # pandas, whose NA is not a float
            value = value.to_numpy(dtype=np.float64, na_value=np.nan)
        if np.iscomplexobj(value):
            raise TypeError("it is complex")
        return np.asarray(np.ma.filled(np.ma.asarray(value, dtype=np.float64), np.nan))
    except (TypeError, ValueError) as error:
        raise BadValueError(f"is not an array of numbers: {error}") from None


def encoded(variable: Variable, rows: Any) -> NDArray[Any]:
    """State indices (rows,), or checked values (rows, d)."""
    if isinstance(variable, Discrete):
        return _codes(variable, rows)
    assert isinstance(variable, Continuous)
    values = np.ascontiguousarray(rows, dtype=np.float64)
    if _too_large(values):
        row, place = np.argwhere(np.abs(values) > LARGEST_VALUE)[0]
        problem = f"is {values[row, place]}, which is too large (NaN marks a missing value)"
        raise BadValueError(problem, row)
    return values


@kernel
def _too_large(values: Floats) -> bool:
    flat, found = values.ravel(), False
    for place in range(len(flat)):
        found |= abs(flat[place]) > LARGEST_VALUE
    return found


def _codes(variable: Discrete, states: Sequence[Any]) -> Ints:
    names = variable.labels or range(variable.size)
    lookup: dict[Any, int] = {None: UNOBSERVED} | {state: code for code, state in enumerate(names)}
    unknown = -2
    try:
        codes = np.array([lookup.get(state, unknown) for state in states], dtype=np.intp)
    except TypeError:
        raise BadValueError("takes one state a frame, not lists of them") from None
    for row in np.flatnonzero(codes == unknown).tolist():
        state = states[row]
        if not is_missing(state):
            choices = list(variable.labels) if variable.labels else f"0 to {variable.size - 1}"
            raise BadValueError(f"is {state!r}, but its states are {choices}", row)
        codes[row] = UNOBSERVED
    return codes
