"""How commands and study scripts start and end."""

import atexit
import gc
import inspect
import io
import sys
from collections.abc import Callable, Sequence
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from typer.models import ArgumentInfo

from facepgm import ownership
from facepgm.errors import FacePGMError

_OBJECTS_BETWEEN_COLLECTIONS = 50_000
_Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Also replace files that this command did not write.")
]


def new_application(**settings: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **settings
    )


def guarded(
    command: Callable[..., None], writer: str, replaces: bool = True
) -> Callable[..., None]:
    """`command` under the rule of `ownership`, with --overwrite if it `replaces` any path.

    Its arguments are its inputs, and it writes where its options point. It should name its files
    to `will_write` ahead of any long work; if it does not, they are refused as it writes them.
    """
    parameters = inspect.signature(command).parameters
    marks = {name: get_args(each.annotation)[1:] for name, each in parameters.items()}
    arguments = [name for name in marks if any(isinstance(m, ArgumentInfo) for m in marks[name])]

    def run(overwrite: bool = False, **given: Any) -> None:
        places = [v for name, v in given.items() if name not in arguments and isinstance(v, Path)]
        with ownership.command(writer, overwrite, places):
            for value in (given[name] for name in arguments):
                for path in value if isinstance(value, list) else [value] * bool(value):
                    ownership.reading(path)
            command(**given)
        # Output that was redirected to a full disk fails here, and not unseen at exit.
        sys.stdout.flush()

    options = [each.annotation for name, each in parameters.items() if name not in arguments]
    writes = replaces and any(get_args(each)[:1] in ((Path,), (Path | None,)) for each in options)
    extra = Parameter("overwrite", Parameter.KEYWORD_ONLY, default=False, annotation=_Overwrite)
    run.__name__, run.__doc__ = command.__name__, command.__doc__
    return with_parameters(run, [*parameters.values(), *[extra] * writes])


def with_parameters(
    function: Callable[..., None], parameters: Sequence[Parameter]
) -> Callable[..., None]:
    """`function`, which typer now takes to have these parameters."""
    named = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    vars(function)["__signature__"] = inspect.Signature(named)
    function.__annotations__ = {each.name: each.annotation for each in named}
    return function


def execute(application: typer.Typer, arguments: Sequence[str] | None, name: str) -> int:
    """Run `application`; an error that the user can mend becomes one line and exit code 1."""
    if arguments is None:
        # The process is ours. Searching the libraries' objects for cycles, as they are imported
        # and again at exit, would take a third of a short command.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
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
