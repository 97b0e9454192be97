"""`facepgm draw`."""

from pathlib import Path
from typing import Annotated

import typer

from facepgm.cli import options
from facepgm.errors import ModelError, suggestion
from facepgm.ownership import will_write
from facepgm.recognition.names import MODELS


def draw(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="script.py, script.py:name, a name from `facepgm models`, or a saved file.",
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", metavar="FILE", help=".svg, .png, .pdf or .dot.", show_default="NAME.svg"
        ),
    ] = None,
    unroll: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Draw the first N frames.")
    ] = None,
    observed: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Shade this variable; repeatable.")
    ] = None,
    plates: Annotated[bool, typer.Option(help="Draw repeated parts once.")] = True,
    chain: Annotated[
        str | None, typer.Option(metavar="NAME", help="Draw this trained chain's state diagram.")
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=STATE", help="With --chain: fix one of its parents."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="LABEL", help="The label whose model is drawn.")
    ] = None,
) -> None:
    """Draw a network, or a chain's states with their probabilities.

    Further options, given after SOURCE, go to the model, as in --states 5.
    """
    if not (".py" in source or source.casefold() in MODELS or Path(source).is_file()):
        raise ModelError(f"{source!r} is no file and no model's name; {suggestion(source, MODELS)}")
    from facepgm.cli.networks import find_network
    from facepgm.graph.network import Network

    if not (unroll is None and observed is None if chain else given is None):
        raise ModelError("--given needs --chain, and --unroll and --observed cannot go with it")
    name = Path(source).name.replace(".py:", "-").partition(".")[0]
    out = out or Path(f"{name}{'-states' * bool(chain)}.svg")
    will_write(out)
    found = find_network(source, target, options.model_options(context.args))
    if chain is None:
        found.draw(out, unroll=unroll, observed=observed, plates=plates)
    elif isinstance(found, Network):
        raise ModelError(f"{source} is not trained: --chain needs a saved model or a Model")
    else:
        found.draw_states(chain, out, given=dict(pair.partition("=")[::2] for pair in given or ()))
    print(f"Wrote {out}")
