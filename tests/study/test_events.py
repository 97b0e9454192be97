from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from facepgm.data import Clip, Corpus
from facepgm.data.clip import frame_times
from facepgm.study.events import event_scores


def marks(text):
    return np.array([float(sign == "#") for sign in text])


def test_events_match_when_they_share_more_than_half_of_their_span():
    truth = "..####....####....########..####."
    found = {
        "good": "...####...##......#.######.......",
        "none": ".................................",
    }
    count = len(truth)
    clip = Clip("c", frame_times(count, 10), frame_labels={"nod": marks(truth)})
    rows = [
        pd.DataFrame({"arm": arm, "clip": "c", "target": "nod", "frame": range(count)}).assign(
            score=marks(text)
        )
        for arm, text in found.items()
    ]
    results = SimpleNamespace(predictions=pd.concat(rows), run={"targets": {"nod": ["0", "1"]}})
    good, none = event_scores(results, Corpus([clip])).to_dict("records")
    assert (good["labelled"], good["predicted"], good["matched"]) == (4, 4, 2)
    assert (good["f1"], good["onset_error"], good["offset_error"]) == pytest.approx(
        (0.5, 0.15, 0.05)
    )
    assert (none["predicted"], none["f1"]) == (0, 0)
