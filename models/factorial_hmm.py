"""Factorial chains: independent causes, such as expression and speech, that move one face.

Try it, or your edit of it:

    facepgm evaluate DATA --model models/factorial_hmm.py:network --target emotion
"""

from pathlib import Path

import facepgm as fp


def network(classes: list[str], dimension: int, states: int = 2) -> fp.Network:
    net = fp.Network("Factorial HMM")
    label = net.discrete("Class", classes, static=True)
    first = net.discrete("S 1", states, given=[label, fp.previous("S 1")])
    second = net.discrete("S 2", states, given=[label, fp.previous("S 2")])
    net.gaussian("V", dimension, given=[label, first, second], tied=True, variance_floor=0.01)
    return net


if __name__ == "__main__":
    network(["absent", "present"], 26).draw(Path(__file__).with_suffix(".svg"))
