from dataclasses import replace

import numpy as np
import pytest

from facepgm import DataError
from facepgm.data import simulate
from facepgm.features.shape import ApexDisplacement
from facepgm.recognition.inputs import InputForm


@pytest.mark.parametrize("use", [InputForm(30, 68).conform, ApexDisplacement().describe])
def test_a_lost_point_is_refused_only_if_the_face_cannot_be_aligned(use):
    clip = simulate(subjects=1, clips_per_subject=1)[0]

    def without(point):
        landmarks = clip.landmarks.copy()
        landmarks[:, point] = np.nan
        return replace(clip, landmarks=landmarks)

    assert len(use(without(48))) == len(use(clip))
    with pytest.raises(DataError, match=f"{clip.name} .* align a face; lost are 36 "):
        use(without(36))
