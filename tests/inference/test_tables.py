"""DataFrames as clips."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import facepgm as fp

TABLE = pd.DataFrame(
    {
        "subject": ["z", "a", "z", "a", "z"],
        "time": ["10", "1", "9", "2", "11"],
        "a": pd.array([1, 2, None, 4, 5], "Int64"),
        "b": [0.1, 0.2, 0.3, 0.4, 0.5],
        "state": pd.Categorical(["on", None, "off", "on", "on"]),
        "group": ["old", "young", None, "young", "old"],
        "age": [70, 20, 70, 20, 70],
    }
)


def test_rows_go_to_their_clips_in_order():
    first, second = fp.clips(TABLE, by="subject", V=["a", "b"], S="state")
    assert_array_equal(first["V"], [[1, 0.1], [np.nan, 0.3], [5, 0.5]])
    assert second["S"].tolist() == [None, "on"]
    ordered = fp.clips(TABLE.set_index("subject"), by=["subject", "age"], order="time", V="b")
    assert [clip["V"].tolist() for clip in ordered] == [[0.3, 0.1, 0.5], [0.2, 0.4]]
    assert [len(clip["V"]) for clip in fp.clips(TABLE, V="b")] == [5]


def test_static_variables_and_inputs_take_a_column_that_stays():
    net = fp.Network()
    c, x = net.discrete("C", ["old", "young"], static=True), net.input("X", 1, static=True)
    net.gaussian("V", 1, [c, x])
    lines = fp.Gaussian([[0], [1]], [1], coefficients=[[[0.1]], [[0.2]]])
    model = fp.Model(net, {"C": fp.Table([0.3, 0.7]), "V": lines})
    by_hand = [{"C": "old", "X": 70, "V": [1, None, 5]}, {"C": "young", "X": 20, "V": [2, 4]}]
    for age in ("age", ["age"]):
        found = fp.clips(TABLE, by="subject", C="group", X=age, V="a")
        assert_array_equal(model.log_likelihood(found), model.log_likelihood(by_hand))
    with pytest.raises(fp.DataError, match=r"clip 0 .*'C' is static, but changes from old to y"):
        model.log_likelihood(fp.clips(TABLE, C="group", X="age", V="a"))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE, {"by": "Subject", "V": "a"}, "by: no column 'Subject'; did you mean 'subject'"),
        (TABLE, {"V": ["a", "c"]}, "V: no column 'c'"),
        (TABLE, {"V": ["a", "state"]}, "column 'state' is 'on' at row 0, not a number"),
        (TABLE, {"by": "group", "V": "a"}, "'group' is empty at row 2"),
        (TABLE, {"order": "age", "V": "a"}, "rows 1 and 3 have the same 'age'"),
        (TABLE, {"by": "subject"}, "say which columns"),
        (TABLE, {"V": []}, "no columns"),
        (TABLE, {"V": {"a", "b"}}, "not a set"),
        (TABLE[["a", "a"]], {"V": "a"}, "2 columns named 'a'"),
        (TABLE.assign(a=pd.Timestamp(0)), {"V": "a"}, "not plain numbers"),
        (TABLE[:0], {"V": "a"}, "no rows"),
        (np.eye(2), {"V": 0}, "not ndarray"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(fp.DataError, match=message):
        fp.clips(table, **options)
