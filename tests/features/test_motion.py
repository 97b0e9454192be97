from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from facepgm import DataError, ModelError
from facepgm.data import Clip, simulate
from facepgm.face.schemes import IBUG_68, REGIONS
from facepgm.features.motion import RegionMotion
from facepgm.features.shape import ApexDisplacement, Shape


@pytest.fixture
def dropping():
    """The chin drops by 0.5 eye distances a second, while the head drifts right by 2."""
    times = np.arange(11) / 10
    landmarks = np.tile(IBUG_68.neutral, (11, 1, 1))
    landmarks[:, 7:10, 1] += 0.5 * times[:, None]
    landmarks[..., 0] += 2 * times[:, None]
    return Clip("drop", times, landmarks=80 * landmarks)


def test_velocities_are_eye_distances_a_second(dropping):
    motion = clone(RegionMotion(head=True))
    (velocities,) = motion.fit_transform([dropping])
    speeds = [{"chin_vy": 0.5, "head_vx": 2}.get(n, 0) for n in motion.get_feature_names_out()]
    assert_allclose(velocities, [speeds] * 10, atol=1e-9)


def test_displacement_and_fixed_sampling(dropping):
    displacement = RegionMotion(["chin"], "displacement").describe(dropping)
    assert_allclose(displacement[:, 1], 0.5 * dropping.times[1:])
    assert_allclose(RegionMotion(["chin"], samples=4).describe(dropping)[:, 1], [0.5] * 3)
    sampled = RegionMotion(["chin"], "displacement", samples=3).describe(dropping)
    assert_allclose(sampled[:, 1], [0.25, 0.5])


@pytest.mark.parametrize("settings", [{}, {"samples": 4}, {"per_frame": True}])
def test_each_row_knows_its_frame(dropping, settings):
    motion = RegionMotion(["chin"], "displacement", **settings)
    table = Clip("table", dropping.times, values=0.5 * np.tile(dropping.times[:, None], 2))
    for clip in (dropping, table):
        frames = motion.frame_indices(clip)
        assert_allclose(motion.describe(clip)[:, 1], 0.5 * clip.times[frames])


@pytest.mark.parametrize("kind", ["velocity", "displacement"])
def test_no_row_uses_a_later_frame(kind):
    clip, motion = simulate(1, 1)[0], RegionMotion(kind=kind, head=True, per_frame=True)
    landmarks = clip.landmarks.copy()
    landmarks[[0, 3]] = np.nan
    clip = replace(clip, landmarks=landmarks)
    for stop in (1, 2, 4, 6):
        assert_allclose(
            motion.describe(clip.cut(0, stop)), motion.describe(clip)[:stop], atol=1e-12
        )


def test_flow_is_preferred_and_adds_up(dropping):
    clip = replace(dropping, flow={name: np.tile([3.0, 0], (11, 1)) for name in REGIONS[::-1]})
    assert_array_equal(RegionMotion(["chin"]).describe(clip), [[3, 0]] * 10)
    assert_allclose(RegionMotion(["chin"], "displacement").describe(clip)[-1], [3, 0])
    assert_allclose(RegionMotion(["chin"], source="landmarks").describe(clip)[:, 1], 0.5)


def test_a_plain_table_passes_through():
    clip = Clip("table", [0, 1, 2], values=[[1, 2], [3, 4], [6, 9]])
    assert_array_equal(RegionMotion().describe(clip), clip.values)
    assert_array_equal(Shape().describe(clip), clip.values)
    assert_array_equal(ApexDisplacement().describe(clip), [[5, 7]])


def test_the_apex_is_the_last_tracked_frame(dropping):
    landmarks = dropping.landmarks.copy()
    landmarks[-1] = np.nan
    expected = np.zeros((68, 2))
    landmarks[:, 0] = expected[0] = np.nan
    expected[7:10, 1] = 0.45
    change = ApexDisplacement().describe(replace(dropping, landmarks=landmarks))
    assert_allclose(change, expected.reshape(1, -1), atol=1e-12)


def test_faults_are_named(dropping):
    with pytest.raises(DataError, match="drop has no region 'chinn'; did you mean 'chin'"):
        RegionMotion(["chinn"]).describe(dropping)
    with pytest.raises(DataError, match="drop has one frame"):
        RegionMotion().describe(dropping.cut(0, 1))
    with pytest.raises(DataError, match="drop has no optical flow"):
        RegionMotion(source="flow").describe(dropping)
    with pytest.raises(ModelError, match="did you mean 'velocity'"):
        RegionMotion(kind="velocities").describe(dropping)
