import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from facepgm import DataError
from facepgm.classifiers.baselines import MajorityClassifier, StaticClassifier
from facepgm.classifiers.hmm import GrowingHMMClassifier, HMMClassifier, NestedHMMClassifier
from tests.classifiers.sequences import ramps


@pytest.mark.parametrize(
    "classifier",
    [
        MajorityClassifier(),
        StaticClassifier(),
        GrowingHMMClassifier(HMMClassifier()),
        NestedHMMClassifier(HMMClassifier()),
    ],
)
def test_predicting_before_fitting_says_so(classifier):
    for method in (classifier.predict, classifier.predict_proba):
        with pytest.raises(NotFittedError):
            method(ramps()[0])


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, np.nan, 1], "clip 2 .* no label"),
        (["a", "b", np.nan, "a"], "clip 2 .* no label"),
        (["a", None, "b", "a"], "clip 1 .* no label"),
        (pd.Series(["a", "b", "a", pd.NA], dtype="string"), "clip 3 .* no label"),
        (pd.Series(["a"] * 4), "every label is 'a'"),
    ],
)
def test_a_missing_label_is_no_class(labels, message):
    with pytest.raises(DataError, match=message):
        HMMClassifier().fit(ramps(4)[0], labels)
