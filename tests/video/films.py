"""Small simulated recordings, and what the tests of video share."""

import struct
from functools import cache

import cv2
import numpy as np
import pytest

from facepgm.data.rendering import Portrait
from facepgm.face.deformation import ACTION_UNITS, deform
from facepgm.face.schemes import IBUG_68
from facepgm.video import weights

SIZE, EYE_DISTANCE = (320, 256), 64


@cache
def _model_files():
    try:
        return {name: weights.model_bytes(name) for name in weights.SHA256}
    except weights.ModelsUnavailable:
        return None


@pytest.fixture(autouse=True)
def own_cache(request, tmp_path_factory, monkeypatch):
    """An empty cache, which holds the face models for a test that is marked `tracks`."""
    folder = tmp_path_factory.mktemp("cache")
    if request.node.get_closest_marker("tracks"):
        if not _model_files():
            pytest.skip("the face models are not in the cache, and no package index has them")
        (folder / "models").mkdir()
        for name, content in _model_files().items():
            (folder / "models" / name).write_bytes(content)
    monkeypatch.setenv("FACEPGM_CACHE", str(folder))
    monkeypatch.delenv("FACEPGM_MODELS", raising=False)
    return folder


@cache
def portrait():
    return Portrait(0, SIZE)


def showing(unit, strengths):
    """(frames, 68, 2) pixels of a still head with one action unit at these strengths."""
    activations = np.outer(strengths, np.equal(ACTION_UNITS, unit))
    return deform(IBUG_68.neutral, activations) * EYE_DISTANCE + (160, 95)


@cache
def smile(frames=6):
    landmarks = showing("AU12", np.linspace(0, 0.8, frames))
    return landmarks, list(portrait().film(landmarks))


def folder_of(folder, pictures, names=None):
    folder.mkdir(parents=True)
    for name, picture in zip(names or range(len(pictures)), pictures, strict=True):
        (folder / f"{name}.bmp").write_bytes(cv2.imencode(".bmp", picture)[1].tobytes())
    return folder


def video_of(path, pictures, codec="MJPG"):
    size = pictures[0].shape[1::-1]
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 30, size)
    assert writer.isOpened()
    for picture in pictures:
        writer.write(picture)
    writer.release()
    return path


def movie_of(path, pictures, quarter_turns=0, durations=None, matrix=None, lead=0):
    """A lossless QuickTime file that a player turns clockwise, or maps by `matrix`.

    `durations` are in 1/30 s, and `lead` is the seconds before the first frame.
    """
    data = bytearray(video_of(path, pictures, "png ").read_bytes())
    cos, sin = [(1, 0), (0, 1), (-1, 0), (0, -1)][quarter_turns]
    a, b, c, d = matrix or (cos, sin, -sin, cos)
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, *(n << 16 for n in (a, b, 0, c, d)))
    if lead:
        edits = data.rindex(b"elst") + 8
        data[edits : edits + 4] = struct.pack(">IIii", 2, round(1000 * lead), -1, 1 << 16)
        _grow(data, 12, b"moov", b"trak", b"edts", b"elst")
    if durations:
        table = data.rindex(b"stts") + 8
        tick = struct.unpack_from(">3I", data, table)[2]
        entries = b"".join(struct.pack(">2I", 1, tick * duration) for duration in durations)
        data[table : table + 12] = struct.pack(">I", len(durations)) + entries
        _grow(data, len(entries) - 8, b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stts")
        edits = data.rindex(b"edts")
        data[edits : edits + 4] = b"free"
    path.write_bytes(data)
    return path


def _grow(data, more, *boxes):
    for box in boxes:
        at = data.rindex(box) - 4
        struct.pack_into(">I", data, at, int.from_bytes(data[at : at + 4]) + more)
