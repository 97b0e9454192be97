"""Wherever the cuts between tracks fall, the answers are those of a plain recursion in logs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import norm

import facepgm as fp
from facepgm.compute.workspace import working_array

TOPOLOGIES = [fp.ergodic(), fp.left_to_right(), fp.cyclic()]


@pytest.fixture(autouse=True)
def spoilt_memory(monkeypatch):
    """A number that is read before it is written then shows."""

    def spoilt(*shape):
        array = working_array(*shape)
        array[...] = np.nan
        return array

    for module in ("block", "layer", "tracks"):
        monkeypatch.setattr(f"facepgm.inference.{module}.working_array", spoilt)


def drawn_case(seed):
    """Two classes of chain, from those that forget at once to those that never do."""
    rng, net = np.random.default_rng(seed), fp.Network()
    states, topology = rng.choice([2, 3, 5, 9, 22]), TOPOLOGIES[seed % 3]
    net.discrete("C", 2, static=True)
    net.discrete("S", states, given=["C", fp.previous("S")], topology=topology)
    net.gaussian("V", 1, given=["C", "S"], frozen="covariances", initial=fp.Gaussian(
        rng.normal(0, apart := rng.choice([0.02, 1, 30]), (2, states, 1)), [1]
    ))  # fmt: skip
    moves = rng.random((2, states, states)) + rng.choice([0, 1e4]) * np.eye(states)
    moves *= topology.transitions(states)
    start = rng.random((2, states)) * topology.starts(states)
    chain = fp.Table(moves / moves.sum(2, keepdims=True), start / start.sum(1, keepdims=True))
    lengths = rng.integers(1, rng.choice([3, 30, 400]), rng.choice([1, 3, 12]))
    clips = [{"V": rng.normal(0, apart, frames)} for frames in lengths]
    for clip in clips[::3] if seed % 2 else ():
        clip["C"] = int(rng.integers(2))
    return fp.Model(net, {"C": fp.Table([0.3, 0.7]), "S": chain}), clips


def textbook(start, moves, evidence, end=0):
    """From logs: the log joints with (frames, C, S) and with (C, S, S), and the best path's."""
    ahead, behind, best = evidence + start, np.zeros_like(evidence) + end, evidence[0] + start
    for t in range(1, len(evidence)):
        ahead[t] = evidence[t] + np.logaddexp.reduce(ahead[t - 1][..., None] + moves, axis=1)
        behind[-t - 1] = np.logaddexp.reduce(moves + (evidence[-t] + behind[-t])[:, None], axis=2)
        best = evidence[t] + (best[..., None] + moves).max(axis=1)
    pairs = ahead[:-1, ..., None] + moves + (evidence + behind)[1:, :, None]
    return ahead + behind, np.logaddexp.reduce(pairs, axis=0), (best + end).max()


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


@pytest.mark.parametrize("seed", range(60))
def test_every_answer_equals_the_textbook(seed):
    model, clips = drawn_case(seed)
    scores, smoothed, paths = model.log_likelihood(clips), model.smooth(clips), model.decode(clips)
    followed = model.log_likelihood([a | b for a, b in zip(clips, paths, strict=True)])
    starts = moves = mass = sums = 0
    for index, clip in enumerate(clips):
        classes = [0.3, 0.7] * (np.arange(2) == clip.get("C", np.arange(2)))
        singles, pairs, best = textbook(
            log(classes[:, None] * model["S"].start),
            log(model["S"].probabilities),
            norm.logpdf(clip["V"][:, None, None], model["V"].means[..., 0]),
        )
        score = logsumexp(singles[0])
        posterior = np.exp(singles - score)
        assert_allclose([scores[index], followed[index]], [score, best], rtol=1e-12)
        assert_allclose(smoothed[index]["S"], posterior.sum(axis=1), atol=1e-8)
        starts, moves = starts + posterior[0], moves + np.exp(pairs - score)
        mass, sums = mass + posterior.sum(axis=0), sums + np.tensordot(clip["V"], posterior, 1)

    fitted = fp.train(model, clips, iterations=1).model
    assert_allclose(fitted["S"].start * starts.sum(1, keepdims=True), starts, atol=1e-7)
    assert_allclose(fitted["S"].probabilities * moves.sum(2, keepdims=True), moves, atol=1e-6)
    assert_allclose(fitted["V"].means[..., 0] * mass, sums, rtol=1e-7, atol=1e-6)


def test_the_first_frame_and_the_last_reach_each_other_across_every_cut():
    net = fp.Network()
    net.gaussian("V", 1, net.discrete("S", 2, fp.previous("S")))
    values = {"S": fp.Table(np.eye(2), [0.5, 0.5]), "V": fp.Gaussian([[-1], [1]], [1])}
    model, clip = fp.Model(net, values), {"V": [1, *[0] * 62, -0.5]}
    assert_allclose(model.smooth(clip)["S"][:, 1], 1 / (1 + np.exp(-1)))
    assert model.decode(clip)["S"].all()


