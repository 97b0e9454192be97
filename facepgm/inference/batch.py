"""Checks users' clips and packs them end to end."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from facepgm.arrays import Floats, Ints, is_missing
from facepgm.compute.compiled import kernel
from facepgm.errors import DataError, SequenceError, suggestion
from facepgm.graph.network import Network
from facepgm.graph.variables import Continuous, Discrete, Input, Variable

ClipValues: TypeAlias = Mapping[str, Any]
Clips: TypeAlias = ClipValues | Iterable[ClipValues]
Columns: TypeAlias = dict[str, NDArray[Any]]

Declared: TypeAlias = Variable | Input

UNOBSERVED = -1
# Squares of larger values overflow.
LARGEST_VALUE = 1e100
_AFFIRMATIVE = ("true", "yes", "present", "on")


class BadValueError(Exception):
    """A problem with a variable's data, at `row` if known. The caller says whose data it is."""

    def __init__(self, problem: str, row: int | None = None) -> None:
        self.problem, self.row = problem, row


@dataclass(frozen=True)
class Batch:
    """Sequence i is frames bounds[i] to bounds[i + 1].

    `columns` has a row per frame, or per sequence for a static variable: state indices or
    UNOBSERVED; values or NaN, after the lags of an autoregressive node. A variable that is never
    observed is left out. `inputs` have a row per frame, static ones too.
    """

    bounds: Ints
    columns: Columns
    inputs: Columns = field(default_factory=dict)

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.bounds)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def inputs_of(self, variable: Variable) -> Floats:
        """(frames, inputs), or (sequences, inputs) for a static variable."""
        joined = inputs_in(variable, self.inputs, self.bounds[-1])
        return joined[self.bounds[:-1]] if variable.static else joined

    def parent_states(
        self, network: Network, variable: Variable, states: Mapping[str, Ints]
    ) -> tuple[Ints, ...]:
        """Each axis's state beside each value of the variable; a first frame's lags are void."""
        return tuple(
            states[name].repeat(self.lengths)
            if network[name].static != variable.static
            else np.roll(states[name], int(lagged))
            for name, lagged in variable.axes
        )

    def pieces(self, network: Network, begins: Ints, lengths: Ints) -> "Batch":
        """These runs of frames, each within a sequence, as sequences."""
        bounds = np.append(0, lengths.cumsum())
        frames = np.repeat(begins - bounds[:-1], lengths) + np.arange(bounds[-1])
        owners = np.searchsorted(self.bounds, begins, side="right") - 1
        columns = {n: c[owners if network[n].static else frames] for n, c in self.columns.items()}
        return Batch(bounds, columns, {name: each[frames] for name, each in self.inputs.items()})

    def extended(self, network: Network, steps: int, ahead: Columns) -> "Batch":
        """Every sequence followed by frames with only inputs: those `ahead`, and static ones."""
        ends, bounds = self.bounds[1:].repeat(steps), self.bounds + steps * np.arange(len(self) + 1)
        columns = dict(self.columns)
        for each in network.variables:
            if isinstance(each, Continuous) and not each.static:
                values = columns.get(each.name, np.full((self.bounds[-1], each.dimension), np.nan))
                values = np.insert(values[:, -each.dimension :], ends, np.nan, axis=0)
                columns[each.name] = with_lags(values, bounds, each.order)
            elif each.name in columns and not each.static:
                columns[each.name] = np.insert(columns[each.name], ends, UNOBSERVED)
        inputs = {
            name: np.insert(column, ends, ahead.get(name, column[ends - 1]), axis=0)
            for name, column in self.inputs.items()
        }
        return Batch(bounds, columns, inputs)


def inputs_in(variable: Variable, columns: Columns, count: int) -> Floats:
    """(count, inputs): the variable's inputs side by side, which need not be a copy."""
    if len(variable.inputs) == 1:
        return columns[variable.inputs[0]]
    return np.hstack([np.empty((count, 0)), *(columns[name] for name in variable.inputs)])


def with_inputs(variable: Continuous, column: Floats, inputs: Floats) -> Floats:
    """(frames, [lags, x]) as an emission takes it: (frames, [lags, inputs, x])."""
    if not variable.inputs:
        return column
    return np.hstack([column[:, : -variable.dimension], inputs, column[:, -variable.dimension :]])


def is_one_clip(clips: object) -> bool:
    return isinstance(clips, Mapping) or _is_table(clips)


def _is_table(clip: object) -> bool:
    return "pandas" in sys.modules and isinstance(clip, sys.modules["pandas"].DataFrame)


