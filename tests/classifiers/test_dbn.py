import numpy as np
import pytest
from numpy.testing import assert_allclose

from facepgm import DataError
from facepgm.classifiers.dbn import CausalDBNClassifier, StateDBNClassifier
from facepgm.classifiers.hmm import HMMClassifier
from tests.classifiers.sequences import ramps

CONDITIONS = [
    {},
    {"init": "random", "seed": 3},
    {"init": "segmental"},
    {"topology": "ergodic"},
    {"covariance": "full", "mixtures": 2},
    {"scoring": "viterbi", "calibrate": False, "states": 4, "mixtures": 3},
]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("conditions", CONDITIONS, ids=str)
def test_state_dbn_learns_what_separately_trained_hmms_learn(conditions, classes):
    sequences, labels, _ = ramps(classes=classes)
    sequences[0][2] = sequences[1][3, 1] = np.nan
    hmms = HMMClassifier(**conditions).fit(sequences, labels)
    dbn = StateDBNClassifier(**conditions).fit(sequences, labels)

    for label, hmm in enumerate(hmms.models_):
        for name in ("S", "M", "V"):
            for part, values in vars(hmm[name]).items():
                if values is not None:
                    learned = getattr(dbn.model_[name], part)[label]
                    assert_allclose(learned, values, rtol=0, atol=1e-8)
    assert_allclose(dbn.model_["AU"].probabilities, np.bincount(labels) / len(labels))
    new, truth, _ = ramps(classes=classes, seed=1)
    assert_allclose(dbn.predict_proba(new), hmms.predict_proba(new), rtol=0, atol=1e-8)
    assert np.mean(dbn.predict(new) == truth) > 0.7


def test_a_mixture_for_each_region_is_another_model():
    sequences, labels, _ = ramps()
    shared = StateDBNClassifier().fit(sequences, labels)
    own = StateDBNClassifier(per_region=True, regions=["brow", "lip"]).fit(sequences, labels)
    assert own.model_["V lip"].means.shape == (2, 3, 4, 2)
    gap = own.class_log_likelihoods(sequences) - shared.class_log_likelihoods(sequences)
    assert np.abs(gap).mean() > 0.1


def test_causal_dbn_with_every_frame_labelled_counts_and_averages():
    sequences = [np.array([[0.0, 1], [2, 3], [10, 11]]), np.array([[1.0, 2], [1, 2]])]
    frames = [np.array([0, 0, 1]), np.array([0, 0])]
    fitted = CausalDBNClassifier(1).fit(sequences, [1, 0], frame_labels=frames)
    assert_allclose(fitted.model_["AU"].probabilities[0], [2 / 3, 1 / 3])
    assert_allclose(fitted.model_["V 1"].means[:, 0], [[1, 2], [10, 11]])


def test_causal_dbn_scores_the_last_frame():
    sequences, labels, _ = ramps(dimension=2)
    fitted = CausalDBNClassifier(2, calibrate=False).fit(sequences, labels)
    last = [fitted.model_.smooth({"V 1": values})["AU"][-1] for values in sequences]
    assert_allclose(fitted.predict_proba(sequences), last, atol=1e-9)


def test_frame_labels_of_the_wrong_length_name_their_sequence():
    sequences, labels, _ = ramps(6)
    frames = [np.zeros(len(values) + (index == 4), int) for index, values in enumerate(sequences)]
    with pytest.raises(DataError, match="clip 4"):
        CausalDBNClassifier().fit(sequences, labels, frame_labels=frames)
