import importlib
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator

from facepgm import DataError, FacePGMError, ModelError
from facepgm.data import Corpus, at_rate, resample
from facepgm.recognition.contract import recognises
from facepgm.report import study_report
from facepgm.study import Arm, Contrast, cross_validate, evaluate
from tests.study.corpora import QUICK, assert_same_results, faces, recordings

SMALL = {"target": ["AU12", "AU25"], "folds": 3, "workers": 1}


class Watchful(BaseEstimator):
    """Fails if it is shown a test label, or a subject on both sides, or the subject `refused`."""

    def __init__(self, refused=None):
        self.refused = refused

    def fit(self, clips, y):
        self.subjects_, self.classes_ = {clip.subject for clip in clips}, np.unique(y)
        return self

    def predict(self, clips):
        assert not any(clip.labels or clip.subject in self.subjects_ for clip in clips)
        if any(clip.subject == self.refused for clip in clips):
            raise RuntimeError("refused")
        return np.zeros(len(clips), int)


def test_models_see_neither_test_subjects_nor_test_labels():
    found = cross_validate(faces(), [Arm("watchful", lambda target: Watchful()), "static"], **SMALL)
    assert found.failures.empty
    assert (found.predictions.groupby("subject")["fold"].nunique() == 1).all()
    assert (found.predictions.groupby(["arm", "target"])["clip"].nunique() == 40).all()


def test_results_and_effects_follow_from_the_predictions():
    found = evaluate(faces(), "hmm", QUICK, **SMALL)
    for (arm, target), rows in found.predictions.groupby(["arm", "target"]):
        assert rows["truth"].tolist() == [faces()[name].labels[target] for name in rows["clip"]]
        scores = found.summary(target).loc[arm]
        assert scores["f1"] == pytest.approx(metrics.f1_score(rows["truth"], rows["predicted"]))
        assert scores["auc"] == pytest.approx(metrics.roc_auc_score(rows["truth"], rows["score"]))
    auc = found.by_target("auc")
    assert auc.loc["mean"].tolist() == pytest.approx(auc.drop("mean").mean().tolist())
    gain = found.effects.set_index(["first", "target", "metric"]).loc["majority", "mean", "auc"]
    assert gain["value"] == pytest.approx(auc.loc["mean", "hmm"] - auc.loc["mean", "majority"])
    assert 0 < gain["low"] < gain["value"] < gain["high"]


def test_shuffled_labels_score_at_chance():
    order = np.random.default_rng(0).permutation(len(faces()))
    clips = [replace(c, labels=faces()[int(i)].labels) for c, i in zip(faces(), order, strict=True)]
    found = cross_validate(Corpus(clips), [Arm("hmm", options=QUICK)], folds=2, workers=1)
    assert found.summary().loc["hmm", "auc"] == pytest.approx(0.5, abs=0.1)


def test_a_failed_fit_is_listed_and_loses_no_other():
    refusing = Arm("refusing", lambda target: Watchful(faces().subjects[0]))
    found = cross_validate(faces(), [refusing, "static"], **SMALL)
    assert found.failures["error"].tolist() == ["RuntimeError: refused"] * 2
    assert found.summary().loc["refusing"].isna().all()
    assert found.summary().loc["static"].notna().all()
    assert 0 < (found.predictions["arm"] == "refusing").sum() < 80


def test_a_bad_clip_is_named():
    lost = replace(faces()[3], landmarks=faces()[3].landmarks * np.nan)
    with pytest.raises(FacePGMError, match=f"{lost.name}: every frame is lost"):
        cross_validate(Corpus([lost, *faces().clips[4:]]), ["static"], **SMALL)


def test_kept_fits_are_reused_only_for_the_same_data_and_conditions(tmp_path):
    def run(corpus=None, conditions=QUICK, **changes):
        arms = [Arm("hmm", options=conditions)]
        return cross_validate(corpus or faces(), arms, cache=tmp_path, **SMALL | changes)

    first, again = run(), run()
    assert again.run["fits"] == {"total": 6, "reused": 6}
    assert_same_results(first, again)
    next(tmp_path.iterdir()).write_bytes(b"cut short")
    assert run().run["fits"]["reused"] == 5

    moved = replace(faces()[0], landmarks=faces()[0].landmarks + 1e-6)
    assert not run(Corpus([moved, *faces().clips[1:]])).run["fits"]["reused"]
    assert not run(conditions=replace(QUICK, iterations=1)).run["fits"]["reused"]
    assert not run(seed=1).run["fits"]["reused"]


def test_an_edited_model_file_gets_no_stale_result(tmp_path):
    def predicted(answer):
        (tmp_path / "mine.py").write_text(
            "from sklearn.dummy import DummyClassifier\n"
            "class Mine(DummyClassifier):\n"
            f"    def predict_proba(self, clips): return [{answer}] * len(clips)\n"
            "def model(target): return Mine()\n"
        )
        arms = [Arm("mine", f"{tmp_path / 'mine.py'}:model")]
        found = cross_validate(faces(), arms, cache=tmp_path / "fits", **SMALL)
        return set(found.predictions["predicted"])

    assert (predicted([1, 0]), predicted([0, 1])) == ({0}, {1})


