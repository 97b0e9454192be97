"""The state DBN of Popa et al.: one action unit label a clip, and a chain of hidden states.

With its single mixture node it is exactly two GMM-HMMs and a prior. Try it, or your edit of it:

    facepgm evaluate DATA --model models/state_dbn.py:network
"""

from pathlib import Path

import facepgm as fp


def network(classes: list[str], dimension: int, states: int = 3, mixtures: int = 4) -> fp.Network:
    net = fp.Network("State DBN")
    au = net.discrete("AU", classes, static=True)
    s = net.discrete("S", states, given=[au, fp.previous("S")], topology=fp.left_to_right())
    m = net.discrete("M", mixtures, given=[au, s])
    net.gaussian("V", dimension, given=[au, s, m], variance_floor=0.01)
    return net


if __name__ == "__main__":
    network(["absent", "present"], 8).draw(Path(__file__).with_suffix(".svg"))
