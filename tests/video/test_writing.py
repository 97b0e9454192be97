import numpy as np
import pytest

from facepgm.errors import DataError
from facepgm.video import read_frames
from facepgm.video.writing import write_video

BLACK = np.zeros((48, 64, 3), np.uint8)


def test_a_list_of_pictures_is_written_whole(tmp_path):
    write_video(tmp_path / "a.avi", [BLACK, BLACK + 100, BLACK + 200], 30)
    greys = [frame.picture.mean() for frame in read_frames(tmp_path / "a.avi")]
    assert greys == pytest.approx([0, 100, 200], abs=4)


@pytest.mark.parametrize(
    ("name", "pictures", "cause"),
    [
        ("a.mov", [BLACK], "must end in"),
        ("a.avi", [], "no pictures"),
        ("a.avi", [BLACK, BLACK[:32]], "picture 1 "),
        ("a.avi", [BLACK[..., 0]], "picture 0 "),
        ("a.avi", [BLACK / 255], "float64"),
    ],
)
def test_what_cannot_be_written_is_refused_and_leaves_no_file(tmp_path, name, pictures, cause):
    with pytest.raises(DataError, match=cause):
        write_video(tmp_path / name, pictures, 30)
    assert not list(tmp_path.iterdir())
