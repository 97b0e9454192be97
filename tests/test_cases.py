"""Inputs on which other HMM libraries go wrong. Each value comes from enumeration or arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

import facepgm as fp
from tests.models import left_to_right_pair, umbrella


def six_places(value):
    return approx(value, abs=1e-6)


def one_step(model, *clips):
    return fp.train(model, clips, iterations=1)


def single_gaussian(dimension=1, **options):
    net = fp.Network()
    net.gaussian("V", dimension, **options)
    return net


def two_gaussians(given=(), **options):
    net = fp.Network()
    net.gaussian("V", 1, given=[net.discrete("S", 2, given=given)], **options)
    return net


FAR_APART = fp.Gaussian([[0], [1000]], [[1], [1]])


def test_a_row_with_no_counts_keeps_its_values():
    learned = one_step(left_to_right_pair(0, 10), {"V": [0, 10]}).model
    assert_allclose(learned["S"].probabilities, [[0, 1], [0, 1]], atol=1e-12)


def test_an_unvisited_state_is_kept_and_reported():
    moves = fp.Table(np.full((2, 2), 0.5), start=[0.5, 0.5])
    model = fp.Model(two_gaussians([fp.previous("S")]), {"S": moves, "V": FAR_APART})
    fit = one_step(model, {"V": [-1, 1]})
    assert_allclose(fit.model["V"].means, [[0], [1000]], atol=1e-12)
    assert_allclose(fit.model["V"].variances, [[1], [1]])
    assert_allclose(fit.model["S"].probabilities, [[1, 0], [0.5, 0.5]])
    assert fit.unused == {"V": [(1,)]}


def test_an_unused_mixture_component_stays_finite():
    clip = {"V": [-1, 1]}
    fit = one_step(fp.Model(two_gaussians(), {"S": fp.Table([0.5, 0.5]), "V": FAR_APART}), clip)
    assert fit.history[0] == six_places(-4.224171)
    assert fit.model.log_likelihood(clip) == six_places(-2.837877)


def test_a_constant_feature_gets_the_stated_floor_whatever_its_value():
    for value in (5, 5e9, 0):
        learned = fp.train(single_gaussian(), [{"V": [value] * 4}]).model["V"]
        assert (learned.means.item(), learned.variances.item()) == (value, 1e-6)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_floor_follows_the_units(unit):
    clip = {"S": [0, 0, 1, 1], "V": unit * np.array([5.0, 5, 7, 7])}
    learned = fp.train(two_gaussians(), [clip]).model
    assert_allclose(learned["V"].variances, 1e-6 * unit**2)


def test_variances_are_centred_on_the_new_mean():
    model = fp.Model(single_gaussian(), {"V": fp.Gaussian([0], [1])})
    learned = one_step(model, {"V": [9, 11]}).model["V"]
    assert (learned.means.item(), learned.variances.item()) == approx((10, 1))


@pytest.mark.parametrize("order", [1, -1])
def test_sequences_are_pooled_in_either_order(order):
    fit = fp.train(single_gaussian(), [{"V": [0, 2]}, {"V": [10, 12]}][::order], tolerance=0)
    assert (fit.model["V"].means.item(), fit.model["V"].variances.item()) == approx((6, 26))
    assert np.diff(fit.history).min() > -1e-12


def test_a_full_covariance_on_a_line_stays_positive_definite():
    fit = fp.train(single_gaussian(2, covariance="full"), [{"V": [[0, 0], [1, 1]]}])
    assert np.linalg.eigvalsh(fit.model["V"].covariances).min() == approx(0.25e-6)


def test_a_state_far_behind_is_not_lost():
    model = left_to_right_pair(0, 50)
    assert model.log_likelihood({"V": [50]}) == six_places(-1250.918939)
    assert model.log_likelihood({"V": [0, 50, 0, 0]}) == six_places(-1255.755196)
    assert_allclose(model.smooth({"V": [0, 50, 0, 0]})["S"][:, 0], 1)


def test_infinity_is_refused_by_sequence_and_frame():
    with pytest.raises(fp.DataError, match=r"clip 1 .*'V' at frame 2 is inf"):
        left_to_right_pair(0, 1).log_likelihood([{"V": [0]}, {"V": [0, 1, np.inf]}])


def test_the_stop_reason_says_why():
    clips = left_to_right_pair(0, 3).sample(10, count=20)
    clips = [{"V": clip["V"]} for clip in clips]
    cut_short = fp.train(left_to_right_pair(1, 2), clips, iterations=2)
    assert (cut_short.stop_reason, len(cut_short.history)) == ("iteration limit", 2)
    assert fp.train(left_to_right_pair(1, 2), clips, iterations=100).stop_reason == "converged"
    assert len(fp.train(left_to_right_pair(1, 2), clips, iterations=60, tolerance=0).history) == 60


def test_nothing_is_counted_across_sequences():
    clips = [{"y": [0]}, {"y": [0, 0, 1]}]
    assert umbrella().log_likelihood(clips) == six_places([-0.597837, -2.116562])
    together, alone = one_step(umbrella(), *clips), one_step(umbrella(), clips[1])
    assert_allclose(together.model["S"].probabilities, alone.model["S"].probabilities)


def test_training_goes_on_from_the_given_values():
    assert one_step(umbrella(), {"y": [0, 0, 1]}).history[0] == six_places(-2.116562)


def test_a_free_end_and_a_required_one():
    clip = {"V": [0, 0]}
    assert left_to_right_pair(0, 3).log_likelihood(clip) == six_places(-2.519977)
    assert left_to_right_pair(0, 3, end="last").log_likelihood(clip) == six_places(-7.031024)


def test_a_clip_too_short_to_reach_the_last_state():
    model, clip = left_to_right_pair(0, 3, end="last"), {"V": [0]}
    assert model.log_likelihood(clip) == -np.inf
    with pytest.raises(fp.DataError, match="probability 0"):
        model.decode(clip)
    with pytest.raises(fp.DataError, match=r"clip 1 .*last state"):
        fp.train(model, [{"V": [0, 3]}, clip])


def test_bad_shapes_cycles_and_misspellings_are_refused_by_name():
    with pytest.raises(fp.ModelError, match=r"\(2, 1\).*\(3, 3\)"):
        fp.Gaussian(np.zeros((2, 1)), np.ones((3, 3)))
    with pytest.raises(fp.ModelError, match=r"'A'.*'B'.*cycle"):
        fp.Network().discrete("A", 2, given=["B"])
    with pytest.raises(fp.DataError, match="no variable 'v': did you mean 'V'"):
        left_to_right_pair(0, 1).log_likelihood({"v": [0]})


def test_saving_keeps_zeros_ties_and_names(tmp_path):
    net = fp.Network()
    state = net.discrete("S", ["10", "2"], given=[fp.previous("S")], topology=fp.left_to_right())
    net.gaussian("V", 1, given=[state], tied=True)
    clips = [{"S": ["10", "10", None, "2"], "V": [0, 1, 4, 7]}]
    model = fp.train(net, clips).model
    model.save(tmp_path / "model.fpgm")
    loaded = fp.load(tmp_path / "model.fpgm")
    assert loaded.log_likelihood(clips) == model.log_likelihood(clips)
    assert loaded.network["S"].labels == ("10", "2")
    trained_on = fp.train(loaded, [{"V": [0, 3, 9, 9, 20]}]).model
    assert trained_on["S"].probabilities[1, 0] == 0
    assert np.ptp(trained_on["V"].variances) == 0


def test_a_missing_symbol():
    clip = {"y": [0, np.nan, 0]}
    assert umbrella().log_likelihood(clip) == six_places(-1.132893)
    assert umbrella().smooth(clip)["S"][:, 0] == six_places([0.846631, 0.739056, 0.846631])


def test_a_missing_value_is_integrated_out():
    values = {"V": fp.Gaussian([0, 0], covariances=[[1, 0.5], [0.5, 1]])}
    model = fp.Model(single_gaussian(2, covariance="full"), values)
    assert model.log_likelihood({"V": [[1, np.nan]]}) == six_places(-1.418939)


def test_filtered_and_smoothed_differ():
    clip = {"y": [0, 0, 1]}
    assert umbrella().filter(clip)["S"][:, 0] == six_places([0.818182, 0.883357, 0.190668])
    assert umbrella().smooth(clip)["S"][:, 0] == six_places([0.861929, 0.799161, 0.190668])


def test_a_forecast():
    ahead = umbrella().forecast({"y": [0]})
    assert ahead["S"][0] == six_places([0.627273, 0.372727])
    assert ahead["y"][0, 0] == six_places(0.639091)


def test_labelled_states_are_counted():
    net = fp.Network()
    net.discrete("S", 2, given=[fp.previous("S")])
    learned = fp.train(net, [{"S": [0, 0, 1, 1]}, {"S": [0, 1]}]).model["S"]
    assert_array_equal(learned.start, [1, 0])
    assert_allclose(learned.probabilities, [[1 / 3, 2 / 3], [0, 1]])


def test_a_tied_variance_is_weighted_by_frames():
    clip = {"S": [0, 0, 1, 1, 1, 1], "V": [0, 2, 10, 10, 10, 14]}
    assert_allclose(fp.train(two_gaussians(tied=True), [clip]).model["V"].variances, 14 / 6)


def test_sampling_takes_variances_for_variances():
    model = fp.Model(single_gaussian(), {"V": fp.Gaussian([0], [4])})
    assert model.sample(20_000)["V"].var() == approx(4, rel=0.03)