def pack(network: Network, clips: Clips | Batch, lengths: Sequence[int] | None = None) -> Batch:
    """`lengths` is for clips that may have no per-frame data to count.

    A batch passes as it is, so that a caller with several questions packs once.
    """
    if isinstance(clips, Batch):
        return clips
    listed, named = _listed(network, clips)
    pieces: dict[Declared, Any] = {}
    counts = np.array(lengths, np.intp) if lengths else np.full(len(listed), -1)
    for variable in (*network.variables, *network.inputs):
        if variable.name in named or isinstance(variable, Input):
            values = [clip.get(variable.name) for clip in listed]
            if variable.static:
                pieces[variable] = _each(_as_static, variable, values)
            else:
                pieces[variable] = _framewise(variable, values, counts)
    if not len(counts):
        return Batch(np.zeros(1, np.intp), {})
    if all(variable.static for variable in (*network.variables, *network.inputs)):
        counts = np.maximum(counts, 1)
    if counts.min() < 1:
        raise SequenceError(int(counts.argmin()), "it has no frames")
    return batch_of(network, pieces, counts)


def batch_of(network: Network, pieces: Mapping[Declared, Any], counts: Ints) -> Batch:
    """Checks the values of clips with these lengths; `pieces` may hold them end to end."""
    bounds = np.zeros(len(counts) + 1, np.intp)
    counts.cumsum(out=bounds[1:])
    columns = {variable.name: _column(variable, each, bounds) for variable, each in pieces.items()}
    inputs = {
        each.name: columns.pop(each.name).repeat(counts if each.static else 1, axis=0)
        for each in network.inputs
    }
    # Only state indices have one axis.
    seen = {name: c for name, c in columns.items() if c.ndim > 1 or c.max() != UNOBSERVED}
    return Batch(bounds, seen, inputs)


def _listed(network: Network, clips: Any) -> tuple[list[ClipValues], set[str]]:
    """The clips as mappings, and the names in them."""
    if not isinstance(clips, Iterable):
        raise DataError(f"expected a clip or a list of clips, not {type(clips).__name__}")
    listed: list[Any] = [clips] if is_one_clip(clips) else list(clips)
    names = [variable.name for variable in (*network.inputs, *network.variables)]
    if set(map(type, listed)) == {dict} and (named := set().union(*listed)).issubset(names):
        return listed, named
    for index, clip in enumerate(listed):
        if _is_table(clip):
            clip = listed[index] = _from_table(network, clip)
        if not isinstance(clip, Mapping):
            wanted = f"a clip is a dict such as {{{names[-1]!r}: values}}"
            raise SequenceError(index, f"{wanted}, not {type(clip).__name__}")
        for name in clip.keys() - names:
            raise SequenceError(index, f"no variable {name!r}: {suggestion(name, names)}")
    return listed, set().union(*listed)


def _from_table(network: Network, table: Any) -> ClipValues:
    """A DataFrame's columns by name; or all of them, if they are the only continuous variable's."""
    declared = {each.name for each in network.inputs} | {each.name for each in network.variables}
    vectors = [each for each in network.variables if isinstance(each, Continuous)]
    names = list(dict.fromkeys(table.columns.get_level_values(0)))
    if [e.dimension for e in vectors] == [table.shape[1]] and declared.isdisjoint(names):
        return {vectors[0].name: table}
    return {name: table[name] for name in names}


def _as_static(variable: Declared, value: Any) -> Any:
    """One value, which an array or a table's column may repeat in every frame."""
    shape = getattr(value, "shape", ())
    if not shape or (not isinstance(variable, Discrete) and shape == (variable.dimension,)):
        return as_one(variable, value)
    frames: Any = as_frames(variable, value)
    if isinstance(variable, Discrete):
        distinct = [each for each in dict.fromkeys(frames.tolist()) if not is_missing(each)]
    else:
        seen = frames[~np.isnan(frames).all(axis=1)]
        distinct = list({row.tobytes(): row for row in seen}.values())
    if len(distinct) > 1:
        raise BadValueError(f"is static, but changes from {distinct[0]} to {distinct[1]}")
    return as_one(variable, distinct[0] if distinct else None)


def _each(
    convert: Callable[[Declared, Any], Any], variable: Declared, values: list[Any]
) -> list[Any]:
    converted: list[Any] = []
    try:
        for value in values:
            converted.append(convert(variable, value))
    except BadValueError as error:
        raise SequenceError(len(converted), f"{variable.name!r} {error.problem}") from None
    return converted


