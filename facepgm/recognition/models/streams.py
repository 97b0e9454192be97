"""Streams, coupled and factorial chains and durations, on the motion of the whole face.

They share their features and Gaussians, so that two of them differ in the graph alone.
"""

from dataclasses import dataclass
from typing import Any, Literal

from facepgm.architectures import durations, streams
from facepgm.architectures.motion import ABSENT_PRESENT
from facepgm.classifiers.networks import NetworkClassifier
from facepgm.errors import ModelError, check_count
from facepgm.face.schemes import REGIONS, UPPER_FACE
from facepgm.graph.network import Network
from facepgm.recognition.clips import ClipModel
from facepgm.recognition.conditions import Conditions, Motion, motion_for
from facepgm.recognition.contract import Target

_LABEL = "Class"


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A "tied" covariance is full, shrunk, and the same for every class and state.

    `refinements` are discriminative steps after the `iterations` of EM.
    """

    features: Literal["velocity", "displacement"] = "displacement"
    covariance: Literal["tied", "diagonal"] = "tied"
    states: int = 3
    iterations: int = 5
    refinements: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("states", self.states)
        check_count("iterations", self.iterations)
        check_count("refinements", self.refinements, least=0)
        check_count("seed", self.seed, least=0)

    def motion(self, target: Target) -> Motion:
        motion = motion_for(target, Conditions(features=self.features, regions="face"))
        if motion.regions is None or not motion.features.head:
            return motion
        # The head is in other units, and belongs to neither half of the face.
        return Motion(
            motion.features.set_params(head=False), motion.dimension - 4, motion.regions[:-2]
        )

    def graph(self, target: Target) -> dict[str, Any]:
        """The keywords that every builder takes."""
        classes = ABSENT_PRESENT if target.binary else target.classes
        shared = {"classes": classes, "states": self.states, "label": _LABEL}
        if self.covariance == "diagonal":
            return shared | {"variance_floor": 0.01}
        return shared | {"covariance": "full", "tied": True, "shrinkage": 0.05}

    def model(self, target: Target, network: Network) -> ClipModel:
        steps: dict[str, Any] = {"iterations": self.iterations, "refinements": self.refinements}
        classifier = NetworkClassifier(network, _LABEL, **steps, seed=self.seed)
        return ClipModel(self.motion(target).features, classifier)


DEFAULT = Settings()


def stream_hmm(
    target: Target, settings: Settings = DEFAULT, upper: float = 1.0, lower: float = 1.0
) -> ClipModel:
    """One chain with a weighted stream for each half of the face."""
    halves, weights = _halves(settings.motion(target)), {"Upper": upper, "Lower": lower}
    return settings.model(target, streams.stream_hmm(halves, weights, **settings.graph(target)))


def coupled_hmm(target: Target, settings: Settings = DEFAULT) -> ClipModel:
    """A chain for each half of the face, each given the past of both."""
    halves = _halves(settings.motion(target))
    return settings.model(target, streams.coupled_hmm(halves, **settings.graph(target)))


def factorial_hmm(
    target: Target,
    settings: Settings = Settings(states=2),
    chains: int = 2,
) -> ClipModel:
    """Independent chains that move the whole face together."""
    size = settings.motion(target).dimension
    return settings.model(target, streams.factorial_hmm(size, chains, **settings.graph(target)))


def minimum_duration_hmm(
    target: Target, settings: Settings = DEFAULT, minimum: int = 3
) -> ClipModel:
    """An HMM whose states last at least `minimum` frames; at 1 it is a plain HMM."""
    size = settings.motion(target).dimension
    network = durations.minimum_duration_hmm(size, minimum, **settings.graph(target))
    return settings.model(target, network)


def explicit_duration_hmm(
    target: Target, settings: Settings = DEFAULT, longest: int = 15
) -> ClipModel:
    """An HMM that learns how long each state lasts, up to `longest` frames."""
    size = settings.motion(target).dimension
    network = durations.explicit_duration_hmm(size, longest, **settings.graph(target))
    return settings.model(target, network)


def autoregressive_hmm(target: Target, settings: Settings = DEFAULT, order: int = 1) -> ClipModel:
    """A switching linear system: each state predicts the motion from its last `order` frames."""
    size = settings.motion(target).dimension
    return settings.model(target, streams.autoregressive_hmm(size, order, **settings.graph(target)))


def _halves(motion: Motion) -> dict[str, int]:
    """Columns that are not those of the standard regions are cut in the middle."""
    if motion.dimension < 2:
        raise ModelError("two streams need at least two columns")
    upper = 2 * len(UPPER_FACE) if motion.regions == REGIONS else motion.dimension // 2
    return {"Upper": upper, "Lower": motion.dimension - upper}
