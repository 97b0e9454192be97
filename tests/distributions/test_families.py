"""Every family, and inputs, through every question; and a family added from outside."""

from dataclasses import replace

import numpy as np
import pytest
from hmmlearn.hmm import PoissonHMM
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import facepgm as fp
import facepgm.distributions
from facepgm.interop.hmmlearn import from_hmmlearn, to_hmmlearn
from facepgm.interop.pgmpy import to_pgmpy
from facepgm.interop.pomegranate import to_pomegranate
from facepgm.storage import names
from tests.learning.test_em import never_falls
from tests.oracle import enumerate_clip, is_discrete, parents_of, possible_clips, random_model

PAST = fp.previous("S")
STICKY = fp.Table([[0.9, 0.1], [0.2, 0.8]], [0.5, 0.5])
TRUTHS = {
    "poisson": ({}, fp.Poisson([[1, 9], [7, 2]])),
    "student": ({}, fp.Student([[0, 0], [6, -4]], [[1, 2], [0.5, 1]], [3, 6])),
    "gamma": ({"zeros": True}, fp.Gamma([[2, 5], [9, 1]], [[1, 1], [1, 0.2]], [0.3, 0.1])),
}


def chain(family, components=1, **options):
    net = fp.Network()
    parents = [net.discrete("S", 2, PAST)]
    if components > 1:
        parents.append(net.discrete("M", components, "S"))
    getattr(net, family)("V", 2, parents, **options)
    return net


def simulated(family, frames=1500):
    options, values = TRUTHS[family]
    truth = fp.Model(chain(family, **options), {"S": STICKY, "V": values})
    values = truth.sample(frames)["V"]
    values[np.random.default_rng(0).random(values.shape) < 0.1] = np.nan
    return truth, {"V": values}


@pytest.mark.parametrize("seed", range(30))
def test_every_question_agrees_with_enumeration(seed, tmp_path):
    rng = np.random.default_rng(seed)
    random_model(rng, rich=True).save(tmp_path / "model")
    model = fp.load(tmp_path / "model")
    declared = [*model.network.inputs, *model.network.variables]
    static, cases = {e.name for e in declared if e.static}, possible_clips(model, rng, count=4)
    for clip, frames, truth in cases:
        online = model.online(given={name: clip[name] for name in static})
        for t in range(frames):
            online.step({name: clip[name][t] for name in clip.keys() - static})
        expected = enumerate_clip(model, clip, frames, end=False).log_likelihood
        assert online.log_likelihood == pytest.approx(expected, abs=1e-9)
        for name, counts in model.transitions(clip).items():
            moves = np.zeros_like(counts)
            for t in range(1, frames):
                np.add.at(
                    moves, (truth.states(name, t - 1), truth.states(name, t)), truth.posterior
                )
            assert_allclose(counts, moves, atol=1e-9)

    for clip, frames, _ in cases[:1]:
        longer = {n: clip[n] for n in static} | {"I": np.vstack([clip["I"], [0.5, -1]])}
        for each in (e for e in model.network.variables if not e.static):
            blank = None if is_discrete(each) else [np.nan] * each.dimension
            longer[each.name] = np.array([*clip[each.name], blank])
        truth = enumerate_clip(model, longer, frames + 1, end=False)
        only = [e.name for e in model.network.variables if is_discrete(e) or e.name == "P"]
        ahead = model.forecast(clip, inputs={"I": [[0.5, -1]]}, only=only)
        for each in map(model.network.__getitem__, only):
            if is_discrete(each):
                assert_allclose(ahead[each.name][0], truth.marginal(each, frames), atol=1e-9)
            elif not each.inputs and each.parents:
                rates = model["P"].rates[parents_of(truth, each, frames)]
                assert_allclose(ahead["P"][0], truth.posterior @ rates)
    if len(cases) > 2:
        assert never_falls(fp.train(model, [c[0] for c in cases], iterations=5, tolerance=0))


@pytest.mark.parametrize("family", TRUTHS)
def test_a_default_fit_finds_the_truth_through_lost_values(family):
    truth, clip = simulated(family)
    fit = fp.train(truth.network, [clip])
    assert never_falls(fit) and not fit.notes
    assert 0 < fit.model.log_likelihood(clip) - truth.log_likelihood(clip) < 20
    draws = truth.sample(given={"S": [1] * 20_000})["V"]
    means = truth["V"].rates if family == "poisson" else truth["V"].means
    assert_allclose(draws.mean(axis=0), means[1], rtol=0.05)
    assert_allclose(truth.forecast({"S": [1]})["V"][0], STICKY.probabilities[1] @ means)


