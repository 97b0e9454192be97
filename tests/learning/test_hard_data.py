"""Graphs whose states nothing parts, and numbers at the edge of float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import facepgm as fp
from tests.learning.test_em import never_falls
from tests.models import left_to_right_pair

PAST = fp.previous("S")


def segments(*levels):
    return np.random.default_rng(0).normal(np.tile(np.repeat(levels, 20), 5))


def over_a_gaussian(size, given=(), **options):
    net = fp.Network()
    net.gaussian("V", 1, given=[net.discrete("S", size, given, **options)])
    return net


@pytest.mark.parametrize("init", ["flat", "segmental"])
@pytest.mark.parametrize(
    "net",
    [
        over_a_gaussian(3, initial=fp.Table([0.2, 0.3, 0.5])),
        over_a_gaussian(3, PAST, initial=fp.Table(0.7 * np.eye(3) + 0.1, [0.8, 0.1, 0.1])),
        over_a_gaussian(3, PAST, topology=fp.allowed([[1, 1, 1], [1, 1, 0], [1, 0, 1]], [1, 0, 0])),
    ],
)
def test_states_are_parted(net, init):
    fit = fp.train(net, [{"V": segments(0, 8, 0, -8)}], init=init, restarts=6, iterations=40)
    assert_allclose(np.sort(fit.model["V"].means.ravel()), [-8, 0, 8], atol=0.3)


@pytest.mark.parametrize("init", ["flat", "segmental"])
@pytest.mark.parametrize("first", [0, 1])
def test_one_label_names_the_states(first, init):
    clip = {"V": segments(-5, 5), "S": [first] + [None] * 199}
    means = fp.train(over_a_gaussian(2, PAST), [clip], init=init).model["V"].means
    assert_allclose(means[[first, 1 - first], 0], [-5, 5], atol=0.3)


@pytest.mark.parametrize("first", [0, 1])
def test_one_label_names_the_states_above_a_mixture(first):
    net = fp.Network()
    state = net.discrete("S", 2, PAST)
    net.gaussian("V", 1, given=[state, net.discrete("M", 2, state)])
    clip = {"V": segments(-5, 5), "S": [first] + [None] * 199}
    fit = fp.train(net, [clip])
    assert fit.model["V"].means[first].max() < 0 and fit.stop_reason == "converged"


@pytest.mark.parametrize("init", ["flat", "segmental"])
def test_a_chain_with_only_discrete_outputs_is_learned(init):
    net = fp.Network()
    net.discrete("y", 3, given=[net.discrete("S", 3, PAST)])
    moves = fp.Table(0.9 * np.eye(3) + 0.1 / 3, np.ones(3) / 3)
    truth = fp.Model(net, {"S": moves, "y": fp.Table(0.85 * np.eye(3) + 0.05)})
    clips = [{"y": clip["y"]} for clip in truth.sample(100, count=20)]
    learned = fp.train(net, clips, init=init, iterations=40).model
    assert learned.log_likelihood(clips).sum() > truth.log_likelihood(clips).sum()


def test_a_segmental_start_respects_zeros_and_initial_values():
    net = fp.Network()
    net.discrete("S", 3, PAST, topology=fp.left_to_right())
    net.discrete("L", 2, "S", initial=fp.Table([[1, 0], [0, 1], [1, 0]]), frozen=True)
    net.gaussian("V", 1, "S", initial=fp.Gaussian([[3], [2], [1]], [1]))
    clip = {"V": np.arange(30), "L": [0] * 3 + [1] * 20 + [0] * 7}
    start = fp.train(net, [clip], init="segmental", iterations=0).model
    assert_allclose(start["V"].means.ravel(), [3, 2, 1])


@pytest.mark.parametrize("lost", [0, 0.1])
def test_a_constant_feature_predicts_nothing(lost):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 6))
    values[:, 1] = 0
    values[rng.random(values.shape) < lost] = np.nan
    net = fp.Network()
    net.gaussian("V", 6, given=fp.previous("V"))
    fit = fp.train(net, [{"V": values}])
    assert never_falls(fit)
    assert_allclose(fit.model["V"].coefficients[:, 1], 0, atol=1e-9)


@pytest.mark.parametrize("unit", [1e-80, 1e90])
def test_full_covariances_in_extreme_units(unit):
    values = np.random.default_rng(0).normal(size=(50, 2))
    net = fp.Network()
    net.gaussian("V", 2, covariance="full")
    learned = fp.train(net, [{"V": unit * values}]).model["V"].covariances
    assert_allclose(learned / unit**2, np.cov(values.T, bias=True))


@pytest.mark.parametrize("apart", [1e4, 1e8, 1e9])
def test_history_does_not_fall_when_states_are_very_far_apart(apart):
    values = np.random.default_rng(0).normal(np.repeat([0, apart], 50))
    assert never_falls(fp.train(left_to_right_pair(0, apart), [{"V": values}], tolerance=0))
