"""Every error that facepgm raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class FacePGMError(Exception):
    """Base class: the message names what is wrong and, where it can, the remedy."""


class ModelError(FacePGMError, ValueError):
    """A network, its parameters or a setting is invalid, unsupported or too large."""


class DataError(FacePGMError, ValueError):
    """Sequences, labels or an input file cannot be used as they are."""


class SequenceError(DataError):
    """One sequence of a list is at fault; `index` lets a caller give it its own name."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem

    def __str__(self) -> str:
        return f"clip {self.index} (sequences count from 0): {self.problem}"


def suggestion(name: object, choices: Iterable[str]) -> str:
    """The tail of a message about an unknown name: the nearest choice, or else all of them."""
    known = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(str(name).casefold(), known, n=1)
    if nearest:
        return f"did you mean {known[nearest[0]]!r}?"
    return "choose from " + ", ".join(map(repr, known.values()))
