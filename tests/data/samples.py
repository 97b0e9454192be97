"""Small input files, and the real ones where they are at hand."""

from pathlib import Path

import numpy as np
import pytest

from facepgm.face.schemes import IBUG_68

_SHARED = Path(__file__).parents[3] / "shared" / "data"


def real(name):
    if not (_SHARED / name).exists():
        pytest.skip(f"the real data ../shared/data/{name} is not here")
    return _SHARED / name


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def faces(frames, seed=0):
    """(frames, 68, 2) pixels."""
    noise = np.random.default_rng(seed).normal(0, 1, (frames, 68, 2))
    return (100 * IBUG_68.neutral + [320, 200] + noise).round(3)


def tracker_table(landmarks, spatial=False, **columns):
    """CSV text as OpenFace writes it; `spatial` adds its X, Y and Z in millimetres."""
    blocks = {"x": landmarks[..., 0], "y": landmarks[..., 1]}
    if spatial:
        blocks |= {axis: np.full(landmarks.shape[:2], 7.5) for axis in "XYZ"}
    for axis, block in blocks.items():
        columns |= {f"{axis}_{point}": values for point, values in enumerate(block.T)}
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def pts_text(points):
    lines = "".join(f"{x} {y}\n" for x, y in points)
    return f"version: 1\nn_points: {len(points)}\n{{\n{lines}}}\n"


def _cells(change):
    return lambda text: "".join(
        ",".join(map(change, line.split(","))) + "\n" for line in text.splitlines()
    )


def _header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


def _european(text):
    return _cells(lambda c: c.replace(".", "\0") if c[-1:].isdigit() else c)(text).translate(
        {ord(","): ";", 0: ","}
    )


AS_PEOPLE_SAVE = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": _european,
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "UTF-16": lambda text: text.encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": lambda text: text.rstrip("\n"),
    "capitals": _header(str.upper),
    "words": _header(lambda line: line.replace("_", " ").title()),
    "stray spaces": _cells(lambda cell: f" {cell}\xa0"),
    "quotes": _cells(lambda cell: f'"{cell}"'),
    "empty lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "empty rows at the end": lambda text: text + ",,\n,,\n",
    "trailing separators": lambda text: text.replace("\n", ",,\n"),
    "title": lambda text: "Étude 2: frame and path list, 2024\nfps,30\n\n" + text,
    "all at once": lambda text: "\ufeffPilot;;\r\n;;\r\n" + _european(text).replace("\n", "\r\n"),
}
