"""Noticing that a video file was cut off.

A decoder just stops early, and frame counts are estimates. The lengths that a container states for
its own parts are exact, and take no decoding.
"""

from collections.abc import Callable
from pathlib import Path

_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"uuid", b"sidx")
_MATROSKA_ELEMENTS = (bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067"))
_ASF_OBJECTS = (bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("3626b2758e66cf11"))
_LONGEST_HEAD = 24


def missing_bytes(path: Path) -> int:
    """How many bytes an MP4, MOV, AVI, Matroska, WebM or WMV file lacks; 0 for other kinds."""
    size, end = path.stat().st_size, 0
    parts: tuple[Callable[[bytes], int], ...] = (_mp4_box, _riff_chunk, _ebml_element, _asf_object)
    with path.open("rb") as file:
        while end < size:
            file.seek(end)
            head = file.read(_LONGEST_HEAD)
            length = max(part(head) for part in parts)
            if not length:
                return 0
            end += length
    return end - size


# Each gives the whole length of the part that starts with `head`, or 0 if it states none.


def _mp4_box(head: bytes) -> int:
    if head[4:8] not in _MP4_BOXES:
        return 0
    length = int.from_bytes(head[:4])
    return int.from_bytes(head[8:16]) if length == 1 else length


def _riff_chunk(head: bytes) -> int:
    length = int.from_bytes(head[4:8], "little")
    return 8 + length if head[:4] == b"RIFF" and 0 < length < 2**32 - 1 else 0


def _ebml_element(head: bytes) -> int:
    if head[:4] not in _MATROSKA_ELEMENTS or len(head) < 5:
        return 0
    width = 9 - head[4].bit_length()
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(head[4 : 4 + width]) & unknown
    return 0 if length == unknown else 4 + width + length


def _asf_object(head: bytes) -> int:
    return int.from_bytes(head[16:24], "little") if head[:8] in _ASF_OBJECTS else 0
