"""Telling whether a video file was cut off.

A decoder just stops early, and frame counts are estimates. The lengths that a container states for
its own parts are exact, and take no decoding.
"""

from pathlib import Path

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
