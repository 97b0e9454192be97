"""What a named model is: a builder from a target to a scikit-learn estimator over clips."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

if TYPE_CHECKING:
    from facepgm.data import Clip

Builder: TypeAlias = Callable[..., Any]
_Builder = TypeVar("_Builder", bound=Builder)

BINARY = ("0", "1")
UNLABELLED = -1


@dataclass(frozen=True, eq=False)
class Target:
    """A label to predict. Estimators see its values as indices into `classes`.

    `example` is one clip without its labels, from which a builder can tell what the data is like.
    """

    name: str
    classes: tuple[str, ...]
    per_frame: bool
    example: "Clip"

    @property
    def binary(self) -> bool:
        return self.classes == BINARY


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
