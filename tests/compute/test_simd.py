"""The compiled vector operations against their NumPy twins, and the twins' checks."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from facepgm.compute import simd
from facepgm.compute.simd import WIDTH, item, load, store


def results(x, out):
    """Every operation, on each row of x (rows, 2, WIDTH)."""
    for row in range(len(x)):
        a, b = simd.load(x, (row,)), simd.load(x, (row, 1))
        one = simd.item(x, (row, 1, 3))
        same = total = simd.splat(one)
        total += a
        simd.store(out, (row, 0), simd.maximum(a, b))
        simd.store(out, (row, 1), simd.if_above(a, one, b, 2.0))
        simd.store(out, (row, 2), simd.low_bits_as_exponent(a))
        simd.store(out, (row, 3), simd.biased_exponent(a))
        simd.store(out, (row, 4), simd.store(out, (row, 5), (total - same) * b) / a)
        out[row, 6, 0], out[row, 6, 1] = simd.total_of(a), simd.below(a, b)
        out[row, 6, 2] = simd.below(0.0, a)
        simd.store(out, (row, 7), simd.where(simd.below(a, b), a, 2.0))
    simd.transpose(out.reshape(-1), (3,))
    return out


def test_operations_equal_their_twins_to_the_bit(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2, WIDTH)) * 10.0 ** rng.integers(-5, 5, (200, 2, WIDTH))
    x[:100] = rng.choice([np.nan, np.inf, -np.inf, 0.0, 5e-324, 1.0, -2.5], x[:100].shape)
    compiled = numba.njit(results)(x, np.zeros((len(x), 8, WIDTH)))
    for name, operation in list(vars(simd).items()):
        if hasattr(operation, "twin"):
            monkeypatch.setattr(simd, name, operation.twin)
    with np.errstate(all="ignore"):
        assert_array_equal(results(x, np.zeros_like(compiled)), compiled)


@pytest.mark.parametrize("index", [(-1,), (2,), (0, -1), (0, 3)])
def test_twins_refuse_a_vector_that_leaves_its_row(index):
    array = np.zeros((2, WIDTH + 2))
    with pytest.raises(IndexError):
        load.twin(array, index)
    with pytest.raises(IndexError):
        store.twin(array, index, np.ones(WIDTH))
    assert not array.any()


@pytest.mark.parametrize("index", [(-1, 0), (2, 0), (0, -1), (0, 3)])
def test_twins_refuse_an_item_out_of_range(index):
    with pytest.raises(IndexError):
        item.twin(np.zeros((2, 3)), index)
