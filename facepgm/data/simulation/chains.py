"""Hidden chains with known couplings, on which a search for structure can be checked."""

from collections.abc import Collection

import numpy as np

from facepgm.data.clip import Clip, frame_times
from facepgm.data.corpus import Corpus
from facepgm.distributions.gaussian import Gaussian
from facepgm.distributions.table import Table
from facepgm.graph.network import Network
from facepgm.graph.variables import previous
from facepgm.inference.model import Model


def coupled_chains(
    edges: Collection[tuple[int, int]] = ((0, 1), (1, 2)),
    chains: int = 3,
    states: int = 3,
    dimension: int = 4,
    apart: float = 3.0,
    odds: float = 4.0,
    stay: float = 0.9,
) -> Model:
    """Chains S0, S1, … that show in Gaussian vectors V0, V1, … of unit variance.

    edges: (from, to) numbers of chains. Each multiplies by `odds` the odds of moving to the state
        that the other chain was in.
    chains, states, dimension: how many chains, states of each, and numbers in each vector.
    apart: the distance between the means of neighbouring states.
    stay: the probability of staying, for a chain with no edge into it.
    """
    net, values = Network("Coupled chains"), dict[str, Table | Gaussian]()
    moving = 1 - np.eye(states)
    means = np.arange(states)[:, None] * np.full(dimension, apart / np.sqrt(dimension))
    for chain in range(chains):
        sources = [source for source, target in edges if target == chain]
        own = net.discrete(f"S{chain}", states, [previous(f"S{i}") for i in (chain, *sources)])
        net.gaussian(f"V{chain}", dimension, own)
        before, *others, after = np.indices([states] * (len(sources) + 2))
        pull = odds ** sum((other == after) - 0.5 for other in others)
        weights = np.where(moving[before, after], pull * (1 - stay) / (states - 1), stay)
        start = np.full(states, 1 / states)
        values[own.name] = Table(weights / weights.sum(axis=-1, keepdims=True), start)
        values[f"V{chain}"] = Gaussian(means, np.ones(dimension))
    return Model(net, values)


def simulate_chains(
    model: Model | None = None, subjects: int = 20, frames: int = 1000, seed: int = 0
) -> Corpus:
    """A recording of each subject: a plain table with the columns V0_0, V0_1, ….

    model: from `coupled_chains`; by default three chains, each of which leads the next.
    subjects, frames: how many recordings, and how long.
    seed: fixes the draws.
    """
    clips = []
    for index, drawn in enumerate((model or coupled_chains()).sample(frames, subjects, seed=seed)):
        shown = {name: np.asarray(each) for name, each in drawn.items() if np.ndim(each) == 2}
        columns = tuple(f"{name}_{i}" for name, each in shown.items() for i in range(each.shape[1]))
        name, values = f"S{index + 1:03}", np.hstack(list(shown.values()))
        clips.append(Clip(name, frame_times(frames), name, values=values, columns=columns))
    return Corpus(clips, "simulated chains", simulated=True)
