"""The online filter against enumeration and against batch filtering."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import facepgm as fp
from tests.models import left_to_right_pair, umbrella
from tests.oracle import enumerate_clip, is_discrete, possible_clips, random_model


@pytest.mark.parametrize("lag", [0, 1, 4])
@pytest.mark.parametrize("seed", range(40))
def test_each_answer_uses_the_frames_so_far(seed, lag):
    rng = np.random.default_rng(seed)
    model = random_model(rng, apart=40 if seed % 3 == 0 else 1.5)
    for clip, frames, _ in possible_clips(model, rng, count=2):
        given = {name: each for name, each in clip.items() if model.network[name].static}
        moving = {name: each for name, each in clip.items() if name not in given}
        online = model.online(lag, given)
        answers = [online.step({n: each[t] for n, each in moving.items()}) for t in range(frames)]
        assert answers[:lag] == [None] * min(lag, frames)
        answers = answers[lag:] + online.finish()
        assert len(answers) == frames
        for t, answer in enumerate(answers):
            seen = min(t + lag + 1, frames)
            so_far = given | {name: each[:seen] for name, each in moving.items()}
            truth = enumerate_clip(model, so_far, seen, end=False)
            for each in filter(is_discrete, model.network.variables):
                assert_allclose(answer[each.name], truth.marginal(each, t), atol=1e-9)
        assert online.log_likelihood == pytest.approx(truth.log_likelihood, 1e-12, 1e-9)


def test_equals_batch_filtering_in_constant_memory():
    model = left_to_right_pair(0, 3)
    values = model.sample(3000)["V"]
    values[5:9] = np.nan
    expected, online = model.filter({"V": values})["S"], model.online()
    found = np.empty_like(expected)
    found[0] = online.step({"V": values[0]})["S"]
    tracemalloc.start()
    for t in range(1, len(values)):
        found[t] = online.step({"V": values[t]})["S"]
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert_allclose(found, expected, atol=1e-12)
    assert held < 50_000


def test_a_refused_frame_changes_nothing():
    online = umbrella().online()
    online.step({"y": 0})
    for frame, message in [
        ({"y": 2}, "'y' at frame 1"),
        ({"Y": 0}, "did you mean 'y'"),
        (0, "dict"),
    ]:
        with pytest.raises(fp.DataError, match=message):
            online.step(frame)
    assert online.step({"y": 0})["S"][0] == pytest.approx(0.883357, abs=1e-6)


def test_an_impossible_frame_is_refused():
    online = left_to_right_pair(0, 3).online()
    with pytest.raises(fp.DataError, match="frame 0 probability 0"):
        online.step({"S": 1})
    assert_allclose(online.step({})["S"], [1, 0])
