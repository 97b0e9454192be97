"""What single missing values change in the densities and statistics of `full`.

There they count as 0. With Λ the inverse covariance and r a frame's residual, the m lost values M
have the covariance (Λ_MM)⁻¹ and the mean -(Λ_MM)⁻¹ (Λ r)_M, given the rest. So a frame costs about
m d + m³ more, and only Λ_MM is factored: for eight frames at once, and once for a group of rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.compute.compiled import inlined, kernel, reduction
from facepgm.compute.exponentials import log_positive
from facepgm.compute.simd import (
    WIDTH,
    aligned,
    below,
    if_above,
    item,
    load,
    maximum,
    scratch,
    splat,
    store,
    total_of,
    vectors,
)
from facepgm.compute.solving import factor, reduce_sides, square, substitute
from facepgm.compute.tiles import padded
from facepgm.distributions.frames import Tiled

# A correction this many times larger than its result has lost too many digits.
_CANCELLED = 1e5
# All the frames with less than this share of a row's mean weight are lost in its sums' rounding.
_NEGLIGIBLE = 1e-19


class Gaps(NamedTuple):
    """The frames that have some values and not others, those with the fewest lost first."""

    frames: Ints
    counts: Ints  # of lost values
    lost: Ints  # (frames, counts[-1] + 1) their dimensions
    values: Floats  # (frames, padded len(u) - 1): u without its leading 1

    @classmethod
    def of(cls, tiled: Tiled, d: int) -> "Gaps | None":
        """From tiles of u, in which the frames that give no evidence are set to 0."""
        counts = _lost_counts(*tiled, d).ravel().astype(np.min_scalar_type(d))
        frames = np.flatnonzero(counts)
        if not len(frames):
            return None
        frames = frames[counts[frames].argsort(kind="stable")]
        lost = np.empty((len(frames), int(counts.max()) + 1), np.intp)
        values = aligned(len(frames), padded(tiled.values.shape[1] - 1))
        _collect(*tiled, d, frames, lost, values)
        return cls(frames, counts[frames].astype(np.intp), lost, values)


@kernel
def _lost_counts(tiles: Floats, gaps: Ints, presence: Floats, d: int) -> Floats:
    counts, lags = vectors(len(tiles)), presence.shape[1] - d
    for tile in range(len(tiles)):
        if gaps[tile] >= 0:
            usable, seen = splat(1.0), splat(0.0)
            for i in range(lags):
                usable *= load(presence, (gaps[tile], i))
            for i in range(d):
                seen += load(presence, (gaps[tile], lags + i))
            usable = if_above(seen, 0.0, usable, 0.0)
            store(counts, (tile,), usable * (d - seen))
            for i in range(tiles.shape[1]):
                store(tiles, (tile, i), usable * load(tiles, (tile, i)))
    return counts


@kernel
def _collect(
    tiles: Floats, gaps: Ints, presence: Floats, d: int, frames: Ints, lost: Ints, values: Floats
) -> None:
    lags = presence.shape[1] - d
    for each in range(len(frames)):
        tile, place, count = frames[each] // WIDTH, frames[each] % WIDTH, 0
        store(values, (each, values.shape[1] - WIDTH), splat(0.0))
        for j in range(tiles.shape[1] - 1):
            values[each, j] = item(tiles, (tile, j + 1, place))
        for i in range(d):  # With no branch, which would be as good as random.
            lost[each, np.uintp(count)] = i
            count += item(presence, (gaps[tile], lags + i, place)) == 0


@inlined
def _choose(gaps: Gaps, wanted: Ints, begin: int, chosen: Ints, lost: Ints) -> tuple[int, int]:
    """Take up to eight `wanted` frames that have lost equally many; the last fills spare places.

    Returns how many were taken, and how many values they lack, whose dimensions go in `lost`.
    """
    m, taken = item(gaps.counts, (wanted[begin],)), 1
    while taken < min(WIDTH, len(wanted) - begin) and gaps.counts[wanted[begin + taken]] == m:
        taken += 1
    for place in range(WIDTH):
        chosen[place] = item(wanted, (begin + min(place, taken - 1),))
    for a in range(m):
        for place in range(WIDTH):
            lost[np.uintp(a), place] = item(gaps.lost, (chosen[place], a))
    return taken, m


@inlined
def _gather(
    values: Floats,
    chosen: Ints,
    lost: Ints,
    pulls: Floats,
    inputs: int,
    matrix: Floats,
    shared: Floats,
) -> None:
    """Put Λ_MM in the upper triangle of `matrix`, and (Λ r)_M without its intercept in `shared`."""
    for a in range(len(lost)):
        for b in range(a, len(lost)):
            for place in range(WIDTH):
                i, j = item(lost, (a, place)), item(lost, (b, place))
                matrix[np.uintp(a), np.uintp(b), place] = item(pulls, (i, inputs + j))
    for p in range(0, WIDTH, 4):
        t0, t1, t2, t3 = chosen[p], chosen[p + 1], chosen[p + 2], chosen[p + 3]
        for a in range(len(lost)):
            i0, i1, i2, i3 = lost[a, p], lost[a, p + 1], lost[a, p + 2], lost[a, p + 3]
            w = x = y = z = splat(0.0)
            for j in range(0, values.shape[1], WIDTH):
                w += load(pulls, (i0, j)) * load(values, (t0, j))
                x += load(pulls, (i1, j)) * load(values, (t1, j))
                y += load(pulls, (i2, j)) * load(values, (t2, j))
                z += load(pulls, (i3, j)) * load(values, (t3, j))
            for step, pull in enumerate((w, x, y, z)):
                shared[a, p + step] = total_of(pull)


@inlined
def _sides(lost: Ints, intercepts: Floats, row: int, shared: Floats, fills: Floats) -> None:
    """Put a row's -(Λ r)_M in `fills`."""
    for a in range(len(lost)):
        for place in range(WIDTH):
            fills[a, place] = item(intercepts, (row, lost[a, place])) - shared[a, place]


