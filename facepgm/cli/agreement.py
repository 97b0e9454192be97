"""`facepgm agree`."""

from pathlib import Path
from typing import Annotated

import typer

from facepgm.cli.inputs import check_there
from facepgm.files import write_csv


def agree(
    a: Annotated[Path, typer.Argument(metavar="A", help="A coder's file of labels.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="Another's, or what `predict` gave.")],
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,IN_A=IN_B", help="What to compare.", show_default="what both files have"
        ),
    ] = None,
    rate: Annotated[
        float | None, typer.Option(help="Frames a second.", show_default="a file's own, or 30")
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(help="The recording's seconds.", show_default="up to the last label"),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.csv", help="Also write the table.")
    ] = None,
) -> None:
    """Compare two files of labels: kappa by frame, event F1, onset and offset error."""
    check_there(a)
    check_there(b)
    from facepgm.cli.display import show_table
    from facepgm.study.agreement import agreement

    chosen = [label.strip() for label in labels.split(",")] if labels else None
    table = agreement(a, b, chosen, rate=rate, duration=duration)
    if out:
        write_csv(table, out)
    show_table(table, f"{a} against {b}; errors are median seconds")
    for note in table.attrs["notes"]:
        print(f"Note: {note}")
