"""Showing what was measured: points, regions and arrows on the frames themselves."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from facepgm.errors import DataError
from facepgm.face.alignment import Complexes, as_complex, as_points
from facepgm.files import replacing
from facepgm.video.extraction import Extraction
from facepgm.video.frames import USUAL_RATE, read_frames
from facepgm.video.images import Picture, Square
from facepgm.video.normalisation import pose_of
from facepgm.video.regions import Layout
from facepgm.video.writing import VIDEO_CODECS, write_video

SHEET_SUFFIXES = (".png", ".jpg")
_ARROW_SECONDS = 0.2
_TILE, _COLUMNS, _ROWS = 400, 4, 2
_POINT, _BOX, _ARROW = (255, 220, 60), (90, 220, 90), (40, 90, 255)
_FRACTION_BITS = 4


def write_overlay(
    source: str | os.PathLike[str], found: Extraction, out: str | os.PathLike[str]
) -> None:
    """Draw measurements on their frames. An arrow is a fifth of a second of its region's motion.

    source: the video or folder of pictures that was measured.
    found: what `Extractor.extract` gave for it.
    out: a video (.mp4, .avi) or a contact sheet of 8 frames (.png, .jpg).
    """
    check_overlay(Path(source), Path(out))
    pictures = (frame.picture for frame in read_frames(source))
    if Path(out).suffix.lower() in SHEET_SUFFIXES:
        sheet = cv2.imencode(Path(out).suffix, _sheet(pictures, found))[1]
        with replacing(out) as draft:
            draft.write_bytes(sheet.tobytes())
    else:
        rate = (len(found) - 1) / np.ptp(found.times) if len(found) > 1 else USUAL_RATE
        write_video(out, _film(pictures, found), rate)


def check_overlay(source: Path, out: Path) -> None:
    """Refuse a kind of file that cannot be written, and a place that would change the input."""
    suffixes = (*VIDEO_CODECS, *SHEET_SUFFIXES)
    if out.suffix.lower() not in suffixes:
        raise DataError(f"{out}: an overlay's name must end in {', '.join(suffixes)}")
    touched = [out, out.parent] if out.suffix.lower() in SHEET_SUFFIXES else [out]
    if source.exists() and any(path.exists() and path.samefile(source) for path in touched):
        raise DataError(f"{out}: an overlay there would change the input {source}")


def _film(pictures: Iterator[Picture | None], found: Extraction) -> Iterator[Picture]:
    first = next(pictures)
    assert first is not None
    for index, picture in enumerate(chain([first], pictures)):
        canvas = np.zeros_like(first) if picture is None else picture
        _draw(canvas, found, index, as_complex(found.landmarks[index]))
        yield canvas


def _sheet(pictures: Iterator[Picture | None], found: Extraction) -> Picture:
    chosen = np.unique(np.linspace(0, len(found) - 1, _COLUMNS * _ROWS).round()).tolist()
    tiles = np.zeros((-(-len(chosen) // _COLUMNS), _COLUMNS, _TILE, _TILE, 3), np.uint8)
    for index, picture in enumerate(pictures):
        if index in chosen:
            tile, points = tiles[divmod(chosen.index(index), _COLUMNS)], found.landmarks[index]
            if picture is not None:
                square = Square.whole(picture)
                if found.success[index]:
                    pose = pose_of(points)
                    square = Square(pose.factor * 0.75j + pose.shift, 3.6 * abs(pose.factor))
                tile[:] = square.cut(picture, _TILE, cv2.BORDER_CONSTANT)
                moved = (as_complex(points) - square.centre) / square.side + 0.5 + 0.5j
                points = as_points(moved * _TILE) - 0.5
            _draw(tile, found, index, as_complex(points))
    return np.vstack([np.hstack(list(row)) for row in tiles])


def _draw(canvas: Picture, found: Extraction, index: int, points: Complexes) -> None:
    caption = f"frame {found.numbers[index]}   {found.times[index]:.2f} s"
    caption += "   cut" * bool(found.cuts[index])
    if np.isnan(points).any():
        caption += "   turned too far" if found.turned[index] else "   no face"
    else:
        _draw_face(canvas, points, found.layout, as_complex(found.velocities[index]))
    font, size = cv2.FONT_HERSHEY_SIMPLEX, max(canvas.shape[0] / 1000, 0.5)
    width, height = cv2.getTextSize(caption, font, size, 1)[0]
    canvas[: height + 12, : width + 12] //= 4
    cv2.putText(canvas, caption, (6, height + 4), font, size, (255,) * 3, 1, cv2.LINE_AA)


def _draw_face(
    canvas: Picture, points: Complexes, layout: Layout | None, velocities: Complexes
) -> None:
    pose = pose_of(as_points(points))
    weight, smooth = max(round(abs(pose.factor) / 120), 1), (cv2.LINE_AA, _FRACTION_BITS)
    for point in _fixed(points).tolist():
        cv2.circle(canvas, point, weight * 3 << _FRACTION_BITS - 1, _POINT, -1, *smooth)
    if layout is None:
        return
    first, last = layout.boxes(pose.undo(points))
    corners = [first, last.real + 1j * first.imag, last, first.real + 1j * last.imag]
    cv2.polylines(canvas, list(_fixed(pose(np.stack(corners, 1)))), True, _BOX, weight, *smooth)
    known = ~np.isnan(velocities)
    tails = (first + last)[known] / 2
    heads = tails + _ARROW_SECONDS * velocities[known]
    for tail, head in _fixed(pose(np.stack([tails, heads], 1))).tolist():
        cv2.arrowedLine(canvas, tail, head, _ARROW, 2 * weight, *smooth, 0.3)


def _fixed(places: Complexes) -> np.typing.NDArray[np.int32]:
    """OpenCV draws between pixels in fixed-point numbers."""
    return np.asarray((as_points(places) * 2**_FRACTION_BITS).round(), np.int32)
