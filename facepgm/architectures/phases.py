"""The cyclic model of events in a long recording: neutral → onset → apex → offset → neutral."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from facepgm.architectures.motion import ABSENT_PRESENT
from facepgm.arrays import Ints
from facepgm.distributions.table import Table
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import Topology, allowed, cyclic, previous

PHASE = "Phase"
EVENT_PHASES = ("onset", "apex", "offset")
# The chance of a wrong label. Without it, one event too short for three phases would make its
# whole recording impossible.
_SLIP = 1e-6


def phase_hmm(
    dimension: int, classes: Sequence[str] = ABSENT_PRESENT, label: str = "Label", **gaussian: Any
) -> Network:
    """Phase(t−1) → Phase → V, and a label that follows from the phase.

    dimension: of V, whose data are (frames, dimension).
    classes: the first is the neutral face; each other one has its own three phases.
    label: the name of their variable.
    gaussian: further options of `Network.gaussian`.
    """
    if len(classes) < 2:
        raise ModelError("a phase HMM needs the neutral class and at least one other")
    events = classes[1:]
    names = [f"{event} {phase}" for event in events for phase in EVENT_PHASES]
    net = Network("Phase HMM")
    phase = net.discrete(
        PHASE,
        ["neutral", *(names if len(events) > 1 else EVENT_PHASES)],
        given=[previous(PHASE)],
        topology=_cycles(len(classes)),
        pseudo_count=0.1,
    )
    shown = np.eye(len(classes))[class_of_phase(len(classes))]
    labelling = Table(shown * (1 - _SLIP) + _SLIP / len(classes))
    net.discrete(label, classes, given=[phase], initial=labelling, frozen=True)
    net.gaussian("V", dimension, given=[phase], **gaussian)
    return net


def class_of_phase(classes: int) -> Ints:
    """The class to which each state of `Phase` belongs: 0, 1, 1, 1, 2, 2, 2 and so on."""
    return np.repeat(np.arange(classes), 3)[2:]


def phases_of(index: int) -> list[int]:
    """The states of `Phase` that belong to a class: neutral alone, or onset, apex and offset."""
    return [3 * index - 2, 3 * index - 1, 3 * index] if index else [0]


def _cycles(classes: int) -> Topology:
    """One cycle through neutral for each class; an event of another class may follow at once."""
    if classes == 2:
        return cyclic()
    owner = class_of_phase(classes)
    mask = np.eye(len(owner), dtype=bool) | np.eye(len(owner), k=1, dtype=bool)
    mask[0, 1::3] = mask[3::3, 0] = True
    mask[3::3, 1::3] = ~np.eye(classes - 1, dtype=bool)
    return allowed(mask)
