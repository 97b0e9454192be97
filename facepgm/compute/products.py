"""The two matrix products of an EM step, on tiles of terms (tiles, terms, WIDTH).

Row `first + k` of the engine's tiles stands for row `rows[k]` of the small matrix.
"""

from typing import TypeAlias

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.simd import WIDTH, Vector, item, load, splat, store, total_of, vectors

# Tiles whose values and weights stay in the nearest cache while every row passes over them.
RUN = 24


# A row of four tiles, or four sums. Kernels keep eight sums going, so that none is waited for.
Four: TypeAlias = tuple[Vector, Vector, Vector, Vector]


@kernel
def run_of(rows: int) -> Floats:
    """Aligned zeros (RUN, rows, WIDTH), for kernels."""
    return vectors(RUN * rows).reshape(RUN, rows, WIDTH)


@inlined
def four_from(first: int, end: int) -> tuple[int, int, int, int]:
    """The last index before `end` repeats."""
    return first, min(first + 1, end - 1), min(first + 2, end - 1), min(first + 3, end - 1)


@inlined
def load_four(tiles: Floats, some: tuple[int, ...], row: int) -> Four:
    a, b = load(tiles, (some[0], row)), load(tiles, (some[1], row))
    return a, b, load(tiles, (some[2], row)), load(tiles, (some[3], row))


@inlined
def store_four(tiles: Floats, some: tuple[int, ...], row: int, values: Four) -> None:
    for step in range(4):
        store(tiles, (some[step], row), values[step])


@inlined
def splat_four(value: float) -> Four:
    return splat(value), splat(value), splat(value), splat(value)


@inlined
def plus_times(sums: Four, x: Four, factor: Vector) -> Four:
    a, b = sums[0] + x[0] * factor, sums[1] + x[1] * factor
    return a, b, sums[2] + x[2] * factor, sums[3] + x[3] * factor


@inlined
def less_squares(sums: Four, x: Four) -> Four:
    a, b = sums[0] - x[0] * x[0], sums[1] - x[1] * x[1]
    return a, b, sums[2] - x[2] * x[2], sums[3] - x[3] * x[3]


@kernel
def combine(terms: Floats, coefficients: Floats, rows: Ints, out: Floats, first: int) -> None:
    """Write each row's sum of coefficients times terms."""
    for tile in range(0, len(terms), 4):
        some = four_from(tile, len(terms))
        for k0 in range(0, len(rows), 2):
            k1 = min(k0 + 1, len(rows) - 1)
            r0, r1, a, b = item(rows, (k0,)), item(rows, (k1,)), splat_four(0.0), splat_four(0.0)
            for j in range(terms.shape[1]):
                x = load_four(terms, some, j)
                a = plus_times(a, x, item(coefficients, (r0, j)))
                b = plus_times(b, x, item(coefficients, (r1, j)))
            store_four(out, some, first + k0, a)
            store_four(out, some, first + k1, b)


@inlined
def _add(sums: Floats, row: int, j: int, parts: tuple[Vector, Vector, Vector]) -> None:
    for step in range(3):
        if j + step < sums.shape[1]:
            sums[row, j + step] += total_of(parts[step])


@kernel
def accumulate(terms: Floats, rows: Ints, weights: Floats, first: int, sums: Floats) -> None:
    """Add each row's weighted terms to `sums`: the first terms, as many as it has columns."""
    last, count = len(rows) - 1, sums.shape[1]
    for begin in range(0, len(terms), RUN):
        for k0 in range(0, len(rows), 2):
            k1 = min(k0 + 1, last)
            for j0 in range(0, count, 3):
                j1, j2 = min(j0 + 1, count - 1), min(j0 + 2, count - 1)
                a = b = c = aa = bb = cc = splat(0.0)
                for tile in range(begin, min(begin + RUN, len(terms))):
                    x, y = load(terms, (tile, j0)), load(terms, (tile, j1))
                    z = load(terms, (tile, j2))
                    v, w = load(weights, (tile, first + k0)), load(weights, (tile, first + k1))
                    a, b, c = a + v * x, b + v * y, c + v * z
                    aa, bb, cc = aa + w * x, bb + w * y, cc + w * z
                _add(sums, rows[k0], j0, (a, b, c))
                if k1 > k0:
                    _add(sums, rows[k1], j0, (aa, bb, cc))
