import cv2
import numpy as np
import pandas as pd
import pytest

from facepgm.cli import main
from facepgm.data import read_clip, read_clips
from facepgm.face.schemes import REGIONS
from facepgm.video import Extractor, grid, read_frames
from tests.video.films import folder_of, own_cache, smile, video_of  # noqa: F401

pytestmark = pytest.mark.tracks


@pytest.fixture
def video(tmp_path):
    return video_of(tmp_path / "smile.avi", smile()[1])


def test_the_table_reads_back_as_the_video_does(tmp_path, video):
    assert main(["extract", video, "--out", tmp_path / "a.csv", "--polar"]) == 0
    table = pd.read_csv(tmp_path / "a.csv")
    assert list(table)[:4] == ["frame", "timestamp", "success", "x_0"]
    assert table["frame"].tolist() == [0, 1, 2, 3, 4, 5]
    across = table["chin_length"] * np.cos(table["chin_angle"])
    assert across.tolist() == pytest.approx(table["chin_vx"].tolist(), abs=1e-5, nan_ok=True)
    direct, reread = read_clip(video), read_clip(tmp_path / "a.csv")
    assert tuple(reread.flow) == REGIONS
    np.testing.assert_allclose(reread.landmarks, direct.landmarks, atol=1e-6)
    np.testing.assert_allclose([*reread.flow.values()], [*direct.flow.values()], atol=1e-6)


def test_a_batch_goes_on_past_bad_files_and_says_so(tmp_path, video, capsys):
    (tmp_path / "cut.avi").write_bytes(video.read_bytes()[:-9000])
    (tmp_path / "letter.mp4").write_text("Dear reader")
    video_of(tmp_path / "empty room.avi", [np.zeros((64, 64, 3), np.uint8)])
    assert main(["extract", tmp_path, "--out", tmp_path / "out"]) == 1
    assert [path.name for path in tmp_path.glob("out/[!.]*")] == ["smile.csv"]
    said = capsys.readouterr().err
    for cause in ("cut.avi is cut off", "letter.mp4 is not a video", "room.avi: no face", "3 of 4"):
        assert cause in said


def test_inputs_with_one_name_keep_their_own_tables(tmp_path):
    takes = [folder_of(tmp_path / s / "001", smile()[1][:n]) for s, n in (("S1", 2), ("S2", 3))]
    assert main(["extract", *takes, "--out", tmp_path / "out"]) == 0
    rows = {path.name: len(pd.read_csv(path)) for path in tmp_path.glob("out/[!.]*")}
    assert rows == {"S1_001.csv": 2, "S2_001.csv": 3}
    assert main(["extract", *takes, "--out", tmp_path / "all.csv"]) == 0
    assert [len(clip) for clip in read_clips(tmp_path / "all.csv")] == [2, 3]


def test_a_saved_layout_names_the_columns(tmp_path, video):
    grid(1, 2).save(tmp_path / "halves.zip")
    options = ["--regions", tmp_path / "halves.zip", "--flow", "dis"]
    assert main(["extract", video, "--out", tmp_path / "a.csv", *options]) == 0
    assert list(read_clip(tmp_path / "a.csv").flow) == ["row_1_column_1", "row_1_column_2"]


def test_overlays_show_the_face_and_never_replace_an_input(tmp_path, video, capsys):
    command, original = ["extract", video, "--out", tmp_path / "a.csv"], video.read_bytes()
    for name in ("look.avi", "look.png"):
        assert main([*command, "--overlay", tmp_path / name]) == 0
    drawn = [frame.picture for frame in read_frames(tmp_path / "look.avi")]
    x, y = Extractor().extract(video).landmarks[3, 30].round().astype(int)
    assert len(drawn) == 6
    assert drawn[3][y, x, 0] > smile()[1][3][y, x, 0] + 40
    assert cv2.imread(str(tmp_path / "look.png")).shape == (800, 1600, 3)

    assert main([*command, "--overlay", video]) == 1
    assert main(["extract", video, "--out", video]) == 1
    assert "would change the input" in capsys.readouterr().err
    assert video.read_bytes() == original


def test_missing_models_stop_a_batch_with_one_message(tmp_path, video, capsys):
    other = video_of(tmp_path / "other.avi", smile()[1][:2])
    assert main(["extract", video, other, "--out", tmp_path / "out", "--models", tmp_path]) == 1
    assert capsys.readouterr().err.count("does not hold") == 1


def test_a_bad_rate_stops_a_batch_with_one_message(tmp_path, capsys):
    assert main(["extract", "a.avi", "b.avi", "--out", tmp_path / "out", "--rate", "0"]) == 1
    assert capsys.readouterr().err.count("a frame rate must be") == 1


def test_files_in_the_way_are_refused_before_any_measuring(tmp_path, video, capsys):
    table, film = tmp_path / "smile.csv", tmp_path / "other.mp4"
    table.write_text("from OpenFace")
    film.write_text("another video")
    for options in (["--out", tmp_path], ["--out", tmp_path / "new.csv", "--overlay", film]):
        assert main(["extract", video, *options]) == 1
        assert "--overwrite" in capsys.readouterr().err
    assert main(["extract", video, "--out", tmp_path / "new.xlsx"]) == 1
    assert sorted(tmp_path.glob("[!.]*")) == [film, video, table]
    assert (table.read_text(), film.read_text()) == ("from OpenFace", "another video")


def test_a_second_run_replaces_its_table_and_passes_over_its_overlay(tmp_path, video):
    table = tmp_path / "all.tsv"
    arguments = ["extract", tmp_path, "--out", table, "--overlay", tmp_path / "seen.mp4"]
    assert main(arguments) == main(arguments) == 0
    assert len(pd.read_csv(table, sep="\t")["x_0"]) == 6


def test_a_manifest_of_picture_folders_gets_no_line_for_each(tmp_path, capsys):
    for name in "abc":
        folder_of(tmp_path / name, smile()[1][:2])
    (tmp_path / "manifest.csv").write_text("path\na\nb\nc\n")
    assert main(["info", tmp_path]) == 0
    assert str(tmp_path) not in capsys.readouterr().err


def test_the_landmarker_is_passed_on(tmp_path, video, capsys):
    assert main(["extract", video, "--out", tmp_path / "t.csv", "--landmarker", "mash"]) == 1
    assert "did you mean 'mesh'" in capsys.readouterr().err
