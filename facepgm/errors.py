"""Every error that facepgm raises on purpose, and the checks of settings that raise them."""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real


class FacePGMError(Exception):
    """Base class: the message names what is wrong and, where it can, the remedy."""


class ModelError(FacePGMError, ValueError):
    """A network, its parameters or a setting is invalid, unsupported or too large."""


class DataError(FacePGMError, ValueError):
    """Sequences, labels or an input file cannot be used as they are."""


class NoAnswerError(DataError):
    """A recogniser could only guess about this `clip`, for this `reason`."""

    def __init__(self, clip: str, reason: str) -> None:
        super().__init__(clip, reason)
        self.clip = clip
        self.reason = reason

    def __str__(self) -> str:
        return f"no answer for {self.clip}: {self.reason}"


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


def check_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    """Refuse a setting that is not a whole number from `least` to `most`."""
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"from {least}" + (f" to {most:,}" if most < math.inf else "")
        raise ModelError(f"{name} must be a whole number {span}, not {value!r}")


def check_positive(name: str, value: object, error: type[FacePGMError] = ModelError) -> None:
    """Refuse anything but a finite number above 0."""
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise error(f"{name} must be a number above 0, not {value!r}")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a setting that is none of `choices`, and suggest the nearest."""
    if not isinstance(value, str) or value not in choices:
        raise ModelError(f"{name} cannot be {value!r}; {suggestion(value, choices)}")


def check_rate(rate: float | None) -> None:
    """Refuse a frame rate, where one is given, that is not above 0."""
    if rate is not None:
        check_positive("a frame rate", rate, DataError)
