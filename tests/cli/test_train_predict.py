"""`facepgm train` and `facepgm predict`, from files to files."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import facepgm as fp
from facepgm.cli import main

LABEL = "=<b>&$x$"
STARTS = np.arange(2, 40, 3)


def write_signal(path, seed, timed=True):
    times = np.arange(420) / 10
    level = (((times - 2) % 3 < 1) & (times >= 2) & (times < 40)).astype(float)
    table = pd.DataFrame({"x": level + np.random.default_rng(seed).normal(0, 0.05, len(times))})
    path.parent.mkdir(exist_ok=True)
    (table.assign(timestamp=times) if timed else table).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("signals")
    for seed in range(2):
        write_signal(folder / f"{seed}.csv", seed)
    events = pd.DataFrame({"start": STARTS, "end": STARTS + 1, "label": LABEL})
    events.to_csv(folder / "events.csv", index=False)
    (folder / "manifest.csv").write_text(
        "path,subject,side,frame_labels\n0.csv,a,left,events.csv\n1.csv,b,right,events.csv\n"
    )
    arguments = ["--model", "phase-hmm", "--target", "frames", "--C", "1", "--weight", "1"]
    assert main(["train", folder, *arguments, "--out", folder / "model.fpgm"]) == 0
    return folder


def predicted(capsys, *arguments):
    capsys.readouterr()
    assert main(["predict", *arguments]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def test_the_command_prints_what_python_gives(folder, capsys):
    table = predicted(capsys, folder / "model.fpgm", folder / "0.csv")
    recogniser = fp.Recogniser.load(folder / "model.fpgm")
    assert recogniser.options["C"] == "1.0"
    assert list(table) == ["clip", "target", "frame", "time", "lost", "predicted", "score"]
    np.testing.assert_allclose(table["score"], recogniser.predict(folder / "0.csv")["score"], 1e-9)
    live = predicted(capsys, folder / "model.fpgm", folder / "0.csv", "--causal")
    (timeline,) = recogniser.timelines(folder / "0.csv", causal=True)
    np.testing.assert_allclose(live["score"], timeline.probabilities[:, 1], 1e-9)


def test_events_as_csv_elan_and_a_plot_keep_labels_as_text(folder, tmp_path, capsys):
    new = write_signal(tmp_path / "@new.csv", 5)
    files = ["--elan", tmp_path / "e.eaf", "--plot", tmp_path / "t.svg"]
    events = predicted(capsys, folder / "model.fpgm", new, "--events", *files)
    assert set(events["label"]) == {"'" + LABEL}
    assert set(events["clip"]) == {"'@new.csv"}
    np.testing.assert_allclose(events[["onset", "offset"]], STARTS[:, None] + [0, 1], atol=1e-9)

    elan = ElementTree.parse(tmp_path / "e.eaf").getroot()
    slots = {s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) for s in elan.iter("TIME_SLOT")}
    tiers = {
        tier.get("TIER_ID"): [
            (slots[a.get("TIME_SLOT_REF1")], slots[a.get("TIME_SLOT_REF2")], a[0].text)
            for a in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        for tier in elan.iter("TIER")
    }
    assert tiers[LABEL] == [(1000 * start, 1000 * start + 1000, LABEL) for start in STARTS]
    onset, apex, offset = tiers[f"{LABEL} phase"][:3]
    assert (onset[2], apex[2], offset[2]) == ("onset", "apex", "offset")
    assert (onset[0], onset[1], apex[1], offset[1]) == (2000, apex[0], offset[0], 3000)

    words = "".join(ElementTree.parse(tmp_path / "t.svg").getroot().itertext())
    assert f"{LABEL} in @new.csv: 13 events" in words


def test_namesakes_keep_their_own_rows_and_files(folder, tmp_path, capsys):
    inputs = [write_signal(tmp_path / side / "take.csv", 5) for side in ("a", "b")]
    table = predicted(capsys, folder / "model.fpgm", *inputs, "--elan", tmp_path / "e.eaf")
    assert table["clip"].unique().tolist() == [path.as_posix() for path in inputs]
    assert len(list(tmp_path.glob("e-*take_csv.eaf"))) == 2


def test_a_file_without_times_has_the_training_rate_or_the_one_given(folder, tmp_path, capsys):
    bare = write_signal(tmp_path / "bare.csv", 5, timed=False)
    assert predicted(capsys, folder / "model.fpgm", bare)["time"][20] == pytest.approx(2)
    assert predicted(capsys, folder / "model.fpgm", bare, "--rate", 20)["time"][20] == 1


@pytest.mark.parametrize("more", [[], ["--events"]])
def test_bad_inputs_are_named_and_the_others_answered(folder, tmp_path, capsys, more):
    (tmp_path / "other.csv").write_text("y\n1\n2\n")
    inputs = [folder / "0.csv", tmp_path / "none.csv", tmp_path / "other.csv", folder / "1.csv"]
    expected = predicted(capsys, folder / "model.fpgm", inputs[0], inputs[3], *more)
    assert main(["predict", folder / "model.fpgm", *inputs, *more]) == 1
    printed = capsys.readouterr()
    assert pd.read_csv(io.StringIO(printed.out)).equals(expected)
    assert "none.csv: there is no such file" in printed.err
    assert "other.csv has no column 'x'" in printed.err


@pytest.mark.parametrize("listed", [False, True])
def test_bad_recordings_in_a_folder_or_a_manifest_too(folder, tmp_path, capsys, listed):
    write_signal(tmp_path / "good.csv", 5)
    bad = {"cut": "time,x\n0,1\n1\n", "lost": "x\nNaN\nNaN\n", "other": "y\n1\n2\n"}
    for name, text in bad.items():
        (tmp_path / f"{name}.csv").write_text(text)
    if listed:
        (tmp_path / "manifest.csv").write_text(".csv\n".join(["path\ngone", *bad, "good", ""]))
    capsys.readouterr()
    assert main(["predict", folder / "model.fpgm", tmp_path]) == 1
    printed = capsys.readouterr()
    assert pd.read_csv(io.StringIO(printed.out))["clip"].tolist() == ["good.csv"] * 420
    errors = [line for line in printed.err.splitlines() if "error:" in line]
    assert len(errors) == len(bad) + listed
    assert all(f"{name}.csv" in "".join(errors) for name in bad)


def test_a_recording_given_twice_is_answered_once(folder, tmp_path, capsys):
    new = write_signal(tmp_path / "new.csv", 5)
    assert len(predicted(capsys, folder / "model.fpgm", new, tmp_path, new)) == 420


def test_milliseconds_are_not_taken_for_seconds(folder, tmp_path, capsys):
    (tmp_path / "ms.csv").write_text("timestamp,x\n0,0\n100,0\n200,1\n")
    assert main(["predict", folder / "model.fpgm", tmp_path / "ms.csv"]) == 1
    assert "call their column time_ms" in capsys.readouterr().err
    assert len(predicted(capsys, folder / "model.fpgm", tmp_path / "ms.csv", "--rate", 10)) == 3


def test_only_our_own_elan_files_are_replaced(folder, tmp_path, capsys):
    elan = tmp_path / "e.eaf"
    arguments = ["predict", folder / "model.fpgm", folder / "0.csv", "--elan", elan]
    assert main(arguments) == main(arguments) == 0
    coded = elan.read_text().replace('ANNOTATOR="facepgm"', "", 1)
    elan.write_text(coded)
    assert main(arguments) == 1
    assert main(["train", folder, "--model", "static", "--target", "side", "--out", elan]) == 1
    assert elan.read_text() == coded


def test_train_names_the_rate_that_it_assumes(tmp_path, capsys):
    write_signal(tmp_path / "a.csv", 0)
    write_signal(tmp_path / "b.csv", 1, timed=False)
    (tmp_path / "manifest.csv").write_text("path,side\na.csv,left\nb.csv,right\n")
    options = ["--model", "static", "--target", "side", "--out", tmp_path / "m.fpgm"]
    assert main(["train", tmp_path, *options]) == 0
    assert "for b.csv, so 10 frames a second are assumed" in capsys.readouterr().err


def test_clip_labels(folder, tmp_path, capsys):
    out = tmp_path / "new" / "side.fpgm"
    assert main(["train", folder, "--model", "hmm", "--target", "side", "--out", out]) == 0
    assert "Trained on 2 clips of 2 subjects" in capsys.readouterr().out
    assert predicted(capsys, out, folder)["predicted"].tolist() == ["left", "right"]
    assert main(["predict", out, folder, "--events"]) == 1


def test_mistakes_get_one_line_and_lose_nothing(folder, capsys):
    manifest, model = folder / "manifest.csv", folder / "model.fpgm"
    before = manifest.read_bytes()
    train = ["train", folder, "--model", "phase-hmm", "--target", "frames", "--out"]
    for arguments, problem in [
        ([*train, manifest], "manifest.csv is there already"),
        ([*train, folder], "is a folder"),
        ([*train, model, "--weight", "0"], "weight must be a number above 0"),
        (["predict", manifest, folder / "0.csv"], "is not a saved recogniser"),
        (["predict", model, folder / "none.csv"], "none.csv: there is no such file"),
        (["predict", model, folder / "0.csv", "--elan", manifest], "must end in .eaf"),
        (["predict", model, folder / "0.csv", "--elan", "."], "must end in .eaf"),
        (["predict", model, folder / "0.csv", "--rate", "0"], "above 0"),
    ]:
        capsys.readouterr()
        assert main(arguments) == 1
        printed = capsys.readouterr()
        assert problem in printed.err.splitlines()[-1]
        assert not printed.out
    assert manifest.read_bytes() == before
