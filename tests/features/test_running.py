from dataclasses import replace

import numpy as np
import pytest

from facepgm.data import Clip, simulate_pain
from facepgm.face.schemes import IBUG_68
from facepgm.features.running import RunningMotion

FACE = simulate_pain(1, 1, 120, seed=1)[0]


def patchy():
    landmarks = FACE.landmarks.copy()
    landmarks[[0, 1, 50, 51, 52]] = np.nan
    landmarks[[2, 70], 8] = np.nan
    return replace(FACE, landmarks=landmarks)


@pytest.mark.parametrize("size", [1, 7])
def test_pieces_give_the_rows_of_the_whole_so_no_row_uses_a_later_frame(size):
    clip, stream = patchy(), RunningMotion().stream()
    pieces = [stream.describe(clip.cut(start, start + size)) for start in range(0, 120, size)]
    whole = RunningMotion().describe(clip)
    np.testing.assert_allclose(np.concatenate(pieces), whole, atol=1e-6)
    assert whole.shape == (120, 96)
    assert np.flatnonzero(np.isnan(whole).all(axis=1)).tolist() == [0, 1, 50, 51, 52]
    assert np.isfinite(whole[71:]).all()


def test_a_mirror_changes_only_the_sign_of_the_sided_columns():
    mirrored = replace(FACE, landmarks=FACE.landmarks[:, FACE.scheme.mirror] * [-1, 1])
    features = RunningMotion()
    signs = np.where(features.column_weights(FACE) < 1, -1, 1)
    np.testing.assert_allclose(
        features.describe(mirrored), signs * features.describe(FACE), atol=1e-5
    )


def test_a_blink_shows_though_it_leaves_the_centre_of_the_eye_in_place():
    landmarks = np.tile(IBUG_68.neutral * 100, (20, 1, 1))
    lids = [37, 38, 40, 41, 43, 44, 46, 47]
    landmarks[10:, lids, 1] = landmarks[0, lids, 1].mean()
    rows = RunningMotion().describe(Clip("blink", np.arange(20) / 30, landmarks=landmarks))
    assert abs(rows[:10]).max() < 1e-5
    assert rows[10].min() < -2


def test_the_size_of_the_picture_does_not_matter():
    larger = replace(FACE, landmarks=2.5 * FACE.landmarks - 40)
    np.testing.assert_allclose(*RunningMotion().transform([larger, FACE]), atol=1e-5)


def test_a_table_is_set_against_a_mean_that_forgets_by_the_clock():
    times, values = np.array([0.0, 1.0, 2.0, 5.0]), np.array([[3.0], [np.nan], [7.0], [1.0]])
    rows = RunningMotion(memory=2.0).describe(Clip("table", times, values=values))
    weights = np.exp(-np.array([5.0, 3.0, 0.0]) / 2)
    assert rows[3, :2] == pytest.approx([1, 1 - np.average([3, 7, 1], weights=weights)])
    assert np.isnan(rows[1]).all()
