import gc
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import facepgm as fp
from facepgm.classifiers.calibration import Calibration
from facepgm.data import Clip, resample, simulate_pain
from facepgm.data.clip import frame_times

PAIN = simulate_pain(3, 3, 900, seed=3)


@cache
def trained(model, **options):
    recogniser = fp.train_recogniser(PAIN, model, "pain", options, calibration_folds=0)
    # A soft calibration keeps probabilities clear of 0 and 1, where any two would agree.
    calibration = Calibration()
    calibration.slope_, calibration.offsets_, calibration.lowest_ = 0.1, np.array([0, 0.3]), -50.0
    return replace(recogniser, calibrations={"pain": calibration})


def recording(frames=60):
    """With lost frames, lost points and a pause."""
    clip = simulate_pain(1, 1, 200, seed=4)[0].cut(0, frames)
    landmarks = clip.landmarks.copy()
    landmarks[[0, 20, 21]] = np.nan
    landmarks[[1, 2, 30], 8] = np.nan
    return replace(clip, landmarks=landmarks, times=clip.times + 5 + (np.arange(frames) > 40) / 3)


def followed(live, clip):
    frames = clip.landmarks if clip.values is None else clip.values
    pushed = [e for each in zip(frames, clip.times, strict=True) for e in live.push(*each)]
    estimates = pushed + live.finish()
    return [e.time for e in estimates], [e.probabilities["pain"] for e in estimates]


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("phase-hmm", {}),
        ("frame-by-frame", {}),
        ("causal-dbn", {"mixtures": 1, "iterations": 1}),
        ("causal-dbn", {"mixtures": 1, "iterations": 1, "features": "displacement"}),
    ],
)
def test_a_frame_at_a_time_equals_batch_filtering(model, options):
    recogniser, clip = trained(model, **options), recording()
    times, chances = followed(recogniser.online(), clip)
    assert times == clip.times.tolist()
    (batch,) = recogniser.timelines(clip, causal=True)
    assert np.ptp(batch.probabilities[:, 1]) > 0.01
    np.testing.assert_allclose(chances, batch.probabilities, atol=1e-7)


