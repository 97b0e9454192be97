import numpy as np

from facepgm.face.sampling import active_frames, key_frames


def test_one_frame_from_each_cluster():
    travelled = np.array([0, 0.1, 0.2, 0.3, 4.9, 5, 5.1, 9.8, 9.9, 10])
    assert key_frames(travelled, 3).tolist() == [0, 5, 9]
    assert key_frames(travelled[:2], 3).tolist() == [0, 1]


def test_key_frames_are_distinct_however_the_face_stalls():
    rng = np.random.default_rng(0)
    for frames in rng.integers(5, 30, 200):
        steps = rng.exponential(1, frames) * (rng.random(frames) < rng.random())
        kept = key_frames(steps.cumsum(), 5)
        assert (len(kept), kept[0], kept[-1]) == (5, 0, frames - 1)
        assert (np.diff(kept) > 0).all()


def test_frames_are_active_once_half_of_the_motion_has_passed():
    velocities = np.array([[0, 1], [np.nan, np.nan], [3, 4], [0, -2]])
    assert active_frames(velocities).tolist() == [False, False, True, True]
    assert active_frames(np.zeros((3, 2))).tolist() == [False, False, True]
