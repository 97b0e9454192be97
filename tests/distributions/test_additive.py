from dataclasses import replace

import numpy as np
import pytest

import facepgm as fp
from tests.oracle import enumerate_clip

# Two causes that add up, shown at three levels.
CAUSES = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
DESIGN = np.array([[[1, *level * row] for level in (0, 0.5, 1)] for row in CAUSES])
EFFECTS = np.array([[5.0, -1, 0], [4, 0, 2], [0, -4, 2]])
COVARIANCE = np.array([[1, 0.6, 0.2], [0.6, 1, 0], [0.2, 0, 0.5]]) / 4
TRUE = fp.AdditiveGaussian(DESIGN, EFFECTS, COVARIANCE, np.full(3, 1e-3), 1e-3 * np.eye(3))
UNTRAINED = replace(TRUE, effects=0 * EFFECTS, covariance=np.eye(3))


def model_with(face, weight=1.0):
    net = fp.Network()
    net.discrete("C", 4, static=True)
    net.discrete("S", 3, given=fp.previous("S"), topology=fp.left_to_right())
    if isinstance(face, fp.Gaussian):
        net.gaussian("V", 3, ["C", "S"], covariance="full", weight=weight)
    else:
        net.custom("V", 3, face, ["C", "S"], weight=weight)
    moves = fp.Table([[0.6, 0.4, 0], [0, 0.6, 0.4], [0, 0, 1]], start=[1, 0, 0])
    return fp.Model(net, {"C": fp.Table([0.1, 0.2, 0.3, 0.4]), "S": moves, "V": face})


def with_gaps(clips, share):
    rng = np.random.default_rng(1)
    return [
        {"C": clip["C"], "V": np.where(rng.random(clip["V"].shape) < share, np.nan, clip["V"])}
        for clip in clips
    ]


@pytest.mark.parametrize("weight", [1.0, 0.3])
def test_it_equals_enumeration_with_missing_values(weight):
    model = model_with(TRUE, weight)
    plain = model_with(fp.Gaussian(DESIGN @ EFFECTS, covariances=COVARIANCE), weight)
    for clip in with_gaps(model_with(TRUE).sample(4, count=6), 0.3):
        clip = {"V": clip["V"]}
        truth = enumerate_clip(plain, clip, 4)
        assert model.log_likelihood(clip) == pytest.approx(truth.log_likelihood)
        assert model.smooth(clip)["C"] == pytest.approx(truth.marginal(plain.network["C"], 0))


@pytest.mark.parametrize("missing", [0, 0.3])
def test_it_recovers_its_parameters_and_a_combination_that_it_never_saw(missing):
    clips = [clip for clip in model_with(TRUE).sample(10, count=500) if clip["C"] != 3]
    fit = fp.train(model_with(UNTRAINED), with_gaps(clips, missing), iterations=25, tolerance=0)
    assert fit.model["V"].means[3, 2] == pytest.approx(EFFECTS.sum(axis=0), abs=0.15)
    assert fit.model["V"].covariance == pytest.approx(COVARIANCE, abs=0.03)


def test_strong_priors_shrink_and_the_objective_never_falls():
    clips = with_gaps(model_with(TRUE).sample(6, count=20), 0.2)
    start = replace(TRUE, ridge=np.array([1e-3, 30, 30]), padding=20 * np.eye(3))
    fit = fp.train(model_with(start), clips, iterations=10, tolerance=0)
    assert np.diff(fit.history).min() > -1e-8
    assert abs(fit.model["V"].effects[1:]).sum() < 0.8 * abs(EFFECTS[1:]).sum()


def test_it_is_saved(tmp_path):
    model, clip = model_with(TRUE), {"V": np.ones((3, 3))}
    model.save(tmp_path / "model")
    assert fp.load(tmp_path / "model").log_likelihood(clip) == model.log_likelihood(clip)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ridge": np.ones(2)}, "ridge has shape"),
        ({"padding": np.zeros((3, 3))}, "must be positive"),
    ],
)
def test_bad_values_are_refused(change, message):
    with pytest.raises(fp.ModelError, match=message):
        replace(TRUE, **change)