@pytest.mark.parametrize("rate", [17, 30, 75])
def test_causal_answers_do_not_change_when_more_frames_follow(rate):
    recogniser, clip = trained("phase-hmm"), resample(recording(), rate)
    (whole,) = recogniser.timelines(clip, causal=True)
    for stop in (len(clip) // 2, len(clip) // 2 + 1):
        (part,) = recogniser.timelines(clip.cut(0, stop), causal=True)
        np.testing.assert_allclose(part.probabilities, whole.probabilities[:stop], atol=1e-7)


@pytest.mark.parametrize("rate", [18, 75])
def test_another_rate_is_resampled_as_in_batch(rate):
    recogniser, clip = trained("phase-hmm"), recording()
    clip = replace(clip, times=clip.times * 30 / rate)
    times, chances = followed(recogniser.online(rate=rate), clip)
    (batch,) = recogniser.timelines(resample(clip, 30), causal=True)
    np.testing.assert_allclose(times, batch.times)
    np.testing.assert_allclose(chances, batch.probabilities, atol=1e-7)


@pytest.mark.parametrize("model", ["phase-hmm", "frame-by-frame"])
def test_a_lag_gives_what_smoothing_would_with_that_many_more_frames(model):
    recogniser, clip = trained(model), recording()
    times, chances = followed(recogniser.online(lag=4), clip)
    assert times == clip.times.tolist()
    for frame in (0, 19, 55, 58):
        (smoothed,) = recogniser.timelines(clip.cut(0, frame + 5))
        np.testing.assert_allclose(chances[frame], smoothed.probabilities[frame], atol=1e-7)


def test_plain_rows_and_lost_frames_need_no_times():
    values = np.random.default_rng(0).normal(size=(80, 2))
    clip = Clip("t", frame_times(80), values=values, frame_labels={"pain": values[:, 0] > 0})
    recogniser = fp.train_recogniser(clip, "phase-hmm", "pain", calibration_folds=0)
    live = recogniser.online()
    estimates = [live.push(row)[0] for row in (values[0], None, values[2].tolist())]
    gap = Clip("t", frame_times(3), values=values[:3] * [[1], [np.nan], [1]])
    (batch,) = recogniser.timelines(gap, causal=True)
    np.testing.assert_allclose([e.probabilities["pain"] for e in estimates], batch.probabilities)
    for code in (-9999, -99, 999):
        live = recogniser.online()
        coded = [live.push(row)[0] for row in (values[0], [code, code], values[2])]
        np.testing.assert_allclose([e.probabilities["pain"] for e in coded], batch.probabilities)


def test_nothing_is_kept_of_old_frames():
    live, sizes = trained("phase-hmm").online(lag=3), []
    for _ in range(2):
        for frame in recording().landmarks:
            live.push(frame)
        gc.collect()
        sizes.append(len(pickle.dumps(live)))
    assert sizes[1] < sizes[0] + 100


def test_a_bad_frame_is_refused_and_leaves_the_recording_as_it_was():
    recogniser, frames = trained("phase-hmm"), recording().landmarks[3:]
    live, clean = recogniser.online(), recogniser.online()
    live.push(frames[0])
    clean.push(frames[0])
    for arguments, problem in [
        ((frames[1][:5],), r"frame 1 .*shape \(5, 2\), not \(66, 2\)"),
        ((frames[1] * np.inf,), "infinite"),
        (("face",), "not an array of numbers"),
        ((frames[1], 0.0), "not after"),
        ((frames[1], np.nan), "not after"),
    ]:
        with pytest.raises(fp.DataError, match=problem):
            live.push(*arguments)
    (found,), (expected,) = live.push(frames[1]), clean.push(frames[1])
    assert found.probabilities["pain"].tolist() == expected.probabilities["pain"].tolist()
    live.finish()
    with pytest.raises(fp.DataError, match="finished"):
        live.push(frames[2])


def test_a_model_that_needs_later_frames_refuses():
    with pytest.raises(fp.ModelError, match="static needs the whole recording"):
        trained("static").online()
    with pytest.raises(fp.ModelError, match="lag must be"):
        trained("frame-by-frame").online(lag=-1)


@pytest.mark.parametrize("code", [-9999, -1, 0])
def test_points_that_hold_a_code_are_lost_as_they_are_in_a_file(code):
    coded = recording().landmarks[5:10].copy()
    coded[2, 48:50] = code
    live = trained("phase-hmm").online()
    assert [live.push(frame)[0].lost for frame in coded] == [False, False, True, False, False]


@pytest.mark.parametrize("axis", [0, 1])
def test_mirrored_points_are_turned_back_as_they_are_in_a_file(axis):
    recogniser, clip = trained("phase-hmm"), recording().cut(3, 60)
    landmarks = clip.landmarks.copy()
    landmarks[..., axis] = 900 - landmarks[..., axis]
    live = (followed(recogniser.online(), c) for c in (clip, replace(clip, landmarks=landmarks)))
    np.testing.assert_allclose(*(chances for _, chances in live), atol=1e-9)


def test_a_frame_of_zeros_is_lost_as_it_is_in_a_file():
    recogniser, clip = trained("phase-hmm"), recording()
    clip = replace(clip, times=clip.times * 30 / 18)
    zeros = np.where(clip.lost[:, None, None], 0, clip.landmarks)
    live = (followed(recogniser.online(rate=18), c) for c in (clip, replace(clip, landmarks=zeros)))
    np.testing.assert_allclose(*(chances for _, chances in live))


def test_nothing_is_carried_across_a_pause():
    recogniser, clip = trained("phase-hmm"), recording()
    clip = replace(clip, times=clip.times + 600 * (np.arange(len(clip)) >= 35))
    for causal in (False, True):
        whole, after = recogniser.timelines([clip, clip.cut(35, 60, "after")], causal)
        np.testing.assert_allclose(whole.probabilities[35:], after.probabilities, atol=1e-7)
    np.testing.assert_allclose(
        followed(recogniser.online(), clip)[1], whole.probabilities, atol=1e-7
    )
    always = replace(whole, probabilities=np.tile([0.0, 1.0], (len(clip), 1)))
    assert [event.offset - event.onset < 2 for event in always.events] == [True, True]
