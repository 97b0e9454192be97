"""Coupled chains: each half of the face has its own state, which follows the past of both.

Try it, or your edit of it:

    facepgm evaluate DATA --model models/coupled_hmm.py:network --target emotion
"""

from pathlib import Path

import facepgm as fp


def network(classes: list[str], dimension: int, states: int = 3) -> fp.Network:
    upper = dimension // 4 * 2  # regions come from the top down, two columns each
    net = fp.Network("Coupled HMM")
    label = net.discrete("Class", classes, static=True)
    past = [fp.previous("S Upper"), fp.previous("S Lower")]
    for half, size in (("Upper", upper), ("Lower", dimension - upper)):
        s = net.discrete(f"S {half}", states, given=[label, *past], topology=fp.left_to_right())
        net.gaussian(half, size, given=[label, s], variance_floor=0.01)
    return net


if __name__ == "__main__":
    network(["absent", "present"], 26).draw(Path(__file__).with_suffix(".svg"))
