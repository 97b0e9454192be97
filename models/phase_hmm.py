"""Events in a long recording: a cycle of phases, from which each frame's label follows.

This one models region motion directly. The built-in `phase-hmm` has the same graph, and feeds it
a regression's scores. It trains on a label of 0 or 1 for every frame:

    facepgm evaluate DATA --model models/phase_hmm.py:network --target frames
"""

from pathlib import Path

import facepgm as fp


def network(classes: list[str], dimension: int) -> fp.Network:
    net = fp.Network("Phase HMM")
    phases = ["neutral", "onset", "apex", "offset"]
    phase = net.discrete("Phase", phases, given=[fp.previous("Phase")], topology=fp.cyclic())
    # A label may be wrong, or one event too short for three phases would be impossible.
    absent, present = [0.999, 0.001], [0.001, 0.999]
    shown = fp.Table([absent, present, present, present])
    net.discrete("Label", classes, given=[phase], initial=shown, frozen=True)
    net.gaussian("V", dimension, given=[phase], variance_floor=0.01)
    return net


if __name__ == "__main__":
    network(["absent", "present"], 30).draw(Path(__file__).with_suffix(".svg"))
