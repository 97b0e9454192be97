"""Layouts that keep one small text file of numbers for each frame."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from facepgm.arrays import Floats
from facepgm.data.limits import check_file, check_frames
from facepgm.data.tables.sheets import encoding_of
from facepgm.errors import DataError
from facepgm.files import natural_order
from facepgm.ownership import is_result


def read_text(path: Path) -> str:
    check_file(path)
    return path.read_text(encoding_of(path), "replace")


def parse_numbers(text: str, where: object) -> Floats:
    """All the numbers in a text, whatever its lines."""
    try:
        return np.array(text.split(), np.float64)
    except ValueError as error:
        word = str(error).partition(": ")[2][:40]
        raise DataError(f"{where}: {word} is not a number") from None


def read_numbers(path: Path, count: int | None = None) -> Floats:
    """The numbers in a file, which must be `count` of them; an empty file then gives NaN."""
    numbers = parse_numbers(read_text(path), path)
    if count is None or len(numbers) == count:
        return numbers
    if len(numbers):
        raise DataError(f"{path} holds {len(numbers)} numbers, not {count}")
    return np.full(count, np.nan)


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in natural order and without hidden files; nothing if it is absent."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208
    return [folder / name for name in sorted(names, key=natural_order) if name[0] != "."]


def inputs_in(folder: Path) -> list[Path]:
    """`entries`, less the results that our commands put there."""
    return [entry for entry in entries(folder) if not is_result(entry)]


def takes(root: Path) -> Iterator[Path]:
    """Every SUBJECT/TAKE folder under `root`, relative to it."""
    for subject in entries(root):
        yield from (take.relative_to(root) for take in entries(subject) if take.is_dir())


def numbered_files(folder: Path, ending: str, prefix: str = "") -> dict[int, Path]:
    """The files named NUMBER + `ending`, by frame number; `prefix` is no part of the number."""
    pattern = re.compile(rf"(?<![0-9])([0-9]+){re.escape(ending)}$", re.IGNORECASE)
    files: dict[int, Path] = {}
    for path in entries(folder):
        match = pattern.search(path.name.removeprefix(prefix))
        if match and files.setdefault(int(match[1]), path) is not path:
            raise DataError(f"{path} and {files[int(match[1])].name} have the same frame number")
    return files


def frame_span(numbers: Mapping[int, object], where: object) -> range:
    """From the lowest frame number to the highest, gaps included."""
    check_frames(max(numbers) - min(numbers) + 1, where)
    return range(min(numbers), max(numbers) + 1)


def stack_frames(rows: Mapping[int, Floats], span: range, size: int) -> Floats:
    """(frames, size) with each row at its frame number, and NaN in the gaps."""
    stacked = np.full((len(span), size), np.nan)
    for number, row in rows.items():
        if number in span:
            stacked[number - span.start] = row
    return stacked


def read_landmark_files(files: Mapping[int, Path], span: range, points: int) -> Floats:
    """(frames, points, 2) from files of "x y" lines."""
    rows = {number: read_numbers(path, 2 * points) for number, path in files.items()}
    return stack_frames(rows, span, 2 * points).reshape(-1, points, 2)
