"""What the exchanges share: importing an optional library, and finding a state."""

from importlib import import_module
from numbers import Integral
from typing import Any

from facepgm.errors import ModelError, suggestion
from facepgm.graph.variables import Discrete


def library(module: str, remedy: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModelError(f"{error.name} is not installed: {remedy}") from error


def state_names(variable: Discrete) -> list[str]:
    return list(map(str, variable.labels or range(variable.size)))


def state_index(variable: Discrete, state: str | int) -> int:
    """Text is a state's name, and so is a number if states are so named; else it is an index."""
    names = state_names(variable)
    if variable.labels and state in variable.labels:
        return variable.labels.index(state)
    if isinstance(state, Integral) and 0 <= int(state) < len(names):
        return int(state)
    if isinstance(state, str) and state in names:
        return names.index(state)
    raise ModelError(f"{variable.name!r} has no state {state!r}; {suggestion(state, names)}")
