"""What the exchanges share: importing an optional library, and refusing by name."""

from importlib import import_module
from typing import Any, NoReturn

from facepgm.errors import ModelError


def library(module: str, remedy: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModelError(f"{error.name} is not installed: {remedy}") from error


def cannot(toolkit: str, name: str, reason: str) -> NoReturn:
    raise ModelError(f"{toolkit} cannot express {name!r}: {reason}")
