"""Small corpora for the tests of studies."""

from functools import cache

import numpy as np
from pandas.testing import assert_frame_equal

from facepgm.data import Clip, Corpus, simulate
from facepgm.study import Conditions

QUICK = Conditions(states=2, mixtures=2, iterations=2)


@cache
def faces():
    return simulate(subjects=8, clips_per_subject=5, seed=1)


def recordings(subjects=3, frames=150):
    """Plain tables in which the frame label "on" raises the first column."""
    rng = np.random.default_rng(0)
    clips = []
    for subject in range(subjects):
        on = (np.arange(frames) + 7 * subject) // 20 % 2
        values = rng.normal(size=(frames, 2)) + np.outer(on, [4, 0])
        times, labels = np.arange(frames) / 30, {"on": on}
        clips.append(Clip(f"r{subject}", times, f"s{subject}", values=values, frame_labels=labels))
    return Corpus(clips, "recordings")


def assert_same_results(first, second):
    assert first.failures.empty and second.failures.empty
    for name in ("predictions", "results", "effects", "histories"):
        assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
