"""The file that holds anything saved: a zip of content.json and .npy arrays, with no pickle."""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from facepgm.errors import DataError
from facepgm.files import replacing
from facepgm.storage.encoding import UnlistedClassError, decode, encode

MAX_BYTES = 2**32
_CONTENT = "content.json"


def write(path: str | os.PathLike[str], kind: str, content: Any, version: int) -> None:
    """Save nested lists, tuples, dicts, scalars, arrays, models and dataclasses, atomically."""
    arrays: dict[int, Any] = {}
    header = {"format": "facepgm", "version": version, "kind": kind}
    text = json.dumps(header | {"content": encode(content, arrays), "arrays": len(arrays)})
    if len(text) + sum(array.nbytes + 256 for _, array in arrays.values()) > MAX_BYTES:
        raise DataError(f"{path}: this {kind} is past the limit of {MAX_BYTES:,} bytes")
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        # A ZipInfo has a fixed date, so equal contents give equal files.
        archive.writestr(zipfile.ZipInfo(_CONTENT), text)
        for place, array in arrays.values():
            with archive.open(zipfile.ZipInfo(f"{place}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read(path: str | os.PathLike[str], kind: str, version: int, types: Iterable[type] = ()) -> Any:
    """What `write` saved, at most in this version. Beyond models, only `types` are built."""
    with _opened(path, kind) as (archive, document):
        _check_header(document, kind, version)
        arrays = [_array(archive, f"{place}.npy") for place in range(document["arrays"])]
        return decode(document["content"], arrays, types, str(path))


def kind_of(path: str | os.PathLike[str]) -> str:
    """The kind under which `write` saved this file."""
    with _opened(path, "facepgm file") as (_, document):
        return str(document["kind"])


@contextmanager
def _opened(
    path: str | os.PathLike[str], kind: str
) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """The archive and its content.json. Whatever fails in the block is put down to the file."""
    if not Path(path).is_file():
        raise DataError(f"{path}: no such file")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise _Refusal(f"it is past the limit of {MAX_BYTES:,} bytes")
            document = json.loads(archive.read(_CONTENT))
            if document["format"] != "facepgm":
                raise ValueError(f"its format is {document['format']!r}")
            yield archive, document
    except _Refusal as refusal:
        raise DataError(f"{path}: {refusal}") from None
    except UnlistedClassError:
        raise
    except Exception as error:
        # Damaged bytes can surface as nearly any error of zipfile, json, NumPy or a constructor.
        raise DataError(f"{path} is damaged, or is not a saved {kind}: {error}") from error


def _check_header(document: dict[str, Any], kind: str, version: int) -> None:
    if document["kind"] != kind:
        raise _Refusal(f"it holds a {document['kind']}, not a {kind}")
    if document["version"] > version:
        raise _Refusal(
            f"it has format version {document['version']}, and this facepgm reads up to "
            f"{version}; upgrade facepgm"
        )


def _array(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is tested only when the member is read to its end.
        if member.read():
            raise ValueError(f"{name} is longer than its header says")
    return array


class _Refusal(Exception):
    """The file is sound, but not one to read."""
