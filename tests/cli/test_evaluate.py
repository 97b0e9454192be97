import json
import signal
import subprocess
import sys

import pandas as pd
import pytest

from facepgm.cli import main
from facepgm.data.simulation.writing import write_simulated_faces

# It notes each fit in a log, and its process is killed in the fit that finds `limit` lines there.
MODEL = """
import os, signal
from pathlib import Path
from facepgm.classifiers.hmm import HMMClassifier
from facepgm.recognition.models.popa import hmm

class Logged(HMMClassifier):
    def fit(self, X, y):
        with Path(os.environ["FIT_LOG"]).open("a") as log:
            if log.tell() == int(os.environ["FIT_LIMIT"]):
                os.kill(os.getpid(), signal.SIGKILL)
            log.write(".")
        return super().fit(X, y)

def model(target, states: int = 3):
    return hmm(target).set_params(classifier=Logged(states, 1, calibrate=False))
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus") / "faces"
    write_simulated_faces(folder, subjects=6, clips_per_subject=4)
    return folder


def test_a_killed_study_goes_on_to_the_same_files(data, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MODEL)
    command = ["evaluate", data, "--model", f"{tmp_path / 'mine.py'}:model", "--states", "2"]
    command += ["--target", "AU25", "--folds", "loso", "--workers", "1", "--out"]
    process = [sys.executable, "-m", "facepgm.cli", *command, tmp_path / "broken"]
    log = tmp_path / "log"
    monkeypatch.setenv("FIT_LOG", str(log))

    monkeypatch.setenv("FIT_LIMIT", "3")
    assert subprocess.run(process, capture_output=True).returncode == -signal.SIGKILL
    monkeypatch.setenv("FIT_LIMIT", "-1")
    resumed = subprocess.run(process, capture_output=True, text=True, check=True)
    assert "12 of 24 fits are kept" in resumed.stderr
    assert log.read_text() == "." * 6

    assert main([*command, tmp_path / "whole"]) == 0
    for name in ("predictions.csv", "results.csv", "effects.csv"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()
    run = json.loads((tmp_path / "whole" / "run.json").read_text())
    assert run["conditions"]["mine.py:model"]["states"] == 2


def test_compare_writes_its_files_and_prints_its_tables(data, tmp_path, capsys):
    chosen = ["--arms", "hmm,state-dbn", "--target", "AU12,AU25", "--mixtures", "1", "--folds", "2"]
    assert main(["compare", data, *chosen, "--workers", "1", "--out", tmp_path]) == 0
    printed = capsys.readouterr().out
    assert "simulated" in printed and "family" in printed and "check of the engine" in printed
    columns = {
        "predictions": "arm clip subject fold target truth predicted score",
        "results": "arm target metric value low high",
        "timings": "arm target fold train_seconds predict_seconds",
    }
    for name, expected in columns.items():
        assert list(pd.read_csv(tmp_path / f"{name}.csv")) == expected.split()
    assert "state-dbn" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--model", "hmm", "--scoring", "vitterbi"], "did you mean 'viterbi'?"),
        (["--model", "hmm", "--target", "emotoin"], "did you mean 'emotion'?"),
        (["--model", "hmm", "stray"], "unexpected 'stray'"),
        (["--model", "absent.py:model"], "absent.py: No such file"),
        (["--model", "hmm-fixed", "--sampling", "all"], "for another, use hmm"),
    ],
)
def test_a_mistake_is_one_line_that_names_it(data, tmp_path, capsys, words, message):
    assert main(["evaluate", data, "--out", tmp_path, *words]) == 1
    assert message in capsys.readouterr().err


def test_models_lists_the_catalogue_and_one_model_s_options(capsys):
    assert main(["models"]) == 0
    printed = capsys.readouterr().out
    assert "au-network" in printed and "state-dbn-regions" not in printed
    assert main(["models", "--all"]) == main(["models", "hmm"]) == 0
    printed = capsys.readouterr().out
    assert "state-dbn-regions" in printed and "forward, viterbi" in printed


@pytest.mark.parametrize("command", ["evaluate", "train"])
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(): pass", "it takes no parameters: write either function(target)"),
        ("def f(labels, size): pass", "the first two `classes, dimension`"),
        ("def f(target):\n    1 / 0", "mine.py:f: it failed at line 2: ZeroDivisionError"),
        ("def f(classes, dimension):\n    1 / 0", "it failed at line 2: ZeroDivisionError"),
    ],
)
def test_a_slip_in_a_model_file_is_one_line(data, tmp_path, capsys, command, source, message):
    (tmp_path / "mine.py").write_text(source)
    model = ["--model", f"{tmp_path / 'mine.py'}:f", "--target", "AU12"]
    assert main([command, data, *model, "--out", tmp_path / "out"]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("installed", [True, False])
def test_compare_points_to_the_toolbox_arm_if_it_can_run(
    data, tmp_path, capsys, monkeypatch, installed
):
    monkeypatch.setattr("facepgm.cli.studies.find_spec", lambda name: installed)
    monkeypatch.setattr("facepgm.cli.scripts.Run.finish", lambda *_: None)
    quick = ["--target", "AU25", "--mixtures", "1", "--folds", "2", "--workers", "1"]
    assert main(["compare", data, *quick, "--out", tmp_path]) == 0
    assert ("hmm-pomegranate" in capsys.readouterr().out) == installed
