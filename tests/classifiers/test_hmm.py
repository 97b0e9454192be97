import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from facepgm import DataError
from facepgm.classifiers.dbn import CausalDBNClassifier, StateDBNClassifier
from facepgm.classifiers.folds import inner_folds
from facepgm.classifiers.hmm import GrowingHMMClassifier, HMMClassifier, NestedHMMClassifier
from tests.classifiers.sequences import ramps

PAPER_MODELS = [HMMClassifier, StateDBNClassifier, CausalDBNClassifier]


def test_one_state_and_one_gaussian_is_naive_bayes_over_frames():
    sequences, labels, _ = ramps()
    fitted = HMMClassifier(1, 1).fit(sequences, labels)
    for label in (0, 1):
        frames = np.vstack([s for s, own in zip(sequences, labels, strict=True) if own == label])
        expected = [norm.logpdf(s, frames.mean(0), frames.std(0)).sum() for s in sequences]
        assert_allclose(fitted.class_log_likelihoods(sequences)[:, label], expected)


@pytest.mark.parametrize("kind", PAPER_MODELS)
def test_works_in_a_pipeline_under_grouped_cross_validation(kind):
    sequences, labels, subjects = ramps()
    scaled = FunctionTransformer(lambda items: [100 * values for values in items])
    pipeline = clone(make_pipeline(scaled, kind(mixtures=1)))
    names = np.array(["calm", "smile"])[labels]
    scores = cross_val_score(pipeline, sequences, names, groups=subjects, cv=GroupKFold(3))
    assert scores.mean() > 0.85


def test_works_in_a_grid_search_by_auc():
    sequences, labels, _ = ramps()
    grid = GridSearchCV(HMMClassifier(mixtures=1), {"states": [1, 2]}, cv=2, scoring="roc_auc")
    assert grid.fit(sequences, labels).best_score_ > 0.9


@pytest.mark.parametrize("kind", PAPER_MODELS)
def test_answers_do_not_depend_on_units_or_on_other_sequences(kind):
    sequences, labels, _ = ramps()
    small = [1e-5 * values for values in sequences]
    expected = kind(mixtures=2).fit(sequences, labels).predict_proba(sequences)[:3]
    assert_allclose(kind(mixtures=2).fit(small, labels).predict_proba(small[:3]), expected, 1e-5)


@pytest.mark.parametrize("kind", PAPER_MODELS)
def test_a_sequence_with_nothing_observed_gets_the_class_shares(kind):
    sequences, labels, _ = ramps()
    chances = kind(mixtures=1).fit(sequences, labels).predict_proba([np.full((5, 4), np.nan)])
    assert_allclose(chances[0], np.bincount(labels) / len(labels))


@pytest.mark.parametrize("kind", PAPER_MODELS)
@pytest.mark.parametrize("init", ["flat", "random"])
def test_a_bad_sequence_is_named_by_its_place_in_the_input(kind, init):
    sequences, labels, _ = ramps()
    sequences[17][2, 0] = np.inf
    with pytest.raises(DataError, match="clip 17 "):
        kind(init=init).fit(sequences, labels)


def test_one_run_of_splitting_equals_training_each_size_afresh():
    sequences, labels, _ = ramps()
    grown = GrowingHMMClassifier(HMMClassifier(), [1, 4, 6]).fit(sequences, labels)
    for size, chances in zip([1, 4, 6], grown.staged_predict_proba(sequences), strict=True):
        afresh = HMMClassifier(mixtures=size).fit(sequences, labels)
        assert_allclose(chances, afresh.predict_proba(sequences), atol=1e-9)


def test_nested_choice_is_the_best_of_a_plain_inner_cross_validation():
    rng = np.random.default_rng(0)
    labels, subjects = np.arange(36) % 2, [f"s{index // 4}" for index in range(36)]
    # The classes hold the same values in opposite orders, which one state cannot see.
    sequences = [rng.normal(np.linspace(-2, 2, 10) * (2 * label - 1)) for label in labels]
    nested = NestedHMMClassifier(HMMClassifier(), [1, 3], [1, 2]).fit(sequences, labels, subjects)
    folds = inner_folds(subjects, 36)
    expected = [
        [cross_val_score(HMMClassifier(s, m), sequences, labels, cv=folds).mean() for m in (1, 2)]
        for s in (1, 3)
    ]
    assert_allclose(nested.accuracies_, expected)
    assert (nested.best_.states, nested.best_.mixtures) == (3, 1)
