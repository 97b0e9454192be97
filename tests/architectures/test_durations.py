from itertools import groupby

import numpy as np
import pytest

import facepgm as fp
from facepgm.architectures.durations import explicit_duration_hmm, minimum_duration_hmm
from tests.architectures.recovery import assert_equals_enumeration, observed, retrained

EMISSION = fp.Gaussian([[0], [4]], [0.5])
LENGTHS = np.array([[0.1, 0.1, 0.8], [0.6, 0.0, 0.4]])


def minimum(frames=3):
    net = minimum_duration_hmm(1, frames, states=2, topology=fp.ergodic())
    moves = np.array(net["S"].initial.probabilities)
    moves[-1] = [[0.7, 0.3], [0.5, 0.5]]
    return fp.Model(net, {"S": fp.Table(moves, start=[0.5, 0.5]), "V": EMISSION})


def explicit():
    net = explicit_duration_hmm(1, 3, states=2, topology=fp.ergodic())
    countdown = np.array(net["Left"].initial.probabilities)
    countdown[:, 0] = LENGTHS
    return fp.Model(net, {"Left": fp.Table(countdown, start=LENGTHS), "V": EMISSION})


def whole_stays(path):
    return [(state, len(list(run))) for state, run in groupby(path)][:-1]


@pytest.mark.parametrize("make", [minimum, explicit])
def test_each_equals_enumeration(make):
    assert_equals_enumeration(make(), {"V": np.array([[0.5], [3], [np.nan], [2.5]])})


def test_no_state_is_left_early():
    flicker = {"V": np.array([0, 4, 0, 0, 4, 4, 0, 4, 4, 4, 0, 0.0])}
    assert min(length for _, length in whole_stays(minimum(1).decode(flicker)["S"])) == 1
    for path in (minimum().decode(flicker)["S"], minimum().sample(500)["S"]):
        assert min(length for _, length in whole_stays(path)) >= 3


def test_sampled_stays_follow_the_table():
    stays = np.array(whole_stays(explicit().sample(6000)["S"]))
    for state, chances in enumerate(LENGTHS):
        counts = np.bincount(stays[stays[:, 0] == state, 1] - 1)
        assert counts / counts.sum() == pytest.approx(chances, abs=0.04)


def test_minimum_durations_are_recovered():
    truth = minimum()
    model = retrained(truth.network, observed(truth, ["V"], 100, 40))
    order = model["V"].means[:, 0].argsort()
    assert model["V"].means[order] == pytest.approx(EMISSION.means, abs=0.1)
    assert np.diag(model["S"].probabilities[-1])[order] == pytest.approx([0.7, 0.5], abs=0.06)


def test_explicit_durations_are_recovered():
    truth = explicit()
    model = retrained(truth.network, observed(truth, ["V"], 100, 40))
    order = model["V"].means[:, 0].argsort()
    assert model["Left"].probabilities[order, 0] == pytest.approx(LENGTHS, abs=0.06)


def test_a_left_to_right_chain_explains_a_sequence_longer_than_all_its_stays():
    net = explicit_duration_hmm(1, 2, states=2)
    assert fp.Model(net, {"V": EMISSION}).decode({"V": [0, 0] + [4] * 7})["S"].sum() == 7


@pytest.mark.parametrize("build", [minimum_duration_hmm, explicit_duration_hmm])
@pytest.mark.parametrize("frames", [0, 2.5, 10**6])
def test_lengths_out_of_range_are_refused(build, frames):
    with pytest.raises(fp.ModelError, match="whole number from 1 to 500,"):
        build(1, frames)


@pytest.mark.parametrize("build", [minimum_duration_hmm, explicit_duration_hmm])
@pytest.mark.parametrize("states", [-1, 0, 2.5, 10**6])
def test_states_out_of_range_are_refused(build, states):
    with pytest.raises(fp.ModelError, match="states must be a whole number"):
        build(1, states=states)
