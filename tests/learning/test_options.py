"""Starts, ties, priors and frozen values; and that every kind of node recovers its parameters."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facepgm as fp
from tests.learning.test_em import never_falls


def hmm(states=2, topology=None, dimension=2, lagged=False, **options):
    net = fp.Network()
    state = net.discrete("S", states, given=[fp.previous("S")], topology=topology)
    net.gaussian("V", dimension, given=[state] + [fp.previous("V")] * lagged, **options)
    return net


def observed(model, frames, count, lost=0.0):
    rng = np.random.default_rng(0)
    values = [clip["V"] for clip in model.sample(frames, count=count)]
    return [{"V": np.where(rng.random(each.shape) < lost, np.nan, each)} for each in values]


STICKY = fp.Table([[0.9, 0.1], [0.2, 0.8]], start=[0.5, 0.5])
MEANS = [[-2, 0], [2, 1]]
LEANING = [[1, 0.6], [0.6, 1]]


@pytest.mark.parametrize("init", ["flat", "random", "segmental"])
@pytest.mark.parametrize("lost", [0, 0.25])
@pytest.mark.parametrize(
    ("options", "truth"),
    [
        ({}, fp.Gaussian(MEANS, [[1, 0.5], [0.7, 1.2]])),
        ({"tied": True}, fp.Gaussian(MEANS, [1, 0.5])),
        ({"covariance": "full"}, fp.Gaussian(MEANS, covariances=[LEANING, np.eye(2) / 2])),
        ({"covariance": "full", "tied": True}, fp.Gaussian(MEANS, covariances=LEANING)),
    ],
)
def test_recovers_gaussians(options, truth, lost, init):
    net = hmm(**options)
    clips = observed(fp.Model(net, {"S": STICKY, "V": truth}), 100, 50, lost)
    fit = fp.train(net, clips, init=init, iterations=60, restarts=2)
    order = np.argsort(fit.model["V"].means[:, 0])
    assert never_falls(fit)
    assert_allclose(fit.model["V"].means[order], MEANS, atol=0.1)
    assert_allclose(fit.model["V"].matrices[order], truth.matrices, atol=0.15)
    assert_allclose(
        fit.model["S"].probabilities[np.ix_(order, order)], STICKY.probabilities, atol=0.03
    )


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_recovers_a_switching_autoregression(covariance):
    net = hmm(lagged=True, order=2, covariance=covariance)
    lags = np.array(
        [[[0.6, 0.3, -0.3, 0], [-0.3, 0.6, 0, -0.3]], [[-0.7, 0, 0, 0], [0, 0.2, 0.3, 0]]]
    )
    noise = {"covariances": LEANING} if covariance == "full" else {"variances": [1, 0.5]}
    truth = fp.Gaussian(MEANS, coefficients=lags, **noise)
    clips = observed(fp.Model(net, {"S": STICKY, "V": truth}), 200, 40)
    learned = fp.train(net, clips, iterations=60, restarts=3).model["V"]
    order = np.argsort(learned.means[:, 0])
    assert_allclose(learned.coefficients[order], lags, atol=0.06)
    assert_allclose(learned.means[order], MEANS, atol=0.15)
    assert_allclose(learned.matrices[order], truth.matrices, atol=0.1)


def mixture(size):
    net = fp.Network()
    net.gaussian("V", 1, given=[net.discrete("M", size)])
    return net


def test_a_flat_start_grows_mixtures_by_splitting():
    truth = {"M": fp.Table([0.5, 0.3, 0.2]), "V": fp.Gaussian([[-6], [0], [9]], [1])}
    clips = observed(fp.Model(mixture(3), truth), 3000, 1)
    fit = fp.train(mixture(3), clips, iterations=150, tolerance=0)
    assert (len(fit.history), fit.splits) == (450, (150, 300))
    assert never_falls(fit)
    assert_allclose(np.sort(fit.model["V"].means.ravel()), [-6, 0, 9], atol=0.15)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize(
    "means",
    [[[-5], [5]], [[-5, 5], [5, -5]], [[0, -5], [0, 5]], [[-5, -5], [-5, 5], [5, -5], [5, 5]]],
)
def test_the_defaults_find_clear_clusters(means, covariance):
    net = fp.Network()
    net.gaussian("V", len(means[0]), given=[net.discrete("M", len(means))], covariance=covariance)
    values = np.random.default_rng(0).normal(np.repeat(means, 400, axis=0))
    learned = fp.train(net, [{"V": values}]).model["V"].means
    assert sorted(learned.round().tolist()) == means


def test_the_defaults_find_the_segments_of_long_clips():
    rng, levels = np.random.default_rng(0), [0, 6, -3, 3, 9]
    clips = [{"V": rng.normal(np.repeat(levels, rng.integers(30, 60, 5)))} for _ in range(10)]
    learned = fp.train(hmm(5, fp.left_to_right(), 1), clips).model["V"].means
    assert_allclose(learned.ravel(), levels, atol=0.2)


def test_the_heaviest_component_is_split():
    model = fp.Model(mixture(2), {"M": fp.Table([0.2, 0.8]), "V": fp.Gaussian([[0], [10]], [4])})
    grown = fp.split_mixtures(model, 3)
    assert_allclose(grown["M"].probabilities, [0.2, 0.4, 0.4])
    assert_allclose(grown["V"].means.ravel(), [0, 12, 8])


def test_a_segmental_start_cuts_clips_evenly():
    clips = [{"V": np.repeat([0.0, 5, 9], 4) + np.tile([-0.1, 0.1], 6)}]
    start = fp.train(hmm(3, fp.left_to_right(), 1), clips, init="segmental", iterations=0)
    assert_allclose(start.model["V"].means.ravel(), [0, 5, 9], atol=1e-9)


def test_restarts_keep_the_best():
    clips = [{"V": np.random.default_rng(0).normal(size=(80, 2))}]
    rng, settings = np.random.default_rng(5), {"init": "random", "iterations": 2}
    each = [fp.train(hmm(3), clips, seed=rng, **settings).model for _ in range(4)]
    best = fp.train(hmm(3), clips, seed=5, restarts=4, **settings).model
    assert best.log_likelihood(clips) == max(model.log_likelihood(clips) for model in each)


def test_pseudo_counts_skip_forbidden_moves_and_enter_the_history():
    net = fp.Network()
    net.discrete("S", 2, [fp.previous("S")], topology=fp.left_to_right(), pseudo_count=1)
    fit = fp.train(net, [{"S": [0, 0, 0]}], iterations=2, tolerance=0)
    assert_allclose(fit.model["S"].probabilities, [[0.75, 0.25], [0, 1]])
    assert fit.history[1] == pytest.approx(3 * np.log(0.75) + np.log(0.25))


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_shrinkage_mixes_in_the_data_variances(covariance):
    values = np.random.default_rng(0).normal(size=(40, 2)) @ LEANING
    values[20:] += 3
    clip = {"S": [0] * 20 + [1] * 20, "V": values}
    fit = fp.train(hmm(covariance=covariance, shrinkage=0.25), [clip])
    own = np.cov(values[:20].T, bias=True) * (1 if covariance == "full" else np.eye(2))
    assert_allclose(fit.model["V"].matrices[0], 0.75 * own + 0.25 * np.diag(values.var(axis=0)))
    assert never_falls(fit)


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("frozen", [True, "means", "covariances"])
def test_frozen_parts_stay(frozen, covariance):
    spread = {"covariances": np.eye(2)} if covariance == "full" else {"variances": [1, 1]}
    start = fp.Gaussian(MEANS, **spread)
    clip = {"S": [0, 0, 0], "V": [[0, 1], [2, 3], [1, 5]]}
    learned = fp.train(hmm(frozen=frozen, initial=start, covariance=covariance), [clip]).model["V"]
    assert_allclose(learned.means[0], [1, 3] if frozen == "covariances" else MEANS[0])
    assert_allclose(learned.variances[0], [29 / 3, 35 / 3] if frozen == "means" else [1, 1])


def test_tables_frozen_tied_and_shared():
    net = fp.Network()
    net.discrete("A", 2, frozen=True, initial=fp.Table([0.1, 0.9]))
    net.discrete("B", 2, given=["A"], tied=["A"])
    net.discrete("C", 2, given=["A"], same_as="B")
    learned = fp.train(net, [{"A": [0, 0, 0, 1], "B": [0, 0, 0, 0], "C": [1, 1, 0, 0]}]).model
    assert_array_equal(learned["A"].probabilities, [0.1, 0.9])
    assert_allclose([learned[name].probabilities for name in "BC"], [[[0.75, 0.25]] * 2] * 2)


def test_shared_gaussians_pool_their_data():
    net = fp.Network()
    net.gaussian("right", 1, same_as=net.gaussian("left", 1))
    learned = fp.train(net, [{"left": [0, 2], "right": [10, 12]}]).model
    assert (learned["right"].means.item(), learned["left"].variances.item()) == (6, 26)


def test_exit_probabilities_are_learned():
    net = fp.Network()
    net.discrete("S", 2, [fp.previous("S")], topology=fp.left_to_right(end="learned"))
    learned = fp.train(net, [{"S": [0, 0, 1, 1, 1]}, {"S": [0, 1]}]).model["S"]
    assert_allclose(learned.end, [0, 0.5])
    assert_allclose(learned.probabilities, [[1 / 3, 2 / 3], [0, 0.5]])


@dataclass(frozen=True)
class Exponential:
    rates: np.ndarray

    def log_density(self, values):
        return np.log(self.rates) - values * self.rates

    def statistics(self, values, weights):
        return np.array([weights.sum(axis=0), (weights * values).sum(axis=0)])

    def updated(self, statistics):
        return Exponential(statistics[0] / statistics[1])

    def sample(self, parents, rng):
        return rng.exponential(1 / self.rates[parents])


def test_a_distribution_of_ones_own(tmp_path):
    net = fp.Network()
    state = net.discrete("S", 2, given=[fp.previous("S")])
    net.custom("V", 1, Exponential(np.array([0.5, 1.0])), given=[state])
    truth = fp.Model(net, {"S": STICKY, "V": Exponential(np.array([0.1, 3.0]))})
    clips = observed(truth, 200, 30, lost=0.1)
    fit = fp.train(net, clips, iterations=50)
    assert never_falls(fit)
    assert_allclose(fit.model["V"].rates, [0.1, 3], rtol=0.1)

    fit.model.save(tmp_path / "own.fpgm")
    with pytest.raises(fp.DataError, match=r"distributions=\[Exponential\]"):
        fp.load(tmp_path / "own.fpgm")
    loaded = fp.load(tmp_path / "own.fpgm", distributions=[Exponential])
    assert_array_equal(loaded.log_likelihood(clips), fit.model.log_likelihood(clips))
