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


@pytest.mark.parametrize("name", ["v.mp4", "v.avi"])
@pytest.mark.parametrize("share", [0.5, 0.999])
def test_a_full_disk_is_an_error_and_the_old_video_stays(tmp_path, name, share):
    resource = pytest.importorskip("resource")
    pictures = np.random.default_rng(0).integers(256, size=(4, 64, 64, 3), dtype=np.uint8)
    write_video(tmp_path / name, pictures, 30)
    old, limits = (tmp_path / name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(old)), limits[1]))
    try:
        with pytest.raises(OSError, match=f"{name} could not be written"):
            write_video(tmp_path / name, pictures, 30)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [old]
