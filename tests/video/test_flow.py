from functools import cache

import cv2
import numpy as np
import pytest
from scipy.ndimage import fourier_shift, gaussian_filter

from facepgm.video.flow import FLOWS
from facepgm.video.images import resample
from facepgm.video.regions import BoxMeans
from known_motion import error_table, flow_errors, known_pairs

LIMITS = dict.fromkeys(FLOWS, 0.3) | {"lucas-kanade": 0.15}


def shifted_texture(x, y):
    """A shift by Fourier's theorem shares nothing with the renderer or the methods."""
    noise = np.random.default_rng(0).standard_normal((101, 130))
    texture = sum(gaussian_filter(noise, size, mode="wrap") * 40 * size for size in (1.2, 4))
    moved = np.fft.ifft2(fourier_shift(np.fft.fft2(texture), (y, x))).real
    return np.float32(128 + texture), np.float32(128 + moved)


@cache
def faces():
    return list(known_pairs(faces=3, sizes=(0.3, 5), seed=1))


@pytest.mark.parametrize("method", FLOWS)
@pytest.mark.parametrize("motion", [(0.3, 0), (-0.6, 0.8), (1.7, 1.2), (3, -4)])
def test_a_shift_is_recovered(method, motion):
    flow = FLOWS[method](*shifted_texture(*motion), None)
    assert flow.shape == (101, 130, 2)
    assert np.hypot(*(flow[20:-20, 20:-20].mean(axis=(0, 1)) - motion)) < LIMITS[method] / 2


@pytest.mark.parametrize("method", FLOWS)
def test_rendered_faces_are_recovered(method):
    errors = error_table(flow_errors(faces(), {method: FLOWS[method]})).filter(like="px")
    assert errors.shape == (1, 4)
    assert errors.to_numpy().max() < LIMITS[method]


def test_no_flow_at_all_scores_the_size_of_a_shift():
    shifts = [pair for pair in faces() if pair.kind == "shift"]
    errors = [pair.error(np.zeros_like(pair.truth)) for pair in shifts]
    assert errors == pytest.approx([pair.size for pair in shifts], rel=1e-3)


@pytest.mark.parametrize("method", FLOWS)
def test_stillness_blankness_and_brighter_light_are_no_motion(method):
    picture = shifted_texture(0, 0)[0]
    blank = np.full_like(picture, 255)
    for before, after in ((picture, picture), (blank, blank), (picture, picture + 6)):
        assert abs(FLOWS[method](before, after, None)).mean() < 0.06


def test_recursive_search_starts_from_the_earlier_flow():
    before, after = shifted_texture(11, 0)
    search = type(FLOWS["3drs"])(passes=1)
    flow = search(before, after, np.full((101, 130, 2), (11, 0), np.float32))
    assert np.median(flow, axis=(0, 1)).tolist() == [11, 0]


def test_box_means_are_plain_means_of_the_part_in_view():
    flow = np.random.default_rng(0).standard_normal((8, 10, 2)).astype(np.float32)
    corners = np.array([2 + 1j, 9 + 6j, 20 + 0j]), np.array([5 + 4j, 14 + 9j, 30 + 5j])
    centres, means = BoxMeans(flow, 0, 1)(*corners)
    assert centres[:2].tolist() == [3.5 + 2.5j, 9.5 + 7j]
    expected = [complex(*part.mean(axis=(0, 1))) for part in (flow[1:4, 2:5], flow[6:, 9:])]
    assert means[:2] == pytest.approx(expected, abs=1e-6)
    assert np.isnan(means[2])


def test_shrinking_a_picture_averages_fine_texture_and_keeps_places():
    stripes = np.tile(np.uint8([0, 200]), (200, 100))
    ramp = np.tile(np.arange(200, dtype=np.uint8), (200, 1))
    piece = resample(cv2.merge([stripes, ramp, ramp.T]), 10 + 20j, 4, (30, 30))
    assert abs(piece[..., 0] - 100.0).max() < 15
    assert piece[3, 5, 1:].tolist() == [30, 32]
