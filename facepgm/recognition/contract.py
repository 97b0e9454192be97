"""What a named model is: a builder, with options, from a target to an estimator over clips."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from numbers import Integral, Real
from operator import index
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    Protocol,
    TypeAlias,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
    runtime_checkable,
)

from facepgm.arrays import Floats, Ints
from facepgm.errors import ModelError, suggestion

if TYPE_CHECKING:
    from facepgm.data import Clip
    from facepgm.inference.model import Model

Builder: TypeAlias = Callable[..., Any]
_Builder = TypeVar("_Builder", bound=Builder)

BINARY = ("0", "1")
LEVELS = tuple("012345")
UNLABELLED = -1

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS: dict[type, tuple[type, Callable[[str], Any], str]] = {
    bool: (bool, lambda text: _TRUTH[text.casefold()], "true or false"),
    int: (Integral, int, "a whole number"),
    float: (Real, float, "a number"),
}
# Parameters that facepgm fills in for a function that makes a network.
NETWORK_PARAMETERS = ("classes", "dimension")


@dataclass(frozen=True, eq=False)
class Target:
    """A label to predict. Estimators see its values as indices into `classes`.

    `example` is one clip without its labels, from which a builder can tell what the data is like.
    `commonest` is the index of the class that the corpus has most.
    """

    name: str
    classes: tuple[str, ...]
    per_frame: bool
    example: "Clip"
    commonest: int | None = None

    @property
    def binary(self) -> bool:
        return self.classes == BINARY

    @property
    def ordered(self) -> bool:
        """Whether the classes can be levels of intensity."""
        return len(self.classes) > 2 and set(self.classes) <= set(LEVELS)


@dataclass(frozen=True)
class Abilities:
    """Which labels a model predicts, whether one fit serves all targets, and its own baselines."""

    levels: tuple[str, ...] = ("clips",)
    jointly: bool = False
    baselines: tuple[str, ...] = ()


def recognises(
    *levels: Literal["clips", "frames"], jointly: bool = False, baselines: tuple[str, ...] = ()
) -> Callable[[_Builder], _Builder]:
    """Declare a builder's abilities. Without this it predicts one clip label at a time.

    A joint builder is given a tuple of targets. Its estimator is fitted on labels of shape
    (clips, targets), and its `classes_` and `predict_proba` are lists with an entry a target.
    `baselines` name further models that an evaluation shows beside this one.
    """

    def declare(builder: _Builder) -> _Builder:
        vars(builder)["abilities"] = Abilities(levels, jointly, baselines)
        return builder

    return declare


def abilities(builder: Builder) -> Abilities:
    return getattr(builder, "abilities", Abilities())


def checked_option(name: str, value: Any, kind: Any) -> Any:
    """`value` as the type `kind`, read from text if need be. Other types pass unchecked."""
    choices = get_args(kind)
    if get_origin(kind) in (Union, UnionType) and len(choices) == 2 and NoneType in choices:
        kind = next(choice for choice in choices if choice is not NoneType)
        words = [str(word).casefold() for word in get_args(kind)]
        if value is None or (str(value).casefold() == "none" and "none" not in words):
            return None
        return checked_option(name, value, kind)
    if get_origin(kind) is Literal:
        for choice in choices:
            if str(choice).casefold() == str(value).casefold():
                return choice
        raise ModelError(f"{name} cannot be {value!r}; {suggestion(value, map(str, choices))}")
    if kind not in _KINDS:
        return value
    accepted, read, wanted = _KINDS[kind]
    try:
        return kind(value) if isinstance(value, accepted) else read(str(value))
    except (KeyError, ValueError):
        raise ModelError(f"{name} must be {wanted}, not {value!r}") from None


def whole_numbers(numbers: str | Iterable[int]) -> tuple[int, ...]:
    """Rising, distinct numbers from 1, given as they are or as text such as "1-4,8,16"."""
    try:
        if isinstance(numbers, str):
            runs = [[int(end) for end in run.split("-", 1)] for run in numbers.split(",")]
            found = {number for run in runs for number in range(run[0], run[-1] + 1)}
            rising = all(run[0] <= run[-1] for run in runs)
        else:
            found, rising = set(map(index, numbers)), True
        if rising and min(found) >= 1:
            return tuple(sorted(found))
    except (TypeError, ValueError):
        pass
    raise ModelError(f"expected whole numbers from 1, as in 1-4,8,16, not {numbers!r}")


def declared_options(builder: Builder) -> dict[str, tuple[Any, Any]]:
    """Each option's type and default. A default that is a dataclass gives its fields."""
    options: dict[str, tuple[Any, Any]] = {}
    for parameter in _parameters(builder):
        default = parameter.default
        if is_dataclass(default):
            kinds = get_type_hints(type(default))
            options |= {f.name: (kinds[f.name], getattr(default, f.name)) for f in fields(default)}
        else:
            unstated = parameter.annotation is parameter.empty
            options[parameter.name] = (type(default) if unstated else parameter.annotation, default)
    return options