@pytest.mark.parametrize(("family", "free"), [("poisson", 7), ("student", 16), ("gamma", 23)])
def test_tied_mixtures_grow_and_refine(family, free):
    _, clip = simulated(family, 300)
    net = chain(family, 2, tied=True, **TRUTHS[family][0])
    fit = fp.train(net, [clip], init="flat", iterations=5)
    assert fit.splits and never_falls(fit) and fit.model.free_parameters == free
    labelled = [clip | {"S": [0] * 150 + [1] * 150}]
    assert (np.diff(fp.refine(fit.model, labelled, "S", iterations=2).history) > 0).all()


@pytest.mark.parametrize("family", TRUTHS)
def test_an_option_of_another_family_is_named(family):
    with pytest.raises(fp.ModelError, match=r"'V'.*no option 'covariance'"):
        chain(family, covariance="full")


@pytest.mark.parametrize("tied", [False, True])
def test_a_poisson_regression_climbs_through_wild_inputs_and_lost_counts(tied):
    rng, net = np.random.default_rng(0), fp.Network()
    net.poisson("V", 3, [net.discrete("S", 2, PAST), net.input("U", 2)], tied=tied)
    inputs = rng.standard_t(2, (400, 2))
    counts = 1.0 * rng.poisson(np.exp(inputs.clip(-3, 3) @ [[1, 0, -2], [0, 0.5, 1]]))
    counts[rng.random(counts.shape) < 0.1] = np.nan
    history = fp.train(net, [{"V": counts, "U": inputs}], iterations=30, tolerance=0).history
    assert np.diff(history).min() > -1e-7 and history[-1] > history[0] + 100


def test_single_distributions_are_scipys():
    rng, net = np.random.default_rng(0), fp.Network()
    net.student("T", 1), net.gamma("G", 1)
    clip = {"T": 3 + 2 * rng.standard_t(4, 800), "G": rng.gamma(2.5, 3, 800)}
    model = fp.train(net, [clip]).model
    t, g = model["T"], model["G"]
    assert_allclose(np.ravel([t.degrees, t.means, t.scales]), stats.t.fit(clip["T"]), rtol=1e-3)
    assert_allclose(np.ravel([g.shapes, g.scales]), stats.gamma.fit(clip["G"], floc=0)[::2])


def test_large_counts_and_far_outliers_score_as_scipys():
    net, clip = fp.Network(), {"N": [[0, 1023], [1024, np.nan], [3, 10**6]], "T": [0, 1e90, 2]}
    net.poisson("N", 2), net.student("T", 1)
    model = fp.Model(net, {"N": fp.Poisson([900, 2000]), "T": fp.Student([1], [0.1], 3)})
    counts = np.nansum(stats.poisson.logpmf(clip["N"], [900, 2000]))
    assert model.log_likelihood({"N": clip["N"]}) == pytest.approx(counts, rel=1e-13)
    tails = stats.t.logpdf(clip["T"], 3, 1, 0.1).sum()
    assert model.log_likelihood({"T": clip["T"]}) == pytest.approx(tails, rel=1e-13)


def test_a_students_degrees_end_at_their_best_through_lost_values():
    truth, clip = simulated("student")
    model = fp.train(truth, [clip]).model
    for factor in np.exp([[1e-2, 0], [-1e-2, 0], [0, 1e-2], [0, -1e-2]]):
        values = replace(model["V"], degrees=model["V"].degrees * factor)
        other = fp.Model(truth.network, {"S": model["S"], "V": values})
        assert other.log_likelihood(clip) < model.log_likelihood(clip)


@pytest.mark.parametrize("family", TRUTHS)
def test_training_does_not_depend_on_the_blocks(family, monkeypatch):
    net, rng = fp.Network(), np.random.default_rng(0)
    x = net.input("X", 2)
    parents = [net.discrete("S", 3, [PAST, x], pseudo_count=0.5), *[x] * (family == "poisson")]
    getattr(net, family)("V", 2, parents, **TRUTHS[family][0])
    pieces = np.split(simulated(family)[1]["V"], 10)
    pieces[0] = np.nan_to_num(pieces[0], nan=1)
    clips = [{"V": each, "X": rng.normal(k, 1, (150, 2))} for k, each in enumerate(pieces)]
    whole = fp.train(net, clips, iterations=6, tolerance=0).history
    monkeypatch.setattr("facepgm.inference.block.BLOCK_NUMBERS", 1000)
    assert_allclose(fp.train(net, clips, iterations=6, tolerance=0).history, whole, rtol=1e-10)


