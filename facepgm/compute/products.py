"""The two matrix products of an EM step, on tiles of terms (tiles, terms, WIDTH).

Row `first + k` of the engine's tiles stands for row `rows[k]` of the small matrix.
"""

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.simd import Vector, item, load, splat, store, total_of

# Tiles whose values and weights stay in the nearest cache while every row passes over them.
RUN = 24


@kernel
def combine(terms: Floats, coefficients: Floats, rows: Ints, out: Floats, first: int) -> None:
    """Write each row's sum of coefficients times terms."""
    last = len(rows) - 1
    for tile in range(len(terms)):
        for k0 in range(0, len(rows), 4):
            k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
            r0, r1 = item(rows, (k0,)), item(rows, (k1,))
            r2, r3 = item(rows, (k2,)), item(rows, (k3,))
            a = b = c = e = splat(0.0)
            for j in range(terms.shape[1]):
                x = load(terms, (tile, j))
                a, b = a + x * item(coefficients, (r0, j)), b + x * item(coefficients, (r1, j))
                c, e = c + x * item(coefficients, (r2, j)), e + x * item(coefficients, (r3, j))
            store(out, (tile, first + k0), a)
            store(out, (tile, first + k1), b)
            store(out, (tile, first + k2), c)
            store(out, (tile, first + k3), e)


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
