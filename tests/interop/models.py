"""Seeded models for the tests of other toolkits."""

import numpy as np

import facepgm as fp


def random_model(network, seed=0):
    rng, parameters = np.random.default_rng(seed), {}
    for variable in network.variables:
        shape = network.shape(variable.name)
        if hasattr(variable, "dimension"):
            parameters[variable.name] = _gaussian(variable, shape, rng)
        else:
            parameters[variable.name] = _table(variable, shape, rng)
    return fp.Model(network, parameters)


def _gaussian(variable, shape, rng):
    tied = variable.family.tied_axes
    own = [1 if axis in tied else size for axis, size in enumerate(shape)]
    means = rng.normal(size=shape)
    if variable.family.covariance == "diagonal":
        return fp.Gaussian(means, np.broadcast_to(rng.uniform(0.5, 2, own), shape))
    roots = rng.normal(size=(*own, shape[-1]))
    matrices = roots @ roots.mT + np.eye(shape[-1])
    return fp.Gaussian(means, covariances=np.broadcast_to(matrices, (*shape, shape[-1])))


def _table(variable, shape, rng):
    rows = rng.uniform(0.2, 1, shape)
    if not variable.has_lag:
        return fp.Table(rows / rows.sum(-1, keepdims=True))
    now = [size for size, parent in zip(shape, variable.parents, strict=False) if not parent.lagged]
    start = rng.uniform(0.2, 1, (*now, variable.size))
    if variable.topology:
        rows *= variable.topology.transitions(variable.size)
        start *= variable.topology.starts(variable.size)
    end = rng.uniform(0.1, 0.3, shape[:-1]) if variable.end == "learned" else None
    rows /= rows.sum(-1, keepdims=True)
    rows *= 1 if end is None else 1 - end[..., None]
    return fp.Table(rows, start / start.sum(-1, keepdims=True), end)


def hmm(mixtures=2, topology=None, dimension=3, seed=0, **gaussian):
    net = fp.Network()
    parents = [net.discrete("S", 3, given=[fp.previous("S")], topology=topology)]
    if mixtures > 1:
        parents.append(net.discrete("M", mixtures, given=parents))
    net.gaussian("V", dimension, given=parents, **gaussian)
    return random_model(net, seed)


def categorical_hmm():
    net = fp.Network()
    net.discrete("V", 4, given=[net.discrete("S", 3, given=[fp.previous("S")])])
    return random_model(net)


def state_dbn(topology=None):
    """Its parents are in no usual order, so that a mix-up of axes shows."""
    net = fp.Network()
    au = net.discrete("AU", ["absent", "present"], static=True)
    s = net.discrete("S", 3, given=[au, fp.previous("S")], topology=topology)
    m = net.discrete("M", 4, given=[s, au])
    net.gaussian("V", 3, given=[m, au, s])
    return random_model(net)


def frames(count=12, dimension=3, seed=1):
    return np.random.default_rng(seed).normal(size=(count, dimension))
