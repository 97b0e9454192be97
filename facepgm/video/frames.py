"""Videos and folders of pictures as a stream of upright frames with their times.

A decoder just stops early, and frame counts are estimates. The lengths that a container states for
its own parts are exact, and take no decoding.
"""

import math
import os
import re
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import count, pairwise
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from facepgm.errors import DataError, check_rate
from facepgm.files import IMAGE_SUFFIXES, natural_order
from facepgm.video.images import Picture

USUAL_RATE = 30.0
_CONVERT = "convert it to H.264, as with `ffmpeg -i IN -c:v libx264 OUT.mp4`"
_RETRIES = 64
"""Reads after a failed one that tell damage in the middle from the end of the video."""

# FFmpeg's own complaints name no file; ours do.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


@dataclass(frozen=True)
class Frame:
    """`picture` is None where a folder skips a number. `of` estimates how many frames there are."""

    number: int
    time: float
    picture: Picture | None
    of: int


def read_frames(
    source: str | os.PathLike[str], rate: float | None = None
) -> Generator[Frame, None, None]:
    """Each frame in turn, with times in seconds from 0.

    `rate`, in frames a second, replaces a video's own timestamps; a folder's default is 30.
    """
    path = Path(source)
    check_rate(rate)
    return _pictures(path, rate or USUAL_RATE) if path.is_dir() else _video(path, rate)


def files_of(source: Path) -> list[Path]:
    """The video itself, or a folder's pictures in order."""
    if source.is_file():
        return [source]
    if not source.is_dir():
        problem = "it is not an ordinary file" if source.exists() else "there is no such file"
        raise DataError(f"{source}: {problem}")
    pictures = [
        path
        for path in source.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    ]
    if not pictures:
        raise DataError(f"{source} holds no pictures ({', '.join(IMAGE_SUFFIXES)})")
    return sorted(pictures, key=lambda path: (natural_order(path.stem.lower()), path.name))


def _numbered(files: list[Path]) -> dict[int, Path | None]:
    """Pictures by the last number in their names, if that counts frames; else by their order."""
    found = [re.findall("[0-9]+", path.stem)[-1:] for path in files]
    if not any(found):
        return dict(enumerate(files))
    if not all(found):
        stray = files[found.index([])]
        raise DataError(f"{stray} has no frame number, unlike the pictures beside it; move it away")
    numbers = [int(digits[0]) for digits in found]
    for first, second in pairwise(files):
        if natural_order(first.stem) == natural_order(second.stem):
            raise DataError(f"{first} and {second.name} have the same frame number")
    steps = [after - before for before, after in pairwise(numbers)]
    if min(steps, default=1) < 1:
        return dict(enumerate(files))
    span = range(numbers[0], numbers[-1] + 1, math.gcd(*steps) or 1)
    # Numbers as sparse or as large as these are clock readings.
    if numbers[-1] >= 10**8 or len(span) > 4 * len(files):
        return dict(enumerate(files))
    return dict.fromkeys(span) | dict(zip(numbers, files, strict=True))


def _pictures(folder: Path, rate: float) -> Generator[Frame, None, None]:
    files = _numbered(files_of(folder))
    first, shape = min(files), tuple[int, ...]()
    for number, path in files.items():
        picture = None if path is None else _picture(path)
        if picture is not None and picture.shape != (shape := shape or picture.shape):
            raise DataError(
                f"{path} is {picture.shape[1]}×{picture.shape[0]}, but the pictures before it are "
                f"{shape[1]}×{shape[0]}; a folder must hold the frames of one recording"
            )
        yield Frame(number, (number - first) / rate, picture, len(files))


def _picture(path: Path) -> Picture:
    try:
        picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        picture = None
    if picture is None:
        raise DataError(f"{path} is damaged, cut off or no picture")
    return np.asarray(picture)


