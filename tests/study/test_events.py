import numpy as np
import pytest

from facepgm.data.clip import frame_times
from facepgm.recognition.timelines import Timeline
from facepgm.study.events import event_totals


def totals(truth, found):
    truth, found = (np.array([".#o".index(sign) for sign in text]) for text in (truth, found))
    times, lost = frame_times(len(truth), 10), np.zeros(len(truth), bool)
    timeline = Timeline("c", "head", ("0", "1", "2"), times, np.eye(3)[found], lost)
    return event_totals(timeline, truth).tolist()


def test_events_match_when_they_share_more_than_half_of_their_span():
    truth = "..####....####....########..####."
    assert totals(truth, "...####...##......#.######.......") == pytest.approx([4, 4, 2, 0.3, 0.1])
    assert totals(truth, "." * len(truth)) == [4, 0, 0, 0, 0]


def test_an_event_matches_only_one_of_its_own_class():
    assert totals("..###.ooo.", "..ooo.ooo.") == [2, 2, 1, 0, 0]
