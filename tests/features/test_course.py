from dataclasses import replace

import numpy as np
import pytest

from facepgm.data import Clip, simulate
from facepgm.errors import DataError
from facepgm.face.schemes import IBUG_68, LOWER_FACE, UPPER_FACE
from facepgm.features.course import Course

FACE = simulate(1, 1)[0]


def changes(values, steps, times=None):
    clip = Clip("a", times or range(len(values)), values=np.array(values, float)[:, None])
    return Course(0, values=1, steps=steps, shape=False).describe(clip)[:, 0]


def test_steps_are_means_over_equal_stretches_of_time():
    assert changes([10, 11, 13, 15, 19], 2) == pytest.approx([2, 7])
    assert changes([10, 11, 13], 4) == pytest.approx([1, 1, 3, 3])
    assert changes([10, 11, 13], 1, times=[0, 3, 4]) == pytest.approx([1.5])


@pytest.mark.parametrize("after", [[], [-4, -4], [np.nan] * 3])
def test_the_steps_of_a_face_shorten_towards_its_apex(after):
    speeds = np.array([0, 1, 2, 2, 4, *after], float)
    clip = Clip("a", range(len(speeds)), flow={"chin": np.outer(speeds, [0, 1])})
    assert Course(0, ["chin"], steps=2).describe(clip)[:, 1] == pytest.approx([3, 9])


@pytest.mark.parametrize("mirror", [True, False])
def test_hidden_points_move_the_others_only_along_the_nuisance(mirror):
    landmarks = FACE.landmarks.copy()
    landmarks[:, 48:] = landmarks[:, :17] = np.nan
    course = Course(mirror=mirror)
    shift = (course.describe(replace(FACE, landmarks=landmarks)) - course.describe(FACE))[-1]
    seen = ~np.isnan(shift)
    left = np.linalg.lstsq(course.nuisance()[:, seen].T, shift[seen])[1][0]
    assert left < 0.02 * (shift[seen] ** 2).sum()


def test_lost_frames_are_left_out_and_a_step_with_none_is_missing():
    lost = np.nan
    found = changes([lost, 10, 11, lost, lost, lost, 15, 19, lost], 3)
    assert found == pytest.approx([1, lost, 7], nan_ok=True)
    assert np.isnan(changes([10], 2)).all()


def test_it_is_the_same_in_a_mirror_and_wherever_the_head_is():
    turn = np.array([[0.8, 0.6], [-0.6, 0.8]])
    other = FACE.landmarks[:, IBUG_68.mirror] * [-1, 1] @ (2 * turn) + 50
    assert Course().describe(replace(FACE, landmarks=other)) == pytest.approx(
        Course().describe(FACE)
    )


@pytest.mark.parametrize("mirror", [True, False])
def test_a_lost_point_is_missing_only_in_its_columns_and_only_if_its_twin_cannot_stand_in(mirror):
    landmarks = FACE.landmarks.copy()
    landmarks[:, [8, 21]] = np.nan
    course = Course(mirror=mirror)
    values = course.describe(replace(FACE, landmarks=landmarks))
    missing = set(np.flatnonzero(np.isnan(values).any(axis=0)))
    assert values.shape == (5, course.dimension)
    assert len(missing & set(course.columns(LOWER_FACE))) == 4
    assert len(missing & set(course.columns(UPPER_FACE))) == (0 if mirror else 4)


def test_flow_is_added_where_the_training_clips_had_it():
    flowing = replace(FACE, flow={"chin": np.full((len(FACE), 2), 30.0)})
    course = Course.like(flowing).set_params(steps=None)
    assert course.describe(flowing)[:, -1] == pytest.approx(np.arange(len(FACE)))
    assert np.isnan(course.describe(FACE)[:, -2:]).all()


def test_another_landmark_scheme_is_refused_by_name():
    with pytest.raises(DataError, match="S001_001 has 68 landmarks, not 66"):
        Course(66).describe(FACE)
