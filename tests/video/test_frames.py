import re
import threading

import cv2
import numpy as np
import pytest

from facepgm import DataError
from facepgm.video import read_frames
from facepgm.video.containers import clock_start, missing_bytes
from facepgm.video.frames import ahead
from tests.video.films import folder_of, movie_of, smile, video_of


def flat(*levels):
    return [np.full((16, 24, 3), level, np.uint8) for level in levels]


def levels(frames):
    return [None if frame.picture is None else frame.picture[0, 0, 0] for frame in frames]


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["frame 9", "frame 10", "Frame 11"], [9, 10, 11]),
        (["S5_001_00000001", "S5_001_00000002", "S5_001_00000003"], [1, 2, 3]),
        ([0, 5, 10], [0, 5, 10]),
        (["a", "b", "c"], [0, 1, 2]),
        (["take1_9", "take2_1", "take10_1"], [0, 1, 2]),
        ([1700000000000, 1700000000040, 1700000000080], [0, 1, 2]),
    ],
)
def test_pictures_come_in_natural_order(tmp_path, names, numbers):
    folder = folder_of(tmp_path / "é 100%d", flat(1, 2, 3), names)
    (folder / "._1.bmp").write_text("left by a Mac")
    (folder / "notes.txt").write_text("")
    frames = list(read_frames(folder, rate=10))
    assert levels(frames) == [1, 2, 3]
    assert [frame.number for frame in frames] == numbers
    assert [frame.time for frame in frames] == [(n - numbers[0]) / 10 for n in numbers]


def test_a_skipped_number_is_a_lost_frame(tmp_path):
    frames = read_frames(folder_of(tmp_path / "f", flat(1, 2, 5), [1, 2, 5]))
    assert levels(frames) == [1, 2, None, None, 5]


def test_grey_and_16_bit_pictures_read_like_colour(tmp_path):
    cv2.imwrite(str(tmp_path / "1.png"), np.full((16, 24), 7, np.uint8))
    cv2.imwrite(str(tmp_path / "2.png"), np.full((16, 24), 7 * 257, np.uint16))
    assert np.array_equal([frame.picture for frame in read_frames(tmp_path)], flat(7, 7))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("3.png", b"no picture", r"3\.png is damaged"),
        ("3.png", b"", r"3\.png is damaged"),
        ("3.png", cv2.imencode(".png", np.zeros((5, 6), np.uint8))[1], r"3\.png is 6×5.*24×16"),
        ("1.png", b"", "same frame number"),
        ("cover.png", b"", r"cover\.png has no frame number"),
    ],
)
def test_a_stray_picture_is_named(tmp_path, name, content, cause):
    folder = folder_of(tmp_path / "f", flat(0, 1, 2))
    (folder / name).write_bytes(bytes(content))
    with pytest.raises(DataError, match=cause):
        list(read_frames(folder))


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_rotation_tag_is_applied_once(tmp_path, turns):
    upright = smile()[1][0]
    movie = movie_of(tmp_path / "v.mov", [np.rot90(upright, turns).copy()], turns)
    assert np.array_equal(next(read_frames(movie)).picture, upright)


def test_timestamps_are_the_videos_own_unless_a_rate_is_given(tmp_path):
    movie = movie_of(tmp_path / "v.mov", flat(1, 2, 3), durations=[1, 2, 1])
    assert [frame.time for frame in read_frames(movie)] == pytest.approx([0, 1 / 30, 3 / 30])
    assert [frame.time for frame in read_frames(movie, rate=4)] == [0, 0.25, 0.5]
    with pytest.raises(DataError, match="rate"):
        read_frames(movie, rate=0)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [(".mp4", "mp4v"), (".avi", "MJPG"), (".mkv", "MJPG"), (".wmv", "WMV2"), (".mpg", "PIM1"),
     (".ts", "mpg2")],
)  # fmt: skip
def test_a_cut_off_video_is_refused_before_its_first_frame(tmp_path, suffix, codec):
    path = video_of(tmp_path / f"v{suffix}", smile()[1], codec)
    assert len(list(read_frames(path))) == 6
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 2 // 3 | 1])
    with pytest.raises(DataError, match=f"v{suffix} is cut off"):
        next(read_frames(path))


def test_interlaced_video_is_decoded(tmp_path):
    path = video_of(tmp_path / "v.m2v", smile()[1], "mpg2")
    data = bytearray(path.read_bytes())
    # Clear MPEG-2's flags progressive_sequence and progressive_frame, in their extension headers.
    for kind, byte, flag in ((rb"[\x10-\x1f]", 5, 0x08), (rb"[\x80-\x8f]", 8, 0x80)):
        headers = list(re.finditer(b"\0\0\1\xb5" + kind, bytes(data)))
        assert headers
        for header in headers:
            data[header.start() + byte] &= ~flag
    path.write_bytes(data)
    pictures = np.array([frame.picture for frame in read_frames(path)], float)
    assert abs(pictures - smile()[1]).mean(axis=(1, 2, 3)).max() < 5