def test_poisson_scores_are_hmmlearns():
    truth, _ = simulated("poisson")
    counts = truth.sample(500)["V"].astype(int)
    theirs = PoissonHMM(3, random_state=0).fit(counts)
    score = from_hmmlearn(theirs).log_likelihood({"V": counts})
    assert score == pytest.approx(theirs.score(counts), abs=1e-9)
    score = to_hmmlearn(truth).score(counts)
    assert score == pytest.approx(truth.log_likelihood({"V": counts}), abs=1e-9)


@pytest.mark.parametrize(
    ("family", "export"),
    [("student", to_hmmlearn), ("gamma", to_hmmlearn), ("poisson", to_pomegranate)],
)
def test_other_toolkits_refuse_by_name(family, export):
    with pytest.raises(fp.ModelError, match=r"cannot express 'V'|not installed"):
        export(simulated(family, 5)[0])


@pytest.mark.parametrize(
    ("family", "options", "value", "words"),
    [
        ("poisson", {}, -1, "whole number"),
        ("poisson", {}, 2.5, "whole number"),
        ("gamma", {}, 0, "zeros=True"),
        ("gamma", {"zeros": True}, -1, "not negative"),
    ],
)
def test_bad_data_is_named(family, options, value, words):
    clips = [{"V": np.ones((4, 2))}, {"V": [[1, 1], [1, 1], [1, value]]}]
    with pytest.raises(fp.DataError, match=f"clip 1 .*'V' at frame 2 is {value}, .*{words}"):
        fp.train(chain(family, **options), clips)


def switching(driven):
    net = fp.Network()
    x = net.input("X", 1)
    topology = None if driven else fp.ergodic(start="stationary")
    net.gaussian("V", 1, [net.discrete("S", 2, [PAST, *[x] * driven], topology=topology), x])
    slopes = [[[0.0], [1.0]], [[0.5], [-0.5]]] if driven else None
    values = fp.Gaussian([[0], [1]], [[0.3], [0.6]], coefficients=[[[1.5]], [[-1]]])
    table = fp.Table(STICKY.probabilities, STICKY.start, coefficients=slopes)
    truth = fp.Model(net, {"S": table, "V": values})
    clip = truth.sample(given={"X": np.random.default_rng(1).normal(size=400)})
    return truth, {name: clip[name] for name in "XV"}


@pytest.mark.parametrize("driven", [False, True])
def test_switching_regressions_reach_statsmodels(driven):
    from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

    truth, clip = switching(driven)
    drivers = np.column_stack([np.ones(400), clip["X"]]) if driven else None
    theirs = MarkovRegression(
        clip["V"], 2, exog=clip["X"], exog_tvtp=drivers, switching_variance=True
    ).fit(disp=False)
    fit = fp.train(truth.network, [clip])
    gain = fit.model.log_likelihood(clip) - theirs.llf
    # Where transitions are driven, our start is one more free parameter.
    assert never_falls(fit) and -1e-4 < gain < (2 if driven else 1e-3)
    assert fit.model.free_parameters == len(theirs.params) + driven


def test_a_poisson_regression_is_statsmodels():
    from statsmodels.api import Poisson

    rng, net = np.random.default_rng(0), fp.Network()
    net.poisson("N", 1, net.input("X", 2))
    x = rng.normal([1950, 0], [30, 1], (300, 2))
    counts = rng.poisson(np.exp(1 + 0.02 * (x[:, 0] - 1950) - 0.5 * x[:, 1]))
    model = fp.train(net, [{"N": counts, "X": x}]).model
    theirs = Poisson(counts, np.column_stack([np.ones(300), x - [1950, 0]])).fit(disp=False)
    assert_allclose(model["N"].coefficients[0], theirs.params[1:], rtol=1e-6)


def test_inputs_must_be_given_and_are_not_exported():
    model, clip = switching(driven=True)
    with pytest.raises(fp.DataError, match=r"clip 1 .*'X' at frame 1 is missing"):
        model.smooth([clip, {"V": [1, 2], "X": [0, np.nan]}])
    with pytest.raises(fp.DataError, match="'X' at frame 0 is missing"):
        model.online().step({"V": 1})
    with pytest.raises(fp.ModelError, match="'X': a forecast needs"):
        model.forecast(clip)
    for export in (to_hmmlearn, lambda model: to_pgmpy(model, leave_out="V")):
        with pytest.raises(fp.ModelError, match="'S': it depends on the input 'X'"):
            export(model)
    ahead = model.forecast({"X": [0], "S": [0]}, inputs={"X": [2]})
    moved = 0.1 * np.e**2 / (0.9 + 0.1 * np.e**2)
    assert_allclose(ahead["V"], [[3 * (1 - moved) - moved]])
    assert_allclose(model.dwell("S", {"X": 2})[0], 1 / moved)
    with pytest.warns(UserWarning, match="'X', which is taken as 0"):
        assert_allclose(model.dwell("S")[0], 10)
    with pytest.raises(fp.ModelError, match="no input 'x'"):
        model.dwell("S", {"x": 2})