def coupled_case(seed):
    """A must end in its last state, B has exits, and D follows B. Some moves all but never come."""
    rng, net, before = np.random.default_rng(seed), fp.Network(), fp.previous
    size, apart = rng.choice([2, 4]), rng.choice([0.02, 1, 30])
    net.discrete("C", 2, static=True)
    net.discrete("A", 3, ["C", before("A")], topology=fp.left_to_right(end="last"))
    net.discrete("B", size, before("B"), topology=fp.ergodic(end="learned"))
    net.discrete("D", size, ["B", before("D")])
    net.gaussian("V", 1, ["C", "A", "B", "D"])

    def rows(*shape, allowed=1):
        rare = rng.choice([1e-4, 1e-120, 1e-230, 1e-310], shape)
        weights = rng.random(shape) * np.where(rng.random(shape) < 0.3, rare, 1) * allowed
        return weights / weights.sum(axis=-1, keepdims=True)

    exits = rng.uniform(0.01, 0.5, size)
    values = {
        "C": fp.Table([0.3, 0.7]),
        "A": fp.Table(rows(2, 3, 3, allowed=fp.left_to_right().transitions(3)), [[1, 0, 0]] * 2),
        "B": fp.Table(rows(size, size) * (1 - exits[:, None]), rows(size), exits),
        "D": fp.Table(rows(size, size, size), rows(size, size)),
        "V": fp.Gaussian(rng.normal(0, apart, net.shape("V")), [1]),
    }
    clips = [
        {"V": rng.normal(0, apart, frames), "D": rng.choice([0, 1, *[None] * 20], frames)}
        for frames in rng.choice([3, 8, 9, 64, 65], rng.choice([1, 3]))
    ]
    return fp.Model(net, values), clips


@pytest.mark.parametrize("seed", range(24))
def test_coupled_chains_with_ends_and_labels_equal_the_textbook(seed):
    model, clips = coupled_case(seed)
    first, second, third = (model[name] for name in "ABD")
    a, b, d = np.indices(model.network.shape("V")[1:-1]).reshape(3, -1)
    start = log(first.start[:, a] * [[0.3], [0.7]]) + log(second.start[b]) + log(third.start[b, d])
    moves = log(first.probabilities[:, a[:, None], a]) + log(second.probabilities[b[:, None], b])
    moves += log(third.probabilities[b, d[:, None], d])
    too_short = {"V": [0, 0]}
    scores = model.log_likelihood([too_short, *clips, too_short])
    assert scores[0] == scores[-1] == -np.inf
    smoothed, paths, counted = model.smooth(clips), model.decode(clips), model.transitions(clips)
    for index, clip in enumerate(clips):
        evidence = norm.logpdf(clip["V"][:, None, None], model["V"].means.reshape(2, -1))
        evidence += log([[(d == state) | (state is None)] for state in clip["D"]])
        singles, pairs, best = textbook(start, moves, evidence, log(second.end[b] * (a == 2)))
        score, followed = logsumexp(singles[0]), model.log_likelihood(clip | paths[index])
        assert_allclose([scores[1 + index], followed], [score, best], rtol=1e-12)
        singles, pairs = np.exp(singles - score).sum(axis=1), np.exp(pairs - score).sum(axis=0)
        for name, states in zip("ABD", (a, b, d), strict=True):
            is_in = np.eye(states.max() + 1)[states]
            assert_allclose(smoothed[index][name], singles @ is_in, atol=1e-8)
            assert_allclose(counted[index][name], is_in.T @ pairs @ is_in, atol=1e-7)


@pytest.mark.parametrize("seed", [173, 458])  # Few draws have a tie that rounding decides.
def test_a_tie_between_best_paths_falls_alike_in_any_company(seed):
    rng, net = np.random.default_rng(seed), fp.Network()
    net.discrete("O", 3, net.discrete("S", 4, fp.previous("S")))
    moves, symbols = rng.integers(1, 4, (4, 4)), rng.integers(1, 4, (4, 3))
    values = {
        "S": fp.Table(moves / moves.sum(axis=1, keepdims=True), np.ones(4) / 4),
        "O": fp.Table(symbols / symbols.sum(axis=1, keepdims=True)),
    }
    model, clip = fp.Model(net, values), {"O": rng.choice([0, 1, 2, None], 300)}
    alone = model.decode(clip)["S"]
    for frames in range(1, 200, 10):
        assert_array_equal(model.decode([{"O": [0] * frames}, clip])[1]["S"], alone)
