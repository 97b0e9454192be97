"""Everything that is held equal, or varied, between the arms of a controlled study."""

from collections.abc import Container
from dataclasses import dataclass, fields
from typing import Literal, get_type_hints

from facepgm.errors import ModelError
from facepgm.recognition.options import checked_option

_LEAST = {"samples": 2, "states": 1, "mixtures": 1, "iterations": 1, "seed": 0}


class UndefinedConditions(ModelError):
    """The model has no meaning under these conditions."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How a model of region motion is fed, trained and scored.

    `labelling` is one label a clip or one a frame; by default, whichever the model was made for.
    Fixed `sampling` keeps `samples` frames. `regions` are all those that the target moves, its main
    ones, or the whole face. `iterations` count per mixture size. `seed` is by default the study's.
    """

    init: Literal["flat", "random", "segmental"] = "flat"
    labelling: Literal["clip", "frame"] | None = None
    sampling: Literal["all", "fixed"] = "all"
    samples: int = 5
    scoring: Literal["forward", "viterbi"] = "forward"
    features: Literal["velocity", "displacement"] = "velocity"
    regions: Literal["moved", "main", "face"] = "moved"
    states: int = 3
    mixtures: int = 4
    topology: Literal["left-to-right", "ergodic"] = "left-to-right"
    covariance: Literal["diagonal", "full"] = "diagonal"
    iterations: int = 5
    calibrate: bool = True
    seed: int | None = None

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Conditions).items():
            object.__setattr__(self, name, checked_option(name, getattr(self, name), kind))
        for name, least in _LEAST.items():
            if (getattr(self, name) or 0) < least:
                raise ModelError(f"{name} must be at least {least}, not {getattr(self, name)}")

    def as_options(self, declared: Container[str]) -> dict[str, object]:
        """These conditions for a model with the `declared` options. It may ignore only defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in values
            if value is not None and (field.name in declared or value != field.default)
        }
