import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from facepgm.classifiers.baselines import MajorityClassifier, StaticClassifier
from facepgm.classifiers.hankel.svm import KernelClassifier
from facepgm.classifiers.hmm import HMMClassifier
from facepgm.errors import SequenceError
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


@pytest.mark.parametrize(
    "classifier", [StaticClassifier(), HMMClassifier(2, 1), KernelClassifier()]
)
def test_the_columns_of_data_frames_are_matched_by_name(classifier):
    sequences, labels, _ = ramps()
    tables = [pd.DataFrame(values).add_prefix("x") for values in sequences]
    expected = classifier.fit(tables, labels).predict_proba(sequences)
    assert_allclose(classifier.predict_proba([table.iloc[:, ::-1] for table in tables]), expected)
    with pytest.raises(SequenceError, match="no column 'x0'"):
        classifier.predict([tables[0].drop(columns="x0")])
