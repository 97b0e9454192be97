"""The published layouts: CK+, GFE and UNBC-McMaster."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError
from facepgm.data import read_corpus
from tests.data.samples import faces, real, write


def lines(rows):
    return "".join("".join(f"{value:16.7e}" for value in row) + "\n" for row in rows)


@pytest.fixture
def ckplus(tmp_path):
    for take in ("S005/001", "S010/002"):
        for number, points in zip([1, 2, 4], faces(3), strict=True):
            name = f"{take.replace('/', '_')}_{number:08}_landmarks.txt"
            write(tmp_path, f"Landmarks/{take}/{name}", lines(points))
    write(tmp_path, "FACS/S005/001/S005_001_00000004_facs.txt", lines([[9, 0], [1.7, 2], [43, 5]]))
    write(tmp_path, "Emotion/S005/001/S005_001_00000004_emotion.txt", lines([[3]]))
    write(tmp_path, "Emotion/S011/001/S011_001_00000004_emotion.txt", lines([[1]]))
    write(tmp_path, "Landmarks/S005/.DS_Store", "")
    return tmp_path


def test_ckplus(ckplus):
    coded, uncoded = corpus = read_corpus(ckplus)
    assert (coded.name, coded.subject, corpus.simulated) == ("S005_001", "S005", False)
    assert_array_equal(coded.landmarks[[0, 1, 3]], faces(3))
    assert coded.lost.tolist() == [False, False, True, False]
    shown = {name: value for name, value in coded.labels.items() if value}
    assert shown == {"AU9": 1, "AU43": 1, "emotion": "disgust"}
    assert (coded.labels["AU1"], uncoded.labels) == (0, {})
    assert [o.item for o in corpus.left_out] == ["AU 1.7 in S005_001_00000004_facs.txt", "S011_001"]


def test_an_empty_facs_file_is_no_neutral_face(ckplus):
    write(ckplus, "FACS/S005/001/S005_001_00000004_facs.txt", "")
    assert read_corpus(ckplus)[0].labels == {"emotion": "disgust"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("Landmarks/S005/001/S005_001_00000002_landmarks.txt", "1 2", "holds 2 numbers, not 136"),
        ("Landmarks/S005/001/S005_001_00000002_landmarks.txt", "1 x", "'x' is not a number"),
        ("FACS/S005/001/S005_001_00000004_facs.txt", "9", "an action unit and its intensity"),
        ("Emotion/S005/001/S005_001_00000004_emotion.txt", "8", "one emotion code from 0 to 7"),
    ],
)
def test_a_damaged_ckplus_file_is_named(ckplus, name, text, message):
    write(ckplus, name, text)
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        read_corpus(ckplus)


@pytest.mark.parametrize("suffix", ["txt", "TXT"])
def test_gfe_milliseconds_lack_leading_zeros(tmp_path, suffix):
    points = " ".join(f"{i} {i + 0.5} 0" for i in range(100))
    rows = "".join(f"1390385454.{stamp} {points}\n" for stamp in (0, 47, 109))
    write(tmp_path, f"b_wh_question_datapoints.{suffix}", "0.0 0x 0y 0z\n" + rows)
    write(tmp_path, f"b_wh_question_targets.{suffix}", "0\r\n1\r\n1")
    (clip,) = read_corpus(tmp_path)
    assert_array_equal(clip.times, [0, 0.047, 0.109])
    assert (clip.subject, clip.landmarks[2, 99].tolist()) == ("b", [99, 99.5])
    assert_array_equal(clip.frame_labels["wh_question"], [0, 1, 1])
    write(tmp_path, f"b_wh_question_targets.{suffix}", "0\n1\n")
    with pytest.raises(DataError, match="has 2 labels for 3 frames"):
        read_corpus(tmp_path)


def test_real_gfe():
    corpus = read_corpus(real("gfe"))
    assert (len(corpus), corpus.subjects, corpus.frames) == (10, ("a", "b"), 13_393)
    clip = corpus["a_negative"]
    numbers = np.loadtxt(real("gfe/a_negative_datapoints.txt"), skiprows=1)
    assert_array_equal(clip.landmarks, np.stack([numbers[:, 1::3], numbers[:, 2::3]], axis=-1))
    targets = np.loadtxt(real("gfe/a_negative_targets.txt"))
    assert_array_equal(clip.frame_labels["negative"], targets)
    assert_allclose(np.median(np.diff(clip.times)), 0.063, atol=0.002)


@pytest.mark.parametrize("doubled", [False, True])
def test_unbc(tmp_path, doubled):
    def put(top, kind, number, ending, text):
        folder = "/".join([top] * (1 + doubled) + kind)
        write(tmp_path, f"{folder}/042-ll042/ll042t1aaaff/ll042t1aaaff{number:03}{ending}", text)

    for number, points in enumerate(faces(4)[:, :66], 1):
        put("AAM_landmarks", [], number, "_aam.txt", lines(points))
    put("Frame_Labels", ["PSPI"], 1, "_facs.txt", lines([[6]]))
    put("Frame_Labels", ["FACS"], 2, "_facs.txt", "")
    coded = [[4, 2, 0, 0], [6, 1, 0, 0], [7, 3, 0, 0], [12, 5, 0, 0], [43, 0, 0, 0]]
    put("Frame_Labels", ["FACS"], 3, "_facs.txt", lines(coded))
    (clip,) = read_corpus(tmp_path)
    assert clip.subject == "042-ll042"
    assert_array_equal(clip.landmarks, faces(4)[:, :66])
    assert_array_equal(clip.frame_labels["PSPI"], [6, 0, 2 + 3 + 1, np.nan])
    assert_array_equal(clip.frame_labels["pain"], [1, 0, 1, np.nan])
    put("Frame_Labels", ["PSPI"], 1, "_facs.txt", "17")
    with pytest.raises(DataError, match=r"001_facs.txt: a PSPI of 17 is outside"):
        read_corpus(tmp_path)
