"""K-medoids of Hankel matrices."""

import numpy as np

from facepgm.arrays import Ints
from facepgm.hankel.dissimilarity import dissimilarities
from facepgm.hankel.matrices import check_count
from facepgm.hankel.stacks import Matrices, Stack

# The table of all pairs in a sample for this many takes 140 MB.
MOST_MEDOIDS = 1000


def medoids(matrices: Matrices, count: int, seed: int = 0) -> Ints:
    """The sorted indices of `count` matrices that stand for those seen; of all, if there are fewer.

    They are found by FasterPAM within a seeded sample of at most 200 + 4 · `count` matrices, so
    that the table of all pairs stays small however many matrices there are.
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
