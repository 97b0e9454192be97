"""The file that holds anything saved: a zip of content.json and .npy arrays, with no pickle."""

import hashlib
import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from facepgm.errors import DataError
from facepgm.files import replacing
from facepgm.inference.model import Model
from facepgm.storage.encoding import decode, encode
from facepgm.storage.foreign import OwnCodeNeeded
from facepgm.storage.migrations import VERSION, migrated

MAX_BYTES = 2**32
_CONTENT = "content.json"
_Content = TypeVar("_Content")


def write(path: str | os.PathLike[str], kind: str, content: Any) -> None:
    """Save `content` atomically. `kind` says what it is, as "model" does."""
    encoded, arrays = encode(content, f"the {kind}")
    if len(json.dumps(encoded)) + sum(array.nbytes + 256 for array in arrays) > MAX_BYTES:
        raise DataError(f"{path}: this {kind} is past the limit of {MAX_BYTES:,} bytes")
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for place, array in enumerate(arrays):
            with archive.open(_member(f"{place}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
        document = {"format": "facepgm", "version": VERSION, "kind": kind}
        document |= {"content": encoded, "arrays": len(arrays)}
        document["digest"] = _digest(archive, document)
        archive.writestr(_member(_CONTENT), json.dumps(document))


def _member(name: str) -> zipfile.ZipInfo:
    """It has a fixed date, so equal contents give equal files. Design arrays are mostly 0."""
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    return member


def read(
    path: str | os.PathLike[str],
    kind: str,
    expected: type[_Content],
    own: Mapping[str, Any] | None = None,
) -> _Content:
    """What `write` saved in this or any earlier format.

    `own` holds the user's classes and functions by name; one that is lacking raises
    `OwnCodeNeeded`.
    """
    with _opened(path, kind) as (archive, document):
        _check_header(document, kind)
        arrays = [_array(archive, f"{place}.npy") for place in range(document["arrays"])]
        if document["version"] > 1 and document["digest"] != _digest(archive, document):
            raise _Refusal("it was changed after it was saved")
        content = decode(
            migrated(document["content"], kind, document["version"]), arrays, own or {}
        )
        if not isinstance(content, expected):
            raise ValueError(f"it holds a {type(content).__name__}")
        return content


def load(path: str | os.PathLike[str], distributions: Iterable[type] = ()) -> Model:
    """Open a model that `Model.save` wrote. Nothing in the file is run.

    distributions: the classes of your own that it uses.
    """
    try:
        return read(path, "model", Model, {each.__name__: each for each in distributions})
    except OwnCodeNeeded as name:
        raise DataError(
            f"{path} holds a {name}. Loading runs no code from the file, so list that class: "
            f"distributions=[{name}]"
        ) from None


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
    except OwnCodeNeeded:
        raise
    except Exception as error:
        # Damaged bytes can surface as nearly any error of zipfile, json, NumPy or a constructor.
        raise DataError(
            f"{path} is damaged, is not a saved {kind}, or needs a newer facepgm or "
            f"scikit-learn ({type(error).__name__}: {error})"
        ) from error


def _check_header(document: dict[str, Any], kind: str) -> None:
    if document["kind"] != kind:
        raise _Refusal(f"it holds a {document['kind']}, not a {kind}")
    if document["version"] not in range(1, VERSION + 1):
        raise _Refusal(
            f"it has format version {document['version']}, and this facepgm reads up to "
            f"{VERSION}; upgrade facepgm"
        )


def _digest(archive: zipfile.ZipFile, document: dict[str, Any]) -> str:
    """Shows an edit, after which the zip's own checksums are right again."""
    sums = [archive.getinfo(f"{place}.npy").CRC for place in range(document["arrays"])]
    return hashlib.sha256(json.dumps([document["content"], sums]).encode()).hexdigest()


def _array(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is tested only when the member is read to its end.
        if member.read():
            raise ValueError(f"{name} is longer than its header says")
    return array


class _Refusal(Exception):
    """The file is sound, but not one to read."""
