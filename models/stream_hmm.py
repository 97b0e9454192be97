"""Weighted streams: one chain, and a Gaussian for each half of the face or for each modality.

A stream that a clip lacks gives no evidence. Try it, or your edit of it:

    facepgm evaluate DATA --model models/stream_hmm.py:network --target emotion
"""

from pathlib import Path

import facepgm as fp


def network(classes: list[str], dimension: int, weight: float = 0.5) -> fp.Network:
    upper = dimension // 4 * 2  # regions come from the top down, two columns each
    net = fp.Network("Stream HMM")
    label = net.discrete("Class", classes, static=True)
    s = net.discrete("S", 3, given=[label, fp.previous("S")], topology=fp.left_to_right())
    net.gaussian("Upper", upper, given=[label, s], weight=weight, variance_floor=0.01)
    net.gaussian("Lower", dimension - upper, given=[label, s], variance_floor=0.01)
    return net


if __name__ == "__main__":
    network(["absent", "present"], 26).draw(Path(__file__).with_suffix(".svg"))
