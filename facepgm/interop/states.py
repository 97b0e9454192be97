"""Finding a state that a user gave by name or by index."""

from numbers import Integral

from facepgm.errors import ModelError, suggestion
from facepgm.graph.variables import Discrete


def state_names(variable: Discrete) -> list[str]:
    return list(map(str, variable.labels or range(variable.size)))


def state_index(variable: Discrete, state: str | int) -> int:
    """Text is a state's name, and a number is its index."""
    names = state_names(variable)
    if isinstance(state, Integral) and 0 <= int(state) < len(names):
        return int(state)
    if isinstance(state, str) and state in names:
        return names.index(state)
    raise ModelError(f"{variable.name!r} has no state {state!r}; {suggestion(state, names)}")
