"""Draws and forecasts against enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facepgm as fp
from tests.models import left_to_right_pair
from tests.oracle import enumerate_clip, is_discrete, possible_clips, random_model


@pytest.mark.parametrize("seed", range(25))
def test_draws_follow_the_joint_distribution(seed):
    model = random_model(np.random.default_rng(seed))
    discrete = list(filter(is_discrete, model.network.variables))
    model = fp.Model(fp.Network("", discrete), {each.name: model[each.name] for each in discrete})
    truth = enumerate_clip(model, {}, 3)
    if truth.logs.max() == -np.inf:
        with pytest.raises(fp.DataError, match="probability 0"):
            model.sample(3)
        return
    clips = model.sample(3, count=2000, seed=seed)
    drawn = np.array([np.hstack([clip[each.name] for each in discrete]) for clip in clips]) == 0
    # How often each pair of unrolled variables is in state 0 together.
    zeros = truth.assignments == 0
    assert_allclose(1.0 * drawn.T @ drawn / 2000, zeros.T * truth.posterior @ zeros, atol=0.05)


@pytest.mark.parametrize("seed", range(25))
def test_forecasts_are_filtering_without_data(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    for clip, frames, _ in possible_clips(model, rng):
        longer = dict(clip)
        for each in model.network.variables:
            if not each.static and is_discrete(each):
                longer[each.name] = [*clip[each.name], None]
            elif not each.static:
                longer[each.name] = np.vstack([clip[each.name], [np.nan] * each.dimension])
        truth = enumerate_clip(model, longer, frames + 1, end=False)
        ahead = model.forecast(
            clip, only=[e.name for e in model.network.variables if is_discrete(e)]
        )
        for each in filter(is_discrete, model.network.variables):
            assert_allclose(ahead[each.name][0], truth.marginal(each, frames), atol=1e-9)


def test_a_forecast_of_a_gaussian_is_its_mean():
    ahead = left_to_right_pair(0, 8).forecast({"V": [0.0]}, steps=2)
    assert_allclose(ahead["V"], [[4], [6]])


def test_draws_are_seeded_and_keep_what_is_given():
    model = left_to_right_pair(0, 50, end="last")
    clips = model.sample(4, count=50, given={"S": [None, 0, None, None]}, seed=3)
    assert {tuple(clip["S"]) for clip in clips} == {(0, 0, 0, 1), (0, 0, 1, 1)}
    assert all(np.abs(clip["V"][:, 0] - 50 * clip["S"]).max() < 6 for clip in clips)
    assert_array_equal(model.sample(9, seed=1)["V"], model.sample(9, seed=1)["V"])


def test_a_weighted_stream_refuses_sampling_by_name():
    model = left_to_right_pair(0, 1)
    weighted = model.network.with_variables(replace(model.network["V"], weight=0.5))
    with pytest.raises(fp.ModelError, match=r"'V'.*only scores"):
        fp.Model(weighted, model.parameters).sample(3)
