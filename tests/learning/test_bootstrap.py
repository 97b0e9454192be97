"""Standard errors against formulas, and states that keep their meaning."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facepgm as fp
from facepgm.inference.batch import pack
from facepgm.inference.parameters import Parameters
from facepgm.inference.parts import arrays_of, parts_of
from facepgm.learning.matching import Matcher

PAST = fp.previous("S")


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def spread(net, clips, count=200, **options):
    return fp.bootstrap(fp.train(net, clips, init="flat").model, clips, count=count, **options)


def test_a_regression_with_gaps_has_the_errors_of_least_squares():
    net, (x, errors) = fp.Network(), noise(2, 400)
    net.gaussian("V", 1, net.input("X", 1))
    y = np.where(np.arange(400) < 100, 1 + 2 * x + errors, np.nan)
    found, line = spread(net, [{"X": x, "V": y}]), np.polyfit(x[:100], y[:100], 1, cov=True)
    ours = [found.errors["V"].coefficients.item(), found.errors["V"].means.item()]
    assert_allclose(ours, np.sqrt(np.diag(line[1])), rtol=0.15)
    row = found.summary()["V"].loc["coefficients: X"]
    assert_allclose([row.low, row.high], line[0][0] + np.array([-2, 2]) * ours[0], atol=0.05)


def test_an_autoregression_is_simulated_from_where_the_data_begins():
    net = fp.Network()
    net.gaussian("V", 1, fp.previous("V"))
    found = spread(net, [{"V": 1000 + noise(400)}])
    assert found.errors["V"].coefficients.item() == pytest.approx(1 / 20, rel=0.15)


def test_many_clips_are_resampled_whole():
    net, offsets = fp.Network(), 5 * noise(40)
    net.gaussian("V", 1)
    clips = [{"V": offset + noise(25)} for offset in offsets]
    for resample, frames in ((None, 40), ("model", 1000)):
        error = spread(net, clips, resample=resample).errors["V"].means.item()
        assert error == pytest.approx(offsets.std() / frames**0.5, rel=0.15)


def test_what_was_never_seen_is_not_certain_but_what_is_fixed_is():
    net = fp.Network()
    s = net.discrete("S", 3, PAST, topology=fp.cyclic())
    net.gaussian("V", 1, s, initial=fp.Gaussian([[0], [1], [2]], [1]), frozen="covariances")
    found = spread(net, [{"S": [0] * 101, "V": noise(101)}], count=20)
    assert_allclose(found.high["S"].probabilities[0], [1, 0.025, 0], atol=1e-3)
    assert found.errors["S"].probabilities[0, 2] == 0 and found.low["S"].start[0] < 0.2
    assert np.isnan(found.errors["V"].means[1:]).all() and not found.errors["V"].variances.any()
    assert "variances" not in str(found.summary()["V"]) and len(found.summary()["S"]) == 9


@pytest.mark.parametrize("family", ["poisson", "student", "gamma"])
def test_every_family_under_driven_moves(family):
    net, counts = fp.Network(), np.random.default_rng(0).poisson(np.tile(np.repeat([9, 60], 20), 6))
    getattr(net, family)("V", 1, net.discrete("S", 2, [PAST, net.input("X", 1)]))
    clips = [{"X": noise(240), "V": counts}]
    model = fp.train(net, clips, init="segmental").model
    found, again = (fp.bootstrap(model, clips, count=5) for _ in range(2))
    for name in "SV":
        for part, errors in vars(found.errors[name]).items():
            assert errors.shape == getattr(model[name], part).shape
            assert part == "degrees" or errors.all()
            assert_array_equal(errors, getattr(again.errors[name], part))


def test_states_and_the_components_within_them_are_matched():
    net, rng = fp.Network(), np.random.default_rng(0)
    net.gaussian("V", 1, [net.discrete("S", 3, PAST), net.discrete("M", 2, "S")])
    moves, start, weights = (rng.dirichlet([9] * n, rows) for n, rows in ((3, 3), (3, ()), (2, 3)))
    means, s, m = 10 * np.arange(6).reshape(3, 2, 1), np.array([1, 2, 0]), [[1, 0], [0, 1], [1, 0]]

    def model(s, m):
        values = {"S": fp.Table(moves[s][:, s], start[s]), "M": fp.Table(weights[s[:, None], m])}
        return fp.Model(net, values | {"V": fp.Gaussian(means[s[:, None], m], [1])})

    first, second = model(np.arange(3), [0, 1]), model(s, m)
    parts = {e.name: parts_of(first.cells, e, first[e], {}) for e in net.variables}
    batch = pack(net, {"V": first.sample(300)["V"]})
    matcher = Matcher(Parameters.of(first.cells, first.parameters), parts, batch)
    arrays = {each.name: arrays_of(each, second[each]) for each in net.variables}
    for name, found in matcher.matched(
        Parameters.of(first.cells, second.parameters), arrays
    ).items():
        for part, values in found.items():
            assert_array_equal(values, getattr(first[name], part))


@dataclass(frozen=True)
class Waits:
    rate: np.ndarray

    def log_density(self, values):
        return (np.log(self.rate) - values * self.rate)[:, 0]

    def statistics(self, values, weights):
        return np.array([[weights.sum()], weights @ values])

    def updated(self, statistics):
        return Waits(statistics[0] / statistics[1])


def test_a_distribution_that_cannot_be_sampled_needs_clips():
    net, waits = fp.Network(), np.random.default_rng(0).exponential(size=(25, 16))
    net.custom("T", 1, Waits(np.ones(1)))
    assert_allclose(spread(net, [{"T": w} for w in waits]).errors["T"].rate, 1 / 20, rtol=0.3)
    with pytest.raises(fp.ModelError, match=r"cannot be sampled.*10 or more"):
        spread(net, [{"T": waits.ravel()}])


def test_mistakes_are_named():
    net, clips = fp.Network(), [{"V": noise(50)}]
    net.gaussian("V", 1)
    fit = fp.train(net, clips)
    with pytest.raises(fp.ModelError, match=r"fit\.model"):
        fp.bootstrap(fit, clips)
    with pytest.raises(fp.ModelError, match="level"):
        fp.bootstrap(fit.model, clips, level=95)
    with pytest.raises(fp.DataError, match="several"):
        fp.bootstrap(fit.model, clips, resample="clips")
    with pytest.warns(UserWarning, match="still gains"):
        fp.bootstrap(fit.model, [{"V": noise(50) + 1}], count=2)
