import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError
from facepgm.data import read_clip, read_corpus
from facepgm.face.schemes import REGIONS
from facepgm.files import write_csv
from facepgm.video import Extractor
from facepgm.video.extraction import Extraction
from tests.data.samples import faces, pts_text, real, tracker_table, write


@pytest.mark.parametrize("name", ["einstein.pts", "takeo.pts"])
def test_real_pts_files(name):
    path = real(f"formats/{name}")
    assert_array_equal(read_clip(path).landmarks[0], np.loadtxt(path, skiprows=3, max_rows=68))


def test_a_folder_of_pts_files_is_ordered_by_number(tmp_path):
    for number, points in zip([8, 9, 11], faces(3), strict=True):
        write(tmp_path, f"take2_{number}.pts", pts_text(points).replace("\n", "\r\n"))
    clip = read_clip(tmp_path)
    assert clip.lost.tolist() == [False, False, True, False]
    assert_array_equal(clip.landmarks[~clip.lost], faces(3))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pts", pts_text(faces(1)[0]).replace(": 68", ": 66"), "announces 66 points"),
        ("a.pts", pts_text(faces(1)[0])[:500], "is no .pts file"),
        ("a.pts", pts_text(faces(1)[0, :5]), "5 landmarks a frame is no known scheme"),
        ("a.npy", "", "is damaged"),
        ("a.doc", "text", "is of no known kind"),
    ],
    ids=range(5),
)
def test_a_faulty_file_is_named(tmp_path, name, content, message):
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        read_clip(write(tmp_path, name, content))


def test_arrays(tmp_path):
    def read(array):
        np.save(tmp_path / "a.npy", array)
        return read_clip(tmp_path / "a.npy")

    assert_array_equal(read(faces(3)).landmarks, faces(3))
    assert_array_equal(read(np.arange(3, dtype=">i2")).values, [[0], [1], [2]])
    with pytest.raises(DataError, match="no array of numbers"):
        read(np.array([{}, {}]))
    with pytest.raises(DataError, match=r"of shape \(2, 3, 4\)"):
        read(np.zeros((2, 3, 4)))
    with pytest.raises(DataError, match="2,000,001 frames is past the limit"):
        read(np.zeros(2_000_001, bool))


def test_a_video_and_its_extracted_table_are_the_same_clip(tmp_path, monkeypatch):
    landmarks, velocities = faces(5), np.random.default_rng(0).normal(size=(5, 13, 2))
    landmarks[2] = velocities[[0, 2, 3]] = np.nan
    numbers, head = np.arange(5), np.zeros((5, 4))
    found = Extraction(
        numbers, numbers / 25, landmarks, Extractor().layout, velocities, head, faces=2
    )
    monkeypatch.setattr(Extractor, "extract", lambda self, path, **options: found)
    write(tmp_path, "v.MP4", "")
    write_csv(found.table(polar=True), tmp_path / "v.csv")
    corpus = read_corpus(write(tmp_path, "m.csv", "path\nv.MP4\nv.csv\n"))
    for clip in corpus:
        assert_allclose(clip.times, numbers / 25)
        assert_array_equal(clip.landmarks, landmarks)
        assert_array_equal(np.stack([clip.flow[region] for region in REGIONS], 1), velocities)
    assert corpus[0].source == tmp_path / "v.MP4"
    assert [omission.item for omission in corpus.left_out] == ["other faces in v.MP4"]


def test_one_picture_is_one_frame(tmp_path, monkeypatch):
    numbers, flow = np.arange(1), np.full((1, 13, 2), np.nan)
    found = Extraction(
        numbers, numbers / 30, faces(1), Extractor().layout, flow, np.zeros((1, 4)), faces=1
    )
    monkeypatch.setattr(Extractor, "extract", lambda self, path, **options: found)
    (clip,) = read_corpus(write(tmp_path, "a.JPG", ""))
    assert_array_equal(clip.landmarks, faces(1))
    assert not clip.timed


def test_a_folder_without_a_manifest(tmp_path):
    for name in ("take10.csv", "take9.csv", "more/a.csv"):
        write(tmp_path, name, "u\n1\n2\n")
    write(tmp_path, "broken.csv", "u\n1\nx\n")
    write(tmp_path, "plan.pdf", "")
    write(tmp_path, ".DS_Store", "")
    (tmp_path / "more" / "up").symlink_to(tmp_path)
    corpus = read_corpus(tmp_path)
    assert [clip.name for clip in corpus] == ["more/a.csv", "take9.csv", "take10.csv"]
    assert {omission.item: omission.reason for omission in corpus.left_out} == {
        "broken.csv": "row 3: 'x' in column 'u' is not a number",
        "more/up": "it links to a folder above it",
        "plan.pdf": "it is no known kind of recording",
    }


def test_the_output_folder_of_openface_gives_each_recording_once(tmp_path):
    write(tmp_path, "a.csv", tracker_table(faces(2)))
    for name in ("a.avi", "a_aligned/frame_det_00_000001.bmp", "a_of_details.txt"):
        write(tmp_path, name, "1\n")
    corpus = read_corpus(tmp_path)
    assert [clip.name for clip in corpus] == ["a.csv"]
    assert [o.reason for o in corpus.left_out] == [
        "a.csv holds its landmarks, and is read instead"
    ] * 3


def test_nothing_to_read(tmp_path):
    with pytest.raises(DataError, match="no such file or folder"):
        read_corpus(tmp_path / "absent")
    with pytest.raises(DataError, match="holds no recordings"):
        read_corpus(tmp_path)
    for name in ("one.csv", "two.csv"):
        write(tmp_path, name, "path\na.npy\n")
    with pytest.raises(DataError, match=r"one.csv and two.csv could each be the manifest"):
        read_corpus(tmp_path)
