"""The `facepgm` command. Each subcommand is a module here, which imports lazily."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from facepgm.cli.application import execute, new_application

COMMANDS = (
    "compare", "evaluate", "models", "train", "predict", "info", "simulate", "draw", "extract",
)  # fmt: skip


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit code."""
    application = new_application(
        help="Temporal models of faces as graphs: train them, compare them and draw them.",
        no_args_is_help=True,
    )
    for name in COMMANDS:
        if find_spec(f"{__name__}.{name}"):
            module = import_module(f"{__name__}.{name}")
            function = getattr(module, "command", None) or getattr(module, name)
            application.command(name, context_settings=getattr(module, "SETTINGS", None))(function)
    return execute(application, arguments, "facepgm")
