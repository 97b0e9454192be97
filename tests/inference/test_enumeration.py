"""The engine against brute force, on seeded random graphs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.oracle import enumerate_clip, is_discrete, possible_clips, random_clip, random_model

SEEDS = range(210)


def case(seed):
    """Every third model has states so far apart that scaled probabilities would lose them.

    The last sixty have inputs and every family.
    """
    rng = np.random.default_rng(seed)
    apart = 40 if seed % 3 == 0 and seed < 150 else 1.5
    model = random_model(rng, apart, rich=seed >= 150)
    return model, possible_clips(model, rng, spread=apart)


def truncated(model, clip, frames):
    static = {e.name for e in (*model.network.variables, *model.network.inputs) if e.static}
    return {name: v if name in static else v[:frames] for name, v in clip.items()}


@pytest.mark.parametrize("seed", SEEDS)
def test_likelihood_smoothing_and_filtering(seed):
    model, cases = case(seed)
    clips = [clip for clip, _, _ in cases]
    discrete = list(filter(is_discrete, model.network.variables))
    expected = [truth.log_likelihood for _, _, truth in cases]
    assert_allclose(model.log_likelihood(clips), expected, rtol=1e-12, atol=1e-9)

    for (clip, frames, truth), together, filtered in zip(
        cases, model.smooth(clips), model.filter(clips), strict=True
    ):
        assert model.log_likelihood(clip) == pytest.approx(truth.log_likelihood, 1e-12, 1e-9)
        alone = model.smooth(clip)
        for t in range(frames):
            so_far = enumerate_clip(model, truncated(model, clip, t + 1), t + 1, end=False)
            for each in discrete:
                for smoothed in (alone[each.name], together[each.name]):
                    found = smoothed if each.static else smoothed[t]
                    assert_allclose(found, truth.marginal(each, t), atol=1e-9)
                assert_allclose(filtered[each.name][t], so_far.marginal(each, t), atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_best_path_sums_out_local_variables(seed):
    model, cases = case(seed)
    clips = [clip for clip, _, _ in cases]
    variables = list(filter(is_discrete, model.network.variables))
    lagged = {parent.name for each in variables for parent in each.parents if parent.lagged}
    names = [each.name for each in variables if each.static or each.name in lagged]
    scores = model.log_likelihood(clips, scoring="viterbi")
    for (_, _, truth), path, score in zip(cases, model.decode(clips), scores, strict=True):
        joints = truth.summed_over_others(names)
        assert list(path) == (names if lagged else [each.name for each in variables])
        found = tuple(state for name in names for state in np.atleast_1d(path[name]))
        assert_allclose([joints[found], score], max(joints.values()), rtol=1e-12, atol=1e-9)


def test_impossible_clips_score_minus_infinity():
    impossible = 0
    for seed in range(60):
        rng = np.random.default_rng(seed)
        model = random_model(rng)
        clip = random_clip(model, 3, rng)
        if enumerate_clip(model, clip, 3).logs.max() == -np.inf:
            impossible += 1
            assert model.log_likelihood(clip) == -np.inf
            assert model.log_likelihood(clip, scoring="viterbi") == -np.inf
            for question in (model.smooth, model.decode):
                with pytest.raises(ValueError, match="probability 0"):
                    question(clip)
    assert impossible > 5
