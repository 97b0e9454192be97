import tracemalloc

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit

from facepgm.classifiers.calibration import Calibration


def as_scores(ratios):
    return np.column_stack([np.zeros(len(ratios)), ratios])


def test_recovers_the_curve_that_made_the_labels():
    rng = np.random.default_rng(0)
    ratios = rng.normal(0, 50, 20_000)
    chances = expit(0.04 * ratios - 1)
    fitted = Calibration().fit(as_scores(ratios), rng.random(len(ratios)) < chances)
    assert_allclose(fitted.predict_proba(as_scores(ratios))[:, 1], chances, atol=0.02)


def test_separated_classes_keep_some_doubt():
    scores = as_scores([-1.0, -1, -1, 1, 1, 1])
    chances = Calibration().fit(scores, [0, 0, 0, 1, 1, 1]).predict_proba(scores)
    assert_allclose(chances[:, 1], [0.2] * 3 + [0.8] * 3, atol=1e-4)


def test_scores_that_point_the_wrong_way_give_the_class_shares():
    scores = as_scores([3.0, 2, 1, -4])
    assert_allclose(Calibration().fit(scores, [0, 0, 0, 1]).predict_proba(scores)[:, 1], 0.25)


def test_impossible_classes_give_finite_probabilities():
    scores = np.array([[0, -np.inf], [-np.inf, 0], [-1, -3], [-3, -1], [-np.inf, -np.inf]])
    chances = Calibration().fit(scores, [0, 1, 0, 1, 1]).predict_proba(scores)
    assert np.isfinite(chances).all()
    assert chances[:4].argmax(axis=1).tolist() == [0, 1, 0, 1]


def test_memory_is_in_proportion_to_clips_times_classes():
    labels = np.arange(600) % 150
    scores = np.random.default_rng(0).normal(3 * np.eye(150)[labels])
    tracemalloc.start()
    fitted = Calibration().fit(scores, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * scores.nbytes and fitted.slope_ > 1
