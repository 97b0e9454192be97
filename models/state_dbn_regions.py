"""The state DBN with a mixture node for each face region.

The regions share the chain of states, and choose their Gaussians independently.

    facepgm evaluate DATA --model models/state_dbn_regions.py:network
"""

from pathlib import Path

import facepgm as fp


def network(classes: list[str], dimension: int, states: int = 3, mixtures: int = 4) -> fp.Network:
    net = fp.Network("State DBN with a mixture a region")
    au = net.discrete("AU", classes, static=True)
    s = net.discrete("S", states, given=[au, fp.previous("S")], topology=fp.left_to_right())
    for region in range(1, dimension // 2 + 1):
        m = net.discrete(f"M {region}", mixtures, given=[au, s])
        net.gaussian(f"V {region}", 2, given=[au, s, m], variance_floor=0.01)
    return net


if __name__ == "__main__":
    network(["absent", "present"], 26).draw(Path(__file__).with_suffix(".svg"))
