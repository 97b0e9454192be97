"""Measurements kept on disk, under the content of their input and the settings."""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from platformdirs import user_cache_path

from facepgm.files import replacing


def cache_folder() -> Path:
    return Path(os.environ.get("FACEPGM_CACHE") or user_cache_path("facepgm"))


def entry(files: Iterable[Path], settings: Iterable[object]) -> Path:
    """Where the measurements of these files lie. Each setting must show fully in its `repr`."""
    key = repr([_code(), _digests(files), *settings])
    return cache_folder() / "features" / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"


def recall(path: Path) -> dict[str, Any] | None:
    """The arrays that were kept, unless there are none or they are damaged."""
    try:
        with path.open("rb") as file:
            return dict(np.load(file))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def keep(path: Path, arrays: dict[str, Any]) -> None:
    # A full or read-only cache must not cost the result.
    with contextlib.suppress(OSError), replacing(path) as draft:
        np.savez(draft, **arrays)


def _digests(files: Iterable[Path]) -> list[str]:
    digests = []
    for path in files:
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digests


@cache
def _code() -> list[str]:
    """Stands for the code that measures, so that no upgrade meets a stale entry."""
    video = Path(__file__).parent
    sources = [*video.rglob("*.py"), *(video.parent / "face").glob("*.py")]
    return [cv2.__version__, *_digests(sorted(sources))]
