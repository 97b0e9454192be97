"""Videos and folders of pictures as a stream of upright frames with their times."""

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
from facepgm.video.containers import clock_start, is_mirrored, missing_bytes
from facepgm.video.images import REINSTALL_OPENCV, Picture

Item = TypeVar("Item")

USUAL_RATE = 30.0
_CONVERT = "convert it to H.264, as with `ffmpeg -i IN -c:v libx264 OUT.mp4`"
_RETRIES = 64
"""Reads after a failed one that tell damage in the middle from the end of the video."""
_NO_INTERLACE = ("4.13.", "4.14.", "5.0.")
"""These OpenCVs give one stale buffer for every interlaced frame, and report success.

Our bounds exclude them, but any other opencv-* package can put its own `cv2` in place of ours.
"""

# FFmpeg's own complaints name no file; ours do.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
_set_log_level = getattr(cv2.utils, "logging", cv2).setLogLevel  # It moved in OpenCV 4.13.
_SILENT = 0


@dataclass(frozen=True)
class Frame:
    """One frame of a recording.

    number: from 0 in a video; in a folder, the one in the picture's name.
    time: seconds, as a player shows them.
    picture: None where a folder skips a number.
    of: an estimate of how many frames there are.
    """

    number: int
    time: float
    picture: Picture | None
    of: int


def read_frames(
    source: str | os.PathLike[str], rate: float | None = None
) -> Generator[Frame, None, None]:
    """Each frame in turn, as a player shows it.

    source: a video, a picture, or a folder of pictures.
    rate: frames a second, in place of a video's own timestamps; a folder's default is 30.
    """
    path = Path(source)
    check_rate(rate)
    if path.is_dir() or path.suffix.lower() in IMAGE_SUFFIXES:
        return _pictures(path, rate or USUAL_RATE)
    frames = _video(path, rate)
    return _unless_frozen(frames, path) if cv2.__version__.startswith(_NO_INTERLACE) else frames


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


def stated_frames(path: Path) -> int:
    """How many frames a video says that it has; 0 if it is cut off or cannot be opened."""
    try:
        return int(_opened(path).get(cv2.CAP_PROP_FRAME_COUNT))
    except DataError:
        return 0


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


def _pictures(source: Path, rate: float) -> Generator[Frame, None, None]:
    found = files_of(source)
    files = _numbered(found) if source.is_dir() else dict(enumerate(found))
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
        mirrored = is_mirrored(path)
        for number in count():
            read, picture = capture.read()
            if not read:
                _check_end(capture, path, number)
                return
            before, stamp = stamp, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if number:
                # Raw streams have no timestamps, and the last frames of an AVI may lack theirs.
                time += stamp - before if stamp > before and rate is None else step
            elif rate is None:
                time = _lead(capture, path, step)
            if mirrored:
                # OpenCV has turned the stored x axis to its place; the y axis is then reversed.
                picture = cv2.flip(picture, int(_is_sideways(capture)))
            if stretch != (1, 1):
                picture = cv2.resize(picture, None, fx=stretch[0], fy=stretch[1])
            yield Frame(number, round(time, 9), picture, total)
    finally:
        capture.release()


def _unless_frozen(
    frames: Generator[Frame, None, None], path: Path
) -> Generator[Frame, None, None]:
    first, frozen = None, True
    with closing(frames):
        for frame in frames:
            if frozen:
                content = np.asarray(frame.picture).tobytes()
                frozen = content == (first := first or content)
            yield frame
    if frozen and frame.number:
        raise DataError(
            f"{path} gives the same picture for every frame, as interlaced video does with "
            f"OpenCV {cv2.__version__}; {REINSTALL_OPENCV}"
        )


def _opened(path: Path) -> "cv2.VideoCapture":
    files_of(path)
    if not path.stat().st_size:
        raise DataError(f"{path} is empty")
    if missing := missing_bytes(path):
        raise DataError(f"{path} is cut off: at least {missing:,} bytes are missing at its end")
    level = _set_log_level(_SILENT)
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    _set_log_level(level)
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
    return (1, ratio) if _is_sideways(capture) else (ratio, 1)


def _is_sideways(capture: "cv2.VideoCapture") -> bool:
    return bool(capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180)


def _lead(capture: "cv2.VideoCapture", path: Path, step: float) -> float:
    """How long the sound plays before the first frame, which was just read, to a frame or so."""
    frames = capture.get(cv2.CAP_PROP_PTS) - clock_start(path) / step
    # Encoders leave the picture up to a frame behind, and OpenCV rounds its timestamp to frames.
    return float(frames * step) if frames >= 1.5 else 0.0


def _check_end(capture: "cv2.VideoCapture", path: Path, frames: int) -> None:
    if any(capture.grab() for _ in range(_RETRIES)):
        raise DataError(f"{path} is damaged: frame {frames} (from 0) cannot be decoded")
    if not frames:
        cause = f"OpenCV cannot decode its codec ({_codec(capture)})"
        raise DataError(f"{path} gives no frames: {cause}; {_CONVERT}")


def ahead(items: Generator[Item, None, None], depth: int = 4) -> Generator[Item, None, None]:
    """The same items, none of which may be None, made up to `depth` early in a thread."""
    with closing(items), ThreadPoolExecutor(1) as thread:
        coming = deque(thread.submit(next, items, None) for _ in range(depth))
        while (item := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, items, None))
            yield item
