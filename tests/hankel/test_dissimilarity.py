import numpy as np
import pytest
from numpy.testing import assert_allclose

from facepgm import DataError
from facepgm.hankel import Stack, dissimilarities, dissimilarity, hankel_matrix
from tests.hankel.oracles import plain_hankel, plain_table, walk


@pytest.mark.parametrize("way", ["_fill_by_columns", "_fill_by_grams"])
@pytest.mark.parametrize("small_blocks", [False, True])
def test_all_pairs_equal_the_formula_pair_by_pair(monkeypatch, way, small_blocks):
    fill = getattr(dissimilarity, way)
    monkeypatch.setattr(dissimilarity, "_fill_by_columns", fill)
    monkeypatch.setattr(dissimilarity, "_fill_by_grams", fill)
    if small_blocks:
        monkeypatch.setattr(dissimilarity, "BLOCK", 128)
        monkeypatch.setattr(dissimilarity, "_SIDE", 8)
    rng = np.random.default_rng(0)
    matrices = [plain_hankel(walk(rng, length), 2) for length in rng.integers(2, 30, 40)]
    assert_allclose(dissimilarities(matrices), plain_table(matrices, matrices), atol=1e-9, rtol=0)
    first, second = Stack.of(matrices)[5:30], matrices[22:]
    assert_allclose(dissimilarities(first, second), plain_table(first, second), atol=1e-9, rtol=0)


def test_stillness_is_nearest_to_itself_and_farthest_from_motion():
    still, other, moving = map(hankel_matrix, ([3, 3, 3], [0, 0, 0, 0], [0, 1, 4]))
    table = dissimilarities([still], [other, moving])
    assert_allclose(table, [[0, 2 - np.sqrt(2)]], atol=1e-12)


def test_scale_and_sign_are_ignored():
    matrix = hankel_matrix(walk(np.random.default_rng(0), 9))
    assert_allclose(dissimilarities([matrix], [-40 * matrix]), 0, atol=1e-12)


def test_matrices_of_different_orders_are_refused():
    with pytest.raises(DataError, match="2 and of 3 rows"):
        dissimilarities([np.ones((2, 4))], [np.ones((3, 4))])
