import io
import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import facepgm as fp
from facepgm.cli import main
from facepgm.data import Clip
from facepgm.data.clip import frame_times
from facepgm.data.simulation.lively import simulate_lively
from facepgm.face.mesh import MESH_VERTICES
from facepgm.face.pose import turned
from facepgm.face.schemes import IBUG_68, INNER_LIP_CORNERS, KINECT_100
from facepgm.recognition.builtin.training import train_builtin
from tests.data.samples import tracker_table
from tests.face.scans import scanned_faces
from tests.face.test_rest import showing
from tests.video import films
from tests.video.films import own_cache  # noqa: F401

builtin = cache(fp.Recogniser.builtin)
REST = IBUG_68.neutral
BROWS = np.r_[np.zeros(20), np.linspace(0, 1, 5), np.ones(15), np.linspace(1, 0, 5), np.zeros(15)]


def clip_of(shapes, name="face", **more):
    return Clip(name, frame_times(len(shapes)), landmarks=90 * np.array(shapes) + 200, **more)


def scores(recogniser, inputs, causal=False):
    return {line.target: line.probabilities[:, 1] for line in recogniser.timelines(inputs, causal)}


def shown(recogniser, inputs):
    return set(recogniser.events(inputs)["label"])


def mean_auc(recogniser, units):
    corpus = simulate_lively(25, 5, seed=99)
    table = recogniser.predict(corpus).query("lost == 0")
    return np.mean(
        [
            roc_auc_score(
                [corpus[c].frame_labels[u][f] for c, f in rows[["clip", "frame"]].values],
                rows["score"],
            )
            for u, rows in table.groupby("target")
            if u in units
        ]
    )


def test_it_finds_the_units_of_simulated_strangers_and_says_how_it_was_trained():
    assert mean_auc(builtin(), ["AU1", "AU2", "AU4", "AU5", "AU12", "AU25", "AU45"]) > 0.93
    assert "simulated" in builtin().notes[0]


def test_its_script_trains_one_like_it():
    script = runpy.run_path(str(Path(__file__).parents[2] / "models" / "builtin.py"))
    shipped = [each.name for each in builtin().models["AU1"].network.variables]
    assert shipped == [each.name for each in script["network"]().variables]
    small = train_builtin(script["network"](["AU12", "AU25", "AU26"]), subjects=60)
    assert mean_auc(small, ["AU12", "AU25"]) > 0.85


@pytest.mark.parametrize("unit", ["AU1", "AU4", "AU5", "AU12", "AU25", "AU43"])
def test_a_unit_is_one_event_at_its_time(unit):
    events = builtin().events(clip_of(showing(**{unit: 1.3 * BROWS}))).set_index("label")
    event = events.loc[unit.replace("43", "45")]
    assert_allclose([event["onset"], event["offset"]], [22.5 / 30, 42.5 / 30], atol=0.1)


def test_a_face_at_rest_shows_nothing_as_it_turns_and_is_lost_when_turned_away():
    angles = np.outer(np.sin(np.linspace(0, 6, 60)), [25, 15, 10])
    angles[50:] = 65, 0, 0
    table = builtin().predict(clip_of(turned(REST, angles)))
    assert table.query("lost == 0")["score"].max() < 0.3
    assert table.query("lost == 1")["frame"].unique().tolist() == list(range(50, 60))


def test_scanned_faces_at_rest_show_nothing_as_they_turn():
    angles = np.array([[0.0, 0, 0], [15, 0, 0], [0, 15, 0], [0, -15, 0]])
    seen = [turned(face[:, :2], angles, face[:, 2]) for face in scanned_faces(30)]
    clips = [clip_of(each[[0, i]], f"{n} {i}") for n, each in enumerate(seen) for i in (1, 2, 3)]
    assert (builtin().predict(clips).query("frame == 1")["score"] > 0.5).mean() < 0.02


def test_a_smile_held_from_the_first_frame_is_a_smile():
    found = scores(builtin(), clip_of(showing(AU12=np.ones(20), AU25=np.ones(20))))
    assert min(found["AU12"].min(), found["AU25"].min()) > 0.8


def test_a_face_of_another_scheme_is_refused_by_name():
    with pytest.raises(fp.DataError, match="signer has 100 points"):
        fp.Recogniser.builtin().predict(clip_of([200 * KINECT_100.neutral] * 5, "signer"))


def test_the_rest_may_be_stated():
    clip = clip_of(showing(AU1=np.r_[np.ones(40), np.zeros(10)]))
    assert "AU1" not in shown(builtin("first"), clip)
    for neutral in ("1.4-1.6", (1.4, 2), clip_of([REST])):
        assert scores(builtin(neutral), clip)["AU1"][:35].min() > 0.8
    assert "AU1" in shown(builtin(clip_of([REST])), clip.cut(0, 1))
    with pytest.raises(fp.NoAnswerError, match="face: 1 of its 1 frames"):
        builtin().predict(clip.cut(0, 1))
    with pytest.raises(fp.NoAnswerError, match="no usable frame from 5 to 6 s"):
        builtin("5-6").predict(clip)
    with pytest.raises(fp.DataError, match="START-END in seconds, or a picture; 'frist'"):
        builtin("frist")
    for wrong in (3, (1, 2, 3), ("a", "b"), REST):
        with pytest.raises(fp.DataError, match="none of these"):
            fp.Recogniser.builtin(wrong)


