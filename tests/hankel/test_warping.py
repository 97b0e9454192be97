import numpy as np
import pytest
from numpy.testing import assert_allclose

from facepgm import DataError
from facepgm.hankel import warped_costs
from tests.hankel.oracles import plain_warp


@pytest.mark.parametrize("steps", [1, 5])
def test_costs_equal_the_best_of_all_paths_in_any_blocks(steps):
    lengths = np.array([3, 1, 6, 2])
    costs = np.random.default_rng(0).random((steps, lengths.sum()))
    expected = [plain_warp(part) for part in np.split(costs, lengths.cumsum()[:-1], axis=1)]
    assert_allclose(warped_costs([costs], lengths), expected)
    assert_allclose(warped_costs([costs[:2], costs[2:]], lengths), expected)


@pytest.mark.parametrize("lengths", [[2, 2], [3, 0], []])
def test_lengths_that_do_not_fit_the_costs_are_refused(lengths):
    with pytest.raises(DataError):
        warped_costs([np.ones((2, 3))], np.array(lengths))
