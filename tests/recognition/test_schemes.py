from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import facepgm as fp
from facepgm.data import Corpus, simulate
from facepgm.face.schemes import INNER_LIP_CORNERS, scheme_of

FACES = simulate(subjects=8, clips_per_subject=4, seed=1)


def with_points(clip, points):
    if points == 66:
        return replace(clip, landmarks=np.delete(clip.landmarks, INNER_LIP_CORNERS, axis=1))
    places = scheme_of(points).neutral
    nearest = np.linalg.norm(places[:, None] - scheme_of(68).neutral, axis=2).argmin(axis=1)
    return replace(clip, landmarks=clip.landmarks[:, nearest])


@pytest.mark.parametrize("points", [66, 100])
@pytest.mark.parametrize("mixed", [False, True])
def test_a_model_of_regions_takes_another_scheme(points, mixed):
    others = [replace(with_points(clip, points), measured_with="cuts=yes") for clip in FACES]
    training = Corpus([*FACES.clips[:24], *others[24:]]) if mixed else FACES
    recogniser = fp.train_recogniser(training, "hmm", "AU12", calibration_folds=0)
    found = recogniser.predict(others)
    truth = [FACES[name].labels["AU12"] for name in found["clip"]]
    assert len(found) == len(FACES) and roc_auc_score(truth, found["score"]) > 0.9
