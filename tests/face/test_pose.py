import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from facepgm.errors import DataError
from facepgm.face.alignment import align
from facepgm.face.pose import DEPTH, facing, head_angles, rotations, turned
from facepgm.face.schemes import IBUG_68, INNER_LIP_CORNERS, KINECT_100
from tests.face.scans import scanned_faces

FACE = IBUG_68.neutral
TURNS = np.random.default_rng(0).uniform([-38, -33, -170], [38, 33, 170], (50, 3))


def test_rotations_agree_with_scipy():
    expected = Rotation.from_euler("xyz", TURNS[:, [1, 0, 2]], degrees=True).as_matrix()
    assert_allclose(rotations(TURNS), expected, atol=1e-12)


def test_positive_angles_turn_the_nose_left_and_down_and_tilt_clockwise():
    yawed, pitched, rolled = turned(FACE, 20 * np.eye(3))
    assert yawed[30, 0] < -0.1
    assert pitched[30, 1] > FACE[30, 1] + 0.1
    assert rolled[45, 1] > rolled[36, 1]


@pytest.mark.parametrize("dropped", [[], INNER_LIP_CORNERS])
def test_a_turn_is_found_and_undone(dropped):
    seen = np.delete(80 * turned(FACE, TURNS) + [300, 200], dropped, axis=1)
    assert_allclose(head_angles(seen), TURNS, atol=1e-9)
    assert_allclose(head_angles(facing(seen)), TURNS * [0, 0, 1], atol=1e-9)
    assert_allclose(align(facing(seen)) - np.delete(FACE, dropped, axis=0), 0, atol=1e-9)


def test_frames_turned_too_far_or_without_a_face_are_lost():
    seen = turned(FACE, np.array([[65, 0, 0], [0, -50, 0], [0, 0, 0], [0, 0, 0], [9, 9, 9]]))
    seen[2], seen[3], seen[4, [0, 8]] = np.nan, 5, np.nan
    upright = facing(seen)
    assert np.isnan(upright[:4]).all()
    assert np.flatnonzero(np.isnan(upright[4, :, 0])).tolist() == [0, 8]
    assert_allclose(head_angles(seen[4]), 9)


def test_a_scheme_without_depth_is_refused():
    with pytest.raises(DataError, match="68 or 66 points, not 100"):
        head_angles(KINECT_100.neutral)


def test_scanned_faces_look_alike_once_they_face_the_camera():
    faces = scanned_faces(50)
    assert abs(np.median(faces[..., 2], axis=0) - DEPTH).max() < 0.15
    ahead = align(facing(faces[..., :2]))
    for angles in np.array([[15.0, 0, 0], [0, 15, 0], [0, -15, 0]]):
        seen = turned(faces[..., :2], angles, faces[..., 2])
        assert_allclose(head_angles(seen).mean(axis=0), angles, atol=2)
        assert (align(facing(seen)) - ahead).std() < 0.35 * (align(seen) - ahead).std()
