"""Optical flow. A method takes two grey pictures, and the flow that led to the first if any."""

from collections.abc import Callable
from typing import TypeAlias

from facepgm.video.flow.differential import DenseInverseSearch, HornSchunck, LucasKanade
from facepgm.video.flow.phase import PhaseBased
from facepgm.video.flow.recursive_search import RecursiveSearch
from facepgm.video.images import Field, Grey

Flow: TypeAlias = Callable[[Grey, Grey, Field | None], Field]

FLOWS: dict[str, Flow] = {
    "lucas-kanade": LucasKanade(),
    "3drs": RecursiveSearch(),
    "horn-schunck": HornSchunck(),
    "phase": PhaseBased(),
    "dis": DenseInverseSearch(),
}