def _framewise(variable: Declared, values: list[Any], counts: Ints) -> Any:
    """All frames as one array, or each clip's as an array or None.

    Lengths go in `counts`, where -1 is unknown.
    """
    frames: Any = _joined(variable, values)
    if frames is not None:
        lengths = np.fromiter(map(len, values), np.intp, len(values))
    else:
        frames = _each(as_frames, variable, values)
        lengths = np.array([-1 if each is None else len(each) for each in frames])
    np.copyto(counts, lengths, where=counts < 0)
    for index in np.flatnonzero((lengths != counts) & (lengths >= 0)).tolist():
        problem = f"has {lengths[index]} frames where {counts[index]} are expected"
        raise SequenceError(index, f"{variable.name!r} {problem}")
    return frames


def _joined(variable: Declared, values: list[Any]) -> NDArray[Any] | None:
    """Plain arrays of numbers end to end; None for anything that needs a look at each clip."""
    if set(map(type, values)) != {np.ndarray}:
        return None
    try:
        whole: NDArray[Any] = np.concatenate(values)
    except (TypeError, ValueError):
        return None
    tail, kinds = ((), "iu") if isinstance(variable, Discrete) else ((variable.dimension,), "iuf")
    fits = whole.shape[1:] == tail or {whole.shape[1:], tail} == {(), (1,)}
    return whole.reshape(len(whole), *tail) if fits and whole.dtype.kind in kinds else None


def _column(variable: Declared, pieces: Any, bounds: Ints) -> NDArray[Any]:
    rows = pieces
    if not variable.static and isinstance(pieces, list):
        tail = () if isinstance(variable, Discrete) else (variable.dimension,)
        blank = np.nan if tail else None
        if NoneType in set(map(type, pieces)):
            rows = [
                np.full((length, *tail), blank) if piece is None else piece
                for piece, length in zip(pieces, np.diff(bounds), strict=True)
            ]
        rows = np.concatenate(rows)
    try:
        column = encoded(variable, rows)
    except BadValueError as error:
        if error.row is None:
            raise DataError(f"{variable.name!r} {error.problem}") from None
        index, frame = int(error.row), ""
        if not variable.static:
            index = int(np.searchsorted(bounds, error.row, side="right")) - 1
            frame = f" at frame {error.row - bounds[index]}"
        raise SequenceError(index, f"{variable.name!r}{frame} {error.problem}") from None
    return with_lags(column, bounds, variable.order) if isinstance(variable, Continuous) else column


def with_lags(values: Floats, bounds: Ints, order: int) -> Floats:
    """(frames, d) -> (frames, [x(t-1), ..., x(t-order), x(t)]); no lag crosses a clip's start."""
    if not order:
        return values
    age = np.arange(len(values)) - np.repeat(bounds[:-1], np.diff(bounds))
    lags = [
        np.where((age >= lag)[:, None], np.roll(values, lag, axis=0), np.nan)
        for lag in range(1, order + 1)
    ]
    return np.hstack([*lags, values])


def as_frames(variable: Declared, value: Any) -> NDArray[Any] | None:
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


def as_one(variable: Declared, value: Any) -> Any:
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


def encoded(variable: Declared, rows: Any) -> NDArray[Any]:
    """State indices (rows,), or checked values (rows, d)."""
    if isinstance(variable, Discrete):
        return _codes(variable, rows)
    values = np.ascontiguousarray(rows, dtype=np.float64)
    if _too_large(values):
        row, place = np.argwhere(np.abs(values) > LARGEST_VALUE)[0]
        problem = f"is {values[row, place]}, which is too large (NaN marks a missing value)"
        raise BadValueError(problem, row)
    if isinstance(variable, Input):
        if (lost := np.isnan(values)).any():
            row = int(lost.any(axis=1).argmax())
            raise BadValueError("is missing, but an input must always be given", row)
    elif (invalid := variable.family.invalid(values)) is not None and invalid.any():
        row, place = np.argwhere(invalid)[0]
        raise BadValueError(f"is {values[row, place]:.12g}, but {variable.family.expects}", row)
    return values


@kernel
def _too_large(values: Floats) -> bool:
    flat, found = values.ravel(), False
    for place in range(len(flat)):
        found |= abs(flat[place]) > LARGEST_VALUE
    return found


def _codes(variable: Discrete, states: Any) -> Ints:
    names = variable.states
    if isinstance(states, np.ndarray) and states.dtype.kind in "iu":
        are_indices = not variable.labels or isinstance(names[0], str)
        if are_indices and states.min() >= 0 and states.max() < variable.size:
            return states.astype(np.intp, copy=False)
        states = states.tolist()
    lookup: dict[Any, int] = {None: UNOBSERVED} | {state: code for code, state in enumerate(names)}
    if isinstance(names[0], str):  # `decode` gives indices for these.
        lookup |= {code: code for code in range(variable.size)}
        if len(names) == 2 and names[0].casefold() in _AFFIRMATIVE:  # True would be index 1.
            states = [not each if isinstance(each, bool | np.bool_) else each for each in states]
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
