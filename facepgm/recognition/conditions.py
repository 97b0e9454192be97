"""What the arms of a controlled study hold equal or vary, and the motion that they then see."""

from collections.abc import Container
from dataclasses import dataclass, fields
from typing import Any, Literal, get_type_hints

from facepgm.errors import ModelError, check_count
from facepgm.face.facs import AU_REGIONS, regions_of
from facepgm.face.schemes import REGIONS
from facepgm.features.motion import RegionMotion, motion_source
from facepgm.recognition.contract import Target, checked_option

_LEAST = {"samples": 2, "states": 1, "mixtures": 1, "iterations": 1, "seed": 0}


class UndefinedConditions(ModelError):
    """The model has no meaning under these conditions."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How a model of region motion is fed, trained and scored.

    init: "flat", "random" or "segmental", as in `train`.
    labelling: one label a "clip" or a "frame"; by default, whichever the model was made for.
    sampling, samples: "all" frames, or a "fixed" number of them.
    scoring: "forward" sums over all paths, and "viterbi" takes the best.
    features: each region's "velocity", or its "displacement" since the first frame.
    regions: all that the target has "moved", its "main" ones, or the whole "face".
    states, mixtures: hidden states, and Gaussians in each.
    topology, covariance: "left-to-right" or "ergodic"; "diagonal" or "full".
    iterations: EM steps at each mixture size.
    calibrate: fit probabilities to the training clips, in place of Bayes' rule.
    seed: by default the study's.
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
            if (value := getattr(self, name)) is not None:
                check_count(name, value, least)

    def as_options(self, declared: Container[str]) -> dict[str, object]:
        """These conditions for a model with the `declared` options. It may ignore only defaults."""
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {
            field.name: value
            for field, value in values
            if value is not None and (field.name in declared or value != field.default)
        }


@dataclass(frozen=True)
class Motion:
    """A transformer, its columns a frame, and a name for each pair of them if it has regions."""

    features: RegionMotion
    dimension: int
    regions: tuple[str, ...] | None


def motion_for(target: Target, conditions: Conditions) -> Motion:
    """An action unit gets the regions that it moves; any other target the whole face and head."""
    example = target.example
    regions: tuple[str, ...] | None = REGIONS
    if conditions.regions != "face":
        regions = regions_of(target.name, main=conditions.regions == "main")
    if motion_source(example) == "table":
        regions = None
    elif example.flow and not set(REGIONS) <= set(example.flow):
        regions = tuple(sorted(example.flow))
    head = target.name not in AU_REGIONS and example.landmarks is not None
    features = RegionMotion(
        regions,
        kind=conditions.features,
        samples=conditions.samples if conditions.sampling == "fixed" else None,
        head=head,
        per_frame=target.per_frame,
    )
    if regions is None:
        return Motion(features, len(example.columns), None)
    regions += ("head_shift", "head_turn") * head
    return Motion(features, 2 * len(regions), regions)


def settings(conditions: Conditions, *names: str) -> dict[str, Any]:
    """The conditions that every classifier takes, and those named, as its keywords."""
    shared = {name: getattr(conditions, name) for name in ("init", "iterations", *names)}
    return shared | {"seed": conditions.seed or 0}
