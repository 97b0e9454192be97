from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import facepgm as fp
from facepgm.architectures.phases import phase_hmm
from facepgm.classifiers.phases import FrameRegression, PhaseHMMClassifier, rule_phases, runs
from facepgm.data import read_corpus
from facepgm.study import cross_validate

GFE = Path(__file__).parents[3] / "shared/data/gfe"


def recording(seed, events=12, kinds=(1,), length=12):
    """Noise, in which an event raises the column of its class."""
    rng = np.random.default_rng(seed)
    labels = np.concatenate(
        [[0] * rng.integers(10, 30) + [kinds[n % len(kinds)]] * length for n in range(events)]
        + [[0] * 10]
    )
    return rng.normal(size=(len(labels), 4)) + 1.5 * np.eye(4)[labels] * [0, 1, 1, 1], labels


@pytest.mark.parametrize(
    ("labels", "phases"),
    [
        ([0, 1, 1, 1, 1, 0], [0, 1, 2, 2, 3, 0]),
        ([0, 0, 1, 0, 0], [0, 0, 2, 0, 0]),
        ([0, 1, 1, 1, 1], [0, 1, 2, 2, 2]),
        ([1, 1, 1, 1, 0], [2, 2, 2, 3, 0]),
        ([0, 1, 1, 1, 2, 2, 2, 0], [0, 1, 2, 3, 4, 5, 6, 0]),
        ([-1, 0, -1, 1, -1], [-1, 0, -1, 2, -1]),
    ],
)
def test_phases_by_rule(labels, phases):
    assert rule_phases(np.array(labels)).tolist() == phases


def test_runs():
    assert runs(np.array([2, 2, 1, 0, -1, 1])) == [(0, 2), (2, 3), (5, 6)]
    assert runs(np.zeros(3, int)) == []


def test_each_class_has_its_own_cycle_through_neutral():
    phase = phase_hmm(2, ["rest", "nod", "shake"])["Phase"]
    moves = {
        (phase.labels[a], phase.labels[b])
        for a, b in np.argwhere(phase.topology.transitions(7))
        if a != b
    }
    assert moves == {
        move
        for one, other in (("nod", "shake"), ("shake", "nod"))
        for move in [
            ("neutral", f"{one} onset"),
            (f"{one} onset", f"{one} apex"),
            (f"{one} apex", f"{one} offset"),
            (f"{one} offset", "neutral"),
            (f"{one} offset", f"{other} onset"),
        ]
    }


def test_the_regression_is_scikit_learns_on_labelled_tracked_frames():
    values, labels = recording(0)
    values[5], labels[9] = np.nan, -1
    fitted = FrameRegression(C=1.0).fit([values], [labels])
    kept = np.delete(values, [5, 9], axis=0)
    standard = np.clip((kept - kept.mean(axis=0)) / kept.std(axis=0), -4, 4)
    oracle = LogisticRegression().fit(standard, np.delete(labels, [5, 9]))
    np.testing.assert_allclose(
        fitted.predict_proba([kept])[0], oracle.predict_proba(standard), atol=2e-3
    )
    assert fitted.predict_proba([values])[0][5] == pytest.approx(fitted.class_prior_)


def test_the_chain_weighs_each_frame_by_its_posterior_over_its_prior():
    values, labels = recording(1)
    fitted = PhaseHMMClassifier(0.1, weight=0.7, lag=0).fit([values], [labels])
    regression, table = fitted.regression_, fitted.model_["Phase"]
    belief, expected = table.start, []
    for chances in regression.predict_proba([values])[0]:
        belief = belief * (chances / regression.class_prior_) ** 0.7
        expected.append(belief / belief.sum())
        belief = expected[-1] @ table.probabilities
    np.testing.assert_allclose(fitted.phase_proba([values])[0], expected, atol=1e-9)


def test_a_lag_uses_just_that_many_later_frames():
    values, labels = recording(1)
    fitted = PhaseHMMClassifier(0.1).fit([values], [labels])
    expected = [fitted.predict_proba([values[: frame + 4]])[0][frame] for frame in range(30)]
    lagged = fitted.set_params(lag=3).predict_proba([values[:60]])[0]
    assert len(lagged) == 60
    np.testing.assert_allclose(lagged[:30], expected, atol=1e-9)


@pytest.mark.parametrize("kinds", [(1,), (1, 3)])
def test_the_chain_beats_single_frames(kinds):
    (values, labels), (new, truth) = recording(2, 40, kinds), recording(3, 40, kinds)
    chain, single = (
        (model.fit([values], [labels]).predict([new])[0] == truth).mean()
        for model in (PhaseHMMClassifier(0.1, weight=0.5), FrameRegression(0.1))
    )
    assert chain > max(single + 0.05, 0.9)


def test_events_of_one_frame_are_found():
    (values, labels), (new, truth) = recording(4, 40, length=1), recording(5, 40, length=1)
    values[labels == 1, 1] += 5
    new[truth == 1, 1] += 5
    predicted = PhaseHMMClassifier(1.0, weight=1.0).fit([values], [labels]).predict([new])[0]
    assert predicted[truth == 1].mean() > 0.9
    assert predicted.sum() < 4 * truth.sum()


def test_clips_that_end_at_their_apex_still_teach_it():
    values, labels = recording(6, 40)
    stops = [stop for _, stop in runs(labels)]
    fitted = PhaseHMMClassifier(0.1).fit(np.split(values, stops)[:-1], np.split(labels, stops)[:-1])
    new, truth = recording(7, 1)
    assert (fitted.predict([new[:-10]])[0] == truth[:-10]).mean() > 0.85


def test_bad_labels_are_refused():
    values, labels = recording(0)
    with pytest.raises(fp.DataError, match="frames have 3 labels"):
        PhaseHMMClassifier().fit([values], [labels[:3]])
    with pytest.raises(fp.DataError, match="at most 50; group"):
        PhaseHMMClassifier().fit([values], [np.arange(len(values))])
    with pytest.raises(fp.DataError, match="at least two classes"):
        PhaseHMMClassifier().fit([values], [0 * labels])


@pytest.mark.skipif(not GFE.exists(), reason="the GFE recordings are not in ../shared/data")
def test_real_expressions_are_detected_across_signers():
    arms = ["phase-hmm", "frame-by-frame"]
    results = cross_validate(read_corpus(GFE), arms, target="frames", folds="loso", workers=1)
    chain, single = results.summary()["auc"][arms]
    assert chain > max(0.92, single + 0.01)