def _video(path: Path, rate: float | None) -> Generator[Frame, None, None]:
    capture = _opened(path)
    try:
        total = max(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        stated = capture.get(cv2.CAP_PROP_FPS)
        step = 1 / (rate or (stated if stated > 0 else USUAL_RATE))
        stretch, time, stamp = _pixel_shape(capture), 0.0, 0.0
        for number in count():
            read, picture = capture.read()
            if not read:
                _check_end(capture, path, number)
                return
            before, stamp = stamp, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if number:
                # Raw streams have no timestamps, and the last frames of an AVI may lack theirs.
                time += stamp - before if stamp > before and rate is None else step
            if stretch != (1, 1):
                picture = cv2.resize(picture, None, fx=stretch[0], fy=stretch[1])
            yield Frame(number, round(time, 9), picture, total)
    finally:
        capture.release()


def _opened(path: Path) -> "cv2.VideoCapture":
    files_of(path)
    if not path.stat().st_size:
        raise DataError(f"{path} is empty")
    if missing := missing_bytes(path):
        raise DataError(f"{path} is cut off: at least {missing:,} bytes are missing at its end")
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    cv2.utils.logging.setLogLevel(level)
    if not capture.isOpened() and missing is not None:
        raise DataError(
            f"{path} gives no frames: it has no video in a codec known here; {_CONVERT}"
        )
    # FFmpeg would show a text file as a film of a terminal.
    if not capture.isOpened() or _codec(capture) == "ansi":
        raise DataError(f"{path} is not a video, or is in a format that OpenCV cannot open")
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    return capture


def _codec(capture: "cv2.VideoCapture") -> str:
    code = int(capture.get(cv2.CAP_PROP_FOURCC)) % 2**32
    return re.sub(r"\W", "", code.to_bytes(4, "little").decode("ascii", "ignore")) or "unknown"


def _pixel_shape(capture: "cv2.VideoCapture") -> tuple[float, float]:
    """The factors on the upright width and height that make pixels square, as a player does."""
    wide, high = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    ratio = wide / high if wide > 0 and high > 0 else 1
    return (1, ratio) if capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 else (ratio, 1)


def _check_end(capture: "cv2.VideoCapture", path: Path, frames: int) -> None:
    if any(capture.grab() for _ in range(_RETRIES)):
        raise DataError(f"{path} is damaged: frame {frames} (from 0) cannot be decoded")
    if not frames:
        cause = f"OpenCV cannot decode its codec ({_codec(capture)})"
        raise DataError(f"{path} gives no frames: {cause}; {_CONVERT}")


_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"uuid", b"sidx")
_ASF_OBJECTS = (bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("3626b2758e66cf11"))
_EBML_HEADER = bytes.fromhex("1a45dfa3")
# The header, a segment and its parts, and the parts of a cluster.
_EBML_NAMES = (
    _EBML_HEADER,
    *map(bytes.fromhex, ("18538067", "114d9b74", "1549a966", "1654ae6b", "1254c367", "1f43b675")),
    *map(bytes.fromhex, ("ec", "e7", "a3", "a0")),
)
_LONGEST_HEAD = 24
_TRANSPORT_PACKETS = ((188, 0), (192, 4))
"""A packet's length and the place of its sync byte, in .ts and in .mts files."""


def missing_bytes(path: Path) -> int | None:
    """How many bytes the file lacks at least, or None if it is in no container known here."""
    size, end = path.stat().st_size, 0
    with path.open("rb") as file:
        start = file.read(1024)
        for packet, sync in _TRANSPORT_PACKETS:
            if start[sync::packet].startswith(b"\x47" * 5):
                return -size % packet
        kinds = [_mp4_box, _riff_chunk, _asf_object, _mpeg_packet]
        if start.startswith(_EBML_HEADER):
            kinds = [_ebml_element]
        part = next((kind for kind in kinds if kind(start)), None)
        if part is None:
            return None
        while end < size:
            file.seek(end)
            if not (length := part(file.read(_LONGEST_HEAD).ljust(_LONGEST_HEAD, b"\0"))):
                return 0
            end += length
    return end - size


# Each gives the distance from the part that starts with `head` to the next, or 0 if it cannot tell.


def _mp4_box(head: bytes) -> int:
    if head[4:8] not in _MP4_BOXES:
        return 0
    length = int.from_bytes(head[:4])
    return int.from_bytes(head[8:16]) if length == 1 else length


def _riff_chunk(head: bytes) -> int:
    length = int.from_bytes(head[4:8], "little")
    return 8 + length if head[:4] == b"RIFF" and 0 < length < 2**32 - 1 else 0


def _asf_object(head: bytes) -> int:
    return int.from_bytes(head[16:24], "little") if head[:8] in _ASF_OBJECTS else 0


def _mpeg_packet(head: bytes) -> int:
    if head[:3] != b"\0\0\1" or len(head) < 14 or head[3] < 0xBA:
        return 0
    if head[3] == 0xBA:
        is_mpeg_2 = head[4] >> 6 == 1
        return 14 + head[13] % 8 if is_mpeg_2 else 12
    return 6 + int.from_bytes(head[4:6])


def _ebml_element(head: bytes) -> int:
    name = next((name for name in _EBML_NAMES if head.startswith(name)), None)
    if name is None:
        return 0
    width = 9 - int.from_bytes(head[len(name) :][:1]).bit_length()
    unknown, content = 2 ** (7 * width) - 1, len(name) + width
    length = int.from_bytes(head[len(name) : content]) & unknown
    # A live recording, as from a browser, states only the lengths of the parts within.
    return content if length == unknown else content + length


Item = TypeVar("Item")


def ahead(items: Generator[Item, None, None], depth: int = 4) -> Generator[Item, None, None]:
    """The same items, none of which may be None, made up to `depth` early in a thread."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
