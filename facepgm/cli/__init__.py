"""The `facepgm` command. Each subcommand imports its libraries only when it runs."""

from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from facepgm.cli.agreement import agree
from facepgm.cli.application import execute, guarded, new_application
from facepgm.cli.data import extract, info, simulate
from facepgm.cli.drawing import draw
from facepgm.cli.recognisers import predict, train
from facepgm.cli.scripts import STUDY
from facepgm.cli.states import states
from facepgm.cli.studies import compare, evaluate, models

COMMANDS: tuple[Callable[..., None], ...] = (
    compare, evaluate, states, models, train, predict, agree, info, simulate, draw, extract,
)  # fmt: skip
# A command that takes `context` finds unknown options in `context.args`, and passes them on.
_PASSING_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"facepgm {version('facepgm')}")
        raise typer.Exit


def _shared(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """The options that come before a subcommand."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit code."""
    application = new_application(
        help="Temporal models of faces as graphs: train them, compare them and draw them.",
        no_args_is_help=True,
        callback=_shared,
    )
    for command in COMMANDS:
        settings = _PASSING_ON if "context" in command.__annotations__ else None
        writer = STUDY if command in (compare, evaluate) else command.__name__
        # Left to itself, the list of commands cuts each summary short.
        summary = str(command.__doc__).partition("\n")[0]
        run = guarded(command, writer, replaces=command is not simulate)
        application.command(context_settings=settings, short_help=summary)(run)
    return execute(application, arguments, "facepgm")
