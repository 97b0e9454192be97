import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score, recall_score

import hankel_emotion
import hankel_pain
import switching_lti
from facepgm.cli.scripts import Run
from facepgm.data import Clip, Corpus, simulate, simulate_pain


def run_study(study, folder, corpus=None, **options):
    run = Run(None, folder, workers=1)
    run.corpus = lambda default=None: corpus
    with run:
        study.main(run, **options)
    assert (folder / "report.html").exists()


def test_table_1_averages_its_repeats(tmp_path, monkeypatch):
    names = {arm.name for arm in hankel_emotion.arms(10)}
    assert len(names) == 3 * (6 + 3 * 10) + 2
    few = [arm for arm in hankel_emotion.arms(2) if "D" not in arm.name]
    monkeypatch.setattr(hankel_emotion, "arms", lambda *_: few)
    run_study(hankel_emotion, tmp_path, simulate(6, 7), folds="2")

    table = pd.read_csv(tmp_path / "tables" / "table1.csv", index_col="model")
    by_arm = dict(iter(pd.read_csv(tmp_path / "predictions.csv").groupby("arm")))
    repeats = [by_arm[f"hankel-hmm L, repeat {turn}"] for turn in (1, 2)]
    assert (repeats[0]["score"].to_numpy() != repeats[1]["score"].to_numpy()).any()
    recalls = [100 * recall_score(r["truth"], r["predicted"], average=None) for r in repeats]
    assert_allclose(table.loc["hankel-hmm L"].iloc[:7], np.mean(recalls, axis=0))
    assert table.loc["hankel-hmm L", "mean recall"] == pytest.approx(np.mean(recalls))
    assert table.loc["hankel-nn L", "published"] == 85.3
    assert table.filter(like="hankel", axis=0)["mean recall"].min() > 40
    assert table.loc["majority", "mean recall"] < 20


def test_a_windows_label_is_whether_its_summed_score_reaches_the_threshold():
    scores = np.zeros(24)
    scores[[10, 11]], scores[-1] = (4, 7), np.nan
    clip = Clip("c", np.arange(24), values=np.zeros((24, 1)), frame_labels={"PSPI": scores})
    labels = hankel_pain.with_pain_windows(Corpus([clip]))[0].frame_labels
    unknown = [np.nan] * 5
    assert_array_equal(labels["ψ=1"], [*unknown, 0, *[1] * 11, 0, 0, *unknown])
    assert_array_equal(labels["ψ=11"], [*unknown, 0, 0, *[1] * 9, 0, 0, 0, *unknown])
    assert np.isnan(hankel_pain.window_sums(np.ones(9))).all()


def test_table_2_gives_the_rates_of_the_predictions(tmp_path, monkeypatch):
    few = [arm for arm in hankel_pain.arms() if "D" not in arm.name]
    monkeypatch.setattr(hankel_pain, "arms", lambda **_: few)
    run_study(hankel_pain, tmp_path, simulate_pain(2, 4, 900, seed=1))

    table = pd.read_csv(tmp_path / "tables" / "table2.csv", index_col=["model", "target"])
    rows = pd.read_csv(tmp_path / "predictions.csv").query("arm == 'hankel-nn L'")
    rows, found = rows[rows["target"] == "ψ=11"], table.loc["hankel-nn L", "ψ=11"]
    assert len(rows) == 900 - 4 * 9
    assert found["TPR"] == pytest.approx(100 * recall_score(rows["truth"], rows["predicted"]))
    mean = balanced_accuracy_score(rows["truth"], rows["predicted"])
    assert (found["mean"], found["published"]) == pytest.approx((100 * mean, 64.5))


def test_simulated_regimes_turn_at_their_stated_speeds():
    made = switching_lti.simulate(20, 500, 0.0, np.random.default_rng(0))
    state = made.outputs[..., :2] @ [1, 1j]
    steps = state[:, 1:] * state[:, :-1].conj()
    turns = [np.angle(steps[made.regimes[:, 1:] == regime].sum()) for regime in range(3)]
    assert_allclose(turns, switching_lti.TURNS, atol=0.02)


def test_only_models_of_dynamics_find_the_regimes(tmp_path):
    run_study(switching_lti, tmp_path)
    accuracy = pd.read_csv(tmp_path / "accuracy.csv", index_col="model")["noise 0.1"]
    assert accuracy[["Hankel HMM", "Switching autoregression"]].min() > 85
    assert accuracy[["Gaussian HMM", "Commonest regime"]].max() < 60
