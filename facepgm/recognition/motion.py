"""The region motion that a target's model sees under given conditions."""

from dataclasses import dataclass
from typing import Any

from facepgm.face.facs import AU_REGIONS, regions_of
from facepgm.face.schemes import REGIONS
from facepgm.features.motion import RegionMotion, motion_source
from facepgm.recognition.conditions import Conditions
from facepgm.recognition.contract import Target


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
