"""`facepgm states`."""

from pathlib import Path
from typing import Annotated

import typer

from facepgm.cli import options
from facepgm.cli.inputs import check_there, read
from facepgm.errors import ModelError
from facepgm.ownership import reading, will_write, will_write_again


def states(
    data: options.Data,
    out: options.Out = Path("results/states"),
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="Measurements to read from tables: names and patterns, as in 'AU*_r,pose_R?'.",
            show_default="AU*_r; else the built-in recogniser's units; else all",
        ),
    ] = None,
    counts: Annotated[
        str,
        typer.Option(
            "--states",
            metavar="N|N-M",
            help="Numbers of states to choose among, or the one to use.",
        ),
    ] = "2-10",
    by: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="Compare the groups or conditions of this label."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:FUNCTION",
            help="Your own function(states, dimension) that gives a network, in place of the HMM.",
        ),
    ] = None,
    raw: Annotated[
        bool,
        typer.Option("--raw", help="Neither centre values on each person's rest nor scale them."),
    ] = False,
    seed: options.Seed = 0,
) -> None:
    """Find the facial states that recur in unlabelled recordings, and compare groups in them."""
    check_there(data)
    from facepgm.cli.display import progress_bar, show_table
    from facepgm.recognition.catalogue import function_from
    from facepgm.recognition.contract import whole_numbers
    from facepgm.report.states.sections import overview, states_report
    from facepgm.study.states.analysis import MODEL, TABLES, find_states, read_measurements

    numbers, network = whole_numbers(counts), None
    if model is not None:
        path, _, function = model.rpartition(":")
        if not path.endswith(".py"):
            raise ModelError(
                f"--model takes a file and a function, as in own.py:hmm, not {model!r}"
            )
        reading(path)
        network = function_from(Path(path), function)
    will_write(out / "report.html", out / MODEL, *(out / f"{name}.csv" for name in TABLES))
    will_write_again(out)
    corpus = read(read_measurements, data, columns=columns)
    with progress_bar("steps") as progress:
        found = find_states(
            corpus, states=numbers, by=by, network=network, raw=raw, seed=seed, progress=progress
        )
    found.save(out)
    report = states_report(found)
    page = report.write(out)
    print(report.subtitle)
    if len(found.names) > 1:
        show_table(overview(found), "States, with means over subjects")
    print()
    if corpus.left_out:
        print("Note: some of DATA is left out; the report says why.")
    for note in [*corpus.notes, *found.notes]:
        print(f"Note: {note}")
    print(f"{report.answer}\nReport: {page}")
