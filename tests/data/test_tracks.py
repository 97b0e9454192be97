import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError
from facepgm.data import read_clip, read_clips, read_corpus
from facepgm.features.motion import RegionMotion
from tests.data.samples import AS_PEOPLE_SAVE, faces, real, tracker_table, write

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    return lambda text: read_clip(write(tmp_path, "t.csv", text))


@pytest.mark.parametrize(
    ("name", "frames"), [("openface.csv", 100), ("pyfeat_video.csv", 40), ("pyfeat_image.csv", 1)]
)
def test_real_tracker_files(name, frames):
    path = real(f"formats/{name}")
    table = pd.read_csv(path, skipinitialspace=True)
    # The OpenFace sample's clock says 1,000 frames a second.
    clip = read_clip(path, rate=30 if "timestamp" in table else None)
    expected = [table[[f"{axis}_{point}" for point in range(68)]] for axis in "xy"]
    assert len(clip) == frames
    assert_allclose(clip.landmarks, np.stack(expected, axis=-1), rtol=1e-14)
    assert clip.timed == ("timestamp" in table)
    assert_allclose(clip.times, (table["frame"] - table["frame"][0]) / 30)


@pytest.mark.parametrize("way", [*AS_PEOPLE_SAVE, "spaces", "lower case", "swapped case"])
def test_case_24_pixels_are_never_confused_with_millimetres(read, way):
    text = tracker_table(faces(6), True, frame=range(1, 7), timestamp=np.arange(6) / 25)
    more = {
        "spaces": lambda text: text.replace(",", ", "),
        "lower case": str.lower,
        "swapped case": str.swapcase,
    }
    clip = read((AS_PEOPLE_SAVE | more)[way](text))
    assert_array_equal(clip.landmarks, faces(6))
    assert clip.rate == 25


def test_case_24_in_any_column_order(read):
    rows = [line.split(",")[::-1] for line in tracker_table(faces(2), True).splitlines()]
    text = "\n".join(map(",".join, rows))
    assert_array_equal(read(text).landmarks, faces(2))
    with pytest.raises(DataError, match="x_0 and X_0 must keep their case"):
        read(text.lower())
    assert read("frame, x_0, X_0\n1, 100, 7\n").columns == ("x_0", "X_0")


def test_case_25_a_failed_frame_is_missing(read):
    assert_array_equal(read("x_0,success\n100,1\n250,0\n102,1\n").values[:, 0], [100, NAN, 102])
    clip = read(tracker_table(faces(4), success=[1, 0, 1, 1]))
    assert clip.lost.tolist() == [False, True, False, False]
    velocities = RegionMotion().describe(clip)
    assert np.isnan(velocities[:2]).all()
    assert np.isfinite(velocities[2]).all()


@pytest.mark.parametrize("blank", [0, NAN])
def test_a_frame_without_a_face(read, blank):
    landmarks = faces(3)
    landmarks[1] = blank
    assert read(tracker_table(landmarks)).lost.tolist() == [False, True, False]


def test_case_26_two_faces_are_two_tracks(tmp_path):
    text = tracker_table(faces(4), frame=[1, 1, 2, 2], face_id=[0, 1, 0, 1])
    path = write(tmp_path, "t.csv", text)
    first, second = read_clips(path)
    assert_array_equal(first.landmarks, faces(4)[::2])
    assert_array_equal(second.landmarks, faces(4)[1::2])
    assert_array_equal(read_clip(path, face_id=1).landmarks, second.landmarks)
    with pytest.raises(DataError, match=r"2 tracks .* choose one by its face_id"):
        read_clip(path)
    with pytest.raises(DataError, match="has no face_id 2"):
        read_clip(path, face_id=2)


def test_case_26_without_ids(read):
    with pytest.raises(DataError, match=r"row 3: frame 1 is in row 2 too.*face_id"):
        read(tracker_table(faces(4), frame=[1, 1, 2, 2]))


def test_one_pyfeat_file_of_two_videos(tmp_path):
    text = tracker_table(faces(4), frame=[0, 1, 0, 1], input=["a.mp4", "a.mp4", "b.mp4", "b.mp4"])
    corpus = read_corpus(write(tmp_path, "t.csv", text))
    assert [(clip.name, len(clip)) for clip in corpus] == [("t.csv, a.mp4", 2), ("t.csv, b.mp4", 2)]


def test_subjects_in_one_table_are_never_joined(tmp_path):
    corpus = read_corpus(write(tmp_path, "t.csv", "subject,a\n007,1\n007,2\n8,3\n"))
    assert [(c.subject, c.values.tolist()) for c in corpus] == [("007", [[1], [2]]), ("8", [[3]])]


def test_rows_are_ordered_by_frame_and_gaps_are_lost(read):
    clip = read("frame,time,a,label\n5,0.4,50,1\n1,0,10,0\n2,0.1,20,1\n")
    assert_array_equal(clip.values[:, 0], [10, 20, NAN, NAN, 50])
    assert_array_equal(clip.frame_labels["label"], [0, 1, NAN, NAN, 1])
    assert_allclose(clip.times, [0, 0.1, 0.2, 0.3, 0.4])


def test_every_tenth_frame_is_a_lower_rate_and_no_loss(read):
    clip = read("frame,a\n0,1\n10,2\n20,3\n")
    assert (len(clip), clip.rate, clip.lost.any()) == (3, 3, False)


def test_case_28_speed_follows_the_timestamps(read):
    landmarks = np.repeat(faces(1), 3, axis=0)
    landmarks[:, 7:10, 1] += np.array([0, 1, 3])[:, None]
    clip = read(tracker_table(landmarks, frame=[1, 2, 3], timestamp=[0, 1 / 30, 3 / 30]))
    first, second = RegionMotion(["chin"]).describe(clip)
    assert_allclose(first, second)
    assert first[1] == pytest.approx(0.3, rel=0.02)


def test_times(read):
    assert_array_equal(read("Time (ms),a\n0,1\n40,2\n").times, [0, 0.04])
    pictures = read("timestamp,a\n0,1\n0,2\n")
    assert (pictures.rate, pictures.timed) == (30, False)
    with pytest.raises(DataError, match="row 4: the time is missing, or no later"):
        read("time,a\n0,1\n2,1\n1,1\n")


def test_flow_columns(read):
    flow = {"chin_vx": ["", 1.5], "chin_vy": ["", -2], "head_dx": ["", 9]}
    clip = read(tracker_table(faces(2), success=[1, 1], **flow))
    assert list(clip.flow) == ["chin"]
    assert_array_equal(clip.flow["chin"], [[NAN, NAN], [1.5, -2]])
    assert read("success,hand_vx,hand_vy,a\n1,1,2,3\n").columns == ("hand_vx", "hand_vy", "a")


def test_a_missing_landmark_column_is_named(read):
    with pytest.raises(DataError, match="row 1: the column y_5 is missing"):
        read(tracker_table(faces(2)).replace("y_5,", "other,"))


def test_label_columns_never_become_features(read):
    clip = read("a,label,label_AU12\n1,Rest,0\n2,walk,C\n3,,\n4,REST.,2\n")
    assert clip.columns == ("a",)
    assert_array_equal(clip.frame_labels["rest"], [1, 0, NAN, 1])
    assert_array_equal(clip.frame_labels["walk"], [0, 1, NAN, 0])
    assert_array_equal(clip.frame_labels["AU12"], [0, 3, NAN, 2])
    with pytest.raises(DataError, match="row 4: 'l' in column 'label' is no plain number"):
        read("a,label\n1,2\n1,3\n1,l\n")
