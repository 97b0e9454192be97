"""The cells of the sweep: a seed varies each one's sizes, values and simulated data."""

from dataclasses import dataclass

import numpy as np

import facepgm as fp

# family, states, sequences, frames, dimensions or symbols
HMMS = {
    "two-long": ("diagonal", 2, 1, 1_000_000, 2),
    "two": ("diagonal", 2, 400, 250, 3),
    "tiny-clips": ("diagonal", 4, 50_000, 5, 4),
    "16-states": ("diagonal", 16, 100, 400, 8),
    "100-states": ("diagonal", 100, 20, 500, 6),
    "256-states": ("diagonal", 256, 10, 300, 6),
    "full": ("full", 6, 100, 400, 12),
    "symbols": ("categorical", 6, 200, 500, 20),
    "symbols-long": ("categorical", 12, 1, 200_000, 50),
    "missing": ("missing", 6, 200, 300, 10),
    "poisson": ("poisson", 4, 200, 400, 4),
    "gamma": ("gamma", 5, 200, 300, 8),
    "student": ("student", 5, 200, 300, 8),
    "regression": ("regression", 4, 200, 300, 3),
    "driven": ("driven", 3, 200, 300, 3),
}
# chains, states of each, how many of them each one follows, sequences, frames
DBNS = {
    "2x2-coupled": (2, 2, 2, 200, 300),
    "2x5-coupled": (2, 5, 2, 100, 300),
    "3x3-coupled": (3, 3, 3, 100, 300),
    "4x3-coupled": (4, 3, 4, 30, 300),
    "6x2-coupled": (6, 2, 6, 30, 300),
    "4x3-ring": (4, 3, 2, 30, 300),
    "8x2-ring": (8, 2, 2, 10, 300),
    "3x6-factorial": (3, 6, 1, 10, 300),
}
INPUTS = 2


@dataclass(frozen=True)
class Cell:
    """`begin` is the model from which every library trains."""

    family: str
    begin: fp.Model
    clips: list[dict[str, np.ndarray]]

    def model(self):
        return self.begin

    @property
    def sequences(self):
        """(frames, [inputs, values])."""
        return [np.column_stack(list(clip.values())) for clip in self.clips]

    @property
    def start(self):
        return self.begin["S"].start

    @property
    def transitions(self):
        return self.begin["S"].probabilities


def cell(name, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    if name in DBNS:
        *shape, count, frames = DBNS[name]
        family, model = "coupled", coupled(*shape, rng)
    else:
        family, states, count, frames, d = HMMS[name]
        states, d = (round(size * rng.uniform(0.8, 1.2)) for size in (states, d))
        model = hmm(family, min(states, 256), d, rng)
    lengths = rng.integers(round(0.8 * frames), round(1.2 * frames) + 1, count)
    observed = [each.name for each in model.network.variables if each.name.startswith("V")]
    if model.network.inputs:
        given = [{"X": rng.normal(size=(length, INPUTS))} for length in lengths]
        drawn = [model.sample(given=each, seed=rng) for each in given]
        observed.insert(0, "X")
    else:
        drawn = model.sample(lengths, seed=rng)
    clips = [{name: clip[name].copy() for name in observed} for clip in drawn]
    for clip in clips if family == "missing" else ():
        clip["V"][rng.random(clip["V"].shape) < 0.1] = np.nan
    return Cell(family, model, clips)


def hmm(family, states, d, rng):
    net, shape = fp.Network(), (states, d)
    x = [net.input("X", INPUTS)] if family in ("regression", "driven") else []
    net.discrete("S", states, given=[fp.previous("S"), *(x if family == "driven" else [])])
    moves = 0.7 * np.eye(states) + 0.3 * rng.dirichlet(np.full(states, 2), states)
    slopes = rng.normal(0, 0.5, (states, states, INPUTS)) if family == "driven" else None
    means, spreads = rng.normal(0, 1, shape), rng.uniform(0.5, 1.5, shape)
    if family == "categorical":
        net.discrete("V", d, given="S")
        output = fp.Table(rng.dirichlet(np.ones(d), states))
    elif family == "poisson":
        net.poisson("V", d, given="S")
        output = fp.Poisson(np.exp(1 + means))
    elif family == "gamma":
        net.gamma("V", d, given="S")
        output = fp.Gamma(3 * spreads, np.exp(means / 2))
    elif family == "student":
        net.student("V", d, given="S")
        output = fp.Student(means, spreads, np.full(states, 5.0))
    elif family == "full":
        net.gaussian("V", d, given="S", covariance="full")
        roots = rng.normal(0, d**-0.5, (states, d, d))
        output = fp.Gaussian(means, covariances=roots @ roots.mT + 0.5 * np.eye(d))
    elif family == "regression":
        net.gaussian("V", d, given=["S", *x])
        output = fp.Gaussian(means, spreads, coefficients=rng.normal(size=(*shape, INPUTS)))
    else:
        net.gaussian("V", d, given="S")
        output = fp.Gaussian(means, spreads)
    chain = fp.Table(moves, start=np.full(states, 1 / states), coefficients=slopes)
    return fp.Model(net, {"S": chain, "V": output})


def coupled(chains, states, followed, rng):
    """Each chain has an output of its own, but those that follow only themselves share one."""
    net, values, names = fp.Network(), {}, [f"S{i}" for i in range(chains)]
    for i, name in enumerate(names):
        net.discrete(name, states, given=[fp.previous(names[i - k]) for k in range(followed)])
        moves = rng.dirichlet(np.ones(states), (states,) * followed)
        values[name] = fp.Table(moves, start=np.full(states, 1 / states))
    for i, parents in enumerate(names if followed > 1 else [names]):
        shape = net.shape(net.gaussian(f"V{i}", 3, given=parents).name)
        values[f"V{i}"] = fp.Gaussian(rng.normal(size=shape), np.ones(shape))
    return fp.Model(net, values)
