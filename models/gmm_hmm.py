"""The HMM of Popa et al.: one such model for clips that show an action unit, one for the rest."""

from pathlib import Path

import facepgm as fp

net = fp.Network("GMM-HMM")
s = net.discrete("S", 3, given=[fp.previous("S")], topology=fp.left_to_right())
m = net.discrete("M", 4, given=[s])
net.gaussian("V", 8, given=[s, m], variance_floor=0.01)  # (Vx, Vy) of four regions

if __name__ == "__main__":
    net.draw(Path(__file__).with_suffix(".svg"))
