"""Wherever the cuts between tracks fall, the answers are those of a plain recursion in logs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

import facepgm as fp

TOPOLOGIES = [fp.ergodic(), fp.left_to_right(), fp.cyclic()]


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


def textbook(model, clip):
    """Log joints of the data with (frames, C, S) and (C, S, S), and the best path's."""
    with np.errstate(divide="ignore"):
        moves, start = np.log(model["S"].probabilities), np.log(model["S"].start)
        start = start + np.log([0.3, 0.7] * (np.arange(2) == clip.get("C", np.arange(2))))[:, None]
    evidence = norm.logpdf(clip["V"][:, None, None], model["V"].means[..., 0])
    ahead, behind, best = evidence + start, np.zeros_like(evidence), evidence[0] + start
    for t in range(1, len(evidence)):
        ahead[t] = evidence[t] + np.logaddexp.reduce(ahead[t - 1][..., None] + moves, axis=1)
        behind[-t - 1] = np.logaddexp.reduce(moves + (evidence[-t] + behind[-t])[:, None], axis=2)
        best = evidence[t] + (best[..., None] + moves).max(axis=1)
    pairs = ahead[:-1, ..., None] + moves + (evidence + behind)[1:, :, None]
    return ahead + behind, np.logaddexp.reduce(pairs, axis=0), best.max()


@pytest.mark.parametrize("seed", range(60))
def test_every_answer_equals_the_textbook(seed):
    model, clips = drawn_case(seed)
    scores, smoothed, paths = model.log_likelihood(clips), model.smooth(clips), model.decode(clips)
    followed = model.log_likelihood([a | b for a, b in zip(clips, paths, strict=True)])
    starts = moves = mass = sums = 0
    for index, clip in enumerate(clips):
        singles, pairs, best = textbook(model, clip)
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
