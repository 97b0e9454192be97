import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from facepgm.classifiers.baselines import MajorityClassifier, StaticClassifier
from tests.classifiers.sequences import ramps


@pytest.mark.parametrize("classes", [2, 3])
def test_static_is_logistic_regression_on_the_last_frame(classes):
    sequences, labels, _ = ramps(classes=classes)
    last = np.array([values[-1] for values in sequences])
    oracle = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(last, labels)
    chances = StaticClassifier().fit(sequences, labels).predict_proba(sequences)
    assert_allclose(chances, oracle.predict_proba(last), atol=1e-6)


def test_majority_does_not_count_unlabelled_frames():
    sequences = [np.zeros((4, 1)), np.zeros((3, 1))]
    fitted = MajorityClassifier().fit(sequences, [np.array([-1, -1, -1, 0]), np.array([1, 1, -1])])
    assert [frames.tolist() for frames in fitted.predict(sequences)] == [[1] * 4, [1] * 3]
