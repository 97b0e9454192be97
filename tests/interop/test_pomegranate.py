import numpy as np
import pytest

import facepgm as fp
from facepgm.interop.pomegranate import from_pomegranate, part, to_pomegranate
from facepgm.interop.pomegranate_training import train
from tests.interop.models import categorical_hmm, frames, hmm

pytest.importorskip("pomegranate", reason="pomegranate is an extra")

ENDS = ["any", "last", "learned"]


@pytest.mark.parametrize("end", ENDS)
@pytest.mark.parametrize(
    ("mixtures", "covariance"), [(1, "diagonal"), (3, "diagonal"), (2, "full")]
)
def test_scores_are_kept_there_and_back(end, mixtures, covariance):
    model, x = hmm(mixtures, fp.left_to_right(end=end), covariance=covariance), frames()
    exported, score = to_pomegranate(model), model.log_likelihood({"V": x})
    assert float(exported.log_probability(x[None])) == pytest.approx(score, abs=1e-9)
    assert from_pomegranate(exported).log_likelihood({"V": x}) == pytest.approx(score, abs=1e-9)


def test_discrete_outputs():
    model, symbols = categorical_hmm(), np.array([0, 3, 1, 1, 2])
    exported, score = to_pomegranate(model), model.log_likelihood({"V": symbols})
    assert float(exported.log_probability(symbols[None, :, None])) == pytest.approx(score, abs=1e-9)
    back = from_pomegranate(exported)
    assert back.log_likelihood({"V": symbols}) == pytest.approx(score, abs=1e-9)


@pytest.mark.parametrize("kind", ["DenseHMM", "SparseHMM"])
def test_models_that_pomegranate_fitted_in_single_precision(kind):
    x = frames(200).astype("float32").reshape(10, 20, 3)
    normal = part("distributions").Normal
    a, b = (normal([mean] * 3, [1.0] * 3, "diag") for mean in (-0.5, 0.5))
    edges = [[0.6, 0.3], [0.3, 0.6]]
    if kind == "SparseHMM":
        edges = [[a, a, 0.6], [a, b, 0.3], [b, a, 0.3], [b, b, 0.6]]
    fitted = getattr(part("hmm"), kind)([a, b], edges, [0.5, 0.5], [0.1, 0.1], max_iter=2).fit(x)
    scores = from_pomegranate(fitted).log_likelihood([{"V": each} for each in x])
    assert np.allclose(scores, fitted.log_probability(x), rtol=1e-5)


def test_end_weights_that_are_no_probabilities_are_refused():
    states = [part("distributions").Normal([m], [1.0], "diag") for m in (0.0, 1.0)]
    source = part("hmm").DenseHMM(states, [[0.5, 0.5], [0.5, 0.5]], [0.5, 0.5], [0.5, 0.5])
    with pytest.raises(fp.ModelError, match="cannot express 'ends'"):
        from_pomegranate(source)
    assert from_pomegranate(source, free_end=True)["S"].end is None


def test_other_distributions_are_refused_by_name():
    states = [part("distributions").Exponential([rate]) for rate in (1.0, 2.0)]
    source = part("hmm").DenseHMM(states, [[0.5, 0.4], [0.5, 0.4]], [0.5, 0.5], [0.1, 0.1])
    with pytest.raises(fp.ModelError, match="cannot express 'Exponential'"):
        from_pomegranate(source)


@pytest.mark.parametrize(
    ("end", "mixtures", "covariance"),
    [("any", 2, "diagonal"), ("last", 1, "diagonal"), ("learned", 2, "full")],
)
def test_its_training_equals_ours(end, mixtures, covariance):
    """With lost frames, and a floor so high that it binds."""
    start = hmm(mixtures, fp.left_to_right(end=end), covariance=covariance, variance_floor=0.45)
    clips = start.sample([6, 9, 9, 14] * 3)
    clips = [{"V": clip["V"]} for clip in clips]
    clips[1]["V"][3] = np.nan
    theirs = train(start, clips, iterations=4)
    ours = fp.train(start, clips, iterations=4, tolerance=0)
    # pomegranate rounds the weights of a mixture's frames to single precision.
    assert np.allclose(theirs.history, ours.history, rtol=1e-7)
    assert np.allclose(theirs.model["V"].means, ours.model["V"].means, atol=1e-5)
    assert np.allclose(theirs.model["V"].matrices, ours.model["V"].matrices, atol=1e-5)
    assert np.allclose(theirs.model["S"].probabilities, ours.model["S"].probabilities, atol=1e-6)


def test_a_state_that_no_frame_uses_keeps_its_values():
    plain = hmm(1, dimension=1)
    far = fp.Gaussian([[0.0], [1.0], [1000.0]], [1.0])
    start = fp.Model(plain.network, {"S": plain["S"], "V": far})
    assert train(start, [{"V": frames(20, 1)}], iterations=2).model["V"].means[2] == 1000


def test_training_refuses_what_it_would_ignore():
    x = frames()
    with pytest.raises(fp.ModelError, match="'V': it has ties"):
        train(hmm(tied=True), [{"V": x}])
    with pytest.raises(fp.DataError, match="'V' and nothing else"):
        train(hmm(), [{"V": x, "S": [0] * len(x)}])
    gap = x.copy()
    gap[2, 0] = np.nan
    with pytest.raises(fp.SequenceError, match=r"clip 1 .* only some values"):
        train(hmm(), [{"V": x}, {"V": gap}])
