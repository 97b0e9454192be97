"""HTK parameter files: one sequence of feature vectors."""

import os
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from facepgm.arrays import Floats
from facepgm.errors import DataError, ModelError
from facepgm.files import replacing

BASES = (
    "WAVEFORM", "LPC", "LPREFC", "LPCEPSTRA", "LPDELCEP", "IREFC", "MFCC", "FBANK", "MELSPEC",
    "USER", "DISCRETE", "PLP",
)  # fmt: skip
QUALIFIERS = {letter: 64 << bit for bit, letter in enumerate("ENDACZK0VT")}

_HEADER = struct.Struct(">iiHH")
_TICKS = 10_000_000
_COMPRESSED, _CHECKED = QUALIFIERS["C"], QUALIFIERS["K"]
_INTEGER_BASES = ("WAVEFORM", "IREFC", "DISCRETE")
_CHECKSUM_MODULUS = 36897
_MOST_DIMENSIONS = 8191


@dataclass(frozen=True, eq=False)
class ParameterFile:
    values: Floats
    """(frames, dimensions)."""
    rate: float
    """Frames a second."""
    kind: str


def read_parameters(path: str | os.PathLike[str]) -> ParameterFile:
    """An HTK parameter file's (frames, dimensions) values, rate and kind.

    path: a plain or compressed (_C) file. Its checksum (_K) is tested, if it has one.
    """
    with Path(path).open("rb") as file:
        count, period, size, code = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size))
        compressed, length = bool(code & _COMPRESSED), count * size + 2 * bool(code & _CHECKED)
        width = 2 if compressed else 4
        if code % 64 >= len(BASES) or count < 4 * compressed or period <= 0 or not size:
            raise DataError(f"{path} is no HTK parameter file in HTK's own big-endian byte order")
        if BASES[code % 64] in _INTEGER_BASES or code & QUALIFIERS["V"]:
            raise DataError(f"{path} holds {kind_name(code)}, and only real features are read")
        found = Path(path).stat().st_size - _HEADER.size
        if found != length or size % width:
            raise DataError(
                f"{path} is damaged or no HTK parameter file: its header promises {length:,} "
                f"bytes of data, and it has {max(found, 0):,}"
            )
        body = file.read(count * size)
        if code & _CHECKED and _checksum(body) != int.from_bytes(file.read(2)):
            raise DataError(f"{path} is damaged: its checksum is wrong")
    dimension = size // width
    if compressed:
        scale, offset = np.frombuffer(body, ">f4", 2 * dimension).astype(float).reshape(2, -1)
        if not (np.isfinite([scale, offset]).all() and scale.all()):
            raise DataError(f"{path} is damaged: its compression factors are unusable")
        values = (np.frombuffer(body, ">i2").reshape(-1, dimension)[4:] + offset) / scale
    else:
        values = np.frombuffer(body, ">f4").reshape(-1, dimension).astype(float)
    return ParameterFile(values, _TICKS / period, kind_name(code & ~(_COMPRESSED | _CHECKED)))


def write_parameters(
    values: ArrayLike, path: str | os.PathLike[str], rate: float = 30.0, kind: str = "USER"
) -> None:
    """Write an HTK parameter file in single precision, uncompressed.

    values: (frames, dimensions), none missing.
    path: the file to write.
    rate: frames a second.
    kind: HTK's parameter kind, such as MFCC_E.
    """
    frames, code = np.asarray(values, float), kind_code(kind)
    frames = frames[:, None] if frames.ndim == 1 else frames
    if frames.ndim != 2 or not 1 <= frames.shape[1] <= _MOST_DIMENSIONS:
        raise DataError(f"HTK needs (frames, 1 to {_MOST_DIMENSIONS} values), not {frames.shape}")
    for frame in np.flatnonzero(~(np.abs(frames) <= np.finfo(np.float32).max).all(axis=1)):
        raise DataError(f"HTK cannot express frame {frame}: a value is missing or too large")
    if BASES[code % 64] in _INTEGER_BASES or code & (_COMPRESSED | _CHECKED | QUALIFIERS["V"]):
        raise DataError(f"only plain real features are written, not {kind}")
    if not 0.005 <= rate <= _TICKS:
        raise DataError(f"HTK cannot express a rate of {rate} frames a second")
    header = _HEADER.pack(len(frames), round(_TICKS / rate), 4 * frames.shape[1], code)
    with replacing(path) as draft:
        draft.write_bytes(header + frames.astype(">f4").tobytes())


def kind_code(kind: str) -> int:
    base, *letters = kind.upper().split("_")
    if base not in BASES or not QUALIFIERS.keys() >= set(letters):
        raise ModelError(f"{kind!r} is no HTK parameter kind, as USER or MFCC_0_D are")
    return BASES.index(base) + sum(QUALIFIERS[letter] for letter in set(letters))


def kind_name(code: int) -> str:
    return "_".join([BASES[code % 64], *(q for q, bit in QUALIFIERS.items() if code & bit)])


def _checksum(body: bytes) -> int:
    return int.from_bytes(body) % _CHECKSUM_MODULUS
