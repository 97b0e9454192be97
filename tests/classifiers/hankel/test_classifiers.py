from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import facepgm as fp
from facepgm.architectures.hankel import hankel_hmm
from facepgm.classifiers import hankel
from facepgm.classifiers.hankel.nearest import vote
from facepgm.classifiers.hankel.svm import _duels
from tests.hankel.oracles import plain_hankel, plain_table, plain_warp, walk, waves

CLASSIFIERS = {
    "nn": hankel.VotingClassifier(hankel.HankelMatrix()),
    "vote": hankel.VotingClassifier(hankel.HankelWindows()),
    "dtw": hankel.WarpingClassifier(hankel.HankelWindows()),
    "svm": hankel.CodebookClassifier(10),
    "hmm": hankel.HankelHMMClassifier(3),
    "hmm with a rate a state": hankel.HankelHMMClassifier(3, rates="state"),
    "kernel": hankel.KernelClassifier(folds=3),
}
each_classifier = pytest.mark.parametrize("classifier", CLASSIFIERS.values(), ids=CLASSIFIERS)


def awkward(frames):
    """Motionless, repeated frames, a lost frame, too short; then two that say nothing."""
    gap = frames.copy()
    gap[3] = np.nan
    return [frames * 0 + 0.1, frames.repeat(2, axis=0), gap, frames[:3], frames[:1], gap * np.nan]


@each_classifier
@pytest.mark.parametrize("turns", [(0.3, 1.7), (0.3, 0.9, 1.7)])
def test_frequencies_are_told_apart(classifier, turns):
    X, y = waves(np.random.default_rng(0), 75, turns=turns)
    assert clone(classifier).fit(X[:45], y[:45]).score(X[45:], y[45:]) > 0.9


@each_classifier
def test_awkward_sequences_have_defined_answers(classifier):
    X, y = waves(np.random.default_rng(0), 18)
    fitted = clone(classifier).fit(X + awkward(X[0]), [*y, *"aaaabb"])
    queries = awkward(X[1])
    chances = fitted.predict_proba(queries)
    assert_allclose(chances.sum(axis=1), 1)
    assert fitted.classes_[chances[2].argmax()] == "b"
    assert_allclose(chances[4:], 1 / 3)
    assert np.ptp(chances[:4], axis=1).min() > 0
    assert_allclose([fitted.predict_proba([one])[0] for one in queries], chances, atol=1e-3)


@each_classifier
def test_nothing_but_stillness_can_be_learned_from(classifier):
    fitted = clone(classifier).fit([np.ones((6, 2))] * 4, [0, 0, 1, 1])
    assert_allclose(fitted.predict_proba([np.ones((3, 2)), np.eye(2)]), 0.5, atol=0.01)


@each_classifier
def test_an_infinite_frame_is_named(classifier):
    X, y = waves(np.random.default_rng(0), 6)
    X[0], X[4][2] = X[0][:1], np.inf
    with pytest.raises(fp.DataError, match=r"clip 4 .* frame 2"):
        clone(classifier).fit(X, y)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_votes_a_b_b_give_b_in_any_order(order):
    # The vote for a is by far the closest, and still loses.
    nearest = np.array([[0.0, 0.5], [0.11, 0.1], [0.11, 0.1]])
    assert vote(nearest[list(order)]).argmax() == 1


def test_a_tie_goes_to_the_nearer_class_and_then_to_the_first():
    assert vote(np.array([[0.2, 0.3], [0.4, 0.1]])).argmax() == 1
    assert vote(np.array([[0.1, 0.3], [0.3, 0.1]])).argmax() == 0


