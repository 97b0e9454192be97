"""python benchmarks/hankel.py: Hankel distances, warping and K-medoids against plain ways.

Every row checks that both ways give the same answer, or says how their answers compare.
"""

import tracemalloc

import kmedoids
import numpy as np
from timing import best_time

from facepgm.hankel import dissimilarities, hankel_matrix, hankel_windows, medoids, warped_costs

rng = np.random.default_rng(0)


def walk(frames, dimension):
    return rng.normal(size=(frames, dimension)).cumsum(axis=0)


def pair_by_pair(first, second):
    """Equation 4 of the paper, as it is written."""
    return np.array([[2 - np.linalg.norm(p @ p.T + q @ q.T) for q in second] for p in first])


def grams_kept(first, second):
    """The same loop, with each H·Hᵀ computed only once."""
    mine, theirs = ([matrix @ matrix.T for matrix in side] for side in (first, second))
    return np.array([[2 - np.linalg.norm(p + q) for q in theirs] for p in mine])


def plain_warp(costs):
    totals = np.full(np.add(costs.shape, 1), np.inf).tolist()
    totals[0][0] = 0.0
    for i, row in enumerate(costs.tolist()):
        for j, cost in enumerate(row):
            totals[i + 1][j + 1] = cost + min(totals[i][j], totals[i][j + 1], totals[i + 1][j])
    return totals[-1][-1]


def distances(name, first, second=None):
    others = list(first if second is None else second)
    ours = best_time(lambda: dissimilarities(first, second))
    # The loop takes the same time for every row, so a tenth of the rows stand for all.
    some = list(first)[::10]
    error = np.abs(dissimilarities(first, second)[::10] - pair_by_pair(some, others)).max()
    assert error < 1e-9
    loop, kept = (
        best_time(lambda way=way: way(some, others), 0.2) * len(first) / len(some) / ours
        for way in (pair_by_pair, grams_kept)
    )
    print(
        f"distances, {name}: {1000 * ours:.1f} ms, {loop:.0f}× the loop "
        f"({kept:.0f}× with H·Hᵀ kept), error {error:.0e}"
    )


def memory(windows, few):
    tracemalloc.start()
    table = dissimilarities(windows, few)
    beyond = (tracemalloc.get_traced_memory()[1] - table.nbytes) / 1e6
    tracemalloc.stop()
    print(f"memory, {len(windows):,} × {len(few)} windows: {beyond:.0f} MB beyond the result")


def warping(steps, lengths):
    costs = rng.random((steps, lengths.sum()))
    tables = np.split(costs, lengths.cumsum()[:-1], axis=1)
    assert np.allclose(warped_costs([costs], lengths), list(map(plain_warp, tables)))
    ours = best_time(lambda: warped_costs([costs], lengths))
    loop = best_time(lambda: list(map(plain_warp, tables)))
    print(
        f"warping, {steps} steps against {len(lengths)} sequences: {1000 * ours:.2f} ms, "
        f"{loop / ours:.0f}× the loop"
    )


def clustering(windows, count):
    def from_all_pairs():
        return kmedoids.fasterpam(dissimilarities(windows), count, random_state=0).medoids

    def loss(chosen):
        return dissimilarities(windows, windows[chosen.astype(int)]).min(axis=1).mean()

    ours, whole = best_time(lambda: medoids(windows, count)), best_time(from_all_pairs)
    excess = loss(medoids(windows, count)) / loss(from_all_pairs()) - 1
    print(
        f"K-medoids, {count} of {len(windows):,} windows: {1000 * ours:.0f} ms, "
        f"{whole / ours:.0f}× FasterPAM on all pairs, with a mean dissimilarity {excess:.0%} higher"
    )


if __name__ == "__main__":
    distances("327 clips", [hankel_matrix(walk(n, 40)) for n in rng.integers(6, 31, 327)])
    distances("50 small clips", [hankel_matrix(walk(n, 5)) for n in rng.integers(6, 31, 50)])
    distances("100 long clips", [hankel_matrix(walk(n, 20)) for n in rng.integers(100, 900, 100)])
    distances("1,000 windows of 5", hankel_windows(walk(1004, 40), 5))
    recording = hankel_windows(walk(48_009, 20), 10, centring="running")
    distances("2,000 × 600 windows of 10", recording[:2000], recording[-600:])
    memory(recording, recording[-600:])
    warping(14, rng.integers(2, 27, 327))
    warping(240, rng.integers(100, 400, 20))
    clustering(recording[::10], 50)
    clustering(recording[::10], 300)
