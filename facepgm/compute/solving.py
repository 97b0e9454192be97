"""Eight symmetric systems of equations at once, as (rows, columns, WIDTH) upper triangles."""

from facepgm.arrays import Floats
from facepgm.compute.compiled import inlined, kernel
from facepgm.compute.simd import WIDTH, Vector, load, splat, store, vectors


@kernel
def square(size: int) -> Floats:
    """Room for a matrix and a spare row. An odd stride spreads the rows over the cache."""
    side = size + 1 | 1
    return vectors(side * side).reshape(side, side, WIDTH)


@inlined
def _share(matrix: Floats, inverses: Floats, k: int, i: int) -> Vector:
    return load(matrix, (k, i)) * load(inverses, (k,))


@inlined
def _shares(matrix: Floats, inverses: Floats, k: int, i: int) -> tuple[Vector, ...]:
    a, b = _share(matrix, inverses, k - 3, i), _share(matrix, inverses, k - 2, i)
    return a, b, _share(matrix, inverses, k - 1, i), _share(matrix, inverses, k, i)


@inlined
def factor(matrix: Floats, inverses: Floats, m: int, size: int) -> None:
    """Gaussian elimination of m unknowns in place, with the `inverses` (m, WIDTH) of the pivots.

    size: m; or 2m, to have the negated inverse left from row and column m on
    """
    for j in range(size - m):  # That is what elimination leaves of [A I; I 0].
        for i in range(max(j - 3, 0), m + j + 1):
            store(matrix, (i, m + j), splat(0.0))
        store(matrix, (j, m + j), splat(1.0))
    for k in range(m):
        store(inverses, (k,), 1.0 / load(matrix, (k, k)))
        # Later rows wait for four pivots, and are then read and written once for all of them.
        end, fourth = min(m + k + 1, size), k | 3
        for i in range(k + 1, fourth + 1 if fourth < m else end):
            a = _share(matrix, inverses, k, i)
            for j in range(i, end):
                store(matrix, (i, j), load(matrix, (i, j)) - a * load(matrix, (k, j)))
        for i in range(k + 1, end if k == fourth else 0, 2):
            ones, others = _shares(matrix, inverses, k, i), _shares(matrix, inverses, k, i + 1)
            for j in range(i, end):
                a, b = load(matrix, (i, j)), load(matrix, (i + 1, j))
                for step in range(4):
                    above = load(matrix, (k - 3 + step, j))
                    a, b = a - ones[step] * above, b - others[step] * above
                store(matrix, (i, j), a)
                store(matrix, (i + 1, j), b)


@inlined
def reduce_sides(matrix: Floats, inverses: Floats, m: int, sides: Floats) -> Vector:
    """Once factored, eliminate in `sides` (m, WIDTH) too; returns sides · solution."""
    product = splat(0.0)
    for i in range(m):
        x = load(sides, (i,)) * load(inverses, (i,))
        product += x * load(sides, (i,))
        for j in range(i + 1, m):
            store(sides, (j,), load(sides, (j,)) - x * load(matrix, (i, j)))
    return product


@inlined
def substitute(matrix: Floats, inverses: Floats, m: int, sides: Floats) -> None:
    """Turn reduced `sides` into the solution."""
    for j in range(m - 1, -1, -1):
        x = store(sides, (j,), load(sides, (j,)) * load(inverses, (j,)))
        for i in range(j):
            store(sides, (i,), load(sides, (i,)) - x * load(matrix, (i, j)))