def test_nearest_neighbours_equal_plain_loops():
    rng = np.random.default_rng(1)
    X, y = [walk(rng, length) for length in rng.integers(5, 9, 24)], rng.permutation(12) % 3
    wholes = [plain_hankel(x - x.mean(0), 2) for x in X]
    expected = y[plain_table(wholes[12:], wholes[:12]).argmin(axis=1)]
    assert_array_equal(clone(CLASSIFIERS["nn"]).fit(X[:12], y).predict(X[12:]), expected)

    windows = [[plain_hankel(x[t : t + 5] - x.mean(0), 2) for t in range(len(x) - 4)] for x in X]
    pairs = {
        hankel.HankelWindows(): [[plain_table(p, q) for q in windows[:12]] for p in windows[12:]],
        hankel.RawFrames(): [
            [np.linalg.norm(p[:, None] - q, axis=2) for q in X[:12]] for p in X[12:13]
        ],
    }
    for representation, tables in pairs.items():
        costs = [[plain_warp(table) / max(table.shape) for table in row] for row in tables]
        found = hankel.WarpingClassifier(representation).fit(X[:12], y).predict(X[12:])
        assert_array_equal(found[: len(costs)], y[np.argmin(costs, axis=1)])


def test_the_codebook_is_a_transformer_of_unit_dissimilarities():
    X, y = waves(np.random.default_rng(0), 30)
    pipeline = make_pipeline(hankel.HankelMatrix(), hankel.HankelCodebook(4), LinearSVC())
    assert pipeline.fit(X[:21], y[:21]).score(X[21:], y[21:]) == 1
    table = plain_table([plain_hankel(x - x.mean(0), 2) for x in X], pipeline[1].medoids_)
    expected = table / np.linalg.norm(table, axis=1, keepdims=True)
    assert_allclose(pipeline[:2].transform(X), expected, atol=1e-9)


def test_the_joint_network_is_one_hmm_for_each_class():
    X, y = waves(np.random.default_rng(0), 12)
    joint = clone(CLASSIFIERS["hmm with a rate a state"]).fit(X, y).model_
    own, representation = X[1::3], hankel.HankelWindows()
    clips = [{"H": windows.observations()} for windows in representation.transform(own)]
    network = hankel_hmm(representation.end_to_end(own)[0], 3)
    labelled = [clip | {"Class": "b"} for clip in clips]
    alone = fp.train(network, clips, iterations=5, tolerance=0).model.log_likelihood(clips)
    assert_allclose(joint.log_likelihood(labelled), alone + np.log(1 / 3))


def test_only_the_kernel_model_tells_a_motion_from_its_opposite():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 2
    X = [np.outer(np.arange(8), [1 - 2 * c, 0]) + rng.normal(0, 0.1, (8, 2)) for c in y]
    blind, seeing = (clone(CLASSIFIERS[name]).fit(X[:20], y[:20]) for name in ("nn", "kernel"))
    assert blind.score(X[20:], y[20:]) < 0.8
    assert seeing.score(X[20:], y[20:]) == 1


@pytest.mark.parametrize("classes", [2, 4])
def test_the_kernel_models_margins_are_libsvms(classes):
    points = np.random.default_rng(0).normal(size=(30, 5))
    gram, y = points @ points.T, np.arange(30) % classes
    svm = SVC(kernel="precomputed", decision_function_shape="ovo").fit(gram, y)
    coefficients, offsets = _duels(svm)
    margins = np.tensordot(gram[:, svm.support_], coefficients, 1) + offsets
    found = margins[:, 1, 0] if classes == 2 else margins[:, *np.triu_indices(classes, 1)]
    assert_allclose(found, svm.decision_function(gram), atol=1e-9)


def test_the_kernel_model_takes_the_setting_that_wins_its_inner_folds(monkeypatch):
    dynamics, shape = ((1.0, 0.0, 0.0), 1.0), ((0.0, 0.0, 1.0), 1.0)
    monkeypatch.setattr("facepgm.classifiers.hankel.svm.SETTINGS", (shape, dynamics))
    X, y = waves(np.random.default_rng(0), 30)
    fitted = hankel.KernelClassifier().fit(X, y, subjects=[str(i // 3) for i in range(30)])
    assert (fitted.weights_, fitted.penalty_) == dynamics


def test_the_kernel_model_refuses_more_sequences_than_fit_in_memory():
    with pytest.raises(fp.DataError, match="at most 5,000"):
        hankel.KernelClassifier().fit([np.eye(2)] * 5002, [0, 1] * 2501)
