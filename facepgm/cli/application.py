"""How commands and study scripts start and end."""

import io
import sys
from collections.abc import Sequence
from typing import Any

import typer

from facepgm.errors import FacePGMError


def new_application(**settings: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **settings
    )


def execute(application: typer.Typer, arguments: Sequence[str] | None, name: str) -> int:
    """Run `application`; an error that the user can mend becomes one line and exit code 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output would take the locale's encoding, which may lack a name's letters.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        application(None if arguments is None else list(map(str, arguments)), prog_name=name)
    except SystemExit as stop:
        if not isinstance(stop.code, int | None):
            raise
        return stop.code or 0
    except (FacePGMError, OSError) as error:
        named = isinstance(error, OSError) and error.filename is not None
        message = f"{error.filename}: {error.strerror}" if named else error  # type: ignore[union-attr]
        print(f"{name}: error: {message}", file=sys.stderr)
        return 1
    return 0
