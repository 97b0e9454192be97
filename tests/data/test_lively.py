import numpy as np
from numpy.testing import assert_array_equal

from facepgm.data.simulation.lively import simulate_lively
from facepgm.face.pose import head_angles
from facepgm.face.rest import eye_opening, half_faces, lip_gap


def test_lively_faces_turn_and_show_what_their_labels_say():
    corpus = simulate_lively(30, 5)
    assert corpus.simulated
    assert not any(marks[0] for clip in corpus for marks in clip.frame_labels.values())
    landmarks = np.concatenate([clip.landmarks for clip in corpus])
    labels = {
        name: np.concatenate([clip.frame_labels[name] for clip in corpus]) > 0
        for name in corpus.frame_label_names
    }
    assert (head_angles(landmarks).std(axis=0) > [10, 5, 3]).all()
    gap, opening = lip_gap(half_faces(landmarks)), eye_opening(half_faces(landmarks))
    assert np.nanmean(gap[labels["AU25"]]) > 3 * np.nanmean(gap[~labels["AU25"]])
    assert np.nanmean(opening[labels["AU45"]]) < 0.4 * np.nanmean(opening[~labels["AU45"]])
    # No emotion's prototype has the brows raised with nothing else.
    others = sum(marks for name, marks in labels.items() if name not in ("AU1", "AU2"))
    assert (labels["AU1"] & (others == 0)).any()


def test_the_seed_fixes_each_person_whoever_follows():
    few, more, other = simulate_lively(1, 1), simulate_lively(3, 1), simulate_lively(1, 1, seed=1)
    assert_array_equal(few[0].landmarks, more[0].landmarks)
    assert (few[0].landmarks != other[0].landmarks).any()
