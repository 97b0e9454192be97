import numpy as np
import pytest

import facepgm as fp
from facepgm.architectures.durations import minimum_duration_hmm
from facepgm.architectures.motion import gmm_hmm
from facepgm.architectures.streams import coupled_hmm, factorial_hmm, stream_hmm
from tests.architectures.recovery import assert_equals_enumeration, observed, retrained

ONWARD = fp.Table([[0.8, 0.2], [0, 1]], start=[1, 0])
STREAMS = {"Face": fp.Gaussian([[0], [3]], [1]), "Voice": fp.Gaussian([[1], [-2]], [0.5])}
SIZES = {"Face": 1, "Voice": 1}


def streams(**weights):
    return fp.Model(stream_hmm(SIZES, weights, states=2), {"S": ONWARD, **STREAMS})


def coupled():
    # The voice moves on far sooner once the face has.
    face = [[[0.8, 0.2], [0.8, 0.2]], [[0, 1], [0, 1]]]
    voice = [[[0.95, 0.05], [0, 1]], [[0.5, 0.5], [0, 1]]]
    tables = {"S Face": fp.Table(face, start=[1, 0]), "S Voice": fp.Table(voice, start=[1, 0])}
    return fp.Model(coupled_hmm(SIZES, states=2), tables | STREAMS)


def factorial():
    slow = fp.Table([[0.95, 0.05], [0.05, 0.95]], start=[0.5, 0.5])
    fast = fp.Table([[0.6, 0.4], [0.4, 0.6]], start=[0.5, 0.5])
    means = [[[0, 0], [0, 4]], [[4, 0], [4, 4]]]
    parameters = {"S 1": slow, "S 2": fast, "V": fp.Gaussian(means, [0.5, 0.5])}
    return fp.Model(factorial_hmm(2), parameters)


def test_each_equals_enumeration():
    pair = {"Face": np.array([[0.3], [np.nan], [2]]), "Voice": np.array([[1], [-1], [0.0]])}
    assert_equals_enumeration(streams(Voice=0.3), pair)
    assert_equals_enumeration(coupled(), pair)
    assert_equals_enumeration(factorial(), {"V": np.hstack(list(pair.values()))})


def test_a_stream_of_no_weight_is_a_stream_that_is_missing():
    (clip,) = observed(streams(), SIZES, 6, 1)
    alone = streams().log_likelihood({"Face": clip["Face"]})
    assert streams(Voice=0).log_likelihood(clip) == pytest.approx(alone)
    assert streams().log_likelihood(clip) != pytest.approx(alone)


def test_weighted_streams_recover_their_parameters():
    model = retrained(streams(Voice=0.5).network, observed(streams(), SIZES, 12, 300))
    assert model["S"].probabilities == pytest.approx(ONWARD.probabilities, abs=0.04)
    for name, truth in STREAMS.items():
        assert model[name].means == pytest.approx(truth.means, abs=0.1)
        assert model[name].variances == pytest.approx(truth.variances, abs=0.12)


def test_coupled_chains_recover_their_coupling():
    truth = coupled()
    model = retrained(truth.network, observed(truth, SIZES, 15, 500))
    for name in ("S Face", "S Voice"):
        assert model[name].probabilities == pytest.approx(truth[name].probabilities, abs=0.08)


def test_factorial_chains_recover_a_slow_and_a_fast_cause():
    truth = factorial()
    model = retrained(truth.network, observed(truth, ["V"], 100, 20), restarts=8)
    staying = sorted(np.diag(model[name].probabilities).mean() for name in ("S 1", "S 2"))
    assert staying == pytest.approx([0.6, 0.95], abs=0.04)
    corners = model["V"].means.reshape(4, 2).round().tolist()
    assert sorted(corners) == [[0, 0], [0, 4], [4, 0], [4, 4]]


def test_a_weight_for_no_stream_is_refused():
    with pytest.raises(fp.ModelError, match="did you mean 'Voice'"):
        stream_hmm(SIZES, {"voice": 0.5})


@pytest.mark.parametrize("chains", [0, 2.5, 10**6])
def test_chains_out_of_range_are_refused(chains):
    with pytest.raises(fp.ModelError, match="chains must be a whole number"):
        factorial_hmm(2, chains)


def test_settings_as_people_give_them():
    net = coupled_hmm({"a": 1}, classes=np.unique(["y", "x"]), topology="ergodic")
    assert (net["AU"].labels, net["S a"].topology.kind) == (("x", "y"), "ergodic")
    assert minimum_duration_hmm(1, topology="ergodic")["S"].topology.kind == "ergodic"
    assert [each.name for each in gmm_hmm("chin").variables] == ["S", "M chin", "V chin"]
