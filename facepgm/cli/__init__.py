"""The `facepgm` command. Each subcommand is a module here, which imports lazily."""

from collections.abc import Sequence
from importlib import import_module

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
        module = import_module(f"{__name__}.{name}")
        settings = getattr(module, "SETTINGS", None)
        application.command(name, context_settings=settings)(module.command)
    return execute(application, arguments, "facepgm")
