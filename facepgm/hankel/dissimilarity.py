"""Comparing Hankel matrices: all pairs at once, after time warping, and by their medoids.

With G = H·Hᵀ and ‖G‖ = 1, the dissimilarity 2 − ‖Gp + Gq‖ is 2 − √(2 + 2⟨Gp, Gq⟩), and
⟨Gp, Gq⟩ = ‖Hpᵀ·Hq‖². Either form of the inner product is one matrix product for a block of pairs.
"""

import math
from collections.abc import Iterable

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import kernel
from facepgm.errors import DataError, check_count
from facepgm.hankel.stacks import Matrices, Stack

# Dissimilarities closer than this differ by rounding error alone.
ROUNDING = 1e-12
# No working array holds many more numbers than this: 16 MB.
BLOCK = 1 << 21
# A block of products of columns has this side, and stays in the cache until it has been summed.
_SIDE = 256
# Moving a number through memory takes about as long as this many multiplications in a product.
_MEMORY_COST = 30
# The table of all pairs in a sample for this many takes 140 MB.
MOST_MEDOIDS = 1000


def dissimilarities(first: Matrices, second: "Matrices | None" = None) -> Floats:
    """(len(first), len(second)) values from 0 to 2 − √2.

    first:  a `Stack`, (count, rows, columns), or a list of (rows, any columns)
    second: likewise, with the same rows; by default `first`
    """
    result = similarities(first, second)
    result *= 2
    result += 2
    np.sqrt(result, out=result)
    return np.subtract(2, result, out=result)


def similarities(first: Matrices, second: "Matrices | None" = None) -> Floats:
    """(len(first), len(second)) values of the Hankel kernel ⟨Gp, Gq⟩, from 0 to 1.

    Stillness is a dynamics of its own: it scores 1 with itself and 0 with any motion.

    first:  a `Stack`, (count, rows, columns), or a list of (rows, any columns)
    second: likewise, with the same rows; by default `first`
    """
    left = Stack.of(first)
    right = left if second is None else Stack.of(second)
    rows = left.rows
    if rows != right.rows:
        raise DataError(
            f"Hankel matrices of {rows} and of {right.rows} rows cannot be compared: "
            "their frames or their orders differ"
        )
    result = np.zeros((len(left), len(right)))
    columns, others = len(left.columns), len(right.columns)
    by_columns = columns * others * (rows + _MEMORY_COST)
    by_grams = rows**2 * (result.size / 2 + columns + others + sum(result.shape) * _MEMORY_COST)
    fill = _fill_by_columns if by_columns < by_grams or rows**2 > BLOCK else _fill_by_grams
    fill(result, left, right)
    result[np.ix_(_still(left.columns, left.bounds), _still(right.columns, right.bounds))] = 1.0
    return np.clip(result, 0.0, 1.0, out=result)