def test_a_reloaded_module_gets_no_result_of_its_earlier_self(tmp_path, monkeypatch):
    def write(answer):
        (tmp_path / "notebook_model.py").write_text(
            "from sklearn.dummy import DummyClassifier\n"
            "class Mine(DummyClassifier):\n"
            f"    def predict_proba(self, clips): return [{answer}] * len(clips)\n"
        )

    def predicted():
        arms = [Arm("mine", lambda target: module.Mine())]
        found = cross_validate(faces(), arms, cache=tmp_path / "fits", **SMALL)
        return set(found.predictions["predicted"])

    write([1, 0])
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("notebook_model")
    write([0.0, 1.0])
    assert predicted() == {0}
    importlib.reload(module)
    assert predicted() == {1}
    del sys.modules["notebook_model"]


def test_frame_targets_have_a_row_for_each_labelled_frame():
    corpus = recordings()
    marks = np.where(np.arange(150) < 10, np.nan, corpus[0].frame_labels["on"])
    corpus = Corpus([replace(corpus[0], frame_labels={"on": marks}), *corpus.clips[1:]])
    found = evaluate(corpus, "causal-dbn", {"mixtures": 1}, target="frames", workers=1)
    rows = found.predictions.query("arm == 'causal-dbn' and clip == 'r0'")
    assert rows["frame"].tolist() == list(range(10, 150))
    assert rows["truth"].tolist() == marks[10:].tolist()
    assert found.summary().loc["causal-dbn", "accuracy"] > 0.97
    assert found.results["low"].isna().all()


def test_a_joint_model_is_fitted_once_a_fold():
    class Together(BaseEstimator):
        def fit(self, clips, y):
            assert y.shape == (len(clips), 2)
            self.classes_ = [np.array([0]), np.array([1])]

        def predict_proba(self, clips):
            return [np.ones((len(clips), 1))] * 2

    joint = recognises("clips", jointly=True)(lambda targets: Together())
    found = cross_validate(faces(), [Arm("joint", joint)], **SMALL)
    assert found.timings["target"].tolist() == ["all"] * 3
    assert found.predictions.groupby("target")["score"].mean().tolist() == [0, 1]


def test_without_subjects_no_independence_is_claimed():
    nameless = Corpus([replace(clip, subject=None) for clip in faces()])
    found = cross_validate(nameless, ["static"], **SMALL)
    assert "not subject-independent" in found.run["protocol"]
    assert found.results["low"].isna().all()
    with pytest.raises(DataError, match="name no subject"):
        cross_validate(nameless, ["static"], folds="loso")


@pytest.mark.parametrize(
    ("arms", "settings", "message"),
    [
        (["hmn"], {}, "did you mean 'hmm'"),
        (["hmm", "hmm"], {}, "2 arms are called 'hmm'"),
        ([Arm("hmm", options={"state": 2})], {}, "hmm: no option 'state'; did you mean 'states'"),
        ([Arm("hmm", options={"states": "2.5"})], {}, "states must be a whole number"),
        ("hmm", {"seed": -1}, "seed must be a whole number from 0"),
        (["hmm"], {"folds": 1}, "at least 2"),
        (["hmm"], {"contrasts": [Contrast("size", "hmm", "big")]}, "needs an arm called 'big'"),
    ],
)
def test_a_wrong_declaration_fails_before_any_fit(arms, settings, message):
    with pytest.raises(ModelError, match=message):
        cross_validate(faces(), arms, progress=pytest.fail, **settings)


def test_a_file_that_only_a_fit_imports_gets_no_stale_result(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "class Mine(DummyClassifier):\n"
        "    def predict_proba(self, clips):\n"
        "        import late_helper\n"
        "        return [late_helper.ANSWER] * len(clips)\n"
        "def model(target): return Mine()\n"
    )

    def study(answer):
        (tmp_path / "late_helper.py").write_text(f"ANSWER = {answer}")
        importlib.invalidate_caches()
        arm = Arm("mine", f"{tmp_path / 'mine.py'}:model")
        found = cross_validate(faces(), arm, cache=tmp_path / "fits", **SMALL)
        sys.modules.pop("late_helper", None)  # as in a new process
        return set(found.predictions["predicted"]), found.run["fits"]["reused"] > 0

    study([1, 0])
    assert [study([1, 0]), study([0, 1])] == [({0}, True), ({1}, False)]


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("predict", -1, "predict gave -1, but the classes of 'AU.*' are numbered 0 to 1"),
        ("predict", 0.9, "predict gave 0.9"),
        ("predict_proba", [-3, 7], "gave -3.0 .* no probability"),
        ("predict_proba", [np.nan, 1], "gave nan .* no probability"),
    ],
)
def test_an_answer_that_is_no_class_or_probability_is_not_scored(method, answer, message):
    def model(target):
        return type("Wrong", (Watchful,), {method: lambda _, clips: [answer] * len(clips)})()

    found = evaluate(faces(), model, **SMALL)
    assert len(found.failures) and found.failures["error"].str.contains(message).all()
    assert study_report(found).answer.count("Failed fits leave model without a score.") == 1


def test_results_name_a_target_or_metric_that_they_lack():
    found = cross_validate(faces(), "majority", **SMALL)
    with pytest.raises(ModelError, match="no target 'AU99'"):
        found.summary("AU99")
    with pytest.raises(ModelError, match="did you mean 'auc'"):
        found.by_target("AUC")


def test_a_clip_at_another_frame_rate_scores_as_at_the_usual_one():
    first, *rest = (at_rate(clip, 30) for clip in faces())
    usual, mixed = (
        cross_validate(Corpus([clip, *rest]), [Arm("hmm", options=QUICK)], **SMALL)
        for clip in (first, resample(first, 60))
    )
    assert list(mixed.predictions["score"]) == pytest.approx(list(usual.predictions["score"]))
    assert any("resampled" in note for note in mixed.run["notes"])
