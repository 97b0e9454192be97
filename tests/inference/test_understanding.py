"""Counting parameters, the long run, posterior draws, and answers that serve as data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facepgm as fp
from facepgm.architectures.streams import coupled_hmm
from facepgm.hankel.dissimilarity import warped_costs
from tests.models import left_to_right_pair

PAST = fp.previous("S")
MOVES = fp.Table([[0.9, 0.1], [0.2, 0.8]], [0.5, 0.5])


def hmm(states=2, values=None, given=(), **options):
    net, values = fp.Network(), values or fp.Gaussian([[0], [9]], [1])
    net.gaussian("V", values.means.shape[-1], [net.discrete("S", states, PAST), *given], **options)
    return fp.Model(net, {"S": MOVES, "V": values})


def test_free_parameters_mind_ties_topologies_and_frozen_values():
    net = fp.Network()
    x, label = net.input("X", 2), net.discrete("C", 2, static=True, frozen=True)
    net.discrete("S", 3, [label, PAST, x], topology=fp.left_to_right(), tied=label)  # 2 × 3
    net.gaussian("A", 2, [label, "S"], covariance="full", tied="S")  # 12 + 2 × 3
    net.gaussian("B", 2, [label, "S"], same_as="A")
    net.gaussian("D", 1, "S", frozen="means")  # 3
    net.poisson("N", 1, ["S", x])  # 3 × 3
    values = np.random.default_rng(0).normal(size=(40, 2))
    clip = {"C": 0, "X": values, "A": values, "D": values[:, 0], "N": np.arange(40)}
    model = fp.train(net, [clip], iterations=3).model
    assert model.free_parameters == 6 + 18 + 3 + 9
    assert_array_equal(*model["S"].coefficients)
    assert model["S"].coefficients.any() and not np.tril(model["S"].probabilities, -1).any()


def test_the_long_run():
    assert_allclose([hmm().stationary("S"), hmm().dwell("S")], [[2 / 3, 1 / 3], [10, 5]])
    pair = left_to_right_pair(0, 1)
    assert_allclose([pair.stationary("S"), pair.dwell("S")], [[0, 1], [2, np.inf]], atol=1e-12)


def test_the_long_run_of_coupled_chains_is_that_of_a_long_draw():
    net, rng = coupled_hmm({"A": 1, "B": 1}, (), 2, fp.ergodic()), np.random.default_rng(0)
    values = {f"S {n}": fp.Table(rng.dirichlet([2, 2], (2, 2)), [1, 0]) for n in "AB"}
    model = fp.Model(net, values | dict.fromkeys("AB", fp.Gaussian([[0], [1]], [1])))
    path = model.sample(100_000)["S B"]
    stays = np.bincount(path[:-1][np.diff(path) != 0])
    assert_allclose(model.stationary("S B"), np.bincount(path) / len(path), rtol=0.02)
    assert_allclose(model.dwell("S B"), np.bincount(path) / stays, rtol=0.02)


def test_posterior_draws_fill_in_lost_values():
    model = hmm(
        2, fp.Gaussian([[0, 0], [1, 4]], covariances=[[1, 0.8], [0.8, 1]]), covariance="full"
    )
    clip = {"V": [[0.2, 0.4], [1.0, np.nan], [np.nan, np.nan], [1, 4]]}
    draws = model.sample(given=clip, count=6000)
    states, values = (np.array([each[name] for each in draws]) for name in "SV")
    assert_allclose(states.mean(axis=0), model.smooth(clip)["S"][:, 1], atol=0.02)
    assert (values[:, 0] == [0.2, 0.4]).all() and (values[:, 1, 0] == 1).all()
    lost = values[states[:, 1] == 0, 1, 1]
    assert_allclose([lost.mean(), lost.var()], [0.8, 0.36], atol=0.04)
    assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("states", "path"),
    [(["low", "high"], [0, 1]), ([1, 2], [1, 2]), ([True, False], [True, False])],
)
def test_a_decoded_path_is_valid_data(states, path):
    model, clip = hmm(states), {"V": [0, 9]}
    assert model.decode(clip)["S"].tolist() == path
    best = model.log_likelihood(clip, scoring="viterbi")
    assert model.log_likelihood(clip | model.decode(clip)) == pytest.approx(best)
    assert model.log_likelihood(clip | {"S": states}) == pytest.approx(best)


def test_a_plain_mixture_is_decoded():
    net = fp.Network()
    net.gaussian("V", 1, net.discrete("M", 2))
    model = fp.Model(net, {"M": fp.Table([0.5, 0.5]), "V": fp.Gaussian([[0], [9]], [1])})
    assert model.decode({"V": [8, 1, 5]})["M"].tolist() == [1, 0, 1]


def test_a_forecast_is_answered_or_refused_by_name():
    model = hmm(2, fp.Gaussian([[0], [9]], [1], coefficients=[[[0.5]], [[0]]]), [fp.previous("V")])
    clip = {"V": [1, 2], "S": [0, 0]}
    assert_allclose(model.forecast(clip)["V"], [[0.9 * 1 + 0.1 * 9]])
    with pytest.raises(fp.ModelError, match=r"'V'.*`only`"):
        model.forecast(clip, steps=2)
    assert list(model.forecast(clip, steps=2, only="S")) == ["S"]

    @dataclass
    class Flat:
        log_density = statistics = updated = lambda self, values: np.zeros(len(values))

    net = fp.Network()
    net.custom("T", 1, Flat())
    with pytest.raises(fp.ModelError, match="'T': Flat has no `means`"):
        fp.Model(net, {}).forecast({"T": [1]})


def test_a_data_frame_is_a_clip():
    model, clip = hmm(["low", "high"]), {"V": [0.0, 9, 8], "S": ["low", None, "high"]}
    assert model.log_likelihood(pd.DataFrame(clip)) == model.log_likelihood(clip)
    assert model.decode([pd.DataFrame({"height": clip["V"]})])[0]["S"].tolist() == [0, 1, 1]


def test_an_unseen_symbol_is_named_with_the_remedy():
    net = fp.Network()
    net.discrete("V", list("abc"), net.discrete("S", 2, PAST))
    model = fp.train(net, [{"V": list("aabbab")}]).model
    with pytest.raises(fp.DataError, match=r"clip 0 .*'V' at frame 2 is 'c'.*pseudo_count"):
        model.smooth({"V": list("abca")})


def test_lengths_that_overflow_are_refused():
    with pytest.raises(fp.DataError, match="at most"):
        warped_costs([np.zeros((1, 2))], np.array([2**63 - 1, 2**63 - 1, 4]))
