"""Which files a command may replace: its own earlier output, and no input.

Each folder that a command writes to gets a hidden list of what was written there: name, writer and
digest. It holds no path or date, so it stays true when the folder is moved or copied, and a file
that was edited no longer matches it. Outside a command, nothing here has any effect.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from facepgm.errors import FacePGMError

LISTING = ".facepgm-files"
TABLES = {".csv": ",", ".tsv": "\t"}
STUDY_FILES = (
    "report.html", "run.json", "results.csv", "predictions.csv", "effects.csv", "timings.csv",
    "failures.csv", "histories.csv", "structure.csv",
)  # fmt: skip
_REPORTED = ".report-files"
_Identity = tuple[int, int]


class Refusal(FacePGMError):
    """A file is in the way. No DataError, which a command may pass over to go on with the rest."""


@dataclass
class _Command:
    writer: str
    overwrite: bool
    places: set[Path]
    inputs: set[_Identity] = field(default_factory=set)
    outputs: set[_Identity] = field(default_factory=set)
    vouched: set[Path] = field(default_factory=set)

    def covers(self, target: Path) -> bool:
        """Caches, and what a user's own code saves elsewhere, are no output of the command."""
        if target in self.places:
            return True
        return any(
            not any(part.startswith(".") for part in target.relative_to(folder).parts)
            for folder in self.places.intersection(target.parents)
        )


_running: list[_Command] = []


@contextmanager
def command(writer: str, overwrite: bool, places: Iterable[Path]) -> Iterator[None]:
    """Apply the rule to all that `files.replacing` writes at or below `places`."""
    _running.append(_Command(writer, overwrite, {place.resolve() for place in places}))
    try:
        yield
    finally:
        _running.pop()


def overwriting() -> bool:
    """Whether the running command was given --overwrite."""
    return bool(_running) and _running[-1].overwrite


def reading(path: str | os.PathLike[str]) -> None:
    """Note an input of the running command, which it then never replaces."""
    if _running and (identity := _identity(Path(path))):
        _running[-1].inputs.add(identity)
        if identity in _running[-1].outputs:
            raise _is_input(path)


def will_write(*paths: Path, own: bool = False) -> None:
    """Refuse now, ahead of the work, any of these files that the command could not write later.

    own: the caller has seen from their contents that nothing in them would be lost.
    """
    if not _running:
        return
    running = _running[-1]
    for path in paths:
        running.places.add(path.resolve())
        if own:
            running.vouched.add(path.resolve())
        _check(path, running)
        if identity := _identity(path):
            running.outputs.add(identity)


def in_the_way(path: Path) -> bool:
    """Whether the running command would refuse to replace this, so that another name is better."""
    try:
        if _running and path.exists():
            _check(path, _running[-1])
    except Refusal:
        return True
    return False


def will_write_again(folder: Path) -> None:
    """`will_write` for whatever this command wrote in or below `folder` before."""
    if not _running:
        return
    for name, versions in _listed(folder).items():
        if _running[-1].writer in versions.values() and (folder / name).is_file():
            will_write(folder / name)
    for listing in folder.glob(f"[!.]*/{LISTING}"):
        if not listing.parent.is_symlink():
            will_write_again(listing.parent)


def before_replacing(target: Path, draft: Path) -> None:
    """Apply the rule once more, since the work took time, and list `draft` as `target`."""
    if not (_running and _running[-1].covers(target)):
        return
    running = _running[-1]
    _check(target, running)
    running.vouched.discard(target)
    digest = _digest(draft)
    if not target.exists() or _versions(target).get(digest) != running.writer:
        # Appending lets commands share a folder. The newline is first, in case a line was cut off.
        with target.with_name(LISTING).open("a", encoding="ascii") as listing:
            listing.write("\n" + json.dumps([target.name, running.writer, digest]))


def is_result(path: Path) -> bool:
    """Whether a file, or all that is in a folder, is a command's output and no recording."""
    # A report that was written from Python, or by release 0.1.0, has only a list of its own.
    usual = path.name in (*STUDY_FILES, "tables", "figures") and not (path / LISTING).exists()
    if usual and path.with_name(_REPORTED).exists():
        return True
    if path.is_dir():
        marked = (path / LISTING).exists() or (path / _REPORTED).exists()
        return marked and all(is_result(entry) for entry in path.glob("[!.]*"))
    writer = next(reversed(_versions(path).values()), None)
    return writer is not None and not (writer == "extract" and path.suffix.lower() in TABLES)


def _check(path: Path, running: _Command) -> None:
    target = path.resolve()
    if not target.exists():
        folder = next(above for above in target.parents if above.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise Refusal(f"{path} cannot be written, as {folder} is no folder open to writing")
    elif not target.is_file():
        raise Refusal(f"{path} is a folder or a device; give the name of a file")
    elif _identity(target) in running.inputs:
        raise _is_input(path)
    elif not (running.overwrite or target in running.vouched) and target.stat().st_size:
        known = {digest for digest, by in _versions(target).items() if by == running.writer}
        if not known:
            raise Refusal(
                f"{path} is there already, and this command has no record of writing it; "
                "choose another name, or replace it with --overwrite"
            )
        if _digest(target) not in known:
            raise Refusal(
                f"{path} was changed after facepgm wrote it; move it, choose another name, or "
                "replace it with --overwrite"
            )


def _is_input(path: str | os.PathLike[str]) -> Refusal:
    return Refusal(f"{path} is an input of this command, so it is never replaced; write elsewhere")


def _identity(path: Path) -> _Identity | None:
    """The same for every name of a file: links, and other cases of its letters."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _versions(path: Path) -> dict[str, str]:
    return _listed(path.parent).get(path.name, {})


def _listed(folder: Path) -> dict[str, dict[str, str]]:
    """By name, the writer of each digest that the file has had."""
    try:
        status = (folder / LISTING).stat()
        return _parsed(folder.absolute() / LISTING, (status.st_size, status.st_mtime_ns))
    except OSError:
        return {}


@lru_cache(maxsize=8)
def _parsed(listing: Path, _version: tuple[int, int]) -> dict[str, dict[str, str]]:
    names: dict[str, dict[str, str]] = {}
    for line in listing.read_bytes().splitlines():
        with suppress(ValueError, TypeError):
            name, writer, digest = map(str, json.loads(line))
            names.setdefault(name, {})[digest] = writer
    return names
