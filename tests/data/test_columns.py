"""Which columns are times, indices, points and features."""

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError
from facepgm.data import read_clip, read_corpus
from tests.data.samples import faces, tracker_table, write


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("t", ["59.9", "60", "60.1"]),
        ("Time (seconds)", ["0", "0.1", "0.2"]),
        ("Time [msec]", ["0", "100", "200"]),
        ("Video Time", ["00:00:59.900", "00:01:00.000", "00:01:00.100"]),
        ("timestamp", ["2024-01-02 23:59:59.9", "2024-01-03 00:00:00", "2024-01-03T00:00:00.1Z"]),
    ],
)
def test_time_is_no_feature(tmp_path, name, times):
    clip = read_clip(write(tmp_path, "a.csv", f"{name},u\n" + "".join(f"{t},7\n" for t in times)))
    assert clip.columns == ("u",)
    assert_allclose(clip.times - clip.times[0], [0, 0.1, 0.2], atol=1e-6)


def test_t_is_a_feature_beside_another_time(tmp_path):
    assert read_clip(write(tmp_path, "a.csv", "time_s,T\n0,37\n1,36\n")).columns == ("T",)
    with pytest.raises(DataError, match=r"row 3: the time is missing.* column 'T'"):
        read_clip(write(tmp_path, "a.csv", "u,T\n0,37\n1,36\n"))


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index"])
def test_a_saved_index_is_no_feature(tmp_path, name):
    assert read_clip(write(tmp_path, "a.csv", f"{name},u\n0,5\n1,6\n")).columns == ("u",)


def test_points_may_count_from_1(tmp_path):
    landmarks = faces(2)
    body = tracker_table(landmarks).partition("\n")[2]
    header = ",".join(f"{axis}{point}" for axis in "xy" for point in range(1, 69))
    assert_array_equal(
        read_clip(write(tmp_path, "a.csv", f"{header}\n{body}")).landmarks, landmarks
    )


def test_a_hundred_features_called_x_are_no_face(tmp_path):
    text = ",".join(f"x{i}" for i in range(100)) + "\n" + ",".join(["1"] * 100)
    assert read_clip(write(tmp_path, "a.csv", text)).values.shape == (1, 100)


def test_a_manifest_never_ignores_a_start(tmp_path):
    write(tmp_path, "a.csv", "time_s,u\n0,5\n1,6\n2,7\n3,8\n")
    (clip,) = read_corpus(write(tmp_path, "m.csv", "path,Subject No.,start,duration\na.csv,07,1,2"))
    assert (clip.values.ravel().tolist(), clip.subject, clip.labels) == ([6, 7], "07", {})
    with pytest.raises(DataError, match="row 1: column 'start_frame' is half"):
        read_corpus(write(tmp_path, "m.csv", "path,start_frame,end\na.csv,1,2"))


def test_a_path_without_its_ending_gets_a_hint(tmp_path):
    write(tmp_path, "a.csv", "u\n5\n")
    with pytest.raises(DataError, match=r"row 2: there is no file 'a'; did you mean 'a.csv'"):
        read_corpus(write(tmp_path, "m.csv", "path\na\n"))


def test_brackets_in_a_pattern_are_first_part_of_a_name(tmp_path):
    path = write(tmp_path, "a.csv", "frame,p[0].x,p[0].y,p0.x,p1.x\n0,1,2,3,4\n")
    assert read_clip(path, columns="p[0]*").columns == ("p[0].x", "p[0].y")
    assert read_clip(path, columns="p[01]*").columns == ("p0.x", "p1.x")


def test_long_face_ids_stay_apart(tmp_path):
    path = write(tmp_path, "a.csv", "frame,face_id,u\n0,1000001,5\n1,1000002,6\n")
    assert_array_equal(read_clip(path, 1000002).values, [[6]])
