"""What a video file says and OpenCV does not: that it is cut off or mirrored, and when it starts.

A decoder just stops early, and frame counts are estimates. The lengths that a container states for
its own parts are exact, and take no decoding.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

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

_OPENING = 2**22
"""Bytes in which every stream has begun."""
_MPEG_TICKS = 90_000
# The head of a packet of sound or picture, in MPEG-2's form or MPEG-1's, and then its timestamp.
_MPEG_STAMP = re.compile(
    rb"\0\0\x01[\xbd\xc0-\xef\xfd]..(?:[\x80-\xbf][\x80-\xff].|\xff*(?:[\x40-\x7f].)?)([\x21-\x3f].{4})",
    re.DOTALL,
)
# Matroska states a mirror as a yaw of 180° or -180°, in 4 or 8 bytes.
_MATROSKA_MIRROR = re.compile(rb"\x76\x73(\x84[\x43\xc3]\x34\0\0|\x88[\x40\xc0]\x66\x80\0{5})")


def missing_bytes(path: Path) -> int | None:
    """How many bytes the file lacks at least, or None if it is in no container known here."""
    size, end = path.stat().st_size, 0
    with path.open("rb") as file:
        start = file.read(1024)
        if packet := _transport_packet(start):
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


def clock_start(path: Path) -> float:
    """The timestamp, in seconds, that a player shows as 0. Only MPEG streams start anywhere."""
    with path.open("rb") as file:
        start = file.read(1024)
        if not (_transport_packet(start) or _mpeg_packet(start)):
            return 0
        stamps = map(int.from_bytes, _MPEG_STAMP.findall(start + file.read(_OPENING)))
    # Each of a stamp's three parts is followed by a bit that is always set.
    marks = 1 << 32 | 1 << 16 | 1
    ticks = (
        (stamp >> 33 & 7) << 30 | (stamp >> 17 & 0x7FFF) << 15 | stamp >> 1 & 0x7FFF
        for stamp in stamps
        if stamp & marks == marks
    )
    return min(ticks, default=0) / _MPEG_TICKS


def is_mirrored(path: Path) -> bool:
    """Whether a player shows the picture's mirror image."""
    with path.open("rb") as file:
        if (start := file.read(2**16)).startswith(_EBML_HEADER):
            return bool(_MATROSKA_MIRROR.search(start))
        for _, end in _boxes(file, 0, path.stat().st_size, b"moov", b"trak", b"tkhd"):
            file.seek(max(end - 44, 0))
            a, b, _, c, d, *_, width, _ = struct.unpack(">11i", file.read(44).ljust(44, b"\0"))
            if width:
                return bool(a * d < b * c)
    return False


def _boxes(file: BinaryIO, start: int, end: int, *names: bytes) -> Iterator[tuple[int, int]]:
    """Where the content of each MP4 box starts and ends that lies along this path of names."""
    if not names:
        yield start, end
    while names and start < end:
        file.seek(start)
        head = file.read(16)
        if (length := _box_length(head)) < 8:
            return
        if head[4:8] == names[0]:
            yield from _boxes(file, start + 8, min(start + length, end), *names[1:])
        start += length


def _box_length(head: bytes) -> int:
    length = int.from_bytes(head[:4])
    return int.from_bytes(head[8:16]) if length == 1 else length


def _transport_packet(start: bytes) -> int:
    found = (n for n, sync in _TRANSPORT_PACKETS if start[sync::n].startswith(b"\x47" * 5))
    return next(found, 0)


# Each gives the distance from the part that starts with `head` to the next, or 0 if it cannot tell.


def _mp4_box(head: bytes) -> int:
    return _box_length(head) if head[4:8] in _MP4_BOXES else 0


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
