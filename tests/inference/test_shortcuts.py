"""Each way of saving time gives the answers of the way that it spares."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import facepgm as fp
from facepgm.inference import circuit, engine, layer
from tests.inference.test_enumeration import case
from tests.inference.test_long_sequences import coupled_row, gmm_hmm


def answers(model, clips):
    """Every number from a fresh copy, which has no plans yet."""
    model = pickle.loads(pickle.dumps(model))
    found = [model.log_likelihood(clips), model.log_likelihood(clips, "viterbi")]
    for question in (model.smooth, model.transitions):
        found += [array for answer in question(clips) for array in answer.values()]
    fit = fp.train(model, clips, iterations=2, tolerance=0)
    return np.concatenate([np.ravel(each) for each in (*found, fit.history)])


def assert_stages_change_nothing(model, clips, monkeypatch):
    monkeypatch.setattr(circuit, "STAGE_COST", 1e12)
    joined = answers(model, clips)
    for name in ("MOST_JOINED", "DENSE_FROM"):
        monkeypatch.setattr(circuit, name, 0)
        assert_allclose(answers(model, clips), joined, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(45))
def test_a_stage_for_each_table_equals_their_product(seed, monkeypatch):
    model, cases = case(seed)
    assert_stages_change_nothing(model, [clip for clip, _, _ in cases], monkeypatch)


@pytest.mark.parametrize("scale", [1, 1000])
def test_stages_hold_over_many_frames_and_in_logs(scale, monkeypatch):
    rng = np.random.default_rng(0)
    model = coupled_row(5, rng)
    values = model.parameters
    for name in (f"S{i}" for i in range(5)):  # Forbidden moves, so that some sums stay tiny.
        rows = values[name].probabilities
        values[name] = fp.Table(np.where(abs(rows - 0.5) > 0.2, rows.round(), rows), [0.4, 0.6])
    model = fp.Model(model.network, values)
    clips = [{f"V{i}": rng.normal(0, scale, n) for i in range(5)} for n in (1, 16, 2, 37)]
    assert_stages_change_nothing(model, clips, monkeypatch)


def test_a_long_clip_in_pieces_equals_the_whole(monkeypatch):
    model = gmm_hmm(np.random.default_rng(0), 5, 2, fp.ergodic(), 1)
    clips = [{"V": model.sample(203)["V"]}]
    whole = answers(model, clips)
    monkeypatch.setattr(layer, "SHARED_FROM", 0)
    with fp.threads(1):
        alone = answers(model, clips)
    assert_allclose(alone, whole, rtol=1e-12)
    assert_array_equal(answers(model, clips), alone)


def test_statistics_add_up_a_few_parts_at_a_time(monkeypatch):
    net, rng = fp.Network(), np.random.default_rng(0)
    net.gaussian("V", 1, given=net.discrete("C", 7, static=True))
    clips = [{"C": c, "V": rng.normal(c, 1, 5)} for c in range(7)]
    monkeypatch.setattr(engine, "PARTS_AT_ONCE", 3)
    means = fp.train(net, clips, iterations=1).model["V"].means
    assert_allclose(means[:, 0], [clip["V"].mean() for clip in clips])


@pytest.mark.parametrize("states", [3, ["a", "b", "c"], [2, 0, 1]])
@pytest.mark.parametrize("kind", [np.uint8, np.int64])
def test_arrays_of_states_are_read_as_lists_are(states, kind):
    net = fp.Network()
    net.discrete("A", states)
    model = fp.Model(net, {"A": fp.Table([0.1, 0.3, 0.6])})
    lists = [[0, 2, 2], [1]]
    expected = model.log_likelihood([{"A": each} for each in lists])
    assert_array_equal(model.log_likelihood([{"A": np.array(a, kind)} for a in lists]), expected)
    for wrong in (3, -1):
        with pytest.raises(fp.DataError, match=f"'A' at frame 1 is {wrong}, but"):
            model.log_likelihood([{"A": np.array([0], kind)}, {"A": np.array([1, wrong])}])


@pytest.mark.parametrize(
    ("states", "place"), [(["True", "False"], 0), (["yes", "no"], 0), (["no", "yes"], 1), (2, 1)]
)
def test_true_is_the_state_that_says_so(states, place):
    net = fp.Network()
    net.discrete("A", states)
    model = fp.Model(net, {"A": fp.Table([0.1, 0.9])})
    for value in ([True], np.array([True])):
        assert model.log_likelihood({"A": value}) == model.log_likelihood({"A": [place]})
