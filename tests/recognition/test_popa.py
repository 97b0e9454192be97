from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from facepgm.data import Clip, Corpus
from facepgm.face.schemes import REGIONS
from facepgm.recognition.catalogue import build
from facepgm.recognition.fitting import fit
from facepgm.recognition.targets import select_targets


def moving(name, label, speeds):
    """Every region moves at these speeds, from one frame to the next."""
    flow = np.outer([0, *speeds], [1.0, 0])
    times = np.arange(len(flow))
    return Clip(name, times, flow=dict.fromkeys(REGIONS, flow), labels={"AU12": label})


def mean_speeds(clips, **options):
    """What the causal DBN learns for absent and present."""
    targets = select_targets(Corpus(clips), "AU12")
    fitted = fit(build("causal-dbn", targets, {"mixtures": 1} | options), clips, targets)
    return fitted.classifier_.model_["V upper_lip"].means[:, 0, 0]


def test_rule_derived_labels_begin_once_half_the_motion_has_passed():
    clips = [moving("present", 1, [1, 2, 3, 4]), moving("absent", 0, [0, 0])]
    assert_allclose(mean_speeds(clips), [3 / 4, 7 / 2])


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [6 / 5, 4]), ({"sampling": "fixed", "samples": 2}, [0, 10 / 4])],
)
def test_a_clip_s_own_frame_labels_go_with_the_motion_into_their_frame(options, expected):
    marked = replace(moving("present", 1, [1, 2, 3, 4]), frame_labels={"AU12": [0, 0, 0, 0, 1]})
    assert_allclose(
        mean_speeds([marked, moving("absent", 0, [0, 0])], **options), expected, atol=1e-12
    )
