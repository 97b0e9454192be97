"""Recordings as other programs write them, and tables of no known format."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError
from facepgm.data import Clip, at_rate, read_clip, read_clips, read_corpus, resample
from facepgm.data.resampling import stretches
from facepgm.data.summary import summary
from facepgm.face.mesh import MESH_VERTICES
from facepgm.features.motion import RegionMotion
from facepgm.recognition.inputs import InputForm
from tests.data.samples import faces, tracker_table, write

NAN = np.nan


@pytest.fixture
def read(tmp_path):
    """Keywords are what a manifest states."""

    def read(content, name="t.csv", **stated):
        if isinstance(content, np.ndarray):
            np.save(tmp_path / (name := "t.npy"), content)
        else:
            write(tmp_path, name, content)
        if stated:
            pd.DataFrame([{"path": name, **stated}]).to_csv(
                tmp_path / (name := "m.csv"), index=False
            )
        return read_corpus(tmp_path / name)

    return read


def text(*rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def columns(**named):
    return text(named, *zip(*named.values(), strict=True))


def openface(frames=3):
    clock = {"frame": range(1, frames + 1), "timestamp": np.arange(frames) / 25}
    units = {"AU01_r": [0.5] * frames, "AU12_r": [2] * frames, "AU12_c": [1] * frames}
    success = [1, 0, *[1] * (frames - 2)]
    tracked = {"confidence": [0.9] * frames, "success": success, "pose_Rx": [0.1] * frames}
    return tracker_table(faces(frames), True, **clock, **tracked, **units)


def test_columns_of_a_full_openface_file(tmp_path):
    path = write(tmp_path, "a.csv", openface())
    account = summary(read_corpus(path))
    assert "OpenFace in 1 clip" in account
    assert "pose_Rx, AU*_r (2), AU12_c; --columns" in account
    for wanted in ("AU*_r, pose_rx", ["au*_r", "pose_R?"]):
        clip = read_clip(path, columns=wanted)
        assert (clip.columns, clip.landmarks) == (("AU01_r", "AU12_r", "pose_Rx"), None)
        assert_array_equal(clip.values, [[0.5, 2, 0.1], [NAN] * 3, [0.5, 2, 0.1]])
    assert read_clip(path, columns="X_0,confidence").values[0].tolist() == [7.5, 0.9]
    assert "confidence" not in read_clip(path, columns="*").columns
    manifest = write(tmp_path, "m.csv", "path,columns\na.csv,AU12*\n")
    assert read_corpus(manifest)[0].columns == ("AU12_r", "AU12_c")
    with pytest.raises(DataError, match="no column 'AU13_r'; did you mean"):
        read_clip(path, columns="AU13_r")


def test_the_training_columns_are_found_in_a_full_file(tmp_path):
    form = InputForm(25, columns=("AU12_r", "AU01_r"))
    (clip,) = form.read(write(tmp_path, "a.csv", openface()))
    assert form.conform(clip).values[0].tolist() == [2, 0.5]
    (bare,) = form.read(write(tmp_path, "b.csv", "3,4\n5,6\n"))
    assert form.conform(bare).values[0].tolist() == [3, 4]


def test_openface_on_a_picture(read):
    corpus = read(tracker_table(faces(2), face=[0, 1], confidence=[0.9, 0.9]))
    assert_array_equal([clip.landmarks for clip in corpus], faces(2)[:, None])


@pytest.mark.parametrize("identity", [["Person_1", "Person_0", "Person_0", "Person_1"], [""] * 4])
def test_pyfeat_with_two_people_in_no_order(read, identity):
    box = {"FaceRectX": [600, 200, 205, 590], "FaceRectY": [9] * 4, "FaceRectWidth": [150] * 4}
    left, right = read(tracker_table(faces(4), **box, frame=[0, 0, 1, 1], Identity=identity))
    assert_array_equal(left.landmarks, faces(4)[[1, 2]])
    assert_array_equal(right.landmarks, faces(4)[[0, 3]])


@pytest.mark.parametrize("rate", [60, 25, 17])
def test_pyfeat_gives_its_rate_by_whole_seconds(read, rate):
    frames = np.arange(0, 600, 3)
    clock = [f"00:{frame // rate:02d}" for frame in frames]
    ones = np.ones(len(frames))
    (clip,) = read(columns(FaceRectX=ones, FaceScore=ones, frame=frames, approx_time=clock))
    assert clip.timed
    assert clip.rate == pytest.approx(rate / 3, rel=0.002)


def mesh(points=478):
    vertices = np.full((3, points, 3), 0.5)
    vertices[:, MESH_VERTICES, :2] = faces(3) / [1280, 720]
    return vertices


@pytest.mark.parametrize(
    "header",
    [
        [f"{axis}_{point}" for point in range(478) for axis in "XYZ"],
        [f"landmark_{point}_{axis}" for point in range(468) for axis in "xyz"],
        [f"{axis}{point}" for axis in "xyz" for point in range(1, 479)],
    ],
    ids=["by point", "468 with a prefix", "headed by axis and written by point"],
)
def test_a_mesh_needs_the_size_of_its_picture(read, header):
    values = mesh(len(header) // 3).reshape(3, -1)
    table = text(["time", *header], *np.column_stack([[0, 33.33, 66.67], values]))
    with pytest.raises(DataError, match="shares of the width and height; state the picture's size"):
        read(table)
    (clip,) = read(table, width=1280, height=720)
    assert_allclose(clip.landmarks, faces(3))
    assert (round(clip.rate), clip.labels) == (30, {})


@pytest.mark.parametrize("array", [mesh(), mesh(468)[..., :2], mesh().reshape(3, -1)], ids=range(3))
def test_a_mesh_as_an_array(read, array):
    assert_allclose(read(array, width=1280, height=720)[0].landmarks, faces(3))


def test_points_in_other_forms(read):
    flat = faces(3).reshape(3, -1)
    for content in (
        text([f"part_{point}_{axis}" for point in range(68) for axis in "xy"], *flat),
        text(*flat, separator=" "),
        text(*faces(3).swapaxes(1, 2).reshape(3, -1)),
        np.dstack([faces(3), np.ones((3, 68))]),
    ):
        assert_array_equal(read(content)[0].landmarks, faces(3))
    noise = np.random.default_rng(0).normal(size=(30, 136))
    assert_array_equal(read(noise)[0].values, noise)


@pytest.mark.parametrize(("scale", "shift"), [([-1, 1], [1280, 0]), ([1, -1], [0, 720])])
def test_reflected_points_give_the_same_motion(read, scale, shift):
    corpus, motion = read(tracker_table(faces(4) * scale + shift)), RegionMotion(head=True)
    assert "turned back" in corpus.notes[0]
    assert_allclose(*motion.transform([corpus[0], read(tracker_table(faces(4)))[0]]), atol=1e-9)


def test_squeezed_points_are_refused_and_an_upside_down_face_is_not(read):
    with pytest.raises(DataError, match=r"1\.8 times as tall"):
        read(tracker_table(faces(3) * [224 / 1280, 224 / 720]))
    assert_array_equal(read(tracker_table(-faces(3)))[0].landmarks, -faces(3))


def test_blendshapes_and_libreface(read):
    (clip,) = read(columns(frame_idx=range(4), timestamp=[0, 33, 67, 100], jawOpen=[1, 0, 1, 0]))
    assert (round(clip.rate), clip.columns) == (30, ("jawOpen",))
    two = [0.5, 0.25]
    (clip,) = read(columns(frame_idx=[0, 1], frame_time_in_ms=[0, 0.04], lm_mp_0_x=two, au_12=two))
    assert (clip.rate, clip.columns) == (25, ("au_12",))


def test_imotions_with_an_eye_tracker(read):
    header = (
        "Name Age EventSource Timestamp GazeX FrameNo FrameTime NoOfFaces Joy_Evidence LiveMarker"
    )
    rows = [["p1", 30, "ET", 7, 5, "", "", "", "", ""]]
    for frame, joy in enumerate([0.5, "", 0.25]):
        face = [frame, 35 + 40 * frame, int(joy != ""), joy, ""]
        rows += [["p1", 30, source, face[1], 5, *face] for source in ("Emotient FACET", "ET")]
    corpus = read(
        "#Study : Demo\n#Version : 6.1\n\n"
        + text([name.replace("_", " ") for name in header.split()], *rows, separator="\t")
    )
    (clip,) = corpus
    assert (corpus.formats, clip.subject, clip.rate) == ({"iMotions": 1}, "p1", 25)
    assert_array_equal(clip.values, [[0.5], [NAN], [0.25]])


def test_facereader(read):
    log = (
        "Video analysis detailed log\n\nStart time\t1/2/2020 10:00:00.000\nFrame rate\t25.0\n\n"
        "Video Time\tHappy\tMouth\tAction Unit 12 - Lip Corner Puller\n"
        "00:00:00.000\tFIND_FAILED\tFIND_FAILED\tFIND_FAILED\n"
        "00:00:00.040\t0.5\tOpen\tNotActive\n00:00:00.080\t0.25\tOpen\tC\n"
    )
    cut = log.replace("00:00:00.0", "00:00.0").replace("40\t", "\t").replace("080\t", "1\t")
    for (clip,) in (read(log), read(cut, rate="2.50E+01")):
        assert clip.rate == 25
        assert_array_equal(clip.values, [[NAN, NAN], [0.5, 0], [0.25, 3]])
    with pytest.raises(DataError, match=r"no later than .* state the rate"):
        read(cut)


def test_rarer_formats_say_what_they_need(read):
    take = "Timecode,BlendShapeCount,JawOpen\n10:20:30:52.500,61,0.5\n10:20:30:54.500,61,0.25\n"
    with pytest.raises(DataError, match=r"Live Link Face: .* state the rate"):
        read(take)
    assert read(take, rate=30)[0].values.tolist() == [[0.5], [0.25]]
    with pytest.raises(DataError, match=r"OpenSeeFace: its 66 points .* choose the measurements"):
        read("Frame,Time,Landmark[0].X,Landmark[65].Confidence\n1,1600000000,5,1\n")
    with pytest.raises(DataError, match="'4A/B' is not a FACS code"):
        read("u\n1\n", aus="4A/B")


@pytest.mark.parametrize("step", [40, 1, 2, 1 / 400, 1 / 1000])
def test_a_clock_that_no_camera_has(read, tmp_path, step):
    table = columns(timestamp=np.arange(5) * step, u=[3, 1, 4, 1, 5])
    with pytest.raises(DataError, match=r"'timestamp' gives .* time_unit; or state the rate"):
        read(table)
    assert read_clip(tmp_path / "t.csv", rate=25).rate == read(table, rate=25)[0].rate == 25
    assert read(table, time_unit="ms")[0].rate == pytest.approx(1000 / step)
    assert read(table.replace("timestamp", "time_s"))[0].rate == pytest.approx(1 / step)


def test_counters_and_clocks_are_no_features(read):
    noise, count = np.random.default_rng(0).normal(size=(2, 30)), np.arange(30)
    corpus = read(columns(Bild=count, wall_time=count // 4, reaction_time=noise[0], u=noise[1]))
    assert corpus[0].columns == ("reaction_time", "u")
    assert [omission.reason for omission in corpus.left_out] == ["it is a counter or a clock"] * 2


def test_a_sentinel_is_missing_and_named(read):
    corpus = read(columns(u=[0.5, -9999, 0.25], pixel=[998, 999, 640], wide=[-999, -2000, 3000]))
    assert_array_equal(corpus[0].values, [[0.5, 998, -999], [NAN, 999, -2000], [0.25, 640, 3000]])
    assert [omission.item for omission in corpus.left_out] == [
        "-9999 in row 3, column 'u' of t.csv"
    ]


def test_a_sentinel_loses_a_frame_of_ckplus(tmp_path):
    landmarks = faces(4)
    landmarks[2, 48:] = -9999
    for number, points in enumerate(landmarks, 1):
        name = f"Landmarks/S1/001/S1_001_{number:08d}_landmarks.txt"
        write(tmp_path, name, text(*points, separator=" "))
    corpus = read_corpus(tmp_path)
    assert np.flatnonzero(corpus[0].lost).tolist() == [2]
    assert corpus.left_out[0].item.startswith(f"-9999 in frame 3 of {corpus[0].name}")


def test_a_last_frame_off_the_step_loses_nothing(read):
    (clip,) = read(columns(frame=[0, 2, 4, 8, 10, 11], u=[3, 1, 4, 1, 5, 9]))
    assert_array_equal(clip.values[:, 0], [3, 1, 4, NAN, 1, 5, 9])
    assert clip.rate == 15


def test_stretches_end_at_pauses_and_cuts(tmp_path):
    times, values = np.arange(100) / 25 + 600 * (np.arange(100) >= 20), np.ones((100, 1))
    values[[30, *range(40, 80)]] = NAN
    assert stretches(Clip("a", times, values=values)) == [
        slice(0, 20),
        slice(20, 80),
        slice(80, 100),
    ]
    clock = {"timestamp": np.arange(4) / 25, "success": [1] * 4, "measured_with": "abcd"}
    (clip,) = read_clips(
        write(tmp_path, "a.csv", tracker_table(faces(4), cut=[0, 0, 1, 0], **clock))
    )
    assert stretches(clip) == stretches(at_rate(clip, 10)) == [slice(0, 2), slice(2, 4)]
    assert np.flatnonzero(resample(clip, 50).lost).tolist() == [3]


def test_a_clip_keeps_what_it_was_given():
    values = np.ones((2, 2))
    locked = values.view()
    locked.flags.writeable = False
    clips = [Clip("a", [0, 1], values=given) for given in (values, locked)]
    values[:] = 5
    assert_array_equal([clip.values for clip in clips], 1)
    table = pd.DataFrame({"b": [2, 2], "a": [1, 1]})
    form = InputForm(1, columns=("a", "b"))
    for clip in (Clip("a", [0, 1], values=table, columns=names) for names in ((), ("a", "b"))):
        assert form.conform(clip).values[0].tolist() == [1, 2]


def test_rows_are_parted_by_their_files_and_pictures_put_in_order(read):
    points = faces(5)
    names = ["a1.jpg", "a10.jpg", "bo.jpg", "a2.jpg", "cy.jpg"]
    series, *others = read(tracker_table(points, image=names))
    assert_array_equal(series.landmarks, points[[0, 3, 1]])
    assert list(map(len, others)) == [1, 1]
    for order in ({"time": np.arange(5) / 25}, {"frame": range(5)}):
        assert len(read(tracker_table(points, image=names, **order))) == 1
    assert len(read(tracker_table(points, filename=[f"f{i}" for i in range(5)]))) == 1
    for column in ("file", "clip"):
        assert list(map(len, read(tracker_table(points, **{column: "aabbb"})))) == [2, 3]


def test_pyfeats_boxes_can_be_chosen(tmp_path):
    boxes = {"FaceRectX": [9, 500] * 2, "FaceRectY": [1] * 4, "FaceRectWidth": [99] * 4}
    path = write(tmp_path, "t.csv", tracker_table(faces(4), frame=[0, 0, 1, 1], **boxes))
    corpus = read_corpus(path, columns="FaceRect*")
    assert [clip.values.tolist() for clip in corpus] == [[[9, 1, 99]] * 2, [[500, 1, 99]] * 2]


def test_other_marks_of_a_lost_face(read):
    for content in (
        columns(u=[0.5, -1, 0.2], v=[0.3, -1, 0.1]),
        columns(u=[0.5, 0, 0.2], face_detected=[True, False, True]),
        columns(u=[0.5, -3.4028235e38, 0.2]),
    ):
        assert read(content)[0].lost.tolist() == [False, True, False]
    for others in ([-0.5, 0.2], [0, 1]):
        assert not read(columns(u=[-1, *others], v=[-1, 1, 0]))[0].lost.any()
    points = faces(4)
    points[1, 48:], points[2, 48:], points[3, 30] = 0, -1, 0
    assert read(tracker_table(points))[0].lost.tolist() == [False, True, True, False]


def test_an_unsteady_clock_and_late_remarks_are_no_features_but_a_ramp_is(read):
    clock = np.random.default_rng(0).uniform(20, 60, 250).cumsum()
    ticks, remarks = np.arange(250), [""] * 249 + ["cough"]
    (clip,) = read(
        columns(time_us=40_000 * ticks, zeit=clock, trial=ticks // 50, AU12=ticks / 50, why=remarks)
    )
    assert (clip.columns, clip.rate) == (("AU12",), 25)


def test_shares_of_a_face_that_leaves_the_picture(read):
    points = faces(2) - [340, 0]
    corpus = read(tracker_table(points / [640, 480]), width=640, height=480)
    assert_allclose(corpus[0].landmarks, points)
