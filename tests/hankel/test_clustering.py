from itertools import combinations

import numpy as np
import pytest

from facepgm.hankel import dissimilarities, dissimilarity, hankel_matrix, hankel_windows, medoids
from tests.hankel.oracles import plain_table, walk, waves


def test_medoids_of_clear_groups_are_the_best_of_all_choices():
    matrices = [hankel_matrix(frames) for frames in waves(np.random.default_rng(0), 15)[0]]
    table = plain_table(matrices, matrices)
    best = min(table[list(chosen)].min(axis=0).sum() for chosen in combinations(range(15), 3))
    assert table[medoids(matrices, 3)].min(axis=0).sum() == pytest.approx(best)


def test_many_windows_are_sampled_by_the_seed(monkeypatch):
    sizes = []
    monkeypatch.setattr(
        dissimilarity,
        "dissimilarities",
        lambda some: sizes.append(len(some)) or dissimilarities(some),
    )
    windows = hankel_windows(walk(np.random.default_rng(0), 20_000))
    first, again, other = (medoids(windows, 5, seed).tolist() for seed in (1, 1, 2))
    assert first == again != other
    assert sizes == [220] * 3


def test_few_equal_or_unseen_windows_still_give_distinct_medoids():
    assert medoids(hankel_windows([0, np.nan, 1, 2, 4], 2), 10).tolist() == [2, 3]
    assert len(set(medoids(hankel_windows(np.zeros(30)), 4))) == 4
