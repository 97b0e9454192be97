"""Groups frames, for starting values."""

from collections.abc import Mapping

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.distributions.moments import Moments

MOST_CANDIDATES = 2000


def standardised(values: Floats, moments: Moments) -> Floats:
    """Free of units, with missing values at the mean."""
    return np.nan_to_num((values - moments.mean) / np.sqrt(moments.variance))


def spread_out(
    points: Floats, count: int, rng: np.random.Generator, anchors: Mapping[int, Floats] = {}
) -> Floats:
    """(count, d) seeds by greedy k-means++, jittered so that no two are equal.

    `anchors` fixes the seeds at some places.
    """
    if len(points) > MOST_CANDIDATES:
        points = points[rng.choice(len(points), MOST_CANDIDATES, replace=False)]
    seeds, nearest = [], np.full(len(points), 1e30)
    for anchor in anchors.values():
        nearest = np.minimum(nearest, ((points - anchor) ** 2).sum(axis=1))
    for place in range(count):
        if place in anchors:
            seeds.append(anchors[place])
            continue
        odds = nearest + 1e-12
        tried = points[rng.choice(len(points), 4, p=odds / odds.sum())]
        distances = np.minimum(nearest, ((points - tried[:, None]) ** 2).sum(axis=2))
        best = distances.sum(axis=1).argmin()
        seeds.append(tried[best])
        nearest = distances[best]
    return rng.normal(np.array(seeds), 0.01)


def k_means(points: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each point's cluster."""
    from scipy.cluster.vq import vq

    centres = spread_out(points, count, rng)
    for _ in range(10):
        clusters: Ints = vq(points, centres, check_finite=False)[0].astype(np.intp)
        members = clusters == np.arange(count)[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes, members @ points / np.maximum(sizes, 1), centres)
    return clusters
