"""Parameters that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from facepgm.errors import ModelError

Data = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="A folder of recordings, a manifest or one recording."),
]
OptionalData = Annotated[
    Path | None,
    typer.Argument(metavar="[DATA]", help="A corpus; simulated faces if it is left out."),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for results and the report.")]
Seed = Annotated[
    int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Fixes every random choice.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Fits run at once.", show_default="all cores")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the fits on this Dask cluster.")
]
Flow = Annotated[
    str | None,
    typer.Option(
        metavar="METHOD",
        help="Measure motion in the corpus's pictures: lucas-kanade, 3drs, horn-schunck, phase or "
        "dis.",
        show_default="the corpus's own flow, or else its landmarks",
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="NAMES",
        help="Measurements to read from tables: names and patterns, as in 'AU*_r,pose_R?'.",
        show_default="the landmarks, or else all",
    ),
]
Folds = Annotated[
    str, typer.Option(metavar="N|loso", help="Folds by subject, or leave one subject out.")
]
TargetName = Annotated[
    str,
    typer.Option(
        metavar="LABELS", help="au, emotion, frames, or labels that the corpus has, with commas."
    ),
]
ModelName = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="A name from `facepgm models`, or your own file.py:function."
    ),
]


def model_options(words: list[str]) -> dict[str, str]:
    """Read `--name value` and `--name=value`; a name alone means true."""
    options: dict[str, str] = {}
    waiting = None
    for word in words:
        if word.startswith("--"):
            flag, equals, value = word[2:].partition("=")
            name = flag.replace("-", "_")
            options[name] = value if equals else "true"
            waiting = None if equals else name
        elif waiting:
            options[waiting], waiting = word, None
        else:
            raise ModelError(f"unexpected {word!r}: give a model's options as --name value")
    return options