def settle_options(
    declared: Mapping[str, tuple[Any, Any]], given: Mapping[str, object], seed: int
) -> dict[str, Any]:
    """The value of every declared option. A seed is accepted whether or not it is needed."""
    for name in sorted(given.keys() - declared.keys() - {"seed"}):
        hint = suggestion(name, declared) if declared else "it has none"
        raise ModelError(f"no option {name!r}; {hint}")
    chosen = {"seed": seed, **given}
    settled = {
        name: checked_option(name, chosen[name], kind) if name in chosen else default
        for name, (kind, default) in declared.items()
    }
    for name, value in settled.items():
        if value is inspect.Parameter.empty:
            raise ModelError(
                f"the option {name!r} needs a value, or else a default; facepgm itself fills in "
                "only a first parameter `target`, or the first two `classes, dimension`"
            )
    return settled


def keyword_arguments(builder: Builder, settled: Mapping[str, Any]) -> dict[str, Any]:
    """The settled options in the form in which `builder` takes them."""
    arguments = {}
    for parameter in _parameters(builder):
        default = parameter.default
        if is_dataclass(default) and not isinstance(default, type):
            values = {field.name: settled[field.name] for field in fields(default)}
            arguments[parameter.name] = replace(default, **values)
        else:
            arguments[parameter.name] = settled[parameter.name]
    return arguments


def makes_network(builder: Builder) -> bool:
    """Whether this is `function(classes, dimension) -> Network`, not a builder of estimators."""
    return tuple(inspect.signature(builder).parameters)[:2] == NETWORK_PARAMETERS


def _parameters(builder: Builder) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(builder, eval_str=True)
    except NameError:  # an annotation that is imported for type checkers only
        signature = inspect.signature(builder)
    after_target = list(signature.parameters.values())[2 if makes_network(builder) else 1 :]
    return [p for p in after_target if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


@runtime_checkable
class HasNetwork(Protocol):
    """A fitted classifier with a network to show."""

    model_: "Model"


@runtime_checkable
class WarmsUp(Protocol):
    """A classifier with a back end that takes time to load."""

    @classmethod
    def warm_up(cls) -> None: ...


class Stream(Protocol):
    def describe(self, piece: "Clip", /) -> Floats:
        """(frames, dimension) for the next frames of one recording."""


@runtime_checkable
class Streaming(Protocol):
    """Features that use no later frame, and so can describe a recording a piece at a time."""

    def stream(self) -> Stream: ...


class Follower(Protocol):
    def step(self, row: Floats) -> Floats | None:
        """From (1, dimension), the (classes,) of the frame `lag` back, once there is one."""

    def finish(self) -> list[Floats]:
        """The answers that the lag still held back."""


@runtime_checkable
class Filtering(Protocol):
    """A fitted classifier of frames that can answer without later frames."""

    classes_: Ints

    def filter(self, rows: Floats) -> Floats: ...

    def online(self, lag: int) -> Follower: ...


@runtime_checkable
class Phased(Protocol):
    """A fitted classifier of frames that also gives the phases of `architectures.phases`."""

    classes_: Ints

    def phase_proba(self, X: Any, causal: bool = False) -> list[Floats]: ...
