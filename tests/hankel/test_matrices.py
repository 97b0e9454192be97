import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError, ModelError
from facepgm.hankel import Stack, hankel_matrix, hankel_windows
from facepgm.hankel.matrices import Series, centred
from tests.hankel.oracles import plain_hankel, walk


@pytest.fixture
def frames():
    return walk(np.random.default_rng(0), 12)


@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_matrix_follows_the_papers_equations(frames, order):
    rests = {"none": 0, "clip": frames.mean(0), "window": frames.mean(0), "first": frames[0]}
    for centring, rest in (rests | {"running": np.median(frames, axis=0)}).items():
        expected = plain_hankel(frames - rest, order)
        assert_allclose(hankel_matrix(frames, order, centring), expected, atol=1e-12)


def test_windows_are_centred_on_the_clip_or_on_themselves(frames):
    on_clip, on_own = (hankel_windows(frames, 5, 2, how) for how in ("clip", "window"))
    assert len(on_clip) == 8
    for start in range(8):
        part = frames[start : start + 5]
        assert_allclose(on_clip[start], plain_hankel(part - frames.mean(0), 2), atol=1e-12)
        assert_allclose(on_own[start], plain_hankel(part - part.mean(0), 2), atol=1e-12)


def test_the_running_neutral_follows_a_lasting_change_and_ignores_a_brief_one():
    level = np.repeat([0.0, 5.0], 600)[:, None]
    event = np.zeros_like(level)
    event[200:240] = event[900:940] = 2
    found = centred(level + event, np.array([0, 1200]), "running")
    steady = np.r_[:500, 700:1200]
    assert_array_equal(found[steady], event[steady])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_units_do_not_matter(frames, scale):
    assert_allclose(hankel_matrix(scale * frames), hankel_matrix(frames), atol=1e-12)


@pytest.mark.parametrize("centring", ["clip", "window", "first", "running"])
def test_a_motionless_sequence_is_seen_and_all_zero(centring):
    windows = hankel_windows(np.full((7, 2), 0.1), 5, centring=centring)
    assert windows.seen.all()
    assert not windows.columns.any()


def test_repeated_frames_are_ordinary_frames(frames):
    doubled = np.repeat(frames, 2, axis=0)
    assert_allclose(hankel_matrix(doubled), plain_hankel(doubled - frames.mean(0), 2), atol=1e-12)


def test_a_lost_frame_removes_only_the_columns_that_hold_it(frames):
    frames[4, 1] = np.nan
    expected = plain_hankel(frames - np.delete(frames, 4, axis=0).mean(0), 2)
    found = hankel_matrix(frames)
    assert not found[:, 3:5].any()
    assert_allclose(np.delete(found, [3, 4], axis=1), expected, atol=1e-12)


def test_a_window_without_a_complete_column_is_unobserved(frames):
    frames[[1, 3]] = np.nan
    windows = hankel_windows(frames, 5)
    assert windows.seen.tolist() == [False] + [True] * 7
    assert np.isfinite(windows.columns).all()
    assert_array_equal(np.isnan(windows.observations()).all(axis=1), ~windows.seen)
    assert_array_equal(windows.observations()[1], windows[1].ravel())


def test_a_short_clip_is_one_window(frames):
    (window,) = hankel_windows(frames[:3], 5)
    assert window.shape == (6, 4)
    assert_allclose(window[:, :2], hankel_matrix(frames[:3]))
    assert not window[:, 2:].any()
    assert hankel_windows(frames[:1], 5, order=3).seen.tolist() == [False]


@pytest.mark.parametrize("centring", ["clip", "window", "first", "running"])
def test_sequences_cut_together_do_not_touch(centring):
    rng = np.random.default_rng(1)
    sequences = [walk(rng, length) for length in (9, 1, 3, 20, 2, 6)]
    for frames in sequences:
        frames[rng.random(len(frames)) < 0.3] = np.nan
    series = Series(sequences, 2, centring)
    together = series.windows(4, series.sliding(4)[0])
    alone = [hankel_windows(frames, 4, 2, centring) for frames in sequences]
    assert_allclose(together.columns, np.vstack([each.columns for each in alone]), atol=1e-12)
    tracked = [~np.isnan(frames[:, 0]) for frames in sequences]
    parts = [own[start : start + 4] for own in tracked for start in range(max(len(own) - 3, 1))]
    assert together.seen.tolist() == [(part[1:] & part[:-1]).any() for part in parts]


def test_the_window_around_a_frame_stays_in_its_sequence():
    series = Series([np.zeros((6, 1)), np.zeros((2, 1))], 2, "none")
    assert series.around(4).tolist() == [0, 0, 0, 1, 2, 2, 6, 6]


def test_a_stack_is_indexed_like_a_list(frames):
    matrices = [hankel_matrix(frames[:length]) for length in (3, 12, 5, 8)]
    stack = Stack.of([7 * matrix for matrix in matrices])
    for key in (slice(1, 3), slice(None, None, -2), np.array([3, 3, 0]), np.arange(4) > 1):
        for found, index in zip(stack[key], np.arange(4)[key], strict=True):
            assert_allclose(found, matrices[index], atol=1e-12)
    assert_allclose(stack[-1], matrices[-1])
    assert_allclose(stack.array()[2], np.pad(matrices[2], ((0, 0), (0, 7))), atol=1e-12)


def test_making_a_stack_leaves_the_callers_arrays_alone():
    for given in (np.full((1, 3, 1), 5.0), [np.full((3, 1), 5.0)]):
        Stack.of(given)
        assert (np.asarray(given) == 5).all()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: hankel_matrix([0, np.inf, 1]), DataError, "frame 1 .* infinite"),
        (lambda: hankel_matrix(np.zeros((2, 2, 2))), DataError, "shape"),
        (lambda: hankel_matrix([]), DataError, "shape"),
        (lambda: hankel_matrix([0, 1], order=0), ModelError, "order"),
        (lambda: hankel_matrix([0, 1], centring="clips"), ModelError, "did you mean 'clip'"),
        (lambda: hankel_windows([0, 1], window=2, order=3), ModelError, "window .* from 3"),
        (lambda: hankel_windows([0, 1], window=10**9), ModelError, "to 300"),
        (lambda: Stack.of([np.ones((2, 2)), np.ones((3, 2))]), DataError, "same number of rows"),
        (lambda: Stack.of(np.full((1, 2, 2), np.nan)), DataError, "finite"),
    ],
)
def test_bad_input_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call()
