import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from facepgm import DataError
from facepgm.classifiers.hankel import CodebookDetector, NearestDetector
from tests.hankel.oracles import plain_hankel, plain_table, walk

each_detector = pytest.mark.parametrize("detector", [NearestDetector(20), CodebookDetector(10)])


def recording(seed):
    """A slow oscillation, with one fast stretch labelled 1."""
    labels = np.repeat([0, 1, 0], [150, 60, 90])
    phase = np.cumsum(np.where(labels, 1.3, 0.3))
    noise = np.random.default_rng(seed).normal(0, 0.05, (300, 2))
    return np.column_stack([np.sin(phase), np.cos(phase)]) + noise, labels


@each_detector
def test_an_event_is_found_where_it_is(detector):
    (frames, labels), (test, _) = recording(0), recording(1)
    (found,) = clone(detector).fit([frames], [labels]).predict([test])
    wrong = np.flatnonzero(found != labels)
    assert (np.minimum(abs(wrong - 150), abs(wrong - 210)) < 5).all()


@each_detector
def test_gaps_short_clips_and_unlabelled_frames(detector):
    frames, labels = recording(0)
    frames[20:40], labels[250:] = np.nan, -1
    fitted = clone(detector).fit([frames], [labels])
    queries = [frames, frames[:4], frames[:1], np.ones((12, 2))]
    chances = fitted.predict_proba(queries)
    assert [each.shape for each in chances] == [(len(query), 2) for query in queries]
    assert_allclose(np.vstack(chances).sum(axis=1), 1)
    # The 13 windows within frames 19 to 40 have no two tracked frames in a row.
    assert_allclose([chances[0][30], chances[2][0]], [np.array([177, 60]) / 237] * 2)


def test_with_enough_medoids_it_is_the_nearest_window():
    rng = np.random.default_rng(0)
    known, new, labels = walk(rng, 30), walk(rng, 25), np.repeat([7, 3], 15)

    def windows(frames):
        starts = np.clip(np.arange(len(frames)) - 5, 0, len(frames) - 10)
        return [plain_hankel(frames[start : start + 10], 2) for start in starts]

    expected = labels[plain_table(windows(new), windows(known)).argmin(axis=1)]
    (found,) = NearestDetector(centring="none").fit([known], [labels]).predict([new])
    assert_array_equal(found, expected)


@each_detector
def test_unusable_labels_are_refused(detector):
    frames, labels = recording(0)
    for bad, words in ((labels[1:], "300 frames"), (labels / 2, "whole"), (labels * 0, "two")):
        with pytest.raises(DataError, match=words):
            clone(detector).fit([frames], [bad])