@pytest.mark.parametrize("causal", [False, True])
def test_a_clip_that_ends_before_the_neutral_seconds_costs_no_other_its_answer(causal):
    clips, failures = [clip_of([REST] * 40), clip_of([REST] * 10, "short")], []
    assert {line.clip for line in builtin("1-2").timelines(clips, causal, failures)} == {"face"}
    assert [failure.clip for failure in failures] == ["short"]


def test_frames_with_a_point_missing_on_both_sides_are_lost():
    shapes = showing(AU1=BROWS).copy()
    shapes[:5, 8] = shapes[5:10, 20] = np.nan
    assert np.flatnonzero(builtin().timelines(clip_of(shapes))[0].lost).tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(fp.NoAnswerError, match="some point is missing"):
        builtin().predict(clip_of(shapes[:5]))


def test_a_mesh_is_answered_as_its_68_points_but_only_in_pixels(tmp_path):
    clip, mesh = clip_of(showing(AU1=BROWS)), np.full((len(BROWS), 478, 3), 200.0)
    mesh[:, MESH_VERTICES, :2] = clip.landmarks
    np.save(tmp_path / "mesh.npy", mesh)
    assert_allclose(scores(builtin(), tmp_path / "mesh.npy")["AU1"], scores(builtin(), clip)["AU1"])
    live = builtin().online()
    pushed = [live.push(frame)[0].probabilities["AU1"][1] for frame in mesh]
    assert_allclose(pushed, scores(builtin(), clip, causal=True)["AU1"], atol=1e-8)
    assert live.push(mesh[0] * np.nan)[0].lost
    with pytest.raises(fp.DataError, match="multiply x by its width"):
        live.push(mesh[0] / [640, 480, 640])


def test_short_recordings_of_one_subject_share_their_rest():
    strengths = [np.ones(30), BROWS, BROWS]
    clips = [clip_of(showing(AU1=each), str(n), subject="a") for n, each in enumerate(strengths)]
    assert "0" in set(builtin().events(clips).query("label == 'AU1'")["clip"])
    assert not shown(builtin(), clips[0])


def test_each_shot_has_its_own_rest():
    other = showing(AU1=np.ones(30), AU15=np.ones(30)) + np.array([0.5, 0])
    clip = clip_of([*[REST] * 30, *other])
    assert not shown(builtin(), clip)
    assert max(map(max, scores(builtin(), clip, causal=True).values())) < 0.5


@pytest.mark.parametrize(("neutral", "rate"), [(None, 30), ("first", 30), (None, 25)])
def test_live_answers_are_the_causal_ones_through_a_pause_and_a_cut(neutral, rate):
    shapes = showing(AU12=np.tile(BROWS, 2), AU1=np.r_[np.zeros(80), np.ones(40)])
    shapes[45:78], shapes[100:, :, 0] = np.nan, shapes[100:, :, 0] + 0.5
    clip = replace(clip_of(shapes), times=frame_times(120, rate))
    live = builtin(neutral).online(rate=rate)
    estimates = [each for points in clip.landmarks for each in live.push(points)]
    rows = np.searchsorted([each.time for each in estimates], clip.times + 1e-8, "right") - 1
    for unit, expected in scores(builtin(neutral), clip, causal=True).items():
        assert_allclose([estimates[r].probabilities[unit][1] for r in rows], expected, atol=1e-6)


def test_66_points_and_a_saved_copy_answer_alike(tmp_path):
    shapes = showing(AU12=BROWS)
    builtin().save(tmp_path / "copy.fpgm")
    fewer = clip_of(np.delete(shapes, INNER_LIP_CORNERS, axis=1))
    found = fp.Recogniser.load(tmp_path / "copy.fpgm").predict(fewer)
    assert_allclose(found["score"], builtin().predict(clip_of(shapes))["score"], atol=1e-9)


def test_the_command_writes_rows_events_and_files_and_names_what_it_cannot_answer(tmp_path, capsys):
    for name, shapes in {
        "smile": showing(AU12=BROWS),
        "away": turned(REST, np.full((9, 3), 60.0)),
    }.items():
        clip = clip_of(shapes)
        (tmp_path / f"{name}.csv").write_text(tracker_table(clip.landmarks, timestamp=clip.times))
    files = ["--elan", tmp_path / "out.eaf", "--plot", tmp_path / "out.svg"]
    inputs = [tmp_path / "smile.csv", tmp_path / "away.csv"]
    code = main(
        list(map(str, ["predict", "builtin", *inputs, "--events", "--neutral", "0-0.3", *files]))
    )
    out, errors = capsys.readouterr()
    assert code == 1
    assert "AU12" in set(pd.read_csv(io.StringIO(out))["label"])
    assert "no answer for away.csv" in errors
    assert "the head is turned too far in 9" in errors
    assert sorted(path.suffix for path in tmp_path.glob("out*")) == [".eaf", ".svg"]


@pytest.mark.tracks
def test_pictures_are_answered_as_a_pair_against_a_neutral_one_and_live(tmp_path):
    rest, smile = films.portrait().film(films.showing("AU12", [0, 1.2]))
    pair = scores(builtin(), films.folder_of(tmp_path / "pair", [rest, smile]))["AU12"]
    assert pair[0] < 0.2
    assert pair[1] > 0.5
    cv2.imwrite(str(tmp_path / "smile.png"), smile)
    assert "AU12" in shown(builtin(tmp_path / "pair" / "0.bmp"), tmp_path / "smile.png")
    live = builtin().online()
    found = [live.push(each)[0].probabilities["AU12"][1] for each in [rest] * 3 + [smile] * 3]
    assert found[2] < 0.2
    assert found[-1] > 0.5