def blocks(count: int, numbers_each: int) -> list[slice]:
    """Runs of `count` items, each run holding about BLOCK numbers."""
    size = max(BLOCK // max(numbers_each, 1), 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def _fill_by_columns(result: Floats, left: Stack, right: Stack) -> None:
    """Sum the squared products of columns: best for narrow matrices, or few on one side."""
    owners, other_owners = left.owners, right.owners
    for across in blocks(len(other_owners), BLOCK // _SIDE):
        theirs = right.columns[across]
        tall = _SIDE if left is right else _SIDE**2 // len(theirs)
        # Within one stack, the blocks below the diagonal mirror those above it.
        for start in range(0, across.stop if left is right else len(owners), tall):
            down, mirrored = slice(start, start + tall), left is right and start < across.start
            products = left.columns[down] @ theirs.T
            _add_squares(result, products, owners[down], other_owners[across], mirrored)


def _fill_by_grams(result: Floats, left: Stack, right: Stack) -> None:
    """Multiply the upper triangles of the G: best for wide matrices, or many on both sides."""
    numbers_each = max(left.rows**2 // 2, math.isqrt(BLOCK))
    for across in blocks(len(right), numbers_each):
        theirs = _triangles(right.columns, right.bounds[across.start : across.stop + 1])
        for down in blocks(len(left), numbers_each):
            if left is right and down.start < across.start:
                result[down, across] = result[across, down].T
            elif left is right and down == across:
                result[down, across] = theirs @ theirs.T
            else:
                own = _triangles(left.columns, left.bounds[down.start : down.stop + 1])
                result[down, across] = own @ theirs.T


@kernel
def _add_squares(
    result: Floats, products: Floats, owners: Ints, other_owners: Ints, mirrored: bool
) -> None:
    sums = np.zeros(len(other_owners))
    for row, owner in enumerate(owners):
        for column in range(len(sums)):
            sums[column] += products[row, column] ** 2
        if row + 1 == len(owners) or owners[row + 1] != owner:
            for column, other in enumerate(other_owners):
                result[owner, other] += sums[column]
                if mirrored:
                    result[other, owner] += sums[column]
            sums[:] = 0.0


@kernel
def _triangles(columns: Floats, bounds: Ints) -> Floats:
    """Each G as a vector with the same inner products: entries off the diagonal count twice."""
    rows = columns.shape[1]
    triangles = np.empty((len(bounds) - 1, rows * (rows + 1) // 2))
    gram = np.empty((rows, rows))
    for index in range(len(triangles)):
        matrix = columns[bounds[index] : bounds[index + 1]]
        np.dot(matrix.T, matrix, gram)
        for row in range(rows):
            part = triangles[index, row * (row + 1) // 2 :]
            for column in range(row):
                part[column] = math.sqrt(2) * gram[row, column]
            part[row] = gram[row, row]
    return triangles


@kernel
def _still(columns: Floats, bounds: Ints) -> Bools:
    still = np.ones(len(bounds) - 1, np.bool_)
    for index in range(len(still)):
        for entry in columns[bounds[index] : bounds[index + 1]].flat:
            if entry != 0:
                still[index] = False
                break
    return still


def warped_costs(cost_blocks: Iterable[Floats], lengths: Ints) -> Floats:
    """(references,) the least summed cost of aligning a query with each reference.

    A path joins both starts to both ends, moving one step in either sequence or in both.

    cost_blocks: each (some query steps, all reference steps), in the query's order, so that the
                 whole table need never be held
    lengths:     (references,) their steps; they lie end to end
    """
    if not len(lengths) or np.min(lengths) < 1:
        raise DataError("warping needs references of at least one step each")
    if np.sum(lengths, dtype=float) > 2**31:
        raise DataError(f"warping takes references of at most {2**31:,} steps in all")
    ends = np.cumsum(lengths, dtype=np.intp)
    totals = np.full(ends[-1], np.inf)
    corner = 0.0
    for costs in cost_blocks:
        if np.shape(costs)[1:] != totals.shape:
            raise DataError(f"costs have shape {np.shape(costs)}, not (steps, {len(totals)})")
        _advance(totals, np.ascontiguousarray(costs, float), ends, corner)
        corner = np.inf
    return totals[ends - 1]


@kernel
def _advance(totals: Floats, costs: Floats, ends: Ints, corner: float) -> None:
    """Move `totals`, the last row of the table of best sums, down through these rows of costs."""
    for row in costs:
        start = 0
        for end in ends:
            diagonal, left = corner, np.inf
            for step in range(start, end):
                above = totals[step]
                left = row[step] + min(diagonal, above, left)
                totals[step], diagonal = left, above
            start = end
        corner = np.inf


def medoids(matrices: Matrices, count: int, seed: int = 0) -> Ints:
    """The sorted indices of `count` matrices that stand for those seen; of all, if there are fewer.

    They are found by FasterPAM within a seeded sample of at most 200 + 4 · `count` matrices, so
    that the table of all pairs stays small however many matrices there are.

    matrices: a `Stack`, (count, rows, columns), or a list of (rows, any columns)
    count:    how many, up to 1,000
    seed:     draws the sample
    """
    import kmedoids

    size, stack = sample_size(count), Stack.of(matrices)
    seen = np.flatnonzero(stack.seen)
    if len(seen) <= count:
        return seen
    sample = np.random.default_rng(seed).permutation(seen)[:size]
    # The sample is in random order, so its first members are a random start.
    found = kmedoids.fasterpam(dissimilarities(stack[sample]), np.arange(count), n_cpu=1)
    return np.sort(sample[found.medoids.astype(np.intp)])


def sample_size(count: int) -> int:
    """Among how many matrices `count` medoids are sought."""
    check_count("the number of medoids", count, most=MOST_MEDOIDS)
    return 200 + 4 * count
