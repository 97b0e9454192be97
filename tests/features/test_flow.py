from dataclasses import replace

import numpy as np
import pytest

from facepgm import DataError
from facepgm.data import Clip, Corpus
from facepgm.features.flow import PolarMotion, learn_regions, with_flow
from facepgm.features.motion import RegionMotion
from facepgm.video.regions import LANDMARKS
from tests.video.films import folder_of, own_cache, smile  # noqa: F401


@pytest.fixture
def clip(tmp_path):
    landmarks, pictures = smile()
    source = folder_of(tmp_path / "smile", pictures)
    return Clip("smile", np.arange(6) / 10, landmarks=landmarks, source=source)


def test_flow_follows_the_corpus_own_landmarks_and_times(clip, tmp_path):
    others = [
        replace(clip, name="bare", source=None),
        replace(clip, name="gone", source=tmp_path / "x"),
    ]
    corpus = with_flow(Corpus([clip, *others]))
    assert [omission.item for omission in corpus.left_out] == ["bare", "gone"]
    assert "1 of the 3 clips" in corpus.notes[0]
    flow, landmarks = RegionMotion(["left_lip_corner"]).transform([corpus[0], clip])
    assert not np.array_equal(flow, landmarks)
    assert flow.mean(axis=0) == pytest.approx(landmarks.mean(axis=0), rel=0.3)
    with pytest.raises(DataError, match="bare: it has no video"):
        with_flow(Corpus(others))


def test_learning_moves_only_regions_in_which_something_happens(clip):
    learned = learn_regions([clip])
    moved = {region.name for region in set(learned.regions) - set(LANDMARKS.regions)}
    assert learned.names == LANDMARKS.names
    assert moved
    assert not any("brow" in name for name in moved)


def test_polar_motion_is_angle_and_length():
    clip = Clip("c", np.arange(3), flow={"chin": np.array([[np.nan] * 2, [0, 2], [-3, 0]])})
    polar = PolarMotion(["chin"])
    assert polar.describe(clip).tolist() == [[np.pi / 2, 2], [np.pi, 3]]
    assert polar.get_feature_names_out() == ["chin_angle", "chin_length"]
