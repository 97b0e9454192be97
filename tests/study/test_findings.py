"""A study finds what is there, and nothing in noise. All data is simulated."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

import facepgm as fp
from facepgm.data import Clip, Corpus, resample
from facepgm.data.clip import frame_times
from facepgm.report.sentences import answer
from facepgm.study import Arm, Conditions, Contrast, Results, compare, cross_validate, evaluate
from facepgm.study.designs import _with_other_features
from tests.study.corpora import QUICK, faces

ONE = {"workers": 1}


def groups(sizes=(12, 12), shift=0.0, seed=0):
    rng, labels = np.random.default_rng(seed), np.repeat([0, 1], sizes)
    return Corpus([
        Clip(f"c{i}", frame_times(40), f"s{i}", labels={"group": int(label)},
             values=rng.normal(shift * label, size=(40, 3)))
        for i, label in enumerate(labels)
    ])  # fmt: skip


def blinking(length, lift=3.0, people=6, frames=600):
    """The label is a threshold on the first column, which jumps for `length` frames at a time."""
    rng, clips = np.random.default_rng(0), []
    for person in range(people):
        starts = np.arange(20, frames - 40, 50) + rng.integers(20)
        values = rng.normal(0, 0.5, (frames, 3))
        values[starts[:, None] + np.arange(length), 0] += lift
        marks = {"on": values[:, 0] > lift / 2}
        name = f"s{person}"
        clips.append(Clip(name, frame_times(frames), name, values=values, frame_labels=marks))
    return Corpus(clips)


@pytest.mark.parametrize(
    ("model", "target", "options"),
    [("hmm", "AU25", QUICK), ("au-network", "AU25", {}), ("phase-hmm", "on", {})],
)
def test_a_fold_is_the_recogniser_trained_on_the_other_folds(model, target, options, tmp_path):
    corpus = faces()
    if target == "on":
        corpus = Corpus(list(map(resample, blinking(8), (30, 30, 12, 25, 60, 30))))
    found = cross_validate(corpus, Arm(model, options=options), target=target, folds=3, **ONE)
    for _, rows in found.predictions.groupby("fold"):
        tested = set(rows["clip"])
        rest = [clip for clip in corpus if clip.name not in tested]
        fp.train_recogniser(rest, model, target, options).save(tmp_path / "saved")
        recogniser = fp.Recogniser.load(tmp_path / "saved")
        assert bool(recogniser.calibrations) == (model != "au-network")
        answers = recogniser.predict([clip for clip in corpus if clip.name in tested])
        np.testing.assert_allclose(answers["score"], rows["score"], atol=1e-9)


def test_calibration_changes_no_answer_for_a_clip():
    own, held_out = (
        fp.train_recogniser(faces(), "hmm", "au", QUICK, calibration_folds=n).predict(faces())
        for n in (0, 3)
    )
    assert own["predicted"].equals(held_out["predicted"])
    assert not np.allclose(own["score"], held_out["score"])


@pytest.mark.parametrize("length", [1, 2, 10])
def test_short_events_are_kept_and_so_is_their_time(length):
    found = cross_validate(blinking(length), "phase-hmm", target="on", folds=2, **ONE)
    scores, rows = found.summary().iloc[0], found.predictions
    assert scores["event_f1"] > 0.8 and scores["onset_error"] < 0.02
    assert rows["predicted"].sum() == pytest.approx(rows["truth"].sum(), rel=0.1)
    assert scores["kappa"] == pytest.approx(cohen_kappa_score(rows["truth"], rows["predicted"]))


@pytest.mark.parametrize("folds", ["loso", 10, 5])
def test_chance_is_chance_under_every_kind_of_fold(folds):
    def shares(target):
        from sklearn.dummy import DummyClassifier

        return DummyClassifier()

    found = cross_validate(groups(), [Arm("shares", shares), "majority"], target="group",
                           folds=folds, **ONE)  # fmt: skip
    assert (found.summary()[["accuracy", "balanced_accuracy", "auc"]] == 0.5).all(axis=None)


def test_folds_share_out_a_rare_class():
    found = cross_validate(groups((20, 5)), "majority", target="group", folds=5, **ONE)
    assert found.predictions.groupby("fold")["truth"].agg(["sum", "size"]).eq([1, 5]).all(axis=None)


def test_an_arm_that_learned_nothing_is_called_so():
    found = evaluate(groups(), "hmm", QUICK, target="group", folds=4, **ONE)
    assert "learned nothing" in answer(found) and "clearly" not in answer(found)
    assert "<table" in found._repr_html_() and "order-free" in found._repr_html_()


def test_groups_that_differ_in_their_mean_need_no_chain():
    found = evaluate(groups(shift=1.0), "hmm", QUICK, target="group", folds=4, **ONE)
    assert found.summary().loc[["hmm", "order-free"], "accuracy"].tolist() == [1, 1]
    assert answer(found).endswith("from the order-free baseline is within chance.")


def levels(cut):
    rng, clips = np.random.default_rng(0), []
    for person in range(6):
        values = rng.normal([person / 2 + 1, 0], 0.6, (200, 2))
        name, marks = f"s{person}", {"level": cut(values[:, 0])}
        clips.append(Clip(name, frame_times(200), name, values=values, frame_labels=marks))
    return Corpus(clips)


def test_the_frame_baseline_sees_a_threshold():
    found = cross_validate(levels(lambda x: x > 2.2), "static", target="level", folds=3, **ONE)
    assert found.summary().loc["static", "auc"] > 0.98


def test_levels_are_scored_by_icc_and_finer_intensities_are_refused():
    corpus = levels(lambda x: x.round().clip(1, 4) - 1)
    found = evaluate(corpus, "static", target="level", folds=3, **ONE)
    table = found.predictions.query("arm == 'static'")[["truth", "predicted"]].to_numpy(float)
    # Shrout and Fleiss's mean squares: between frames, and residual.
    between, residual = 2 * table.mean(axis=1).var(ddof=1), np.diff(table).var(ddof=1) / 2
    expected = (between - residual) / (between + residual)
    assert found.summary().loc["static", "icc"] == pytest.approx(expected) and expected > 0.8
    assert "frame ICC" in answer(found)
    with pytest.raises(fp.DataError, match="round intensities to the levels 0 to 5"):
        evaluate(levels(lambda x: x.round(1)), "static", target="level")


def test_a_rerun_removes_the_tables_of_a_part_that_it_lacks(tmp_path):
    both = compare(faces(), arms=["static", "structure"], target="AU25", folds=2, **ONE)
    curves = Results.without_labels(faces(), "", 0).with_structure(both.structure)
    both.save(tmp_path)
    replace(both, structure=None).save(tmp_path)
    assert not (tmp_path / "structure.csv").exists()
    for name in ("mine.csv", "effects.csv"):
        (tmp_path / name).write_text("my own work")
    curves.save(tmp_path)
    left = {path.stem for path in tmp_path.glob("*.csv")}
    assert left == {"structure", "failures", "mine", "effects"}


def test_an_effect_is_clear_only_if_it_holds_for_each_kind_of_features():
    arms = [
        Arm(f"{model}-{kind}", model, replace(QUICK, features=kind))
        for kind in ("velocity", "displacement")
        for model in ("causal-dbn", "state-dbn")
    ]
    contrasts = [Contrast("graph", a.name, b.name) for a, b in (arms[:2], arms[2:])]
    found = cross_validate(faces(), arms, target="AU25", folds=2, contrasts=contrasts, **ONE)

    def verdict(velocity, displacement, auc=0.9):
        gaps = np.where(found.effects["first"] == arms[0].name, velocity, displacement)
        effects = found.effects.assign(value=gaps, low=gaps - 0.05, high=gaps + 0.05)
        scores = np.where(found.results["arm"] == arms[2].name, auc, 0.9)
        results = found.results.assign(value=scores, low=scores - 0.1)
        return answer(replace(found, effects=effects, results=results))

    assert "No factor clearly changes F1." in verdict(0.3, 0.02)
    assert "0.100 above causal-dbn-displacement, and it holds for each kind" in verdict(0.3, 0.1)
    assert "No factor clearly changes F1 among arms that learned." in verdict(0.3, 0.1, auc=0.5)
    assert "causal-dbn-displacement learned nothing" in verdict(0.3, 0.1, auc=0.5)

    clear = found.effects.assign(factor="labelling", low=0.1)
    more, (again,) = _with_other_features(Conditions(), [], "f1", clear)
    assert [arm.name for arm in more] == [again.first, again.second]
    assert {arm.options.features for arm in more} == {"displacement"}


def test_further_arms_score_as_if_they_had_been_there_from_the_start():
    pair = [Contrast("model", "majority", "static")]
    settings = {"target": "AU25", "folds": 2, **ONE}
    late = cross_validate(
        faces(), "majority", follow_up=lambda _: ([Arm("static")], pair), **settings
    )
    early = cross_validate(faces(), ["majority", "static"], contrasts=pair, **settings)
    assert late.effects.equals(early.effects) and late.predictions.equals(early.predictions)


def test_one_model_as_two_graphs_is_a_check_of_the_engine():
    found = compare(faces(), QUICK, arms=["hmm", "state-dbn"], target="AU25", folds=2, **ONE)
    assert answer(found).endswith("they are one model, so this checks the engine.")
