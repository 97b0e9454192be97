"""Agreement of two files of labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pympi
import pytest
from sklearn.metrics import cohen_kappa_score

from facepgm.cli import main
from facepgm.errors import DataError
from facepgm.study.agreement import agreement


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def events(name, *rows, header="start,end,label"):
    Path(name).write_text("\n".join([header, *rows, ""]))
    return name


@pytest.mark.parametrize("seed", range(3))
def test_kappa_of_an_elan_file_and_a_table_of_frames_is_scikit_learns(seed):
    a, b = np.random.default_rng(seed).random((2, 500)) < 0.3
    b = np.where(np.arange(500) % 3, a, b).astype(float)
    b[100:140] = np.nan
    coded = pympi.Eaf()
    coded.add_tier("smile")
    for frame in np.flatnonzero(a).tolist():
        coded.add_annotation("smile", 40 * frame, 40 * frame + 40, "smile")
    coded.to_file("a.eaf")
    pd.DataFrame({"time": np.arange(500) / 25, "smile": b}).to_csv("b.csv", index=False)
    known = ~np.isnan(b)
    for files in (["a.eaf", "b.csv"], ["b.csv", "a.eaf"]):
        (row,) = agreement(*files).itertuples()
        assert row.frames == 460
        assert row.kappa == pytest.approx(cohen_kappa_score(a[known], b[known]), abs=1e-12)


def test_events_are_matched_and_an_unknown_length_is_named(capsys):
    a = events("a.csv", "1,2,smile", "4,6,smile", "7,8,smile", "1,2,nod")
    b = events("b.csv", "1.1,2,smile", "4.3,5.6,smile", "8.5,9,smile", "9.5,10,smile")
    assert main(["agree", a, b, "--rate", 10, "--out", "t.csv"]) == 0
    printed = capsys.readouterr().out
    assert "--duration" in printed and "Only a.csv has nod" in printed
    # Of 100 frames, 22 are smiles to both, 18 to A alone and 10 to B alone.
    chance = 0.4 * 0.32 + 0.6 * 0.68
    expected = [100, (0.72 - chance) / (1 - chance), 3, 4, 2, 4 / 7, 0.2, 0.2]
    np.testing.assert_allclose(pd.read_csv("t.csv", index_col=0), [expected])
    table = agreement(a, b, ["nod", "nod=smile"], duration=60)
    assert table[["frames", "events_b", "matched"]].to_numpy().tolist() == [
        [1800, 0, 0],
        [1800, 4, 1],
    ]
    assert table.attrs["notes"] == []


def test_a_file_that_counts_frames_takes_the_others_rate():
    levels = np.repeat([0, 1, 3, 0, 2], 20)
    pd.DataFrame({"frame": range(100), "AU12": levels}).to_csv("a.csv", index=False)
    pd.DataFrame({"time": np.arange(100) / 25, "AU12": levels}).to_csv("b.csv", index=False)
    assert agreement("a.csv", "b.csv").loc[0, ["frames", "kappa", "f1"]].tolist() == [100, 1, 1]
    with pytest.raises(DataError, match="--rate"):
        agreement("a.csv", events("c.csv", "1,2,AU12"))


def test_recordings_are_paired_by_name_and_nothing_in_common_is_refused():
    header = "path,start,end,label"
    a = events("a.csv", "p.mp4,1,2,smile", "q.mp4,3,4,smile", "r.mp4,3,4,smile", header=header)
    b = events("b.csv", "q.csv,3,4,smile", "p.csv,1,2,smile", header=header)
    table = agreement(a, b, duration=5)
    assert table.loc[0, ["frames", "kappa", "matched"]].tolist() == [300, 1, 2]
    assert "left out: r" in table.attrs["notes"][0]
    with pytest.raises(DataError, match="cannot be paired"):
        agreement(a, events("z.csv", "1,2,smile"))
    with pytest.raises(DataError, match=r"z\.csv has smile; y\.csv has nod"):
        agreement("z.csv", events("y.csv", "1,2,nod"))


def test_grades_are_compared_with_presence_as_presence():
    header = "start,end,tier,label"
    graded = events("a.csv", "1,2,AU12,B", "3,4,AU12,D", header=header)
    marked = events("b.csv", "1,2,AU12,", "3,4,AU12,", header=header)
    other = events("c.csv", "1,2,AU12,B", "3,4,AU12,C", header=header)
    assert agreement(graded, marked, duration=5).loc[0, "kappa"] == 1
    expected = cohen_kappa_score([0, 2, 0, 4, 0], [0, 2, 0, 3, 0])
    assert agreement(graded, other, duration=5).loc[0, "kappa"] == pytest.approx(expected)
