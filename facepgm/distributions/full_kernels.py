"""The densities and statistics of full and autoregressive Gaussians on tiles.

A frame is u = [1, lags, x], or all zeros if it gives no evidence. The rows asked for come sorted
by group: `members` holds, for each, its [group, row, place in the tiles].
"""

import math

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compiled import inlined, kernel
from facepgm.distributions.diagonal_kernels import RUN
from facepgm.exponentials import log_positive
from facepgm.simd import WIDTH, if_above, item, load, scratch, splat, store, total_of


@kernel
def _vectors(count: int) -> Floats:
    return scratch(count * WIDTH).reshape(count, WIDTH)


@inlined
def _opens_group(members: Ints, k: int) -> bool:
    return bool(k == 0 or members[k, 0] != members[k - 1, 0])


@kernel
def densities(
    frames: Floats, maps: Floats, offsets: Floats, constants: Floats, members: Ints, out: Floats
) -> None:
    """`maps` (groups, d, len(u) - 1) whiten a frame, and `offsets` (rows, d) are whitened means."""
    d, inputs = offsets.shape[1], frames.shape[1] - offsets.shape[1]
    white = _vectors(d)
    for tile in range(len(frames)):
        for k in range(len(members)):
            group, row, place = members[k, 0], members[k, 1], members[k, 2]
            for i0 in range(0, d if _opens_group(members, k) else 0, 4):
                i1, i2, i3 = min(i0 + 1, d - 1), min(i0 + 2, d - 1), min(i0 + 3, d - 1)
                a = b = c = e = splat(0.0)
                for j in range(inputs + i3):  # The rest of a triangular map is 0.
                    x = load(frames, (tile, j + 1))
                    a, b = a + x * item(maps, (group, i0, j)), b + x * item(maps, (group, i1, j))
                    c, e = c + x * item(maps, (group, i2, j)), e + x * item(maps, (group, i3, j))
                store(white, (i0,), a)
                store(white, (i1,), b)
                store(white, (i2,), c)
                store(white, (i3,), e)
            distance = splat(0.0)
            for i in range(d):
                z = load(white, (i,)) - item(offsets, (row, i))
                distance += z * z
            log = item(constants, (row,)) - 0.5 * distance
            store(out, (tile, place), if_above(load(frames, (tile,)), 0.0, log, 0.0))


@inlined
def _add_products(
    sums: Floats, row: int, column: int, weights: Floats, frames: Floats, begin: int, end: int
) -> None:
    """Add one column of the lower triangle; `weights` are those of the tiles from `begin` on."""
    last = frames.shape[1] - 1
    for i0 in range(column, last + 1, 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        a = b = c = e = splat(0.0)
        for tile in range(begin, end):
            w = load(weights, (tile - begin,)) * load(frames, (tile, column))
            a, b = a + w * load(frames, (tile, i0)), b + w * load(frames, (tile, i1))
            c, e = c + w * load(frames, (tile, i2)), e + w * load(frames, (tile, i3))
        sums[row, i0, column] += total_of(a)
        sums[row, i1, column] += total_of(b) * (i1 - i0)
        sums[row, i2, column] += total_of(c) * (i2 - i1)
        sums[row, i3, column] += total_of(e) * (i3 - i2)


@kernel
def weighted_sums(frames: Floats, members: Ints, weights: Floats, sums: Floats) -> None:
    """Add the lower triangle of the weighted u uᵀ. Past the first column, a group's last member
    holds the sum for all of it.
    """
    size = frames.shape[1]
    own, pooled = _vectors(RUN), _vectors(RUN)
    for begin in range(0, len(frames), RUN):
        end = min(begin + RUN, len(frames))
        for k in range(len(members)):
            row, place, opens = members[k, 1], members[k, 2], _opens_group(members, k)
            for tile in range(begin, end):
                weight = store(own, (tile - begin,), load(weights, (tile, place)))
                store(
                    pooled,
                    (tile - begin,),
                    weight if opens else weight + load(pooled, (tile - begin,)),
                )
            closes = k + 1 == len(members) or _opens_group(members, k + 1)
            for column in range(size if closes else 1):
                _add_products(sums, row, column, pooled if column else own, frames, begin, end)


@kernel
def with_gaps(
    places: Ints,
    frames: Floats,
    presence: Floats,
    covariances: Floats,
    regression: Floats,
    members: Ints,
    tiles: Floats,
    sums: Floats,
) -> None:
    """For the tiles at `places`, in which single values are missing: write log-densities or, if
    `sums` has rows, add expected statistics.

    It conditions on one present value after another, which leaves the mean and the covariance of
    the missing ones given them all.
    """
    (_, d, inputs), learning = regression.shape, len(sums) > 0
    spread, gains = _vectors(d * d).reshape(d, d, WIDTH), _vectors(d * d).reshape(d, d, WIDTH)
    column, precisions = _vectors(d), _vectors(d)
    u, volume = _vectors(inputs + d), splat(0.0)
    for tile in range(len(places)):
        for i in range(inputs):
            store(u, (i,), load(frames, (tile, i)))
        for member in range(len(members)):
            group, row, place = members[member, 0], members[member, 1], members[member, 2]
            if _opens_group(members, member):
                volume = splat(0.0)
                for i in range(d):
                    for j in range(i + 1):
                        store(spread, (i, j), splat(item(covariances, (group, i, j))))
                for k in range(d):
                    present, variance = load(presence, (tile, k)), load(spread, (k, k))
                    precision = store(precisions, (k,), present / variance)
                    volume += present * log_positive(math.tau * variance)
                    first = 0 if learning else k + 1
                    for i in range(first, d):
                        store(column, (i,), load(spread, (max(i, k), min(i, k))))
                    for i in range(first, d):
                        gain = store(gains, (k, i), load(column, (i,)) * precision)
                        for j in range(first, i + 1):
                            store(spread, (i, j), load(spread, (i, j)) - gain * load(column, (j,)))

            for i in range(d):
                mean = splat(0.0)
                for j in range(inputs):
                    mean += load(u, (j,)) * item(regression, (row, i, j))
                store(u, (inputs + i,), mean)
            distance = splat(0.0)
            for k in range(d):
                error = load(frames, (tile, inputs + k)) - load(u, (inputs + k,))
                distance += error * load(precisions, (k,)) * error
                for i in range(0 if learning else k + 1, d):
                    store(u, (inputs + i,), load(u, (inputs + i,)) + load(gains, (k, i)) * error)
            if not learning:
                store(tiles, (places[tile], place), -0.5 * (distance + volume))
                continue

            weight = load(tiles, (places[tile], place)) * load(frames, (tile,))
            for i in range(inputs + d):
                for j in range(i + 1):
                    product = load(u, (i,)) * load(u, (j,))
                    if j >= inputs:
                        product += load(spread, (i - inputs, j - inputs))
                    sums[np.uintp(row), np.uintp(i), np.uintp(j)] += total_of(weight * product)
