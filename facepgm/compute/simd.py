"""A vector of eight floats for kernels, which LLVM maps to whatever registers the machine has.

Numba vectorises only long inner loops. The engine's are short, or must keep sums in registers.
Vectors add, subtract, multiply and divide with each other and with scalars. Indices are neither
checked nor wrapped. Any that are left out at the end are 0, and the last axis is then one vector.

Uncompiled kernels use each operation's `twin` in NumPy, which does check its indices.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model

from facepgm.arrays import Floats
from facepgm.compute.compiled import UNCOMPILED, kernel

WIDTH = 8
Vector: TypeAlias = Any

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_PLACES = ir.VectorType(ir.IntType(32), WIDTH)
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)
_FUSED = ("contract",)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_VECTOR = _VectorType("Vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


class _Twin(np.ndarray[Any, np.dtype[np.float64]]):
    """An uncompiled vector. It is a value: `a += b` leaves other names for `a` as they were."""

    def _not_in_place(self, other: Any) -> Any:
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = _not_in_place


def _twin(value: Any) -> Any:
    return np.full(WIDTH, value, np.float64).view(_Twin)


def _paired(compiled: Any, twin: Callable[..., Any]) -> Any:
    compiled.twin = twin
    return twin if UNCOMPILED else compiled


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    scalar = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _PLACES(None))


def _operation(result: Any, emit: Callable[..., Any]) -> Any:
    """A function of vectors, or of scalars that stand for them; `emit` writes its instructions."""

    def typer(context: Any, *operands: Any) -> Any:
        def build(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(cgutils.unpack_tuple(builder, arguments[0]), operands, strict=True)
            return emit(builder, *(_widened(target, builder, *pair) for pair in pairs))

        return result(types.StarArgTuple.from_types(operands)), build

    return intrinsic(typer)


def _overload(symbols: tuple[Any, Any], instruction: str) -> None:
    apply = _operation(_VECTOR, lambda code, a, b: getattr(code, instruction)(a, b, flags=_FUSED))
    for symbol in symbols:
        overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _VECTOR in (a, b) else None)


_overload((operator.add, operator.iadd), "fadd")
_overload((operator.sub, operator.isub), "fsub")
_overload((operator.mul, operator.imul), "fmul")
_overload((operator.truediv, operator.itruediv), "fdiv")


def _if_above(builder: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", value, limit), then, otherwise)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return _if_above(builder, a, b, a, b)


def _total(builder: Any, vector: Any) -> Any:
    for half in (4, 2, 1):
        swapped = _PLACES([place ^ half for place in range(WIDTH)])
        vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, swapped))
    return builder.extract_element(vector, ir.IntType(32)(0))


def _below(builder: Any, value: Any, limit: Any) -> Any:
    flags = builder.bitcast(builder.fcmp_ordered("<", value, limit), ir.IntType(WIDTH))
    return builder.zext(flags, ir.IntType(64))


def _low_bits_as_exponent(builder: Any, value: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(value, _BITS), _BITS([52] * WIDTH)), _FLOATS)


def _biased_exponent(builder: Any, value: Any) -> Any:
    bits = builder.lshr(builder.bitcast(value, _BITS), _BITS([52] * WIDTH))
    return builder.sitofp(builder.trunc(bits, _PLACES), _FLOATS)


def _twin_if_above(value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    return _twin(np.where(value > limit, then, otherwise))


def _where(context: Any, bits: Any, *choices: Any) -> Any:
    def build(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(cgutils.unpack_tuple(builder, arguments[1]), choices, strict=True)
        flags = builder.bitcast(builder.trunc(arguments[0], ir.IntType(WIDTH)), _FLAGS)
        return builder.select(flags, *(_widened(target, builder, *pair) for pair in pairs))

    return _VECTOR(types.int64, types.StarArgTuple.from_types(choices)), build


def _twin_where(bits: int, then: Any, otherwise: Any) -> Any:
    return _twin(np.where(bits >> np.arange(WIDTH) & 1, then, otherwise))


def _twin_total(vector: Any) -> Any:
    return np.full(WIDTH, vector).reshape(2, 2, 2).sum(axis=0).sum(axis=0).sum()


splat = _paired(_operation(_VECTOR, lambda builder, value: value), _twin)
maximum = _paired(_operation(_VECTOR, _maximum), lambda a, b: _twin_if_above(a, b, a, b))
if_above = _paired(_operation(_VECTOR, _if_above), _twin_if_above)
total_of = _paired(_operation(types.float64, _total), _twin_total)
# An integer with a bit set for each place that lies below the limit.
below = _paired(
    _operation(types.int64, _below),
    lambda value, limit: int(np.packbits(_twin(value) < limit, bitorder="little")[0]),
)
# The first choice in each place whose bit is set, and the second in the others.
where = _paired(intrinsic(_where), _twin_where)
low_bits_as_exponent = _paired(
    _operation(_VECTOR, _low_bits_as_exponent),
    lambda value: (_twin(value).view(np.uint64) << 52).view(np.float64),
)
biased_exponent = _paired(
    _operation(_VECTOR, _biased_exponent), lambda value: _twin(_twin(value).view(np.uint64) >> 52)
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (kind, places), (array, index) = signature.args[:2], arguments[:2]
    pairs = zip(cgutils.unpack_tuple(builder, index), places, strict=True)
    indices = [context.cast(builder, *pair, types.intp) for pair in pairs]
    view = context.make_array(kind)(context, builder, array)
    shape = cgutils.unpack_tuple(builder, view.shape)
    if len(indices) < kind.ndim:
        shape[-1] = context.get_constant(types.intp, WIDTH)
    indices += [context.get_constant(types.intp, 0)] * (kind.ndim - len(indices))
    return cgutils.get_item_pointer2(context, builder, view.data, shape, None, "C", indices)


def _access(result: Any, emit: Callable[..., Any]) -> Any:
    """A function of a C-ordered array, a tuple of indices and any further operands."""

    def typer(context: Any, array: Any, index: Any, *operands: Any) -> Any:
        def build(target: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(target, builder, signature, arguments)
            return emit(builder, address, *cgutils.unpack_tuple(builder, arguments[2]))

        signature = (result or array.dtype)(array, index, types.StarArgTuple.from_types(operands))
        return (signature, build) if array.layout == "C" else None

    return intrinsic(typer)


def _load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=8)


def _store(builder: Any, address: Any, vector: Any) -> Any:
    builder.store(vector, builder.bitcast(address, _FLOATS.as_pointer()), align=8)
    return vector


def _transpose(builder: Any, address: Any) -> Any:
    places = [builder.gep(address, [ir.IntType(64)(row * WIDTH)]) for row in range(WIDTH)]
    rows = [_load(builder, place) for place in places]
    for bit in (1, 2, 4):  # Swap the corners of ever larger squares.
        low = [place - bit + WIDTH if place & bit else place for place in range(WIDTH)]
        masks = _PLACES(low), _PLACES([place + bit for place in low])
        rows = [
            builder.shuffle_vector(rows[row & ~bit], rows[row | bit], masks[bool(row & bit)])
            for row in range(WIDTH)
        ]
    for place, row in zip(places, rows, strict=True):
        _store(builder, place, row)
    return rows[0]


def _checked(array: Any, index: tuple[int, ...], count: int) -> Any:
    """A view of `count` elements along the last axis, which must all lie in the array."""
    if len(index) < array.ndim and array.shape[-1] != WIDTH:
        raise IndexError(f"{index} leaves out an axis of {array.shape} that is not one vector")
    *outer, first = whole = (*index, *[0] * (array.ndim - len(index)))
    ends = (*outer, first + count - 1)
    if min(whole) < 0 or any(end >= size for end, size in zip(ends, array.shape, strict=True)):
        raise IndexError(f"{count} elements at {index} lie outside shape {array.shape}")
    return array[*outer, first : first + count]


def _twin_store(array: Any, index: tuple[int, ...], vector: Any) -> Any:
    _checked(array, index, WIDTH)[:] = vector
    return vector


def _twin_transpose(array: Any, index: tuple[int, ...]) -> None:
    square = _checked(array, index, WIDTH * WIDTH)
    square[:] = square.reshape(WIDTH, WIDTH).T.ravel()


load = _paired(_access(_VECTOR, _load), lambda array, index: _twin(_checked(array, index, WIDTH)))
store = _paired(_access(_VECTOR, _store), _twin_store)
# WIDTH vectors in a row, in place.
transpose = _paired(_access(_VECTOR, _transpose), _twin_transpose)
# One element, without the test for a negative index that Numba would add.
item = _paired(
    _access(None, lambda builder, address: builder.load(address)),
    lambda array, index: _checked(array, index, 1)[0],
)


@register_jitable  # type: ignore[untyped-decorator]
def _aligned(count: int) -> Floats:
    memory = np.empty(count + WIDTH)
    skip = -np.intp(memory.ctypes.data) // 8 % WIDTH
    return memory[skip : skip + count]


def aligned(*shape: int) -> Floats:
    """An empty array that begins on a cache line. A vector that lies across two is slow."""
    array: Floats = _aligned(math.prod(shape))
    return array.reshape(shape)


@kernel
def scratch(count: int) -> Floats:
    """Aligned zeros, for kernels."""
    array: Floats = _aligned(count)
    for place in range(count):
        array[place] = 0.0
    return array


@kernel
def vectors(count: int) -> Floats:
    """Aligned zeros (count, WIDTH), for kernels."""
    return scratch(count * WIDTH).reshape(count, WIDTH)
