"""The vectorised exp and log against libm."""

import numba
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from facepgm.compute.exponentials import exp_finite, log_positive
from facepgm.compute.simd import WIDTH, load, store


def applied(function, values):
    @numba.njit
    def run(values):
        for at in range(0, len(values), WIDTH):
            store(values, (at,), function(load(values, (at,))))
        return values

    return run(np.array(values))


def test_exp():
    edges = [0, -1e-300, -691, -1e308, -np.inf, np.nan, -0.0, -745]
    values = np.random.default_rng(0).uniform(0, 26.2, 80_000) ** 2 * np.tile([-1, 1], 40_000)
    found = applied(exp_finite, [*edges, *values])
    assert_array_equal(found[:8], [1, 1, 0, 0, 0, 0, 1, 0])
    assert_allclose(found[8:], np.exp(values), rtol=6e-16)


def test_log():
    values = np.exp(np.random.default_rng(0).normal(size=80_000) ** 3 * 5)
    values[0] = 1
    assert_allclose(applied(log_positive, values), np.log(values), rtol=1e-15)
