from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from facepgm import DataError
from facepgm.data import Clip, Corpus, at_rate, cut_into_clips, resample
from tests.data.samples import faces

NAN = np.nan


def ramp(frames, rate, **more):
    """A value that equals its time."""
    times = np.arange(frames) / rate
    return Clip("ramp", times, **{"values": times[:, None]} | more)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"times": []}, "there are no frames"),
        ({"times": [0, 1, 1]}, "time does not rise at frame 2"),
        ({"values": [[1], [np.inf]]}, "values is infinite at frame 1"),
        ({"values": [[1], [2, 3]]}, "values is no array of numbers"),
        ({"landmarks": np.zeros((2, 136))}, r"landmarks has shape \(2, 136\)"),
        ({"landmarks": faces(2) / [854, 480]}, "the points are shares of the picture"),
        ({"times": np.array([0, 40], "timedelta64[ms]")}, "times is no array.*give seconds"),
        ({"values": np.eye(2), "columns": ["u", "u"]}, "more than one column is named 'u'"),
        ({"frame_labels": {"smile": [1]}}, r"smile has shape \(1,\)"),
    ],
)
def test_a_faulty_clip_is_refused_by_name(fields, message):
    with pytest.raises(DataError, match=f"take: {message}"):
        Clip("take", **{"times": [0, 1]} | fields)


def test_a_clip_takes_what_a_data_frame_holds():
    masked = np.ma.masked_equal([[1], [9]], 9)
    clips = [Clip(str(who), [0, 1], who, values=masked) for who in (np.int64(7), NAN)]
    assert Corpus(clips).subjects == ("7",)
    assert_array_equal(clips[0].values, [[1], [NAN]])


def test_a_part_keeps_only_its_own_cuts():
    clip = ramp(10, 10, cuts=[0.8, 0.2])
    assert (clip.cuts, clip.cut(2, 6).cuts) == ((0.2, 0.8), ())
    assert at_rate(clip.cut(0, 5), 20).cuts == (0.1,)


def test_the_rate_ignores_gaps_and_rounding():
    times = np.delete(np.arange(3001) / 30, range(100, 400)).round(3)
    assert Clip("a", times).rate == pytest.approx(30, abs=0.001)


def test_a_corpus():
    first = ramp(3, 30, subject="S10", labels={"AU10": 1, "AU2": 0})
    corpus = Corpus([first, replace(first, name="b", subject="S9", labels={})])
    assert (corpus.subjects, corpus.label_names) == (("S9", "S10"), ("AU2", "AU10"))
    assert list(corpus.labelled("AU2")) == [first]
    with pytest.raises(DataError, match="did you mean 'AU10'"):
        corpus.labelled("au10")
    with pytest.raises(DataError, match="2 clips are named 'ramp'"):
        Corpus([first, first])


def test_the_digest_follows_the_content():
    clip = ramp(2, 30)
    changes = [{}, {"subject": "a"}, {"labels": {"a": 1}}, {"values": [[0], [NAN]]}]
    changes += [{"frame_labels": {"a": [0, 1]}}, {"times": [0, 1]}]
    changes += [{"cuts": [1 / 30]}, {"own_shape": False}]
    assert len({Corpus([replace(clip, **change)]).digest for change in changes}) == len(changes)
    assert Corpus([clip], "here").digest == Corpus([ramp(2, 30)], "there").digest


@pytest.mark.parametrize("rate", [10, 25, 60])
def test_resampling_keeps_positions_and_speeds(rate):
    clip = ramp(31, 30, flow={"chin": np.tile([2.0, -1.0], (31, 1))})
    clip = replace(clip, frame_labels={"late": clip.times > 0.49})
    new = resample(clip, rate)
    assert_allclose(new.times, np.arange(rate + 1) / rate)
    assert_allclose(new.values[:, 0], new.times)
    assert_allclose(new.flow["chin"][1:], [[2, -1]] * rate)
    clear = abs(new.times - 0.48) > 0.01
    assert_array_equal(new.frame_labels["late"][clear], new.times[clear] > 0.49)
    assert resample(clip, 29.97) is clip


def test_resampling_invents_nothing_where_frames_are_lost():
    lost = resample(ramp(4, 1, values=[[0], [NAN], [2], [3]]), 2)
    assert_array_equal(lost.values[:, 0], [0, NAN, NAN, NAN, 2, 2.5, 3])
    paused = resample(Clip("a", [0, 1, 2, 12, 13], values=np.ones((5, 1))), 0.5)
    assert_array_equal(paused.values[:, 0], [1, 1, NAN, NAN, NAN, NAN, 1])


def test_a_declared_rate_keeps_the_frames_and_the_motion_between_them():
    clip = ramp(3, 30, flow={"chin": np.full((3, 2), 30.0)})
    slow = at_rate(clip, 10)
    assert_allclose(slow.times, [0, 0.1, 0.2])
    assert_array_equal(slow.values, clip.values)
    assert_allclose(slow.flow["chin"][1:], 10)
    every_third = ramp(3, 10, timed=False)
    assert at_rate(every_third, 60).rate == 20
    with pytest.raises(DataError, match="above 0"):
        at_rate(clip, 0)


def test_cuts_ignore_labels_and_take_the_last_one():
    labels = {"smile": [1, 1, 0, 0, 0, 1, 1, 1, NAN, 1], "level": np.arange(10)}
    corpus = cut_into_clips(Corpus([ramp(10, 1, subject="a", frame_labels=labels)]), 3)
    assert [clip.times.tolist() for clip in corpus] == [[0, 1, 2], [3, 4, 5], [6, 7, 8]]
    assert [clip.labels for clip in corpus] == [{"smile": 0}, {"smile": 1}, {}]
    assert corpus.subjects == ("a",)
    assert corpus.left_out[0].item == "the last 1 of 10 frames of ramp"
    assert "clips of 3 frames" in corpus.notes[0]


def test_a_name_from_a_file_in_another_encoding_can_be_written():
    assert Clip("caf\udce9 赴.csv", [0.0]).name.encode() == "caf\\udce9 赴.csv".encode()


def test_a_blank_label_is_no_label():
    labels = {"AU1": NAN, "AU2": None, "AU4": 0, "mood": "calm"}
    assert ramp(3, 30, labels=labels).labels == {"AU4": 0, "mood": "calm"}
