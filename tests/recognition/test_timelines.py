from dataclasses import replace

import numpy as np
import pytest

import facepgm as fp
from facepgm.data import Clip, resample
from facepgm.data.clip import frame_times
from facepgm.recognition.timelines import Timeline, event_table


def timeline(present, lost=(), phases=None):
    chances = np.column_stack([1 - np.array(present), present])
    missing = np.isin(range(len(present)), lost)
    return Timeline(
        "clip", "nod", ("0", "1"), frame_times(len(present), 10), chances, missing, phases
    )


def spans(found):
    return [(round(e.onset, 6), round(e.apex, 6), round(e.offset, 6)) for e in found.events]


def test_an_event_runs_from_its_first_frame_to_the_frame_after_its_last():
    found = timeline([0.1, 0.6, 0.9, 0.6, 0.2, 0.7])
    assert spans(found) == [(0.1, 0.2, 0.4), (0.5, 0.5, 0.6)]
    assert (found.events[0].label, found.events[0].probability) == ("nod", pytest.approx(0.7))


def test_lost_frames_may_lie_inside_an_event_but_make_none():
    found = timeline([0.9, 0.8, 0.7, 0.7, 0.7, 0.1, 0.9, 0.9], lost=[0, 2, 4, 6, 7])
    assert spans(found) == [(0.1, 0.1, 0.4)]


def test_the_apex_is_the_middle_of_its_phase():
    phases = np.eye(4)[[0, 1, 2, 2, 2, 3, 3, 3, 0]]
    (event,) = timeline(1 - phases[:, 0], phases=phases).events
    assert (event.apex_start, event.apex, event.apex_end) == pytest.approx((0.2, 0.3, 0.5))


def test_no_events_still_give_the_columns():
    assert list(event_table([timeline([0.1])]))[:6] == [
        "clip", "target", "label", "onset", "apex", "offset",
    ]  # fmt: skip


def bumps(seed, starts, rate=20):
    """Bumps of one second: in the first column for class 1, and in the second for class 2."""
    times = frame_times(int(rate * (starts[-1] + 3)), rate)
    values = np.random.default_rng(seed).normal(0, 0.03, (len(times), 2))
    labels = np.zeros(len(times))
    for number, start in enumerate(starts):
        inside = (times >= start) & (times < start + 1)
        values[inside, number % 2] += np.sin(np.pi * (times[inside] - start))
        labels[inside] = 1 + number % 2
    return Clip(f"bumps {seed}", times, values=values, frame_labels={"kind": labels})


@pytest.mark.parametrize("rate", [20, 50])
def test_planted_events_are_found_at_their_times_at_any_rate(rate):
    recogniser = fp.train_recogniser(bumps(0, np.arange(2, 200, 3)), "phase-hmm", "kind")
    starts = np.array([2.0, 6.5, 9.0, 14.0])
    clip = resample(bumps(1, starts), rate)
    events = recogniser.events(clip)
    assert events["label"].tolist() == ["1", "2", "1", "2"]
    for column, after in (("onset", 0), ("apex", 0.5), ("offset", 1)):
        np.testing.assert_allclose(events[column], starts + after, atol=0.15)
    frames = recogniser.predict(replace(clip, frame_labels={}))
    assert frames["time"].tolist() == clip.times.tolist()
    assert (frames["predicted"].astype(int) == clip.frame_labels["kind"]).mean() > 0.95
