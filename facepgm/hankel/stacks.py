"""Normalised Hankel matrices of any widths, held side by side in one array."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias, overload

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.errors import DataError

Matrices: TypeAlias = "Stack | Floats | Sequence[Floats]"

# The inverse of anything smaller would overflow.
_TINY = float(np.finfo(float).tiny)


@dataclass(frozen=True, eq=False, repr=False)
class Stack:
    """Matrices with ‖H·Hᵀ‖ = 1, or all zero where nothing moves. Index it like a list or an array.

    columns: (all columns, rows); matrix i is `columns[bounds[i]:bounds[i + 1]].T`
    bounds:  (matrices + 1,)
    seen:    (matrices,) false for one that lost frames left without a column; it too is all zero
    """

    columns: Floats
    bounds: Ints
    seen: Bools

    def __post_init__(self) -> None:
        # Kernels check no bounds, and a stack may come from a file.
        ends = (self.bounds[0], self.bounds[-1], len(self.bounds) - 1)
        if ends != (0, len(self.columns), len(self.seen)) or (np.diff(self.bounds) < 0).any():
            raise DataError("a stack's bounds must rise from 0 to its number of columns")

    @classmethod
    def of(cls, matrices: Matrices) -> "Stack":
        """From (rows, any columns) arrays in a list, or (count, rows, columns), at any scale."""
        if isinstance(matrices, Stack):
            return matrices
        if isinstance(matrices, np.ndarray) and matrices.ndim == 3 and matrices.size:
            count, rows, width = matrices.shape
            columns = np.array(matrices.transpose(0, 2, 1), float, order="C").reshape(-1, rows)
            widths = np.full(count, width)
        else:
            shapes = [np.shape(matrix) for matrix in matrices]
            if not shapes or any(len(s) != 2 or 0 in s or s[0] != shapes[0][0] for s in shapes):
                raise DataError("give a list of Hankel matrices, all with the same number of rows")
            columns = np.ascontiguousarray(np.hstack(list(matrices)).T, float)
            widths = np.array(shapes)[:, 1]
        if not np.isfinite(columns).all():
            raise DataError("Hankel matrices must hold finite numbers")
        bounds = bounds_of(widths)
        normalise(columns, bounds, np.zeros(len(widths)))
        return cls(columns, bounds, np.ones(len(widths), bool))

    @property
    def rows(self) -> int:
        return int(self.columns.shape[1])

    @property
    def widths(self) -> Ints:
        return np.diff(self.bounds)

    @property
    def owners(self) -> Ints:
        """(all columns,) the matrix to which each belongs."""
        return np.repeat(np.arange(len(self)), self.widths)

    def __len__(self) -> int:
        return len(self.seen)

    def __iter__(self) -> Iterator[Floats]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"Stack({len(self)} Hankel matrices of {self.rows} rows)"

    @overload
    def __getitem__(self, key: int) -> Floats: ...
    @overload
    def __getitem__(self, key: slice | Ints | Bools) -> "Stack": ...
    def __getitem__(self, key: int | slice | Ints | Bools) -> "Floats | Stack":
        starts, ends = self.bounds[:-1][key], self.bounds[1:][key]
        if np.ndim(starts) == 0:
            return self.columns[starts:ends].T
        bounds = bounds_of(ends - starts)
        if len(starts) and (starts[1:] == ends[:-1]).all():
            return Stack(self.columns[starts[0] : ends[-1]], bounds, self.seen[key])
        taken = np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], ends - starts)
        return Stack(self.columns[taken], bounds, self.seen[key])

    def array(self) -> Floats:
        """(matrices, rows, the widest's columns). Zero columns pad, and leave H·Hᵀ as it is."""
        present = np.arange(self.widths.max(initial=0)) < self.widths[:, None]
        if present.all():
            return self.columns.reshape(*present.shape, self.rows).transpose(0, 2, 1)
        padded = np.zeros((*present.shape, self.rows))
        padded[present] = self.columns
        return padded.transpose(0, 2, 1)

    def observations(self) -> Floats:
        """(matrices, rows · columns), as a `HankelExemplar` node reads them; NaN if not seen."""
        values = np.array(self.array(), order="C").reshape(len(self), -1)
        values[~self.seen] = np.nan
        return values


def bounds_of(lengths: Ints | Bools | Sequence[int]) -> Ints:
    """Where each of several runs starts when they lie end to end, then where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.intp)


@kernel
def normalise(columns: Floats, bounds: Ints, noise: Floats) -> None:
    """Scale each matrix in place, or make it zero if no entry exceeds its `noise`."""
    for index in range(len(noise)):
        matrix = columns[bounds[index] : bounds[index + 1]]
        entries = matrix.reshape(-1)
        largest = 0.0
        for place in range(len(entries)):
            size = abs(entries[place])
            largest = size if size > largest else largest
        if largest <= max(noise[index], _TINY):
            entries[:] = 0.0
            continue
        # Dividing by the largest entry first keeps the fourth powers within range.
        _scale(entries, 1 / largest)
        products = matrix @ matrix.T if len(matrix) <= matrix.shape[1] else matrix.T @ matrix
        _scale(entries, np.dot(products.reshape(-1), products.reshape(-1)) ** -0.25)


@inlined
def _scale(entries: Floats, factor: float) -> None:
    for place in range(len(entries)):
        entries[place] *= factor
