"""The densities and statistics of diagonal Gaussians on tiles, four rows at a time."""

import math

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compiled import inlined, kernel
from facepgm.simd import WIDTH, Vector, below, if_above, item, load, splat, store, total_of

# Tiles whose values and weights stay in the nearest cache while every row passes over them.
RUN = 24


@kernel
def fill_tiles(values: Floats, centre: Floats, tiles: Floats) -> tuple[Ints, Floats]:
    """Centre (frames, d) into `tiles`, with 0 where missing.

    Returns each tile's place among those with gaps, or -1, and their presence as 0 and 1.
    """
    frames, d = values.shape
    places, count = np.empty(len(tiles), np.intp), 0
    for tile in range(len(tiles)):
        for column in range(WIDTH):
            t = min(tile * WIDTH + column, frames - 1)
            for i in range(d):
                tiles[tile, i, column] = item(values, (t, i))
        complete = 2**WIDTH - 1
        for i in range(d):
            complete &= below(store(tiles, (tile, i), load(tiles, (tile, i)) - centre[i]), np.inf)
        places[tile] = -1 if complete == 2**WIDTH - 1 else count
        count += places[tile] >= 0
    presence = np.empty((count, d, WIDTH))
    for tile in range(len(tiles)):
        for i in range(d if places[tile] >= 0 else 0):
            x = load(tiles, (tile, i))
            store(presence, (places[tile], i), if_above(x, -np.inf, 1.0, 0.0))
            store(tiles, (tile, i), if_above(x, -np.inf, x, 0.0))
    return places, presence


@kernel
def coefficients(means: Floats, variances: Floats, centre: Floats) -> Floats:
    """(rows, d, [scale, shift, constant]): a log-density is constant - (x scale + shift)²."""
    rows, d = means.shape
    result = np.empty((rows, d, 3))
    for row in range(rows):
        for i in range(d):
            scale = result[row, i, 0] = math.sqrt(0.5 / variances[row, i])
            result[row, i, 1] = (centre[i] - means[row, i]) * scale
            result[row, i, 2] = math.log(scale / math.sqrt(math.pi))
    return result


@inlined
def _deviation(x: Vector, terms: Floats, row: int, i: int) -> Vector:
    return x * item(terms, (row, i, 0)) + item(terms, (row, i, 1))


@kernel
def densities(
    values: Floats, gaps: Ints, presence: Floats, terms: Floats, rows: Ints, out: Floats, first: int
) -> None:
    """Write the log-densities of `rows` to `out`, from its row `first` on."""
    d, last = values.shape[1], len(rows) - 1
    constants = np.empty(len(rows))
    for k in range(len(rows)):
        constant = 0.0
        for i in range(d):
            constant += terms[rows[k], i, 2]
        constants[k] = constant
    for tile in range(len(values)):
        if gaps[tile] >= 0:
            for k in range(len(rows)):
                a = splat(0.0)
                for i in range(d):
                    z = _deviation(load(values, (tile, i)), terms, rows[k], i)
                    present = load(presence, (gaps[tile], i))
                    a += if_above(present, 0.0, item(terms, (rows[k], i, 2)) - z * z, 0.0)
                store(out, (tile, first + k), a)
            continue
        for k0 in range(0, len(rows), 4):
            k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
            r0, r1, r2, r3 = (
                item(rows, (k0,)),
                item(rows, (k1,)),
                item(rows, (k2,)),
                item(rows, (k3,)),
            )
            a = b = c = e = splat(0.0)
            for i in range(d):
                x = load(values, (tile, i))
                z0, z1 = _deviation(x, terms, r0, i), _deviation(x, terms, r1, i)
                z2, z3 = _deviation(x, terms, r2, i), _deviation(x, terms, r3, i)
                a, b, c, e = a + z0 * z0, b + z1 * z1, c + z2 * z2, e + z3 * z3
            store(out, (tile, first + k0), item(constants, (k0,)) - a)
            store(out, (tile, first + k1), item(constants, (k1,)) - b)
            store(out, (tile, first + k2), item(constants, (k2,)) - c)
            store(out, (tile, first + k3), item(constants, (k3,)) - e)


@inlined
def _add(sums: Floats, row: int, i: int, d: int, first: Vector, second: Vector) -> None:
    sums[row, i] += total_of(first)
    sums[row, d + i] += total_of(second)


@kernel
def weighted_sums(
    values: Floats,
    gaps: Ints,
    presence: Floats,
    rows: Ints,
    weights: Floats,
    first: int,
    sums: Floats,
) -> None:
    """Add weighted x, x² and presence to `sums` (all rows, 3d)."""
    d, last = values.shape[1], len(rows) - 1
    for begin in range(0, len(values), RUN):
        end = min(begin + RUN, len(values))
        for k0 in range(0, len(rows), 4):
            k1, k2, k3 = min(k0 + 1, last), min(k0 + 2, last), min(k0 + 3, last)
            for i in range(d):
                a = b = c = e = aa = bb = cc = ee = splat(0.0)
                for tile in range(begin, end):
                    x = load(values, (tile, i))
                    w0, w1 = load(weights, (tile, first + k0)), load(weights, (tile, first + k1))
                    w2, w3 = load(weights, (tile, first + k2)), load(weights, (tile, first + k3))
                    a, b, c, e = a + w0 * x, b + w1 * x, c + w2 * x, e + w3 * x
                    x *= x
                    aa, bb, cc, ee = aa + w0 * x, bb + w1 * x, cc + w2 * x, ee + w3 * x
                _add(sums, rows[k0], i, d, a, aa)
                if k1 > k0:
                    _add(sums, rows[k1], i, d, b, bb)
                if k2 > k1:
                    _add(sums, rows[k2], i, d, c, cc)
                if k3 > k2:
                    _add(sums, rows[k3], i, d, e, ee)
        for k in range(len(rows)):
            complete = splat(0.0)
            for tile in range(begin, end):
                weight, gap = load(weights, (tile, first + k)), item(gaps, (tile,))
                if gap < 0:
                    complete += weight
                    continue
                for i in range(d):
                    sums[rows[k], 2 * d + i] += total_of(weight * load(presence, (gap, i)))
            for i in range(d):
                sums[rows[k], 2 * d + i] += total_of(complete)
