import numpy as np
import pytest

import facepgm as fp
from tests.oracle import enumerate_clip


def skewed_clips(count, seed):
    """One class has a far outlying cluster, which drags its single Gaussian off the boundary."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(2, size=count)
    centres = labels * (2 + 12 * (rng.random(count) < 0.25))
    return [
        {"C": int(label), "V": centre + rng.normal(0, 0.6, (2, 1))}
        for label, centre in zip(labels, centres, strict=True)
    ]


def trained(covariance="diagonal"):
    net = fp.Network()
    net.discrete("C", 2, static=True)
    net.gaussian("V", 1, "C", tied=True, covariance=covariance)
    return fp.train(net, skewed_clips(200, 0)).model


def accuracy(model, clips):
    answers = model.smooth([{"V": clip["V"]} for clip in clips])
    return np.mean([a["C"].argmax() == c["C"] for a, c in zip(answers, clips, strict=True)])


@pytest.mark.parametrize("covariance", ["diagonal", "full"])
def test_it_mends_a_wrong_model_for_new_clips(covariance):
    model, fresh = trained(covariance), skewed_clips(400, 1)
    fit = fp.refine(model, skewed_clips(200, 0), "C", iterations=60)
    assert (np.diff(fit.history) > 0).all()
    assert accuracy(fit.model, fresh) > accuracy(model, fresh) + 0.15


def test_history_is_the_conditional_likelihood():
    model, clips = trained(), skewed_clips(10, 2)
    expected = sum(
        enumerate_clip(model, clip, 2).log_likelihood
        - enumerate_clip(model, {"V": clip["V"]}, 2).log_likelihood
        for clip in clips
    )
    assert fp.refine(model, clips, "C", iterations=1).history == pytest.approx([expected])


def test_scale_leaves_the_weights_of_the_result_alone():
    fit = fp.refine(trained(), skewed_clips(200, 0), ["C"], scale=0.5)
    assert fit.model.network["V"].weight == 1
    assert fit.history[-1] > fit.history[0]


def test_labels_must_be_discrete_and_given():
    model, clips = trained(), skewed_clips(5, 0)
    with pytest.raises(fp.ModelError, match="discrete"):
        fp.refine(model, clips, "V")
    with pytest.raises(fp.DataError, match="no clip has a value of 'C'"):
        fp.refine(model, [{"V": clip["V"]} for clip in clips], "C")


@pytest.mark.parametrize("iterations", [-1, 2.5])
def test_iterations_are_a_count(iterations):
    with pytest.raises(fp.ModelError, match="iterations must be a whole number from 0"):
        fp.refine(trained(), skewed_clips(5, 0), "C", iterations=iterations)
