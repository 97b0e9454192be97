import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import facepgm as fp
from facepgm.cli.scripts import Run
from facepgm.data import simulate
from facepgm.report import Report
from facepgm.study import Arm, cross_validate

ROOT = Path(__file__).parents[2]
FACES = simulate(4, 7)


def test_the_study_pairs_every_extension_with_its_reference(tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "corpus", lambda _: FACES)
    monkeypatch.setattr("facepgm.recognition.targets.PAPER_AUS", ("AU1", "AU2", "AU25"))
    # The standard sections take most of the time, and have their own tests.
    monkeypatch.setattr("facepgm.report.study_report", lambda _: Report("Extensions", ""))
    study = runpy.run_path(str(ROOT / "studies" / "extensions.py"))
    with Run(None, tmp_path, workers=1) as run:
        study["main"](run, folds="2")

    def factors(part):
        return set(pd.read_csv(tmp_path / part / "effects.csv").dropna(subset="value")["factor"])

    assert factors("units") > {arm.name for arm in study["VARIANTS"]} | {"relations"}
    assert factors("emotions") > {arm.name for arm in study["CHAINS"]} | {"coupled-hmm"}
    assert factors("damage") == set(study["DAMAGES"])
    assert "AU25" in (tmp_path / "units" / "figures" / "relations.svg").read_text("utf-8")


def test_the_scripts_of_chains_can_be_evaluated():
    kinds = [
        "stream",
        "coupled",
        "factorial",
        "autoregressive",
        "minimum_duration",
        "explicit_duration",
    ]
    arms = [Arm(kind, f"{ROOT}/models/{kind}_hmm.py:network") for kind in kinds]
    results = cross_validate(simulate(30, 7), arms, target="AU25", folds=2, workers=1)
    assert results.failures.empty
    assert results.summary()["auc"].min() > 0.7


@pytest.mark.parametrize("name", ["au_network", "expression_dbn", "au_relations"])
def test_the_scripts_of_units_learn_what_a_unit_moves(name):
    net = runpy.run_path(str(ROOT / "models" / f"{name}.py"))["network"](2)
    streams = [each.name for each in net.variables if hasattr(each, "dimension")]
    rng = np.random.default_rng(0)

    def seen(height):
        values = np.outer(np.linspace(0, height, 8), [1, 0]) + rng.normal(0, 0.3, (8, 2))
        return dict.fromkeys(streams, values)

    clips = [seen(3 * i) | {"AU1": ["absent", "present"][i]} for i in [0, 1] * 15]
    answers = fp.train(net, clips, iterations=5).model.smooth([seen(0), seen(3)])
    assert [each["AU1"].argmax() for each in answers] == [0, 1]
