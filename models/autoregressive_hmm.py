"""A switching linear system: each state predicts the motion from the frame before.

Try it, or your edit of it:

    facepgm evaluate DATA --model models/autoregressive_hmm.py:network --target emotion
"""

from pathlib import Path

import facepgm as fp


def network(classes: list[str], dimension: int, states: int = 3, order: int = 1) -> fp.Network:
    net = fp.Network("Autoregressive HMM")
    label = net.discrete("Class", classes, static=True)
    s = net.discrete("S", states, given=[label, fp.previous("S")], topology=fp.left_to_right())
    net.gaussian("V", dimension, given=[label, s, fp.previous("V")], order=order, tied=True)
    return net


if __name__ == "__main__":
    network(["absent", "present"], 26).draw(Path(__file__).with_suffix(".svg"))
