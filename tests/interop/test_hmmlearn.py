import numpy as np
import pytest

import facepgm as fp
from facepgm.interop.hmmlearn import from_hmmlearn, to_hmmlearn
from tests.interop.models import categorical_hmm, frames, hmm, random_model, state_dbn

hmmlearn = pytest.importorskip("hmmlearn.hmm")


@pytest.mark.parametrize("mixtures", [1, 3])
@pytest.mark.parametrize("covariance", ["diagonal", "full"])
@pytest.mark.parametrize("tied", [False, True, ["S"]])
def test_scores_are_kept_there_and_back(mixtures, covariance, tied):
    model, x = hmm(mixtures, fp.left_to_right(), covariance=covariance, tied=tied), frames()
    exported, score = to_hmmlearn(model), model.log_likelihood({"V": x})
    assert exported.score(x) == pytest.approx(score, abs=1e-9)
    assert from_hmmlearn(exported).log_likelihood({"V": x}) == pytest.approx(score, abs=1e-9)


@pytest.mark.parametrize("kind", ["diag", "full", "tied", "spherical"])
@pytest.mark.parametrize("options", [{}, {"n_mix": 1}, {"n_mix": 2}])
def test_models_that_hmmlearn_fitted(kind, options):
    make = hmmlearn.GMMHMM if options else hmmlearn.GaussianHMM
    x = frames(120)
    fitted = make(2, covariance_type=kind, n_iter=2, random_state=0, **options).fit(x)
    model = from_hmmlearn(fitted)
    assert model.log_likelihood({"V": x}) == pytest.approx(fitted.score(x), abs=1e-9)
    assert np.allclose(model.smooth({"V": x})["S"], fitted.predict_proba(x), atol=1e-9)


def test_discrete_outputs():
    model, symbols = categorical_hmm(), np.array([0, 3, 1, 1, 2])
    exported, score = to_hmmlearn(model), model.log_likelihood({"V": symbols})
    assert exported.score(symbols[:, None]) == pytest.approx(score, abs=1e-9)
    assert from_hmmlearn(exported).log_likelihood({"V": symbols}) == pytest.approx(score, abs=1e-9)


def test_a_state_dbn_is_an_hmm_for_each_class():
    model, x = state_dbn(), frames()
    joint = to_hmmlearn(model, {"AU": "present"}).score(x) + np.log(model["AU"].probabilities[1])
    assert joint == pytest.approx(model.log_likelihood({"AU": "present", "V": x}), abs=1e-9)
    with pytest.raises(fp.ModelError, match="did you mean 'present'"):
        to_hmmlearn(model, {"AU": "presnt"})


def test_zeros_stay_zero_when_an_imported_model_trains():
    model = from_hmmlearn(to_hmmlearn(hmm(1, fp.left_to_right())))
    trained = fp.train(model.network, [{"V": frames(30)}], init="random", iterations=2).model
    assert not np.tril(trained["S"].probabilities, -1).any()


def with_extra(add):
    net = hmm(1).network
    add(net)
    return random_model(net)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (state_dbn, "'AU': it is static"),
        (lambda: hmm(topology=fp.left_to_right(end="last")), "'S': its end is 'last'"),
        (lambda: hmm(weight=0.5), "'V': its density has the weight"),
        (lambda: with_extra(lambda n: n.gaussian("W", 1, "S")), "'W': an HMM has one output"),
        (lambda: with_extra(lambda n: n.discrete("R", 2, fp.previous("R"))), "'R': it is a second"),
    ],
)
def test_what_cannot_be_expressed_is_refused_by_name(model, message):
    with pytest.raises(fp.ModelError, match=f"hmmlearn cannot express {message}"):
        to_hmmlearn(model())


def test_other_and_unfitted_models_are_refused():
    with pytest.raises(fp.ModelError, match="PoissonHMM"):
        from_hmmlearn(hmmlearn.PoissonHMM())
    with pytest.raises(fp.ModelError, match="not fitted"):
        from_hmmlearn(hmmlearn.GaussianHMM())
