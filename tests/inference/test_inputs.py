"""The forms in which clips may come, and the messages for those in which they may not."""

import numpy as np
import pandas as pd
import pytest

import facepgm as fp


@pytest.fixture(scope="module")
def model():
    net = fp.Network()
    au = net.discrete("AU", ["absent", "present"], static=True)
    state = net.discrete("S", 2, given=[au, fp.previous("S")])
    net.gaussian("V", 2, given=[state])
    return fp.train(net, [{"V": np.random.default_rng(0).normal(size=(30, 2))}]).model


VALUES = np.array([[1.0, 2], [np.nan, np.nan], [3, np.nan]])


@pytest.mark.parametrize(
    "values",
    [
        VALUES.astype(np.float32),
        np.asfortranarray(VALUES),
        VALUES.astype(">f8"),
        np.broadcast_to(VALUES, VALUES.shape),
        VALUES.tolist(),
        [[1, 2], None, [3, None]],
        np.ma.array([[1, 2], [9, 9], [3, 9]], mask=np.isnan(VALUES)),
        pd.DataFrame(VALUES),
        pd.DataFrame(VALUES).astype("Float64"),
    ],
)
def test_forms_of_values(model, values):
    assert model.log_likelihood({"V": values}) == model.log_likelihood({"V": VALUES})


@pytest.mark.parametrize(
    "states",
    [
        np.array([1, np.nan, 0]),
        np.ma.array([1, 7, 0], mask=[0, 1, 0]),
        pd.Series([1, pd.NA, 0], dtype="Int64"),
        [True, None, False],
        [1, np.ma.masked, 0],
        np.array([[1], [np.nan], [0]]),
    ],
)
def test_forms_of_states(model, states):
    assert model.log_likelihood({"S": states}) == model.log_likelihood({"S": [1, None, 0]})


@pytest.mark.parametrize("unknown", [None, np.nan, pd.NA, np.ma.masked])
def test_an_unknown_label_is_summed_over(model, unknown):
    labelled = [{"AU": label, "V": VALUES} for label in ("absent", np.str_("present"), unknown)]
    absent, present, either = model.log_likelihood(labelled)
    assert either == pytest.approx(np.logaddexp(absent, present))


@pytest.mark.parametrize(
    ("clip", "message"),
    [
        (VALUES, "a clip is a dict"),
        ({"V": np.zeros((3, 5))}, r"'V' has shape \(3, 5\), not \(frames, 2\)"),
        ({"V": np.zeros((0, 2))}, "no frames"),
        ({"AU": "present"}, "no frames"),
        ({"V": [["a", "b"]]}, "'V' is not an array of numbers"),
        ({"V": VALUES * 1j}, "complex"),
        ({"V": [[1, 2], [3]]}, "'V' is not an array of numbers"),
        ({"V": VALUES, "S": [0, 1]}, "'V' has 3 frames where 2"),
        ({"V": VALUES, "AU": 2}, "'AU' is 2, but its states are"),
        ({"V": VALUES, "AU": ["present"] * 3}, "'AU' takes one state"),
        ({"S": [0, -1]}, "'S' at frame 1 is -1"),
        ({"S": [0, 0.5]}, "'S' at frame 1 is 0.5"),
        ({"S": 1}, r"'S' has shape \(\)"),
    ],
)
def test_bad_clips_are_named(model, clip, message):
    with pytest.raises(fp.SequenceError, match=f"clip 1 .*{message}"):
        model.log_likelihood([{"V": VALUES}, clip])


def test_a_whole_variable_may_be_nan(model):
    assert model.log_likelihood({"S": np.nan, "V": VALUES}) == model.log_likelihood({"V": VALUES})
    assert model.forecast({"S": [0], "V": np.nan})["V"].shape == (1, 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.sample(3, seed=-1),
        lambda model: model.sample(2.5),
        lambda model: model.forecast({"V": VALUES}, steps=10**10),
        lambda model: model.online(given=[1]),
        lambda model: fp.train(model, [{"V": VALUES}], tolerance="small"),
        lambda model: fp.threads(None).__enter__(),
    ],
)
def test_bad_settings_are_refused(model, call):
    with pytest.raises(fp.FacePGMError):
        call(model)


def test_no_clips_give_no_answers_but_cannot_be_trained_on(model):
    assert model.log_likelihood([]).shape == (0,)
    assert model.smooth([]) == model.filter([]) == model.decode([]) == model.forecast([]) == []
    with pytest.raises(fp.DataError, match="at least one clip"):
        fp.train(model, [])


def test_a_model_cannot_be_changed(model):
    with pytest.raises(ValueError, match="read-only"):
        model["V"].means[0] = 0
    model.network.discrete("extra", 2)
    assert "extra" not in model.network
