"""Small graphs against enumeration: NUMBA_DISABLE_JIT=1 python -m tests.compute.uncompiled"""

import numpy as np
from numpy.testing import assert_allclose

import facepgm as fp
from facepgm.compute.compiled import UNCOMPILED
from tests.oracle import enumerate_clip

FRAMES, DRAWS = 4, 200


def model_of(covariance, chains, apart, rng):
    """Chains that each depend on the past of all, over a mixture of Gaussians."""
    net, values = fp.Network(), {}
    for name in chains:
        net.discrete(name, 2, given=[fp.previous(each) for each in chains])
        values[name] = fp.Table(rng.dirichlet([2, 2], (2,) * len(chains)), start=[0.3, 0.7])
    net.discrete("M", 2, given=chains[0])
    values["M"] = fp.Table(rng.dirichlet([2, 2], 2))
    net.gaussian("V", 2, given=[*chains, "M"], covariance=covariance)
    spread = (
        {"covariances": [[1, 0.4], [0.4, 2]]} if covariance == "full" else {"variances": [1, 2]}
    )
    values["V"] = fp.Gaussian(rng.normal(0, apart, net.shape("V")), **spread)
    return fp.Model(net, values)


def check(covariance, chains, apart, gap):
    rng = np.random.default_rng(0)
    model = model_of(covariance, chains, apart, rng)
    clip = {"V": rng.normal(0, apart, (FRAMES, 2))}
    if gap:
        clip["V"][1, 0] = np.nan
    truth, smoothed = enumerate_clip(model, clip, FRAMES), model.smooth(clip)
    assert_allclose(model.log_likelihood(clip), truth.log_likelihood, rtol=1e-12)
    for name, found in smoothed.items():
        expected = [truth.marginal(model.network[name], t) for t in range(FRAMES)]
        assert_allclose(found, expected, atol=1e-9)

    joints, path = truth.summed_over_others(chains), model.decode(clip)
    assert joints[tuple(np.concatenate([path[name] for name in chains]))] == max(joints.values())

    history = fp.train(model, [clip], iterations=2, tolerance=0).history
    assert_allclose(history[0], truth.log_likelihood, rtol=1e-12)
    assert history[1] > history[0]
    return model


def check_sampling(model):
    given = {"M": [0, 1, 1, 0]}
    truth = enumerate_clip(model, given, FRAMES)
    drawn = np.mean([clip["A"] for clip in model.sample(FRAMES, DRAWS, given)], axis=0)
    expected = [truth.marginal(model.network["A"], t)[1] for t in range(FRAMES)]
    assert_allclose(drawn, expected, atol=1.5 / DRAWS**0.5)


def check_tracks(model):
    """Frames in several tracks, against the online filter, which takes one at a time."""
    values = np.random.default_rng(0).normal(size=(27, 2))
    clips, online = [{"V": values[:6]}, {"V": values[6:]}], model.online()
    answers = [online.step({"V": frame})["A"] for frame in values[6:]]
    assert_allclose(model.log_likelihood(clips)[1], online.log_likelihood, rtol=1e-12)
    assert_allclose(model.filter(clips)[1]["A"], answers, atol=1e-12)
    assert_allclose(model.smooth(clips)[1]["A"].sum(axis=1), 1)
    best = model.log_likelihood(clips[1] | model.decode(clips)[1])
    assert_allclose(model.log_likelihood(clips, "viterbi")[1], best, rtol=1e-12)


if __name__ == "__main__":
    assert UNCOMPILED
    check_tracks(check("diagonal", ["A"], apart=1, gap=True))
    check("full", ["A"], apart=1, gap=False)
    check("full", ["A"], apart=1, gap=True)
    # So far apart that beliefs are held as logs.
    check_sampling(check("diagonal", ["A", "B"], apart=40, gap=False))
    print("agreed")