@inlined
def _at(gaps: Gaps, each: int, row: int) -> tuple[Any, Any, Any]:
    frame = item(gaps.frames, (each,))
    return np.uintp(frame // WIDTH), np.uintp(row), np.uintp(frame % WIDTH)


@reduction
def _distance(u: Floats, whitening: Floats, offset: Floats) -> float:
    total, inputs = 0.0, whitening.shape[1] - len(offset)
    for i in range(len(offset)):
        z = -offset[i]
        for j in range(inputs + i + 1):
            z += item(whitening, (i, j)) * item(u, (j,))
        total += z * z
    return total


@kernel
def correct_densities(
    gaps: Gaps,
    pulls: Floats,
    intercepts: Floats,
    inputs: int,
    rows: Ints,
    places: Ints,
    tiles: Floats,
    whitening: Floats,
    offsets: Floats,
    constants: Floats,
) -> None:
    """For the `rows` of one group, at their `places` in `tiles`.

    Λ r is `pulls` (d, padded len(u) - 1) times a frame's values, of which `inputs` come before x,
    less the row's `intercepts` (all rows, d). The last three are as for `full.densities`.
    """
    most, u, every = gaps.counts[-1], np.empty(gaps.values.shape[1]), np.arange(len(gaps.frames))
    chosen, dimensions = np.empty(WIDTH, np.intp), np.empty((most, WIDTH), np.intp)
    inverses, shared, fills, diagonal = vectors(most), vectors(most), vectors(most), vectors(most)
    matrix, logs, begin = square(most), vectors(len(rows)), 0
    while begin < len(every):
        taken, m = _choose(gaps, every, begin, chosen, dimensions)
        lost, begin = dimensions[:m], begin + taken
        for k in range(len(rows)):
            for place in range(WIDTH):
                logs[k, place] = tiles[_at(gaps, chosen[place], places[k])]
        _gather(gaps.values, chosen, lost, pulls, inputs, matrix, shared)
        for a in range(m):
            store(diagonal, (a,), load(matrix, (a, a)))
        factor(matrix, inverses, m, m)
        volume, growth = splat(m * math.log(math.tau)), splat(1.0)
        for a in range(m):
            volume += log_positive(load(inverses, (a,)))
            growth = maximum(growth, load(diagonal, (a,)) * load(inverses, (a,)))
        for k in range(len(rows)):
            row = rows[k]
            _sides(lost, intercepts, row, shared, fills)
            gain = reduce_sides(matrix, inverses, m, fills)
            log = store(logs, (k,), load(logs, (k,)) + 0.5 * gain)
            sound = below(gain * growth, _CANCELLED * (1 + constants[row] - log))
            if sound != 2**WIDTH - 1:  # Fill in the frame, and take its distance afresh.
                substitute(matrix, inverses, m, fills)
                for place in range(WIDTH):
                    if sound >> place & 1:
                        continue
                    for j in range(len(u)):
                        u[j] = gaps.values[chosen[place], j]
                    for a in range(m):
                        u[inputs + lost[a, place]] = fills[a, place]
                    logs[k, place] = constants[row] - 0.5 * _distance(u, whitening, offsets[row])
            store(logs, (k,), load(logs, (k,)) + 0.5 * volume)
            for place in range(WIDTH):
                tiles[_at(gaps, chosen[place], places[k])] = logs[k, place]


@kernel
def correct_sums(
    gaps: Gaps,
    pulls: Floats,
    intercepts: Floats,
    inputs: int,
    rows: Ints,
    places: Ints,
    tiles: Floats,
    firsts: Floats,
) -> Floats:
    """Add the weighted lost values to `firsts` (all rows, d). Returns H, shaped as `pulls`, where
    H + Hᵀ is what the group's other sums lack. The rest is as for `correct_densities`.
    """
    most, wanted = gaps.counts[-1], _weighty(gaps, places, tiles)
    chosen, dimensions = np.empty(WIDTH, np.intp), np.empty((most, WIDTH), np.intp)
    inverses, shared, fills, pooled = vectors(most), vectors(most), vectors(most), vectors(most)
    matrix, weights, begin = square(2 * most), vectors(len(rows)), 0
    half: Floats = scratch(pulls.size).reshape(len(pulls), gaps.values.shape[1])
    while begin < len(wanted):
        taken, m = _choose(gaps, wanted, begin, chosen, dimensions)
        lost, begin, total = dimensions[:m], begin + taken, splat(0.0)
        for k in range(len(rows)):
            for place in range(WIDTH):
                weights[k, place] = tiles[_at(gaps, chosen[place], places[k])] * (place < taken)
        _gather(gaps.values, chosen, lost, pulls, inputs, matrix, shared)
        factor(matrix, inverses, m, 2 * m)
        for k in range(len(rows)):
            total += load(weights, (k,))
        for k in range(len(rows)):  # The inverse becomes the weighted sum of x_M x_Mᵀ.
            _sides(lost, intercepts, rows[k], shared, fills)
            reduce_sides(matrix, inverses, m, fills)
            substitute(matrix, inverses, m, fills)
            kept = splat(1.0) if k else 0.0 - total
            for a in range(m):
                share = load(weights, (k,)) * load(fills, (a,))
                store(pooled, (a,), share + load(pooled, (a,)) if k else share)
                for b in range(a, m):
                    at = m + a, m + b
                    store(matrix, at, kept * load(matrix, at) + share * load(fills, (b,)))
                for place in range(WIDTH):
                    more = weights[k, place] * fills[a, place]
                    firsts[np.uintp(rows[k]), np.uintp(lost[a, place])] += more

        for a in range(m):
            store(matrix, (m + a, m + a), 0.5 * load(matrix, (m + a, m + a)))
            for place in range(WIDTH):
                i, share, each = lost[a, place], pooled[a, place], chosen[place]
                for j in range(0, half.shape[1], WIDTH):
                    store(half, (i, j), load(half, (i, j)) + share * load(gaps.values, (each, j)))
            for b in range(a, m):
                for place in range(WIDTH):
                    i, j = item(lost, (a, place)), inputs + item(lost, (b, place))
                    half[np.uintp(i), np.uintp(j)] += item(matrix, (m + a, m + b, place))
    return half


@kernel
def _weighty(gaps: Gaps, places: Ints, tiles: Floats) -> Ints:
    """The frames that count for any of these rows. In many dimensions, most count for one alone."""
    counts = np.zeros(len(gaps.frames), np.bool_)
    for row in places:
        total = splat(0.0)
        for tile in range(len(tiles)):
            total += load(tiles, (tile, row))
        least = _NEGLIGIBLE * total_of(total) / (len(tiles) * WIDTH)
        for each in range(len(counts)):
            counts[each] |= tiles[_at(gaps, each, row)] > least
    wanted, count = np.empty(len(counts), np.intp), 0
    for each in range(len(counts)):
        wanted[np.uintp(count)] = each
        count += counts[each]
    return wanted[:count]
