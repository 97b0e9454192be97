"""With no settings, training finds the model that made the data, and says what is amiss."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import facepgm as fp
from facepgm.architectures.streams import coupled_hmm, factorial_hmm
from facepgm.learning import climbing, em
from tests.learning.test_em import never_falls
from tests.oracle import possible_clips, random_model

PAST = fp.previous("S")
# Earthquakes of magnitude 7 or more, 1900 to 2006, from Zucchini and MacDonald's "Hidden Markov
# Models for Time Series", as are the fitted figures.
QUAKES = """13 14 8 10 16 26 32 27 18 32 36 24 22 23 22 18 25 21 21 14 8 11 14 23 18 17 19 20 22 19
13 26 13 14 22 24 21 22 26 21 23 24 27 41 31 27 35 26 28 36 39 21 17 22 17 19 15 34 10 15 22 18 15
20 15 22 19 16 30 27 29 23 20 16 21 21 25 16 18 15 18 14 10 15 8 15 6 11 8 7 18 16 13 12 13 20 15
16 12 18 15 16 13 15 16 11 11"""


def hmm(states, dimension=1, **options):
    net = fp.Network()
    net.gaussian("V", dimension, net.discrete("S", states, PAST), **options)
    return net


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def sticky(states, stay=0.9):
    moves = stay * np.eye(states) + (1 - stay) / states
    return fp.Table(moves, np.full(states, 1 / states))


def reaches(truth, names, frames=400, count=5, seed=0):
    clips = [{n: clip[n] for n in names} for clip in truth.sample(frames, count, seed=seed)]
    model = fp.train(truth.network, clips, seed=seed).model
    return model.log_likelihood(clips).sum() > truth.log_likelihood(clips).sum()


@pytest.mark.parametrize(
    ("states", "figures"), [(2, [342.3183, 692.637, 703.328]), (3, [329.4603, 676.921, 700.976])]
)
def test_the_earthquakes(states, figures):
    net, clip = fp.Network(), {"N": np.array(QUAKES.split(), int)}
    net.poisson("N", 1, net.discrete("S", states, PAST, topology=fp.ergodic(start="stationary")))
    model = fp.train(net, [clip]).model
    assert -model.log_likelihood(clip) == pytest.approx(figures[0], abs=5e-5)
    assert_allclose([model.aic(clip), model.bic([clip])], figures[1:], atol=5e-4, rtol=0)
    assert_allclose(model["S"].start, model.stationary("S"))
    if states == 3:
        law = model.stationary("S")[model["N"].rates.ravel().argsort()]
        assert_allclose(law, [0.4436, 0.4045, 0.1519], atol=5e-5, rtol=0)


@pytest.mark.parametrize("settings", [{}, {"restarts": 20}])
def test_alternating_values_are_parted(settings):
    model = fp.train(hmm(2), [{"V": np.tile([0, 10], 200) + noise(400)}], **settings).model
    assert_allclose(np.sort(model["V"].means.ravel()), [0, 10], atol=0.2)


@pytest.mark.parametrize("seed", range(2))
def test_the_dishonest_casino(seed):
    net = fp.Network()
    net.discrete("V", 6, net.discrete("S", 2, PAST))
    moves, dice = fp.Table([[0.95, 0.05], [0.1, 0.9]], [0.5, 0.5]), [[1 / 6] * 6, [0.1] * 5 + [0.5]]
    assert reaches(fp.Model(net, {"S": moves, "V": fp.Table(dice)}), "V", 30_000, 1, seed)


def test_factorial_chains_are_found():
    effects = 3 * noise(3, 3)
    means = np.moveaxis(np.indices((2, 2, 2)), 0, -1) @ effects
    values = {f"S {i}": sticky(2) for i in (1, 2, 3)} | {"V": fp.Gaussian(means, np.ones(3))}
    assert reaches(fp.Model(factorial_hmm(3, 3), values), "V")


def test_coupled_chains_are_found():
    net, rng = coupled_hmm({"A": 1, "B": 1}, topology=fp.ergodic()), np.random.default_rng(0)
    values = {f"S {n}": fp.Table(rng.dirichlet([0.5] * 3, (3, 3)), np.ones(3) / 3) for n in "AB"}
    assert reaches(
        fp.Model(net, values | dict.fromkeys("AB", fp.Gaussian([[0], [5], [20]], [1]))), "AB"
    )


def test_components_are_grouped_into_their_states():
    net = fp.Network()
    net.gaussian("V", 4, [net.discrete("S", 4, PAST), net.discrete("M", 3, "S")])
    values = {"M": fp.Table(np.ones((4, 3)) / 3), "V": fp.Gaussian(3 * noise(4, 3, 4), np.ones(4))}
    assert reaches(fp.Model(net, values | {"S": sticky(4)}), "V")


@pytest.mark.filterwarnings("ignore:Unknown pytest.mark")
def test_three_regimes_of_the_federal_funds_rate():
    # Its optimum, as Stata and statsmodels give it, looks nothing like clusters.
    from statsmodels.tsa.regime_switching.tests.test_markov_regression import fedfunds, inf, ogap

    net, clip = fp.Network(), {"V": fedfunds[4:], "X": np.c_[fedfunds[3:-1], ogap[4:], inf[4:]]}
    s = net.discrete("S", 3, PAST, topology=fp.ergodic(start="stationary"))
    net.gaussian("V", 1, [s, net.input("X", 3)], tied=True)
    model = fp.train(net, [clip], seed=2).model
    assert model.log_likelihood(clip) == pytest.approx(-180.806, abs=1e-3)


@pytest.mark.parametrize(
    ("states", "components", "seed"), [(6, 1, 4), (3, 1, 6), (4, 2, 0), (10, 1, 5), (10, 1, 7)]
)
def test_an_order_that_leaves_two_states_in_one_is_searched(states, components, seed):
    net, moves = fp.Network(), 0.9 * np.eye(states) + 0.1 * np.eye(states, k=1)
    state = net.discrete("S", states, PAST, topology=fp.left_to_right())
    net.gaussian("V", 2, [state, net.discrete("M", components, state)])
    moves[-1, -1], means = 1, np.random.default_rng(seed).normal(0, 3, net.shape("V"))
    values = {"S": fp.Table(moves, np.eye(states)[0]), "V": fp.Gaussian(means, [1, 1])}
    values["M"] = fp.Table(np.full((states, components), 1 / components))
    clips = [{"V": clip["V"]} for clip in fp.Model(net, values).sample(80, 20, seed=seed)]
    models = [fp.train(net, clips, init=init).model for init in ("flat", None)]
    flat, found, true = (m.log_likelihood(clips).sum() for m in (*models, fp.Model(net, values)))
    assert flat < true < found


def test_no_factorial_chain_is_left_telling_whether_two_others_agree():
    effects = np.random.default_rng(21).normal(0, 3, (3, 2))
    values = {f"S {i}": fp.Table(0.9 * np.eye(2) + 0.05, [0.5, 0.5]) for i in (1, 2, 3)}
    values["V"] = fp.Gaussian(np.moveaxis(np.indices((2, 2, 2)), 0, -1) @ effects, [1, 1])
    truth = fp.Model(factorial_hmm(2, 3), values)
    clips = [{"V": clip["V"]} for clip in truth.sample(400, 5, seed=21)]
    found = fp.train(truth.network, clips).model
    assert found.log_likelihood(clips).sum() > truth.log_likelihood(clips).sum()


def test_labels_or_an_order_that_much_data_bears_out_need_no_search(monkeypatch):
    monkeypatch.delattr(em, "Search")
    labels, ordered = np.repeat([0, 1], 6000), fp.Network()
    clip = {"V": 9 * labels + noise(12_000)}
    ordered.gaussian("V", 1, ordered.discrete("S", 2, PAST, topology=fp.left_to_right()))
    for net, data in ((ordered, clip), (hmm(2), clip | {"S": labels})):
        assert_allclose(fp.train(net, [data]).model["V"].means.ravel(), [0, 9], atol=0.5)


def test_no_floor_binds_on_an_on_off_signal():
    on = np.tile(np.repeat([0, 1], 100), 10)
    fit = fp.train(hmm(2), [{"V": 3000 * on + np.where(on, 30, 0.1) * noise(2000)}])
    assert_allclose(np.sort(fit.model["V"].variances.ravel()), [0.01, 900], rtol=0.1)
    assert not fit.floored


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("floor", [None, 0.01])
def test_one_wild_value_leaves_the_other_states_alone(floor):
    values = np.tile(np.repeat([0, 5], 50), 10) + noise(1000)
    clean = fp.train(hmm(2), [{"V": values}]).model["V"]
    values[333] = 1e6
    fit = fp.train(hmm(3, variance_floor=floor), [{"V": values}])
    wild = fit.model["V"]
    assert fit.floored == {"V": [(wild.means.argmax(),)]} and bool(fit.notes) == (floor is None)
    others = wild.variances[wild.means < 100]
    assert_allclose(np.sort(others), np.sort(clean.variances.ravel()), rtol=0.02)


def test_a_given_floor_is_a_share_of_the_variance():
    values = np.repeat([0, 100], 50) + noise(100)
    fit = fp.train(hmm(2, variance_floor=0.01), [{"V": values}], iterations=20)
    assert_allclose(fit.model["V"].variances, 0.01 * values.var())
    assert fit.floored == {"V": [(0,), (1,)]}


def test_exact_zeros_are_reported_with_the_family_that_suits():
    with pytest.warns(UserWarning, match=r"exactly 0, which net.gamma\(zeros=True\) suits"):
        fit = fp.train(hmm(3, 2), [{"V": np.maximum(noise(500, 2), 0)}])
    assert fit.floored["V"] and len(fit.notes) == 1


def test_a_limit_is_warned_of_and_long_training_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(em, "MOST_ITERATIONS", 3)
    monkeypatch.setattr(climbing, "_QUIET_SECONDS", 0)
    with pytest.warns(UserWarning, match="still gained after 3 updates"):
        fit = fp.train(hmm(3), [{"V": noise(200)}], init="flat", progress=True)
    assert fit.stop_reason == "iteration limit"
    assert "step 1, log-likelihood" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{}, {"covariance": "full"}, {"shrinkage": 0.2}])
def test_a_variable_without_data_keeps_its_values(options):
    model = fp.train(hmm(2, 2, **options), [{"V": noise(50, 2)}], iterations=2).model
    again = fp.train(model, [{"V": np.full((9, 2), np.nan)}]).model
    assert_allclose(again["V"].matrices, model["V"].matrices)
    assert_allclose(again["V"].means, model["V"].means)


def test_too_many_coupled_chains_are_refused_before_any_table_is_made(monkeypatch):
    monkeypatch.delattr("facepgm.inference.plan.CellMap")
    net = coupled_hmm({f"V{i}": 1 for i in range(20)}, states=2, topology=fp.ergodic())
    with pytest.raises(fp.ModelError, match="a time step joins"):
        fp.train(net, [{f"V{i}": noise(5) for i in range(20)}])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(4))
def test_the_search_runs_on_any_graph(seed, monkeypatch):
    monkeypatch.setattr(em, "MOST_ITERATIONS", 10)
    monkeypatch.setattr("facepgm.learning.search.LONG_RUN", 3)
    monkeypatch.setattr("facepgm.learning.search.SHORT_RUN", 2)
    rng = np.random.default_rng(seed)
    truth = random_model(rng, rich=True)
    clips = [clip for clip, _, _ in possible_clips(truth, rng, count=12)]
    fit = fp.train(truth.network, clips)
    assert never_falls(fit) and np.isfinite(fit.model.log_likelihood(clips)).all()
