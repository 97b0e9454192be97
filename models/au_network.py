"""The AU network: the joint value of all action units, and a phase, explain the whole face.

Here it has every combination of four units and their effects simply add. `--model au-network` takes
the combinations from the training labels, and lets units interact.
"""

from pathlib import Path

import numpy as np

import facepgm as fp

UNITS = ("AU1", "AU2", "AU12", "AU25")
LEVELS = {"neutral": 0.0, "partial": 0.5, "apex": 1.0}


def network(dimension: int = 140) -> fp.Network:
    present = np.array(list(np.ndindex(*[2] * len(UNITS))))
    net = fp.Network("AU network")
    units = net.discrete("AUs", len(present), static=True, pseudo_count=0.1)
    for name, column in zip(UNITS, present.T, strict=True):
        part = fp.Table(np.eye(2)[column])
        net.discrete(name, ["absent", "present"], units, static=True, initial=part, frozen=True)
    phase = net.discrete("Phase", LEVELS, fp.previous("Phase"), topology=fp.left_to_right())

    # The mean is a resting face, plus the phase's level of each present unit's effect.
    design = np.array([[[1, *level * row] for level in LEVELS.values()] for row in present])
    effects = np.zeros((1 + len(UNITS), dimension))
    priors = {"ridge": np.ones(len(effects)), "padding": 0.01 * np.eye(dimension)}
    face = fp.AdditiveGaussian(design, effects, np.eye(dimension), **priors)
    net.custom("Face", dimension, face, given=[units, phase], weight=0.2)
    return net


if __name__ == "__main__":
    network().draw(Path(__file__).with_suffix(".svg"))
