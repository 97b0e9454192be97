"""Importing a library that facepgm does not itself depend on."""

from importlib import import_module
from typing import Any

from facepgm.errors import ModelError


def library(module: str, remedy: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModelError(f"{error.name} is not installed: {remedy}") from error
