"""Checks users' clips and packs them end to end."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats, Ints
from facepgm.errors import DataError, SequenceError, suggestion
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Variable

Clip: TypeAlias = Mapping[str, Any]
Columns: TypeAlias = dict[str, NDArray[Any]]

UNOBSERVED = -1
# Squares of larger values overflow.
LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Batch:
    """Sequence i is frames bounds[i] to bounds[i + 1].

    `columns` has a row per frame, or per sequence for a static variable: state indices or
    UNOBSERVED; values or NaN, after the lags of an autoregressive node. A variable that is never
    observed is left out.
    """

    bounds: Ints
    columns: Columns

    @property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def extended(self, network: Network, steps: int) -> "Batch":
        """Every sequence followed by frames in which nothing is observed."""
        ends = np.repeat(self.bounds[1:], steps)
        columns = {
            name: column
            if network[name].static
            else np.insert(column, ends, _blank(network[name]), axis=0)
            for name, column in self.columns.items()
        }
        return Batch(self.bounds + steps * np.arange(len(self.bounds)), columns)


def pack(network: Network, clips: Iterable[Clip], lengths: Sequence[int] | None = None) -> Batch:
    """`lengths` is for clips that may have no per-frame data to count."""
    if not isinstance(clips, Iterable):
        raise DataError(f"expected a clip or a list of clips, not {type(clips).__name__}")
    clips = [clips] if isinstance(clips, Mapping) else list(clips)
    parts: dict[str, dict[int, Any]] = {variable.name: {} for variable in network.variables}
    for index, clip in enumerate(clips):
        if type(clip) is not dict and not isinstance(clip, Mapping):
            example = f"{{{network.variables[-1].name!r}: values}}"
            raise SequenceError(
                index, f"a clip is a dict such as {example}, not {type(clip).__name__}"
            )
        for name, value in clip.items():
            if name not in parts:
                raise SequenceError(index, f"no variable {name!r}: {suggestion(name, parts)}")
            if value is not None:
                parts[name][index] = value

    counts = dict(enumerate(lengths or ()))
    for variable in network.variables:
        if not variable.static:
            parts[variable.name] = _framewise(variable, parts[variable.name], counts)
    timeless = all(variable.static for variable in network.variables)
    frames = [counts.get(index, int(timeless)) for index in range(len(clips))]
    if 0 in frames:
        raise SequenceError(frames.index(0), "it has no frames")
    bounds = np.cumsum([0, *frames], dtype=np.intp)

    columns = {}
    for variable in network.variables:
        if parts[variable.name]:
            column = _column(variable, parts[variable.name], bounds)
            if isinstance(variable, Continuous) or column.max() != UNOBSERVED:
                columns[variable.name] = column
    return Batch(bounds, columns)


def _blank(variable: Variable) -> float:
    return UNOBSERVED if isinstance(variable, Discrete) else np.nan


def _framewise(variable: Variable, parts: dict[int, Any], counts: dict[int, int]) -> dict[int, Any]:
    """Each clip's frames as an array, noting its length in `counts`."""
    arrays = {}
    tail = (variable.dimension,) if isinstance(variable, Continuous) else ()
    for index, value in parts.items():
        if type(value) is not np.ndarray or value.shape[1:] != tail or value.dtype == object:
            value = _as_frames(variable, value, index)
        if value.ndim == 0 or value.shape[1:] != tail:
            wanted = f"(frames, {tail[0]})" if tail else "(frames,)"
            raise SequenceError(index, f"{variable.name!r} has shape {value.shape}, not {wanted}")
        if counts.setdefault(index, len(value)) != len(value):
            problem = (
                f"{variable.name!r} has {len(value)} frames where {counts[index]} are expected"
            )
            raise SequenceError(index, problem)
        arrays[index] = value
    return arrays


def _as_frames(variable: Variable, value: Any, index: int) -> NDArray[Any]:
    if isinstance(variable, Discrete):
        states = value.tolist() if np.ma.isMaskedArray(value) else value
        array = np.array(states, dtype=object)
        return array[:, 0] if array.shape[1:] == (1,) else array
    if isinstance(value, list | tuple) and any(row is None for row in value):
        lost = [np.nan] * variable.dimension
        value = [lost if row is None else np.atleast_1d(row) for row in value]
    array = _numbers(variable, value, index)
    column = array.ndim == 1 and (variable.dimension == 1 or not len(array))
    return array.reshape(-1, variable.dimension) if column else array


