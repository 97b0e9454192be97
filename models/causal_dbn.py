"""The causal DBN of Popa et al.: in each frame, the action unit causes each region's (Vx, Vy).

It trains on a label for every frame:

    facepgm evaluate DATA --model models/causal_dbn.py:network --target frames
"""

from pathlib import Path

import facepgm as fp


def network(classes: list[str], dimension: int, mixtures: int = 4) -> fp.Network:
    net = fp.Network("Causal DBN")
    au = net.discrete("AU", classes, given=[fp.previous("AU")])
    for region in range(1, dimension // 2 + 1):
        m = net.discrete(f"M {region}", mixtures, given=[au])
        net.gaussian(f"V {region}", 2, given=[au, m], variance_floor=0.01)
    return net


if __name__ == "__main__":
    network(["absent", "present"], 26).draw(Path(__file__).with_suffix(".svg"))
