"""Writing a video with the codecs that every OpenCV wheel has."""

import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import cv2

from facepgm.errors import DataError
from facepgm.files import replacing
from facepgm.video.frames import stated_frames
from facepgm.video.images import Picture

VIDEO_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}


def write_video(out: str | os.PathLike[str], pictures: Iterable[Picture], rate: float) -> None:
    """Write a video, which appears only when it is whole.

    out: a name that ends in .mp4 or .avi.
    pictures: (height, width, 3) uint8 blue, green and red, all of one size.
    rate: frames a second.
    """
    letters, stream = VIDEO_CODECS.get(Path(out).suffix.lower()), iter(pictures)
    if letters is None:
        raise DataError(f"{out}: a video's name must end in {', '.join(VIDEO_CODECS)}")
    if (first := next(stream, None)) is None:
        raise DataError(f"{out}: there are no pictures to write")
    codec, shape = cv2.VideoWriter.fourcc(*letters), (*first.shape[:2], 3)
    with replacing(out) as draft:
        # MPEG-4 cannot state a rate with more digits.
        writer = cv2.VideoWriter(str(draft), codec, round(rate, 2), first.shape[1::-1])
        try:
            if not writer.isOpened():
                raise DataError(f"{out}: OpenCV cannot write a video there")
            for number, picture in enumerate(chain([first], stream)):
                # OpenCV would drop such a picture and go on.
                if picture.shape != shape or picture.dtype != "uint8":
                    raise DataError(
                        f"{out}: picture {number} is {picture.dtype} of shape {picture.shape}, "
                        f"not uint8 of shape {shape}"
                    )
                writer.write(picture)
        finally:
            writer.release()
        # OpenCV reports no failure to write. Both containers state their frames last of all.
        if stated_frames(draft) != number + 1:
            raise OSError(f"{out} could not be written whole; is the disk full?")
