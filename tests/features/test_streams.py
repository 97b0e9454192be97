import numpy as np
import pytest

from facepgm import DataError
from facepgm.data import Clip
from facepgm.face.deformation import ACTION_UNITS, deform
from facepgm.face.pose import turned
from facepgm.face.schemes import IBUG_68, KINECT_100
from facepgm.features.streams import measurements, streams_of

OPENFACE = ["pose_Tx", "pose_Rx", "AU01_r", "AU10_r", "AU45_r", "AU26_r", "AU01_c", "AU28_c"]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (OPENFACE, {"upper": "AU01_r AU45_r", "lower": "AU10_r AU26_r", "head": "pose_Rx"}),
        (["AU12", "AU04", "Yaw", "anger"], {"upper": "AU04", "lower": "AU12", "head": "Yaw"}),
        (["jawOpen", "browDownLeft"], {"upper": "browDownLeft", "lower": "jawOpen"}),
        (["left_x", "right_x", "left_y"], {"left": "left_x left_y", "right": "right_x"}),
        (list("0123"), {"0 to 1": "0 1", "2": "2", "3": "3"}),
    ],
)
def test_default_streams_follow_the_names(columns, expected):
    found = streams_of(columns, None, "data")
    assert {name: " ".join(own) for name, own in found.items()} == expected


@pytest.mark.parametrize(
    ("streams", "message"),
    [
        ("a=AU01*", "two or more streams"),
        ("AU01*;AU10*", "two or more streams"),
        ("a=AU01*;a=AU10*;b=AU26*", "its own name"),
        ("a=AU01*;b=AU99*", "data has no column 'AU99\\*'"),
        ({"a": "AU01*", "b": ["AU*_r"]}, "'AU01_r' is in two streams"),
    ],
)
def test_bad_streams_are_refused(streams, message):
    with pytest.raises(DataError, match=message):
        streams_of(OPENFACE, streams, "data")


def test_each_movement_shows_in_its_own_stream():
    units = [np.array([unit == each for each in ACTION_UNITS], float) for unit in ("AU2", "AU27")]
    rest, turn = IBUG_68.neutral, turned(IBUG_68.neutral, np.array([15.0, 0, 0]))
    frames = np.array([*(deform(rest, each) for each in units), turn, *[rest] * 4])
    (table,) = measurements([Clip("face", np.arange(7.0), landmarks=100 * frames)])
    moved = {
        name: abs(table.values[:, list(map(table.columns.index, own))]).max(axis=1)
        for name, own in streams_of(table.columns, None, "face").items()
    }
    assert [each.argmax() for each in moved.values()] == [0, 1, 2]
    assert moved["head"][2] == pytest.approx(15) and moved["lower"][2] < 1e-3
    (other,) = measurements([Clip("kinect", [0], landmarks=KINECT_100.neutral[None])])
    assert list(streams_of(other.columns, None, "kinect")) == list(moved)
