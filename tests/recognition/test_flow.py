import runpy
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import known_motion
from facepgm.cli.scripts import script
from facepgm.data import read_corpus
from facepgm.features.flow import learn_regions
from facepgm.recognition.catalogue import build
from facepgm.recognition.flow import on_flow
from facepgm.recognition.recogniser import Recogniser
from facepgm.recognition.targets import select_targets
from facepgm.recognition.training import train_recogniser
from facepgm.video import Layout
from facepgm.video.writing import write_video
from tests.video.films import own_cache, portrait, showing  # noqa: F401

pytestmark = pytest.mark.tracks
STUDIES = Path(__file__).parents[2] / "studies"


def film(path, unit, frames=5, strength=0.8, rate=30):
    strengths = [strength * frame / (frames - 1) for frame in range(frames)]
    write_video(path, portrait().film(showing(unit, strengths)), rate)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three simulated people, who each smile once and raise their brows once."""
    root, rows = tmp_path_factory.mktemp("filmed"), ["path,subject,AU12"]
    for subject, strength in enumerate((0.6, 0.8, 1.0)):
        for unit in ("AU12", "AU1"):
            film(root / f"{subject}{unit}.avi", unit, strength=strength)
            rows.append(f"{subject}{unit}.avi,S{subject},{int(unit == 'AU12')}")
    (root / "manifest.csv").write_text("\n".join(rows))
    return root


def test_learned_regions_come_from_the_training_clips_and_are_saved(folder, tmp_path):
    corpus = read_corpus(folder)
    training = replace(corpus, clips=corpus.clips[:4])
    model = on_flow("hmm", {"states": 1, "mixtures": 1}, regions="learned")
    train_recogniser(training, model, "AU12", calibration_folds=0).save(tmp_path / "smile.zip")
    loaded = Recogniser.load(tmp_path / "smile.zip")
    (estimator,) = loaded.estimators.values()
    assert estimator.layout_ == learn_regions(training, track=True)
    at_another_rate = [film(tmp_path / f"{u}.avi", u, frames=9, rate=60) for u in ("AU12", "AU1")]
    assert loaded.predict(at_another_rate)["predicted"].astype(int).tolist() == [1, 0]


def test_a_model_on_its_own_flow_is_calibrated_and_drawn_as_the_plain_one_is(folder):
    model = on_flow("hmm", {"states": 1, "mixtures": 1})
    recogniser = train_recogniser(read_corpus(folder), model, "AU12")
    assert "Too few examples to hold any out" in " ".join(recogniser.notes)
    assert recogniser.models["AU12"].network.name == "GMM-HMM"


def test_an_action_unit_gets_the_regions_that_cover_it(folder):
    targets = select_targets(read_corpus(folder), "AU12")
    regions = build(on_flow("hmm", regions="large"), targets).model.features.regions
    assert {"left_mouth", "right_mouth"} <= set(regions)
    assert "left_brow" not in regions


def run_study(name, folder, out, *options):
    with pytest.raises(SystemExit) as stop:
        main = runpy.run_path(str(STUDIES / f"{name}.py"))["main"]
        script(main, [folder, "--out", out, "--folds", "3", "--workers", "1", *options])
    assert stop.value.code == 0
    assert "small sample: 6 clips of 3 subjects" in (out / "report.html").read_text("utf-8")
    return pd.read_csv(out / "results.csv").query("metric == 'auc'").groupby("arm")["value"].min()


def test_the_study_of_regions_runs(folder, tmp_path):
    scores = run_study("regions", folder, tmp_path)
    assert (scores[["grid", "8 large", "13 fixed", "13 learned"]] > 0.8).all()
    assert len(Layout.load(tmp_path / "learned_regions.zip").regions) == 13


def test_the_study_of_flows_runs(folder, tmp_path, monkeypatch):
    pairs = list(known_motion.known_pairs(faces=1, sizes=[1]))
    monkeypatch.setattr(known_motion, "known_pairs", lambda **settings: pairs)
    assert run_study("optical_flow", folder, tmp_path, "--flow", "3drs")["3drs"] > 0.8
    assert pd.read_csv(tmp_path / "flow_errors.csv")["method"].tolist() == ["lucas-kanade", "3drs"]
    agreement = pd.read_csv(tmp_path / "flow_agreement.csv", index_col=["axis", "region"])
    assert (agreement.loc["both", "left_lip_corner"] > 0.85).all()
