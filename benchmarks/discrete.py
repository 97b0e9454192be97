"""Smoothing a discrete DBN beside pyAgrum's `ktbn`, in one run, with equal results.

Three hidden chains in a row, each given its own past and the chain before, with a noisy reading.
"""

from functools import partial

import numpy as np
from pyagrum import ktbn
from timing import best_time

import facepgm as fp

CHAINS, STATES = "ABC", 3


def models(rng):
    net, values, peer = fp.Network(), {}, ktbn.KTBN(2)

    def rows(parents):
        return rng.dirichlet(np.ones(STATES), (STATES,) * parents)

    def add(name, slice_, parents, table):
        for parent in parents:
            peer.addArc(parent.name, slice_ - parent.lagged, name, slice_)
        keys = [(parent.name, slice_ - parent.lagged) for parent in parents]
        for states in np.ndindex(table.shape[:-1]):
            peer.fillCPT(name, slice_, dict(zip(keys, states, strict=True)), table[states].tolist())

    for place, chain in enumerate(CHAINS):
        before = list(CHAINS[:place][-1:])
        hidden = net.discrete(chain, STATES, given=[*before, fp.previous(chain)])
        reading = net.discrete(chain.lower(), STATES, given=[hidden])
        values[chain] = fp.Table(rows(len(before) + 1), start=rows(len(before)))
        values[reading.name] = fp.Table(rows(1))
        for name in (chain, reading.name):
            peer.addTemporal(name, STATES)
        add(chain, 0, hidden.parents[:-1], values[chain].start)
        add(chain, 1, hidden.parents, values[chain].probabilities)
        for slice_ in (0, 1):
            add(reading.name, slice_, reading.parents, values[reading.name].probabilities)
    return fp.Model(net, values), peer


def peer_smooth(peer, readings, frames):
    inference = ktbn.KTBNInference(peer)
    inference.addObservations(readings)
    for chain in CHAINS:
        inference.addTarget(chain)
    inference.makeInference(frames)
    return inference


def main():
    model, peer = models(np.random.default_rng(0))
    for frames in (20, 200, 2000):
        clip = {name: each for name, each in model.sample(frames).items() if name.islower()}
        readings = {(name, t): int(clip[name][t]) for name in clip for t in range(frames)}
        theirs, ours = partial(peer_smooth, peer, readings, frames), partial(model.smooth, clip)
        inference = theirs()
        for chain in CHAINS:
            expected = [tensor.toarray() for tensor in inference.posteriors(chain)]
            np.testing.assert_allclose(ours()[chain], expected, atol=1e-9)
        own, other = best_time(ours), best_time(theirs)
        print(f"{frames:5} frames: {1e3 * own:.2f} ms to {1e3 * other:.1f} ms, {other / own:.0f}x")


if __name__ == "__main__":
    main()
