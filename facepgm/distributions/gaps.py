"""What single missing values change in the densities and statistics of `full`.

There they count as 0. With Λ the inverse covariance and r a frame's residual, the m lost values M
have the covariance (Λ_MM)⁻¹ and the mean -(Λ_MM)⁻¹ (Λ r)_M, given the rest. So a frame costs about
m d + m³ more, and only Λ_MM is factored.
"""

import math
from typing import NamedTuple

import numpy as np

from facepgm.arrays import Bools, Floats, Ints
from facepgm.compute.compiled import inlined, kernel, reduction
from facepgm.compute.exponentials import log_positive
from facepgm.compute.simd import WIDTH, Vector, item, load, scratch, splat, store, total_of
from facepgm.compute.tiles import padded

# A correction this many times larger than its result has lost too many digits.
_CANCELLED = 1e5


class Gaps(NamedTuple):
    """The frames that have some values and not others, those with the most lost first."""

    frames: Ints
    counts: Ints  # of lost values, padded with 0 to whole vectors
    lost: Ints  # (frames, counts[0]) their dimensions
    values: Floats  # (frames, padded len(u))

    @classmethod
    def of(cls, tiles: Floats, frames: Ints, missing: Bools) -> "Gaps":
        """From tiles of u, some of their frames, and what those lack (frames, d)."""
        counts = missing.sum(axis=1)
        order = np.argsort(-counts, kind="stable")
        frames, counts, size = frames[order], counts[order], tiles.shape[1]
        lost = np.zeros((len(frames), counts.max()), np.intp)
        lost[np.arange(counts.max()) < counts[:, None]] = np.nonzero(missing[order])[1]
        values = np.zeros((len(frames), padded(size)))
        values[:, :size] = tiles[frames // WIDTH, :, frames % WIDTH]
        return cls(frames, np.append(counts, np.zeros(-len(counts) % WIDTH, np.intp)), lost, values)


@inlined
def _factor(
    counts: Ints, lost: Ints, begin: int, pulls: Floats, row: int, inputs: int, factors: Floats
) -> Vector:
    """Λ_MM = L D Lᵀ for eight frames; returns -½ log |Λ_MM|.

    `factors` gets L below its diagonal, 1 / D on it and D Lᵀ above.
    """
    m, volume = counts[begin], splat(0.0)
    for a in range(m):
        for b in range(a + 1):
            store(factors, (a, b), splat(1.0 * (a == b)))
    for place in range(WIDTH):
        frame = begin + place
        for a in range(counts[frame]):
            i = item(lost, (frame, a))
            for b in range(a + 1):
                entry = item(pulls, (row, i, inputs + item(lost, (frame, b))))
                factors[np.uintp(a), np.uintp(b), np.uintp(place)] = entry
    for a in range(m):
        pivot = load(factors, (a, a))
        volume += log_positive(pivot)
        inverse = store(factors, (a, a), 1.0 / pivot)
        for b in range(a + 1, m):
            store(factors, (a, b), load(factors, (b, a)))
            share = store(factors, (b, a), load(factors, (b, a)) * inverse)
            for c in range(a + 1, b + 1):
                store(factors, (b, c), load(factors, (b, c)) - share * load(factors, (a, c)))
    return -0.5 * volume


@inlined
def _solve(factors: Floats, fills: Floats, first: int, m: int) -> Vector:
    """(Λ_MM)⁻¹ times `fills`, in place, from entry `first` on; returns its product with them."""
    product = splat(0.0)
    for a in range(first, m):
        x = load(fills, (a,))
        scaled = store(fills, (a,), x * load(factors, (a, a)))
        product += x * scaled
        for b in range(a + 1, m):
            store(fills, (b,), load(fills, (b,)) - load(factors, (a, b)) * scaled)
    for a in range(m - 1, first, -1):
        x = load(fills, (a,))
        for b in range(first, a):
            store(fills, (b,), load(fills, (b,)) - load(factors, (a, b)) * x)
    return product


@reduction
def _distance(u: Floats, whitening: Floats, offset: Floats) -> float:
    total, inputs = 0.0, whitening.shape[1] - len(offset)
    for i in range(len(offset)):
        z = -offset[i]
        for j in range(inputs + i + 1):
            z += item(whitening, (i, j)) * item(u, (j + 1,))
        total += z * z
    return total


@kernel
def correct(
    frames: Ints,
    counts: Ints,
    lost: Ints,
    values: Floats,
    pulls: Floats,
    maps: Floats,
    offsets: Floats,
    constants: Floats,
    group: int,
    rows: Ints,
    places: Ints,
    tiles: Floats,
    halves: Floats,
) -> None:
    """For the `rows` of one group, at their `places` in `tiles`: correct the log-densities or, if
    `halves` has rows, add H, where H + Hᵀ is what the sums of u uᵀ lack.

    pulls: (all rows, d, padded len(u)) take u to Λ r
    """
    most, room, learning = lost.shape[1], values.shape[1], len(halves) > 0
    inputs = 1 + maps.shape[2] - maps.shape[1]
    factors = scratch(most * most * WIDTH).reshape(most, most, WIDTH)
    spread = scratch(most * most * WIDTH).reshape(most, most, WIDTH)
    fills, gains, u = scratch(most * WIDTH).reshape(most, WIDTH), scratch(WIDTH), scratch(room)
    volumes = scratch(WIDTH)
    for begin in range(0, len(frames), WIDTH):
        m, width = counts[begin], min(WIDTH, len(frames) - begin)
        store(volumes, (0,), _factor(counts, lost, begin, pulls, rows[0], inputs, factors))
        for a in range(m if learning else 0):
            for b in range(a, m):
                store(fills, (b,), splat(1.0 * (a == b)))
            _solve(factors, fills, a, m)
            for b in range(a, m):
                store(spread, (b, a), load(fills, (b,)))

        for k in range(len(rows)):
            row = rows[k]
            for a in range(m):
                store(fills, (a,), splat(0.0))
            for place in range(width):
                frame = begin + place
                for a in range(counts[frame]):
                    i, pull = item(lost, (frame, a)), splat(0.0)
                    for j in range(0, room, WIDTH):
                        pull += load(pulls, (row, i, j)) * load(values, (frame, j))
                    fills[np.uintp(a), np.uintp(place)] = -total_of(pull)
            store(gains, (0,), 0.5 * _solve(factors, fills, 0, m))

            for place in range(width):
                frame = begin + place
                count, at = (
                    counts[frame],
                    (frames[frame] // WIDTH, places[k], frames[frame] % WIDTH),
                )
                if learning:
                    weight = item(tiles, at)
                    for a in range(count if weight else 0):
                        i, fill = item(lost, (frame, a)), item(fills, (a, place))
                        for j in range(0, room, WIDTH):
                            more = weight * fill * load(values, (frame, j))
                            store(halves, (row, i, j), load(halves, (row, i, j)) + more)
                        for b in range(a + 1):
                            both = fill * item(fills, (b, place)) + item(spread, (a, b, place))
                            j = inputs + item(lost, (frame, b))
                            both *= weight if b < a else 0.5 * weight
                            halves[np.uintp(row), np.uintp(i), np.uintp(j)] += both
                    continue
                log, size = item(tiles, at) + gains[place], 0.0
                for a in range(count):
                    i = item(lost, (frame, a))
                    size += item(pulls, (row, i, inputs + i)) * item(fills, (a, place)) ** 2
                if not size < _CANCELLED * (1 + constants[row] - log):
                    for j in range(0, room, WIDTH):
                        store(u, (j,), load(values, (frame, j)))
                    for a in range(count):
                        u[inputs + lost[frame, a]] = fills[a, place]
                    log = constants[row] - 0.5 * _distance(u, maps[group], offsets[row])
                tiles[at] = log + volumes[place] + 0.5 * math.log(math.tau) * count
