"""The HMM of Lo Presti and La Cascia: each state is a linear system, known by a Hankel matrix."""

from pathlib import Path

import numpy as np

import facepgm as fp
from facepgm.hankel import hankel_windows, medoids

# Put your own (frames, values) in place of this simulated sweep from slow to fast.
phase = np.linspace(0, 12, 300) ** 2
frames = np.column_stack([np.sin(phase), np.cos(phase)])

windows = hankel_windows(frames, window=5, order=2)
exemplars = fp.HankelExemplar(windows[medoids(windows, 10)])
clips = [{"H": windows.observations()}]  # for fp.train(net, clips)

net = fp.Network("Hankel HMM")
s = net.discrete("S", 10, given=[fp.previous("S")], pseudo_count=0.1)
net.custom("H", exemplars.dimension, exemplars, given=[s])

if __name__ == "__main__":
    net.draw(Path(__file__).with_suffix(".svg"))
