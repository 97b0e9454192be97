"""How often the bootstrap's 95% intervals hold the values that made the simulated data.

Each simulation is trained from the true values, so that its states keep their meaning, and is then
given to `bootstrap`. A line gives an array's mean coverage, and that of its worst and best value.

    python benchmarks/intervals.py [--simulations 400] [--refits 200] [--only WORD]
"""

import argparse
import time
import warnings
from collections import defaultdict

import numpy as np

import facepgm as fp

MOVES = [[0.9, 0.1], [0.2, 0.8]]


def gaussian():
    net = fp.Network()
    net.gaussian("V", 1, given=[net.discrete("S", 2, given=[fp.previous("S")])])
    values = {"S": fp.Table(MOVES, [0.6, 0.4]), "V": fp.Gaussian([[0], [3]], [[1], [2]])}
    return fp.Model(net, values)


def counts():
    net = fp.Network()
    net.poisson("N", 1, given=[net.discrete("S", 3, given=[fp.previous("S")])])
    moves = [[0.9, 0.09, 0.01], [0.1, 0.8, 0.1], [0.05, 0.15, 0.8]]
    values = {"S": fp.Table(moves, [0.5, 0.3, 0.2]), "N": fp.Poisson([[2], [10], [25]])}
    return fp.Model(net, values)


def regression():
    net = fp.Network()
    x, s = net.input("X", 1), net.discrete("S", 2, given=[fp.previous("S")])
    net.gaussian("V", 1, given=[s, x])
    lines = fp.Gaussian([[0], [3]], [[0.5], [1]], coefficients=[[[1]], [[-0.5]]])
    return fp.Model(net, {"S": fp.Table(MOVES, [0.6, 0.4]), "V": lines})


def intensities():
    net = fp.Network()
    net.gamma("V", 2, given=[net.discrete("S", 2, given=[fp.previous("S")])], zeros=True)
    levels = fp.Gamma([[2, 2], [6, 4]], [[0.2, 0.3], [0.5, 0.6]], [[0.6, 0.5], [0.1, 0.2]])
    return fp.Model(net, {"S": fp.Table(MOVES, [0.6, 0.4]), "V": levels})


# The model, the number of clips, and their frames.
CASES = {
    "Gaussian, one long clip": (gaussian, 1, 500),
    "Gaussian, many short clips": (gaussian, 60, 10),
    "Poisson with a rare move, one long clip": (counts, 1, 500),
    "gamma with zeros, many short clips": (intensities, 60, 10),
    "switching regression, a few clips": (regression, 5, 100),
}


def covered(truth, count, frames, seed, refits):
    rng, clips = np.random.default_rng(seed), []
    for _ in range(count):
        inputs = {each.name: rng.normal(size=frames) for each in truth.network.inputs}
        clips.append(truth.sample(frames, given=inputs, seed=rng) | {"S": None})
    found = fp.bootstrap(fp.train(truth, clips).model, clips, count=refits, seed=rng)
    for name, lows in found.low.items():
        for part, low in vars(lows).items():
            true = getattr(truth[name], part)
            yield f"{name}.{part}", (low <= true) & (true <= getattr(found.high[name], part))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=400)
    parser.add_argument("--refits", type=int, default=200)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for case, (make, count, frames) in CASES.items():
        if options.only not in case:
            continue
        hits, begun = defaultdict(list), time.process_time()
        for seed in range(options.simulations):
            for part, inside in covered(make(), count, frames, seed, options.refits):
                hits[part].append(inside)
        seconds = (time.process_time() - begun) / options.simulations
        print(f"{case} ({count} × {frames} frames), {seconds:.2f} s a simulation")
        for part, inside in hits.items():
            shares = np.mean(inside, axis=0)
            print(f"  {part:18}{shares.mean():7.1%}  {shares.min():.1%} to {shares.max():.1%}")
        print(end="", flush=True)


if __name__ == "__main__":
    main()
