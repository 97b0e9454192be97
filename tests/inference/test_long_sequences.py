"""Sizes that enumeration cannot reach, against hmmlearn and a plain recursion in logs."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from threadpoolctl import threadpool_info

import facepgm as fp
from tests.models import left_to_right_pair


def gmm_hmm(rng, states, mixtures, topology, apart):
    net = fp.Network()
    state = net.discrete("S", states, given=[fp.previous("S")], topology=topology)
    net.gaussian("V", 3, given=[state, net.discrete("M", mixtures, given=[state])])
    moves = (rng.random((states, states)) + np.eye(states)) * topology.transitions(states)
    start = topology.starts(states) / topology.starts(states).sum()
    shape = (states, mixtures, 3)
    values = {
        "S": fp.Table(moves / moves.sum(axis=1, keepdims=True), start=start),
        "M": fp.Table(rng.dirichlet(np.ones(mixtures), states)),
        "V": fp.Gaussian(rng.normal(0, apart, shape), rng.uniform(0.5, 2, shape)),
    }
    return fp.Model(net, values)


@pytest.mark.parametrize("apart", [1, 12, 100])
@pytest.mark.parametrize("topology", [fp.ergodic(), fp.left_to_right(skip=1), fp.cyclic()])
@pytest.mark.parametrize("states", [1, 5, 8, 19])
def test_agrees_with_hmmlearn(states, topology, apart):
    """The data is unlike the model, so the lead changes hands between states far apart."""
    rng = np.random.default_rng(states)
    model = gmm_hmm(rng, states, 3, topology, apart)
    peer = GMMHMM(states, 3, implementation="log")
    peer.startprob_, peer.transmat_ = model["S"].start, model["S"].probabilities
    peer.weights_, peer.means_ = model["M"].probabilities, model["V"].means
    peer.covars_ = model["V"].variances
    clips = [{"V": rng.normal(0, apart, (frames, 3))} for frames in (1, 9, 250)]
    answers = zip(
        model.log_likelihood(clips), model.smooth(clips), model.decode(clips), strict=True
    )
    for clip, (score, smoothed, path) in zip(clips, answers, strict=True):
        expected, posteriors = peer.score_samples(clip["V"])
        assert score == pytest.approx(expected, rel=1e-12)
        assert_allclose(smoothed["S"], posteriors, atol=1e-7)
        assert_array_equal(path["S"], peer.predict(clip["V"]))


def test_data_far_from_zero_keeps_its_precision():
    rng = np.random.default_rng(0)
    model = gmm_hmm(rng, 3, 2, fp.ergodic(), 2)
    values = np.round(model.sample(300)["V"] * 1024) / 1024
    near, far = (fp.train(model.network, [{"V": values + s}], iterations=3) for s in (0, 2.0**26))
    assert_allclose(far.history, near.history, rtol=1e-7)
    assert_allclose(far.model["V"].variances, near.model["V"].variances, rtol=1e-5)


def coupled_row(count, rng):
    net, values = fp.Network(), {}
    for i in range(count):
        near = range(max(i - 1, 0), min(i + 2, count))
        chain = net.discrete(f"S{i}", 2, given=[fp.previous(f"S{j}") for j in near])
        net.gaussian(f"V{i}", 1, given=[chain])
        values[f"S{i}"] = fp.Table(rng.dirichlet([1, 1], (2,) * len(near)), start=[0.4, 0.6])
        values[f"V{i}"] = fp.Gaussian([[0], [1.5]], [1])
    return fp.Model(net, values)


def test_coupled_chains_equal_their_dense_joint_chain():
    count, rng = 7, np.random.default_rng(0)
    model = coupled_row(count, rng)
    values = rng.normal(size=(40, count))
    joint = np.array(list(itertools.product([0, 1], repeat=count)))
    moves = 0
    for i in range(count):
        rows = model[f"S{i}"].probabilities[tuple(joint[:, max(i - 1, 0) : i + 2].T)]
        moves += np.log(rows[:, joint[:, i]])
    evidence = (-0.5 * (values[:, None] - 1.5 * joint) ** 2 - 0.5 * np.log(2 * np.pi)).sum(axis=2)
    ahead, behind = evidence.copy(), np.zeros_like(evidence)
    ahead[0] += np.log([0.4, 0.6])[joint].sum(axis=1)
    for t in range(1, 40):
        ahead[t] += logsumexp(ahead[t - 1][:, None] + moves, axis=0)
        behind[-t - 1] = logsumexp(moves + evidence[-t] + behind[-t], axis=1)

    clip = {f"V{i}": values[:, i] for i in range(count)}
    assert model.log_likelihood(clip) == pytest.approx(logsumexp(ahead[-1]), abs=1e-9)
    smoothed = model.smooth(clip)
    expected = np.exp(ahead + behind - logsumexp(ahead[-1])) @ joint
    assert_allclose([smoothed[f"S{i}"][:, 1] for i in range(count)], expected.T, atol=1e-9)


def test_too_many_coupled_chains_are_refused_by_name():
    with pytest.raises(fp.ModelError, match=r"'S\d+'.*limit"):
        coupled_row(40, np.random.default_rng(0)).log_likelihood({"V0": [0.0]})


def test_the_limit_counts_the_vectors_that_one_frame_takes():
    net = fp.Network()
    net.discrete("S", 100, fp.previous("S"), topology=fp.allowed(np.eye(100)))
    net.discrete("O", 1, ["S", net.discrete("C", 40_000, static=True)], tied="C")
    values = {"S": fp.Table(np.eye(100), np.eye(100)[0]), "O": fp.Table(np.ones((100, 40_000, 1)))}
    model = fp.Model(net, values | {"C": fp.Table(np.full(40_000, 1 / 40_000))})
    with pytest.raises(fp.ModelError, match=r"'S'.*40,000 configurations.*limit"):
        model.log_likelihood({"O": [0]})


@pytest.mark.parametrize(("states", "shared"), [(4, True), (500, False)])
def test_only_small_plans_outlive_their_models(states, shared):
    net = fp.Network()
    net.discrete("Y", 2, fp.previous(net.discrete("X", states)))
    values = {"X": fp.Table(np.eye(states)[0]), "Y": fp.Table(np.full((states, 2), 0.5), [1, 0])}
    assert (fp.Model(net, values).cells is fp.Model(net, values).cells) == shared


def test_results_do_not_depend_on_threads_or_pickling():
    model = gmm_hmm(np.random.default_rng(0), 5, 12, fp.left_to_right(), 1)
    clips = [{"V": clip["V"]} for clip in model.sample(40, count=400)]
    with fp.threads(1):
        alone = fp.train(model, clips, iterations=3)
    together = fp.train(pickle.loads(pickle.dumps(model)), clips, iterations=3)
    assert_array_equal(alone.history, together.history)
    assert_array_equal(alone.model["V"].means, together.model["V"].means)


def test_a_far_state_does_not_blur_a_near_one():
    expected = -0.5 * (0.6**2 + np.log(2 * np.pi))
    assert left_to_right_pair(0.1, 1e15).log_likelihood({"V": [0.7]}) == pytest.approx(expected)


def test_calls_from_many_threads_leave_blas_as_it_was():
    model, before = left_to_right_pair(0, 1), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(model.log_likelihood, [{"V": np.ones(500)}] * 200))) == 1
    assert threadpool_info()[: len(before)] == before
