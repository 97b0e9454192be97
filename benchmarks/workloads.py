"""The four workloads: seeded data, and the one start from which every library trains."""

from dataclasses import dataclass

import numpy as np

import facepgm as fp

# sequences, (shortest, longest), dimensions, states, mixtures, left to right
SHAPES = {
    "paper": (300, (8, 40), 8, 5, 20, True),
    "small": (300, (8, 40), 8, 3, 1, True),
    "wide": (2000, (50, 50), 26, 8, 8, True),
    "long": (1, (100_000, 100_000), 12, 10, 1, False),
}


@dataclass(frozen=True)
class Workload:
    sequences: list[np.ndarray]
    left_to_right: bool
    start: np.ndarray  # (states,)
    transitions: np.ndarray  # (states, states)
    weights: np.ndarray  # (states, mixtures)
    means: np.ndarray  # (states, mixtures, d)
    variances: np.ndarray

    @property
    def mixed(self):
        return self.weights.shape[1] > 1

    @property
    def clips(self):
        return [{"V": x} for x in self.sequences]

    def model(self):
        states, mixtures, dimension = self.means.shape
        net = fp.Network()
        topology = fp.left_to_right() if self.left_to_right else fp.ergodic()
        parents = [net.discrete("S", states, given=[fp.previous("S")], topology=topology)]
        values = {"S": fp.Table(self.transitions, start=self.start)}
        if self.mixed:
            parents.append(net.discrete("M", mixtures, given=["S"]))
            values["M"] = fp.Table(self.weights)
        net.gaussian("V", dimension, given=parents)
        shape = net.shape("V")
        values["V"] = fp.Gaussian(self.means.reshape(shape), self.variances.reshape(shape))
        return fp.Model(net, values)


def workload(name, seed=0, scale=1):
    """Simulated sequences from one model, and a start that is near it but not at it."""
    count, (shortest, longest), dimension, states, mixtures, left_to_right = SHAPES[name]
    rng = np.random.default_rng(seed)
    if left_to_right:
        start = np.eye(states)[0]
        transitions = 0.85 * np.eye(states) + 0.15 * np.eye(states, k=1)
        transitions[-1, -1] = 1
    else:
        start = np.full(states, 1 / states)
        transitions = 0.8 * np.eye(states) + 0.2 / states
    weights = np.full((states, mixtures), 1 / mixtures)
    shape = (states, mixtures, dimension)
    means = rng.normal(0, 0.7, (states, 1, dimension)) + rng.normal(0, 0.7, shape)
    tables = (left_to_right, start, transitions, weights)
    truth = Workload([], *tables, means, rng.uniform(0.5, 1.5, shape)).model()
    lengths = rng.integers(shortest, longest + 1, count)
    lengths = np.tile(lengths, scale) if count > 1 else lengths * scale
    sequences = [clip["V"] for clip in truth.sample(lengths, seed=rng)]
    return Workload(sequences, *tables, means + rng.normal(0, 0.3, shape), np.full(shape, 1.5))