EXPONENTIAL = """
from dataclasses import dataclass
import numpy as np
from facepgm.distributions.plain import Arrays, PlainFamily

@dataclass(frozen=True, eq=False)
class Waits(Arrays):
    means: np.ndarray

@dataclass(frozen=True)
class WaitsOptions(PlainFamily):
    title, parameters, expects = "exponential", Waits, "a wait is not negative"

    def invalid(self, values):
        return values < 0
    def started(self, centres, moments, node):
        return Waits(np.maximum(centres, moments.mean / 10))
    def parted(self, waits, signs, size):
        return Waits(waits.means * 2.0 ** signs[..., None])
    def means(self, waits, regressors):
        return waits.means.reshape(-1, waits.means.shape[-1], 1)
    def log_density(self, waits, data):
        means = self.means(waits, None)
        return np.nansum(-np.log(means) - data.T / means, axis=1)
    def fitted(self, waits, data, weights, moments):
        means = (weights @ np.nan_to_num(data)) / (weights @ ~np.isnan(data))
        return Waits(means.reshape(waits.means.shape))
    def draw(self, waits, rows, values, inputs, rng):
        return rng.exponential(self.means(waits, None)[rows, :, 0])
"""


def test_a_new_family_is_one_file_and_one_line(tmp_path, monkeypatch):
    (tmp_path / "waits.py").write_text(EXPONENTIAL)
    monkeypatch.setattr(
        facepgm.distributions, "__path__", [str(tmp_path), *facepgm.distributions.__path__]
    )
    monkeypatch.setattr(
        names, "SAVED", names.SAVED | names.family("waits", Waits="means", WaitsOptions="")
    )

    net = fp.Network()
    net.continuous("T", 1, names.class_of("WaitsOptions")(), net.discrete("S", 2, PAST))
    waits = np.random.default_rng(0).exponential(np.tile(np.repeat([0.2, 5], 50), 4))
    clip, means = {"T": np.append(waits, np.nan)}, waits.reshape(4, 2, 50).mean(axis=(0, 2))
    fp.train(net, [clip]).model.save(tmp_path / "model")
    model = fp.load(tmp_path / "model")
    assert_allclose(np.sort(model["T"].means.ravel()), means, rtol=0.05)
    assert model.free_parameters == 5 and model.forecast(clip)["T"][0, 0] > 4
    filled = model.sample(given=clip)["T"][:, 0]
    assert_array_equal(filled[:-1], waits)
    assert filled[-1] > 0 and "exponential" in model._repr_svg_()
    with pytest.raises(fp.DataError, match="'T' at frame 1 is -1, but a wait is not negative"):
        model.smooth({"T": [1, -1]})
    mixed = fp.Network()
    mixed.continuous("T", 1, model.network["T"].family, mixed.discrete("M", 2))
    grown = fp.train(mixed, [clip], init="flat", iterations=50).model
    assert_allclose(np.sort(grown["T"].means.ravel()), means, rtol=0.3)


@pytest.mark.parametrize("doses", [[0.1, 0.1, 0.1], [0.1, 0.2, 0.3], [-0.3, 0, 0.1 + 0.2]])
def test_an_input_that_is_constant_in_a_state_gets_no_slope(doses):
    """There it differs from the input's mean by rounding alone."""
    net, rng = fp.Network(), np.random.default_rng(0)
    net.gaussian("V", 1, [net.discrete("C", 3, static=True), net.input("dose", 1, static=True)])
    clips = [{"C": c, "dose": doses[c], "V": rng.normal(c, 1, 37)} for c in range(3)]
    zeros = np.zeros((3, 1))
    start = {"C": fp.Table(np.ones(3) / 3), "V": fp.Gaussian(zeros, [1], None, zeros[..., None])}
    for begin in (net, fp.Model(net, start)):
        fitted = fp.train(begin, clips, iterations=3).model["V"]
        assert_allclose(fitted.coefficients, 0, atol=1e-9)
        assert_allclose(fitted.means[:, 0], [clip["V"].mean() for clip in clips])
