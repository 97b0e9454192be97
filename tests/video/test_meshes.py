import numpy as np
import pytest

from facepgm.video import Extractor, weights
from tests.video.films import smile

# What mediapipe 0.10.21's FaceMesh(refine_landmarks=True) settles on in the simulated portrait.
MEDIAPIPE = {
    8: (159.3, 212.9), 19: (119.5, 69.9), 24: (200.9, 69.5), 30: (160.5, 130.0),
    37: (123.2, 91.0), 44: (198.8, 91.1), 48: (134.9, 167.1), 54: (186.8, 167.6),
    51: (161.6, 160.6), 57: (161.2, 178.9),
}  # fmt: skip


@pytest.mark.tracks
def test_the_attention_mesh_agrees_with_mediapipes_own_runtime():
    face = Extractor(landmarker="attention").follower()(smile()[1][0])
    errors = face.points[list(MEDIAPIPE)] - list(MEDIAPIPE.values())
    assert np.linalg.norm(errors, axis=1).mean() < 1
    assert abs(errors.mean(axis=0)).max() < 0.3


@pytest.mark.tracks
def test_the_plain_mesh_does_without_the_attention_model(own_cache):
    (own_cache / "models" / weights.ATTENTION).unlink()
    follow = Extractor(landmarker="mesh", models=own_cache / "models").follower()
    assert follow(smile()[1][0]).points.shape == (68, 2)
    with pytest.raises(weights.ModelsUnavailable, match=weights.ATTENTION):
        Extractor(landmarker="attention", models=own_cache / "models").follower()
