import pytest

from facepgm import DataError
from facepgm.data import simulate_pain
from facepgm.recognition.targets import select_targets, targets_and_notes


def test_more_than_six_whole_levels_are_refused_by_name_and_left_out_of_all_frames():
    corpus = simulate_pain(subjects=2, clips=8, frames=2000)
    for target in ("PSPI", "pain, pspi"):
        with pytest.raises(DataError, match="round intensities to the levels 0 to 5"):
            select_targets(corpus, target)
    targets, (note,) = targets_and_notes(corpus, "frames")
    assert [target.name for target in targets] == ["pain"] and "'PSPI' takes" in note
