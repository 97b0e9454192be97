import numpy as np
import pytest
from sklearn import metrics as oracle

from facepgm.study.scores import area_under_curve, class_metrics, subject_weights, with_interval


@pytest.mark.parametrize("classes", [2, 4])
def test_each_resample_scores_as_if_its_subjects_were_repeated(classes):
    rng = np.random.default_rng(0)
    truth, predicted = rng.integers(classes, size=(2, 200))
    owner, score = rng.integers(9, size=200), rng.random(200).round(1)
    weights = subject_weights(9, seed=0)[:5]
    found = class_metrics(truth, predicted, owner, weights, classes, classes == 2)
    auc = area_under_curve(truth, score, owner, weights)

    for row, counts in enumerate(weights):
        kept = np.repeat(np.arange(200), counts[owner].astype(int))
        pair = truth[kept], predicted[kept]
        expected = {
            "accuracy": oracle.accuracy_score(*pair),
            "balanced_accuracy": oracle.balanced_accuracy_score(*pair),
            "f1": oracle.f1_score(*pair, average="binary" if classes == 2 else "macro"),
            "kappa": oracle.cohen_kappa_score(*pair),
            "time_ratio": np.count_nonzero(pair[1]) / np.count_nonzero(pair[0]),
        }
        assert {name: values[row] for name, values in found.items()} == pytest.approx(expected)
        assert auc[row] == pytest.approx(oracle.roc_auc_score(truth[kept] == 1, score[kept]))


def test_intervals_follow_subjects_and_not_clips():
    # 100 subjects, half always right and half always wrong: a standard error of 0.05.
    owner = np.repeat(np.arange(100), 20)
    found = class_metrics(owner * 0, owner % 2, owner, subject_weights(100, 0), 2, True)
    assert with_interval(found["accuracy"]) == pytest.approx((0.5, 0.402, 0.598), abs=0.012)


def test_fewer_than_five_subjects_give_no_interval():
    assert np.isnan(with_interval(subject_weights(4, 0).sum(axis=1))[1:]).all()
