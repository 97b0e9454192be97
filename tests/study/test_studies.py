from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from facepgm import ModelError
from facepgm.data import Corpus
from facepgm.face.schemes import REGIONS
from facepgm.features.motion import RegionMotion
from facepgm.recognition.experience import Experience
from facepgm.recognition.screening import screen
from facepgm.study import Arm, Conditions, compare, cross_validate, factorial, search
from facepgm.study.designs import ARMS, BASELINES, PAPER_ARMS
from tests.study.corpora import QUICK, faces, recordings

SMALL = {"target": ["AU12", "AU25"], "folds": 2, "workers": 1, "calibration_folds": 0}
MODELS = Path(__file__).parents[2] / "models"


def scores(results, arm):
    return results.predictions.query("arm == @arm")["score"].to_numpy()


def test_each_effect_compares_arms_that_differ_in_one_condition():
    found = compare(faces(), QUICK, arms=ARMS, **SMALL)
    assert found.failures.empty and set(found.summary().index) >= {*ARMS, *BASELINES}
    assert_allclose(scores(found, "state-dbn"), scores(found, "hmm"), atol=1e-8)
    conditions, differences = found.run["conditions"], {}
    pairs = found.effects[["factor", "first", "second"]]
    for factor, first, second in {tuple(row) for row in pairs.to_numpy() if row[1] in PAPER_ARMS}:
        changed = dict(conditions[first].items() ^ conditions[second].items())
        differences[factor] = set(changed) - {"model"}
        assert (factor == "family") == np.allclose(scores(found, first), scores(found, second))
    assert differences == {
        "family": set(),
        "sampling": {"sampling"},
        "start": {"init"},
        "labelling": {"labelling"},
        "mixture structure": set(),
        "features": {"features"},
        "labelling and graph": {"labelling"},
    }
    assert any("rule-derived" in note for note in found.run["notes"])


def test_a_factor_of_the_study_cannot_be_set_for_all_arms():
    with pytest.raises(ModelError, match="varies init itself"):
        compare(faces(), Conditions(init="random"))


def test_labelled_recordings_are_cut_into_clips_that_keep_their_frame_labels():
    found = compare(recordings(), QUICK, arms=ARMS, workers=1)
    assert found.failures.empty and found.run["data"]["clips"] == 30
    assert "The causal DBN's frame labels are the corpus's own." in found.run["notes"]
    assert found.summary().loc["causal-dbn", "auc"] > 0.95


def test_flow_is_used_as_landmark_motion_is(monkeypatch):
    # Only landmarks can show that a face stays at rest, or is unlike those in training.
    monkeypatch.setattr(Experience, "calmed", lambda self, answers, *_: answers)
    monkeypatch.setattr(Experience, "adapted", lambda self, clip: clip)

    def as_flow(clip):
        velocities = RegionMotion(per_frame=True).describe(screen(clip))
        velocities = velocities.reshape(len(clip), -1, 2)
        flow = dict(zip(REGIONS, velocities.swapaxes(0, 1), strict=True))
        return replace(clip, landmarks=None, flow=flow)

    flow = compare(Corpus([as_flow(clip) for clip in faces()]), QUICK, **SMALL)
    landmarks = compare(faces(), QUICK, arms=ARMS, **SMALL)
    assert flow.failures.empty and flow.run["data"]["motion"] == "flow"
    assert list(flow.run["structure"]["streams"]) == ["upper", "lower"]
    for arm in ("hmm", "state-dbn-fixed", "causal-dbn"):
        assert_allclose(scores(flow, arm), scores(landmarks, arm), atol=1e-6)
    assert flow.summary().loc["static", "auc"] > 0.7


def test_pomegranate_reaches_the_same_answers():
    pytest.importorskip("pomegranate")
    short = Corpus([clip.cut(len(clip) - 6, len(clip)) for clip in faces()])
    found = compare(short, QUICK, arms="hmm-pomegranate", **SMALL | {"target": "AU25"})
    assert_allclose(scores(found, "hmm-pomegranate"), scores(found, "hmm"), atol=1e-4)
    assert set(found.effects["factor"]) == {"toolbox"}


def test_the_factorial_runs_defined_cells_and_lists_the_rest():
    found = factorial(faces(), conditions=QUICK, **SMALL | {"target": "AU25"})
    assert found.failures.empty and len(found.summary()) == 16 + 3
    assert len(found.run["undefined"]) == 8
    assert all("frame" in cell and "causal" not in cell for cell in found.run["undefined"])
    cell = " labelling=clip init=random sampling=fixed"
    assert_allclose(scores(found, "hmm" + cell), scores(found, "state-dbn" + cell), atol=1e-8)


def test_the_search_grid_is_what_separate_evaluations_give():
    nested = {"nested_states": [1, 2], "nested_mixtures": [1], "inner_folds": 2}
    found = search(faces(), QUICK, states="1-2", mixtures="1,2", **nested, **SMALL)
    assert found.results.failures.empty
    assert_allclose(scores(found.results, "hmm 2x2"), scores(found.results, "hmm"), atol=1e-9)
    best, accuracy = found.best().set_index("target"), found.results.by_target("accuracy")
    highest = accuracy[found.settings["arm"]].drop("mean").max(axis=1)
    assert best["optimistic_accuracy"].tolist() == pytest.approx([*highest, highest.mean()])
    assert best["nested_accuracy"].tolist() == accuracy["hmm-nested"].tolist()
    assert "hmm 2x2" not in found.headline().summary().index


@pytest.mark.parametrize("name", ["state-dbn", "state-dbn-regions", "causal-dbn"])
def test_each_script_in_models_is_the_built_in_model(name):
    script = f"{MODELS / name.replace('-', '_')}.py:network"
    arms = [Arm(name, options={"iterations": 2}), Arm("script", script, {"iterations": 2})]
    if name == "causal-dbn":
        found = cross_validate(recordings(), arms, target="frames", workers=1)
    else:
        found = cross_validate(faces(), arms, **SMALL)
    assert_allclose(scores(found, "script"), scores(found, name), atol=1e-9)


@pytest.mark.parametrize(
    ("factors", "message"),
    [({"stats": [1]}, "did you mean 'states'"), ({"states": [1]}, "static states=1: no option")],
)
def test_the_factorial_names_a_wrong_factor(factors, message):
    with pytest.raises(ModelError, match=message):
        factorial(faces(), ["static"], factors)
