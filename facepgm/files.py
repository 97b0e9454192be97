"""File names, and writing files so that a failure never damages what was there."""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from facepgm.ownership import TABLES, before_replacing

if TYPE_CHECKING:
    import pandas as pd

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".mts",
    ".ogv",
)  # fmt: skip


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts AU2 before AU10, and frame 9 before frame 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path with the same suffix; it becomes `path` only if the block succeeds.

    A file that is replaced keeps its mode. Within a command, the rule of `ownership` applies.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        if target.is_file():
            # The draft of a private file is private too.
            draft.touch(target.stat().st_mode & 0o777 | 0o600)
        yield draft
        if target.is_file():
            with suppress(PermissionError):  # some network drives have no modes
                shutil.copymode(target, draft)
        before_replacing(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(table: "pd.DataFrame", destination: str | os.PathLike[str] | TextIO) -> None:
    """Write `table` without its index, to a stream or atomically to a UTF-8 file.

    A file whose name ends in .tsv has tabs for commas. Text that a spreadsheet would run as a
    formula gets a leading apostrophe.
    """
    safe = table.rename(columns=as_text)
    for position, kind in enumerate(table.dtypes):
        if kind.kind == "O":
            column = table.iloc[:, position].astype(object)
            risky = {cell: as_text(cell) for cell in column.unique() if as_text(cell) is not cell}
            if risky:
                safe.isetitem(position, column.replace(risky))
    if isinstance(destination, str | os.PathLike):
        between = TABLES.get(Path(destination).suffix.lower(), ",")
        with replacing(destination) as draft:
            # With this line ending, a cell that holds either of its characters is quoted.
            safe.to_csv(draft, sep=between, index=False, encoding="utf-8", lineterminator="\r\n")
    else:
        safe.to_csv(destination, index=False, lineterminator="\n")


def as_text(cell: object) -> object:
    """`cell` itself, unless it is text that a spreadsheet would take for a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return "'" + cell
    return cell


def remove_leftovers(listing: Path, candidates: Iterable[Path], written: Sequence[str]) -> None:
    """Delete the `candidates` that `listing` shows to be the last run's, and list this run's files.

    written: paths from the listing's folder. A file that was edited since is kept.
    """
    folder = listing.parent

    def entry(name: str) -> bytes:
        return hashlib.sha256(os.fsencode(name) + (folder / name).read_bytes()).hexdigest().encode()

    earlier = listing.read_bytes().split() if listing.exists() else []
    for path in candidates:
        name = path.relative_to(folder).as_posix()
        if name not in written and path.is_file() and entry(name) in earlier:
            path.unlink()
    with replacing(listing) as draft:
        draft.write_bytes(b"\n".join(map(entry, written)))