def test_an_opencv_that_freezes_interlaced_video_is_named_as_the_cause(tmp_path, monkeypatch):
    still = movie_of(tmp_path / "still.mov", flat(1, 1, 1))
    assert levels(read_frames(still)) == [1, 1, 1]
    monkeypatch.setattr(cv2, "__version__", "4.13.0")
    assert levels(read_frames(movie_of(tmp_path / "v.mov", flat(1, 1, 2, 1)))) == [1, 1, 2, 1]
    with pytest.raises(DataError, match=r"still\.mov .* interlaced .* OpenCV 4\.13"):
        list(read_frames(still))


def test_a_browsers_recording_states_only_the_lengths_of_its_blocks(tmp_path):
    header, unknown = "1a45dfa3 80", "01ffffffffffffff"
    whole = bytes.fromhex(f"{header} 18538067 {unknown} 1f43b675 {unknown} e7 81 00 a3 84 01020304")
    (tmp_path / "v").write_bytes(whole)
    assert missing_bytes(tmp_path / "v") == 0
    (tmp_path / "v").write_bytes(whole[:-3])
    assert missing_bytes(tmp_path / "v") == 3


def test_damage_in_the_middle_is_not_taken_for_the_end(tmp_path):
    path = movie_of(tmp_path / "v.mov", flat(1, 2, 3, 4))
    first, second, third, rest = path.read_bytes().split(b"\x89PNG", 3)
    path.write_bytes(b"\x89PNG".join([first, second, third + b"????" + rest]))
    with pytest.raises(DataError, match=r"v\.mov is damaged: frame 2"):
        list(read_frames(path))


def test_a_codec_that_gives_no_frames_is_named_as_the_cause(tmp_path):
    unknown = video_of(tmp_path / "unknown.avi", flat(1, 2))
    unknown.write_bytes(unknown.read_bytes().replace(b"MJPG", b"ZZZZ"))
    silent = movie_of(tmp_path / "silent.mov", flat(1, 2))
    silent.write_bytes(silent.read_bytes().replace(b"\x89PNG", b"????"))
    for path in (unknown, silent):
        with pytest.raises(DataError, match=f"{path.name} gives no frames.*codec.*H.264"):
            list(read_frames(path))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [("v.mp4", "", "is empty"), ("v.mp4", "words\n" * 999, "is not a video"),
     ("v.txt", "words\n" * 999, "is not a video"), ("v.mp4", None, "no such file")],
    ids=["empty", "text", "text by name", "absent"],
)  # fmt: skip
def test_what_is_no_video_is_refused_quietly(tmp_path, capfd, name, text, cause):
    if text is not None:
        (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        list(read_frames(tmp_path / name))
    assert capfd.readouterr().err == ""


def test_reading_ahead_is_bounded_and_leaves_no_thread():
    made, threads = [], threading.active_count()
    stream = ahead((made.append(n) or n for n in range(1000)), depth=3)
    assert [next(stream), next(stream)] == [0, 1]
    stream.close()
    assert len(made) <= 5
    assert threading.active_count() == threads


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [((-1, 0, 0, 1), np.fliplr), ((1, 0, 0, -1), np.flipud),
     ((0, 1, 1, 0), lambda p: p.swapaxes(0, 1)),
     ((0, -1, -1, 0), lambda p: p.swapaxes(0, 1)[::-1, ::-1])],
)  # fmt: skip
def test_a_mirror_flag_is_applied(tmp_path, matrix, shown):
    stored = np.random.default_rng(0).integers(256, size=(16, 24, 3), dtype=np.uint8)
    movie = movie_of(tmp_path / "v.mov", [stored], matrix=matrix)
    assert np.array_equal(next(read_frames(movie)).picture, shown(stored))


def test_a_picture_that_starts_late_keeps_the_players_times(tmp_path):
    movie = movie_of(tmp_path / "v.mov", flat(1, 2, 3), lead=0.8)
    assert [frame.time for frame in read_frames(movie)] == pytest.approx(0.8 + np.arange(3) / 30)


def test_an_mpeg_streams_clock_starts_with_its_first_sound_or_picture(tmp_path):
    path = video_of(tmp_path / "v.mpg", flat(1, 2, 3), "PIM1")
    first = round(clock_start(path) * 90_000)
    assert first > 0
    assert next(read_frames(path)).time == 0
    # A packet of sound that is stamped 0.4 s before the picture.
    ticks = first - 36_000
    stamp = 0x21 << 32 | (ticks >> 15) << 17 | (ticks & 0x7FFF) << 1 | 0x10001
    path.write_bytes(path.read_bytes() + b"\0\0\1\xc0\0\x09" + stamp.to_bytes(5) + bytes(4))
    assert next(read_frames(path)).time == pytest.approx(0.4, abs=1 / 30)


def test_one_picture_is_one_frame(tmp_path):
    cv2.imwrite(str(tmp_path / "IMG_7.JPG"), flat(100)[0])
    (frame,) = read_frames(tmp_path / "IMG_7.JPG")
    assert (frame.number, frame.time, levels([frame])) == (0, 0, [100])
