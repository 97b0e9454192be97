import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm.data import read_clip
from facepgm.face.alignment import align, head_pose, mirrored, region_centres, superimpose
from facepgm.face.schemes import IBUG_68, REGIONS, SCHEMES
from tests.data.samples import faces, real


def moved(points, angle, scale, shift):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return scale * points @ turn + shift


def test_superimposing_is_least_squares():
    shape, reference = np.random.default_rng(0).normal(size=(2, 9, 2))
    design = np.array([row for x, y in shape for row in ([x, -y, 1, 0], [y, x, 0, 1])])
    expected = design @ np.linalg.lstsq(design, reference.ravel())[0]
    assert_allclose(superimpose(shape, reference).ravel(), expected)


def test_alignment_removes_position_size_and_roll():
    assert_allclose(align(moved(faces(3), 2.5, 0.2, [9, -40])), align(faces(3)), atol=1e-12)
    assert np.isnan(align(np.ones((68, 2)))).all()


@pytest.mark.parametrize("scheme", SCHEMES.values(), ids=repr)
def test_schemes_are_symmetric_and_agree_on_the_regions(scheme):
    assert_array_equal(mirrored(scheme.neutral), scheme.neutral)
    assert len(np.unique(scheme.neutral, axis=0)) == scheme.points
    centres = region_centres(scheme.neutral[None])[0]
    assert_allclose(centres, region_centres(IBUG_68.neutral[None])[0], atol=0.25)
    sides = [-name.startswith("right") + name.startswith("left") for name in REGIONS]
    assert_array_equal(np.sign(centres[:, 0].round(9)), sides)


@pytest.mark.parametrize(
    "name", ["formats/takeo.pts", "formats/openface.csv", "gfe/b_negative_datapoints.txt"]
)
def test_real_faces_are_numbered_as_their_schemes(name):
    clip = read_clip(real(name), rate=30)
    gaps = np.linalg.norm(align(clip.landmarks[0]) - clip.scheme.neutral, axis=1)
    assert gaps[np.concatenate(list(clip.scheme.regions.values()))].max() < 0.4
    assert np.median(gaps) < 0.15


def test_a_lost_point_costs_only_its_region():
    landmarks = faces(1)
    expected = np.array([align(landmarks[0])[IBUG_68.regions[name]].mean(0) for name in REGIONS])
    landmarks[0, 8] = expected[REGIONS.index("chin")] = np.nan
    assert_allclose(region_centres(landmarks)[0], expected, atol=1e-12)


def test_head_pose_is_what_alignment_removes():
    face = IBUG_68.neutral - IBUG_68.neutral[IBUG_68.stable].mean(axis=0)
    frames = [face * np.nan, moved(face, 0, 100, [50, 50]), moved(face, 0.3, 200, [60, 30])]
    expected = [[np.nan] * 4, [0] * 4, [0.1, -0.2, 0.3, np.log(2)]]
    assert_allclose(head_pose(np.array(frames)), expected, atol=1e-12)