def _numbers(variable: Variable, value: Any, index: int) -> Floats:
    try:
        numbers: Floats = np.ma.filled(np.ma.asarray(value, dtype=np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise SequenceError(
            index, f"{variable.name!r} is not an array of numbers: {error}"
        ) from None
    return np.asarray(numbers)


def _column(variable: Variable, parts: dict[int, Any], bounds: Ints) -> NDArray[Any]:
    if variable.static:
        bounds = np.arange(len(bounds))
        parts = {index: _single(variable, value, index) for index, value in parts.items()}
    tail = (variable.dimension,) if isinstance(variable, Continuous) else ()
    pieces = [
        parts[index] if index in parts else np.full((length, *tail), np.nan)
        for index, length in enumerate(np.diff(bounds).tolist())
    ]
    if isinstance(variable, Discrete):
        return _codes(variable, pieces, bounds)
    if any(piece.dtype.kind not in "fiub" for piece in pieces):
        pieces = [_numbers(variable, piece, index) for index, piece in enumerate(pieces)]
    values = np.ascontiguousarray(np.concatenate(pieces, dtype=np.float64))
    if (
        np.fmax.reduce(values, None) > LARGEST_VALUE
        or np.fmin.reduce(values, None) < -LARGEST_VALUE
    ):
        row, place = np.argwhere(np.abs(values) > LARGEST_VALUE)[0]
        problem = f"is {values[row, place]}, which is too large (NaN marks a missing value)"
        raise _at(variable, bounds, row, problem)
    return with_lags(values, bounds, variable.order)


def _single(variable: Variable, value: Any, index: int) -> Any:
    if isinstance(variable, Discrete):
        if not isinstance(value, str | int) and np.ndim(value):
            raise SequenceError(index, f"{variable.name!r} is static: give one state, not a list")
        return [value]
    vector = np.atleast_1d(_numbers(variable, value, index))
    if vector.shape != (variable.dimension,):
        wanted = f"({variable.dimension},)"
        raise SequenceError(index, f"{variable.name!r} has shape {vector.shape}, not {wanted}")
    return vector[None]


def _codes(variable: Discrete, pieces: list[Any], bounds: Ints) -> Ints:
    names = variable.labels or range(variable.size)
    lookup: dict[Any, int] = {None: UNOBSERVED} | {state: code for code, state in enumerate(names)}
    states = [
        state for piece in pieces for state in (piece if type(piece) is list else piece.tolist())
    ]
    unknown = -2
    try:
        codes = np.array([lookup.get(state, unknown) for state in states], dtype=np.intp)
    except TypeError:
        raise DataError(f"{variable.name!r} takes one state a frame, not lists of them") from None
    for row in np.flatnonzero(codes == unknown).tolist():
        state = states[row]
        # NaN and pandas' NA are the values that do not plainly equal themselves.
        if str(state == state) == "True":
            choices = list(variable.labels) if variable.labels else f"0 to {variable.size - 1}"
            raise _at(variable, bounds, row, f"is {state!r}, but its states are {choices}")
        codes[row] = UNOBSERVED
    return codes


def _at(variable: Variable, bounds: Ints, row: int, problem: str) -> SequenceError:
    index = int(np.searchsorted(bounds, row, side="right")) - 1
    frame = "" if variable.static else f" at frame {row - bounds[index]}"
    return SequenceError(index, f"{variable.name!r}{frame} {problem}")


def with_lags(values: Floats, bounds: Ints, order: int) -> Floats:
    """(frames, d) -> (frames, [x(t-1), ..., x(t-order), x(t)]); no lag crosses a sequence's start."""
    if not order:
        return values
    age = np.arange(len(values)) - np.repeat(bounds[:-1], np.diff(bounds))
    lags = [
        np.where((age >= lag)[:, None], np.roll(values, lag, axis=0), np.nan)
        for lag in range(1, order + 1)
    ]
    return np.hstack([*lags, values])
