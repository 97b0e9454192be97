"""Writing a video with the codecs that every OpenCV wheel has."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import cv2

from facepgm.errors import DataError
from facepgm.files import replacing
from facepgm.video.images import Picture

VIDEO_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}


def write_video(out: str | os.PathLike[str], pictures: Iterator[Picture], rate: float) -> None:
    """Pictures of one size at a steady rate. The file appears only when it is whole."""
    first, codec = next(pictures), cv2.VideoWriter.fourcc(*VIDEO_CODECS[Path(out).suffix.lower()])
    with replacing(out) as draft:
        # MPEG-4 cannot state a rate with more digits.
        writer = cv2.VideoWriter(str(draft), codec, round(rate, 2), first.shape[1::-1])
        try:
            if not writer.isOpened():
                raise DataError(f"{out}: OpenCV cannot write a video there")
            for picture in chain([first], pictures):
                writer.write(picture)
        finally:
            writer.release()
