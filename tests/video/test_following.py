"""Cuts between shots, and heads that turn."""

import cv2
import numpy as np
import pytest

from facepgm import DataError
from facepgm.data import Clip
from facepgm.data.rendering import Portrait
from facepgm.face.pose import DEPTH, turned
from facepgm.face.schemes import IBUG_68
from facepgm.features.flow import measured
from facepgm.video import Extractor
from facepgm.video.following import Follower
from facepgm.video.images import Square
from tests.video.films import EYE_DISTANCE, SIZE, folder_of, portrait, showing

REST = showing("AU12", [0])


def cuts_in(pictures, landmarks):
    follow = Follower(None, cuts=True, turning=True)
    return [n for n, seen in enumerate(zip(pictures, landmarks, strict=True)) if follow(*seen).cut]


def turning(angles):
    """(frames, 68, 2) pixels of a rigid head, which is a tenth deeper than the schematic one."""
    faces = turned(IBUG_68.neutral, np.array(angles, float), 1.1 * DEPTH)
    return faces * EYE_DISTANCE + (160, 95)


@pytest.mark.tracks
def test_nothing_is_measured_across_a_cut_between_two_still_faces(tmp_path):
    landmarks = REST.repeat(3, axis=0)
    pictures = [*portrait().film(landmarks), *Portrait(1, SIZE).film(landmarks)]
    folder = folder_of(tmp_path / "f", pictures)
    found = Extractor(landmarker="attention").extract(folder)
    assert found.table()["cut"].tolist() == [0, 0, 0, 1, 0, 0]
    assert found.success.all()
    unknown = np.isnan(np.hstack([found.velocities.reshape(6, -1), found.head]))
    assert unknown.mean(axis=1).tolist() == [1, 0, 0, 1, 0, 0]
    assert found.notes == ("2 shots; nothing is measured across their cuts",)
    assert not np.isnan(Extractor(landmarker="mesh").extract(folder).velocities[1:]).any()
    clip = Clip("two people", np.arange(6) / 10, landmarks=found.landmarks, source=folder)
    assert measured(clip, Extractor(cuts=True)).cuts == pytest.approx([0.3])


def test_a_cut_is_found_behind_lost_frames_and_when_it_only_zooms():
    one, other = next(portrait().film(REST)), next(Portrait(1, SIZE).film(REST))
    assert cuts_in([one, one, None, other], [REST[0], REST[0], None, REST[0]]) == [3]
    closer = cv2.resize(one, None, fx=1.3, fy=1.3)[:256, 48:368]
    landmarks = [REST[0], REST[0], REST[0] * 1.3 - (48, 0)]
    assert cuts_in([one, one, closer], landmarks) == [2]
    assert cuts_in([one, closer], landmarks[1:]) == []


@pytest.mark.parametrize(
    "landmarks",
    [showing("AU27", [0, 1]), showing("AU27", [0, 0, 0, 1, 1]),
     REST + np.outer([0, 0, 0, 25, 50, 20], [1, 0.3])[:, None],
     turning([[0, 0, 0], [0, 0, 0], [20, 10, 10], [-10, 0, 0]])],
    ids=["rest and apex", "both held", "a jerk", "a quick turn"],
)  # fmt: skip
def test_what_one_face_does_is_no_cut(landmarks):
    assert cuts_in(portrait().film(landmarks), landmarks) == []


def test_a_flash_is_no_cut():
    one = next(portrait().film(REST))
    flash = cv2.convertScaleAbs(one, alpha=1.3, beta=10)
    assert cuts_in([one, one, flash, one], REST.repeat(4, axis=0)) == []


@pytest.mark.parametrize("axis", ["yaw", "pitch"])
def test_a_turn_is_written_and_leaves_the_regions(tmp_path, axis):
    degrees = np.arange(-6, 7, 3)
    landmarks = turning(np.outer(degrees, np.equal(["yaw", "pitch", "roll"], axis)))
    folder = folder_of(tmp_path / "f", list(portrait().film(landmarks)))
    flat, solid = (Extractor(turning=on).extract(folder, landmarks) for on in (False, True))
    assert solid.table()[axis].tolist() == pytest.approx(degrees, abs=1)
    left = [np.linalg.norm(f.velocities[1:].sum(axis=0), axis=1).mean() for f in (flat, solid)]
    assert left[1] < 0.5 * left[0]


def test_a_face_that_is_turned_too_far_is_lost(tmp_path):
    landmarks = turning([[0, 0, 0], [65, 0, 0], [0, -55, 0], [20, 0, 90]])
    folder = folder_of(tmp_path / "f", [next(portrait().film(REST))] * 4)
    found = Extractor(turning=True, cuts=False).extract(folder, landmarks)
    assert found.success.tolist() == [True, False, False, True]
    assert found.angles[1, 0] == pytest.approx(65, abs=4)
    assert found.notes == ("the face is turned too far in 2 frames, whose values are missing",)
    assert Extractor(landmarker="mesh").extract(folder, landmarks).success.all()
    with pytest.raises(DataError, match="turned too far in all of its 4 frames"):
        Extractor(turning=True).extract(folder, landmarks[[1] * 4])


def test_a_larger_face_in_profile_does_not_take_the_track():
    averted, facing = 1.2 * turning([[65, 0, 0]])[0] + (400, 0), REST[0]
    follow = Extractor(
        detector=lambda picture: [Square(600 + 130j, 300), Square(160 + 130j, 250)],
        landmarker=lambda picture, square: averted if square.centre.real > 400 else facing,
    ).follower()
    assert np.array_equal(follow(np.zeros((256, 800, 3), np.uint8)).points, facing)
