from dataclasses import replace

import numpy as np
import pytest

from facepgm.data import simulate
from facepgm.errors import ModelError
from facepgm.face.schemes import LOWER_FACE
from facepgm.study import Arm, cross_validate
from facepgm.study.damage import Damage, damaged

FACES = simulate(12, 7)


def test_hidden_regions_lose_their_points_and_flow_and_nothing_else():
    still = np.zeros((len(FACES[0]), 2))
    clip = Damage(LOWER_FACE).done_to(replace(FACES[0], flow={"chin": still, "left_eye": still}))
    hidden = np.isnan(clip.landmarks).all(axis=(0, 2))
    assert hidden[48:].all() and hidden[8] and not hidden[17:48].any()
    assert np.array_equal(clip.landmarks[:, ~hidden], FACES[0].landmarks[:, ~hidden])
    assert np.isnan(clip.flow["chin"]).all() and not np.isnan(clip.flow["left_eye"]).any()
    resting = Damage(LOWER_FACE).done_to(FACES[0], still=True).landmarks
    assert not np.ptp(resting[:, hidden], axis=0).any()


def test_a_share_of_frames_is_lost_but_two_remain():
    clip = FACES[0].cut(0, 8)
    assert [Damage(lost=share).done_to(clip).lost.sum() for share in (0, 0.5, 1)] == [0, 4, 6]


def test_a_misspelt_region_is_refused():
    with pytest.raises(ModelError, match="did you mean 'chin'"):
        Damage(("chinn",))


@pytest.mark.parametrize("streams", ["face", "halves"])
def test_hiding_the_mouth_costs_its_units_and_spares_the_brows(streams):
    arm = Arm("net", "au-network", {"weight": 0.7, "streams": streams})
    arms = [damaged(arm, {"whole": Damage(), "mask": Damage(LOWER_FACE)})]
    results = cross_validate(FACES, arms, target="AU1,AU25", folds=3, workers=1)
    auc = results.by_target("auc")
    assert auc.at["AU1", "net, mask"] > 0.9
    assert auc.at["AU25", "net, mask"] < auc.at["AU25", "net, whole"] - 0.05
