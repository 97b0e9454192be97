"""Events go out to ELAN, and a coder's corrections come back."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pympi
import pytest

from facepgm.cli import main
from facepgm.data import read_corpus

TRAIN = ["--model", "phase-hmm", "--target", "smile", "--C", "1", "--weight", "1"]
PREDICT = ["predict", "m.fpgm", "new.csv", "--events"]
FOUND = [(1000 * start, 1000 * start + 1000, "smile") for start in range(2, 20, 3)]
CORRECTED = [(1500, 3000, "smile"), *FOUND[2:], (19000, 19500, "smile")]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coded")
    times = np.arange(210) / 10
    level = ((times - 2) % 3 < 1) & (times >= 2) & (times < 19)
    for seed, name in enumerate(("a", "b", "new")):
        x, y = np.random.default_rng(seed).normal(0, 0.05, (2, len(times)))
        table = pd.DataFrame({"timestamp": times, "lip": level + x, "other": y})
        table.to_csv(folder / f"{name}.csv", index=False)
    pd.DataFrame(FOUND, columns=["start_ms", "end_ms", "label"]).to_csv(
        folder / "e.csv", index=False
    )
    (folder / "manifest.csv").write_text(
        "path,subject,frame_labels\na.csv,a,e.csv\nb.csv,b,e.csv\n"
    )
    assert main(["train", folder, *TRAIN, "--columns", "l*", "--out", folder / "m.fpgm"]) == 0
    return folder


@pytest.fixture(autouse=True)
def here(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "copy"))


def tiers(path):
    file = pympi.Eaf(path)
    return {name: sorted(file.get_annotation_data_for_tier(name)) for name in file.tiers}


def correct(path, tier):
    file = pympi.Eaf(path)
    file.remove_all_annotations_from_tier(tier)
    for annotation in CORRECTED:
        file.add_annotation(tier, *annotation)
    file.to_file(path)


def trained_on(path):
    """The smiles of new.csv as training reads them from `path`."""
    Path("second.csv").write_text(
        f"path,subject,frame_labels\na.csv,a,e.csv\nb.csv,b,e.csv\nnew.csv,c,{path}\n"
    )
    frames = np.flatnonzero(read_corpus("second.csv")[2].frame_labels["smile"]).tolist()
    return frames == [f for start, end, _ in CORRECTED for f in range(start // 100, end // 100)]


def test_predict_correct_train_and_predict_again_loses_no_correction(capsys):
    assert main([*PREDICT, "--elan", "s.eaf"]) == 0
    assert tiers("s.eaf")["smile"] == FOUND
    correct("s.eaf", "smile")
    before = Path("s.eaf").read_bytes()
    assert trained_on("s.eaf")
    assert main(["train", "second.csv", *TRAIN, "--out", "m.fpgm"]) == 0

    capsys.readouterr()
    assert main([*PREDICT, "--elan", "s.eaf"]) == 1
    assert "holds a coder's work (tier 'smile')" in capsys.readouterr().err
    assert main([*PREDICT, "--elan", "s.eaf", "--elan-from", "s.eaf", "--overwrite"]) == 1
    assert main(["train", "second.csv", *TRAIN, "--out", "s.eaf", "--overwrite"]) == 1
    assert Path("s.eaf").read_bytes() == before

    for options in (["t.eaf", "--elan-from", "s.eaf"], ["s.eaf", "--overwrite"]):
        assert main([*PREDICT, "--elan", *options]) == main([*PREDICT, "--elan", *options]) == 0
        found = tiers(options[0])
        assert list(found) == ["smile", "smile phase", "smile (facepgm)", "smile phase (facepgm)"]
        assert found["smile"] == CORRECTED and len(found["smile (facepgm)"]) >= 5
        assert trained_on(options[0])
    assert main([*PREDICT, "--elan", "s.eaf"]) == 1


def test_saving_is_no_edit_but_deleting_a_tier_is():
    assert main([*PREDICT, "--elan", "s.eaf"]) == 0
    file = pympi.Eaf("s.eaf")
    file.add_linked_file("file:///films/new.mp4", mimetype="video/mp4")
    file.to_file("s.eaf")
    assert main([*PREDICT, "--elan", "s.eaf"]) == 0
    file = pympi.Eaf("s.eaf")
    assert list(file.tiers) == ["smile", "smile phase"] and len(file.media_descriptors) == 1
    file.remove_tier("smile")
    file.to_file("s.eaf")
    assert main([*PREDICT, "--elan", "s.eaf"]) == 1


def test_a_copy_keeps_all_of_the_coders_file_and_its_clock():
    file = pympi.Eaf()
    file.add_linked_file("file:///films/new.mp4", "./new.mp4", "video/mp4", time_origin=500)
    file.add_tier("nod", part="P7")
    file.add_annotation("nod", 100, 900, "nod")
    file.add_linguistic_type("remark", "Symbolic_Association", timealignable=False)
    file.add_tier("remarks", "remark", parent="nod")
    file.add_ref_annotation("remarks", "nod", 200, "nod")
    text = pympi.Elan.to_string(file).replace(
        "<ALIGNABLE_ANNOTATION", '<ALIGNABLE_ANNOTATION CVE_REF="c"'
    )
    Path("new.eaf").write_text(text)
    arguments = [*PREDICT, "--elan", "out/c.eaf", "--elan-from", "."]
    assert main(arguments) == main(arguments) == 0
    assert Path("new.eaf").read_text() == text

    old, new = (ElementTree.parse(path).getroot() for path in ("new.eaf", "out/c.eaf"))
    media = new.find("HEADER/MEDIA_DESCRIPTOR")
    assert media.get("RELATIVE_MEDIA_URL") == "./../new.mp4"
    media.set("RELATIVE_MEDIA_URL", "./new.mp4")
    rest = ((each.tag, each.attrib, (each.text or "").strip()) for each in new.iter())
    assert all((each.tag, each.attrib, (each.text or "").strip()) in rest for each in old.iter())
    for key in ("ANNOTATION_ID", "TIME_SLOT_ID"):
        names = [each.get(key) for each in new.iterfind(f".//*[@{key}]")]
        assert len(names) == len(set(names))
    assert tiers("out/c.eaf")["smile (facepgm)"] == [(a - 500, b - 500, t) for a, b, t in FOUND]
    assert main(["agree", "out/c.eaf", "e.csv", "--out", "t.csv"]) == 0
    assert pd.read_csv("t.csv")["kappa"].tolist() == [1]


def test_corrections_in_a_copy_are_kept_and_come_back():
    pympi.Eaf().to_file("own.eaf")
    arguments = [*PREDICT, "--elan", "c.eaf", "--elan-from", "own.eaf"]
    assert main(arguments) == 0
    correct("c.eaf", "smile (facepgm)")
    assert trained_on("c.eaf")
    assert main([*arguments, "--overwrite"]) == 1
    assert main([*PREDICT, "--elan", "c.eaf", "--overwrite"]) == 0
    found = tiers("c.eaf")
    assert (found["smile (facepgm)"], found["smile (facepgm 2)"]) == (CORRECTED, FOUND)
    assert trained_on("c.eaf")


@pytest.mark.parametrize("options", [[], ["--events"]])
def test_a_coder_is_compared_with_what_predict_prints(options, capsys):
    capsys.readouterr()
    assert main([*PREDICT[:3], *options]) == 0
    Path("p.csv").write_text(capsys.readouterr().out)
    assert len(pd.read_csv("p.csv")) == (6 if options else 210)
    assert main(["agree", "e.csv", "p.csv", "--out", "t.csv"]) == 0
    assert pd.read_csv("t.csv").loc[0, ["label", "kappa", "matched"]].tolist() == ["smile", 1, 6]


def test_a_models_own_script_is_an_input(capsys):
    Path("mine.py").write_text("def network(classes, dimension): ...")
    assert (
        main(["train", ".", "--model", "mine.py:network", "--out", "mine.py", "--overwrite"]) == 1
    )
    assert "mine.py is an input" in capsys.readouterr().err


def test_results_inside_the_data_are_passed_over(capsys):
    Path("d").mkdir()
    shutil.copy("a.csv", "d")
    options = [*TRAIN, "--folds", "2", "--workers", "1", "--columns", "lip"]
    assert main(["evaluate", ".", *options, "--out", "d/results"]) == 0
    assert [clip.name for clip in read_corpus("d")] == ["a.csv"]
    assert main(["evaluate", ".", *options, "--out", "a.csv"]) == 1
