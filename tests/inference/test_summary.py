"""A summary's rows are named for the values that they hold."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose

import facepgm as fp

PAST = fp.previous("S")
MOVES = fp.Table([[0.9, 0.1], [0.2, 0.8]], [0.25, 0.75])


def weather(states=("sun", "rain")):
    net = fp.Network("weather")
    net.poisson("N", 1, net.discrete("S", states, PAST))
    return fp.Model(net, {"S": MOVES, "N": fp.Poisson([[2], [30]])})


def test_a_small_model_in_full():
    assert str(weather().summary()).splitlines() == [
        "Model 'weather', with 5 free parameters",
        "",
        "S: 2 states, given previous S",
        "                    S=sun  S=rain",
        "  start            0.2500  0.7500",
        "  previous S=sun   0.9000  0.1000",
        "  previous S=rain  0.2000  0.8000",
        "  long-run share   0.6667  0.3333",
        "  mean stay         10.00   5.000",
        "",
        "N: Poisson, given S",
        "          rates",
        "  S=sun   2.000",
        "  S=rain  30.00",
    ]


def test_clips_add_their_scores():
    model, clip = weather(), {"N": [1, 3, 28]}
    assert f"BIC {model.bic(clip):.2f}" in str(model.summary(iter([clip])))


def test_rows_name_their_values_through_mixtures_ties_inputs_and_lags():
    net, rng = fp.Network(), np.random.default_rng(0)
    x, c = net.input("X", 1), net.discrete("C", ["a", "b"], static=True, frozen=True)
    s = net.discrete("S", 3, [PAST, c, x], topology=fp.left_to_right())
    given = [c, s, net.discrete("M", 2, s), x, fp.previous("V")]
    net.gaussian("V", 2, given, covariance="full", tied=["S", "M"])
    net.student("W", 2, s)
    net.gamma("G", 1, s, zeros=True)
    sizes = {"X": 1, "V": 2, "W": 2, "G": 1}
    clips = [{n: rng.random((60, d)) for n, d in sizes.items()} | {"C": c} for c in "ab"]
    model = fp.train(net, clips, iterations=2).model
    found, v = model.summary(names={"V": ["brow", "lip"], "X": "dose"}), model["V"]
    assert found["V.means"].loc["C=b, S=2, M=0", "lip"] == v.means[1, 2, 0, 1]
    slopes = found["V.coefficients"].loc["C=a, S=1, M=1, lip"]
    assert list(slopes.index) == ["brow at t-1", "lip at t-1", "dose"]
    assert_allclose(slopes, v.coefficients[0, 1, 1, 1])
    assert_allclose(found["V.covariances"].loc["C=b, any S, any M, lip"], v.covariances[1, 0, 0, 1])
    moves = model["S"].probabilities[1, 0]
    assert_allclose(found["S"].loc["previous S=1, C=a"], [np.nan, *moves[1:]])
    assert_allclose(found["S"].loc["start, C=b"], [1, np.nan, np.nan])
    assert_allclose(found["W.degrees"]["degrees"], model["W"].degrees)
    assert list(found["G"]) == ["shapes", "scales", "zeros"]
    assert "one value a clip; frozen" in str(found) and "tied across S, M" in str(found)


def test_a_distribution_of_ones_own_need_not_follow_the_parents():
    @dataclass(frozen=True)
    class Odd:
        shift: float
        table: np.ndarray

        def log_density(self, values):
            return np.zeros((len(values), 2))

        statistics = updated = log_density

    net = fp.Network()
    net.custom("V", 1, Odd(0.5, np.eye(3)), net.discrete("S", 2, PAST))
    found = fp.Model(net, {"S": MOVES}).summary()
    assert found["V.shift"].to_numpy().tolist() == [[0.5]]
    assert found["V.table"].loc["[2]", "[2]"] == 1 and "V: Odd, given S" in str(found)


def test_an_array_is_not_taken_for_the_parents_by_its_shape_alone():
    net, eye = fp.Network(), np.eye(2)
    net.custom("V", 2, fp.AdditiveGaussian(eye, eye, eye, [1, 1], eye), net.discrete("S", 2, PAST))
    found = fp.Model(net, {"S": MOVES}).summary()
    assert list(found["V.design"].index) == ["S=0", "S=1"]
    assert list(found["V.covariance"].index) == ["[0]", "[1]"]
    assert "design, ridge, padding frozen" in str(found)


def test_large_tables_are_cut_in_print_and_whole_by_key():
    net, means = fp.Network(), np.arange(200 * 40).reshape(200, 40)
    net.gaussian("V", 40, net.discrete("S", 200, PAST))
    moves = fp.Table(np.full((200, 200), 1 / 200), np.full(200, 1 / 200))
    found = fp.Model(net, {"S": moves, "V": fp.Gaussian(means, np.ones(40))}).summary()
    lines = str(found).splitlines()
    assert len(lines) < 100 and max(map(len, lines)) <= 100 and "7,999" in str(found)
    assert_allclose(found["V.means"], means)


def test_names_stay_text():
    found = weather(["<img src=x>", "\x1b[2J"]).summary(names={"N": "<b>"})
    assert "<img" not in found._repr_html_() and "S=&lt;img src=x&gt;" in found._repr_html_()
    assert "\x1b" not in str(found)
    net = fp.Network("<i>")
    net.discrete("<u>", 2)
    page = fp.train(net, [{"<u>": [0, 1]}])._repr_html_()
    assert "<i>" not in page and "<u>" not in page and "Training converged" in page


@pytest.mark.parametrize(
    ("names", "message"), [({"n": "a"}, "did you mean 'N'"), ({"N": ["a", "b"]}, "2 names")]
)
def test_wrong_names_are_refused(names, message):
    with pytest.raises(fp.ModelError, match=message):
        weather().summary(names=names)
