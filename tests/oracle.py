"""Brute force over the unrolled graph, and random graphs to try it on. No engine code is used."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import facepgm as fp


def is_discrete(variable):
    return hasattr(variable, "size")


@dataclass
class Enumeration:
    """Every assignment of the unrolled discrete variables, with its log joint."""

    nodes: list
    assignments: np.ndarray
    logs: np.ndarray

    def states(self, name, t):
        return self.assignments[:, self.nodes.index((name, t if (name, t) in self.nodes else None))]

    @property
    def log_likelihood(self):
        return logsumexp(self.logs)

    @property
    def posterior(self):
        return np.exp(self.logs - self.log_likelihood)

    def marginal(self, variable, t):
        return np.bincount(self.states(variable.name, t), self.posterior, variable.size)

    def summed_over_others(self, names):
        """The log joint of each assignment of these variables, keyed by their values."""
        kept = self.assignments[:, [name in names for name, _ in self.nodes]]
        keys, group = np.unique(kept, axis=0, return_inverse=True)
        totals = np.full(len(keys), -np.inf)
        np.logaddexp.at(totals, group.ravel(), self.logs)
        return dict(zip(map(tuple, keys), totals, strict=True))


def enumerate_clip(model, clip, frames, end=True):
    variables = model.network.variables
    nodes, choices = [], []
    for variable in filter(is_discrete, variables):
        for t in [None] if variable.static else range(frames):
            seen = clip.get(variable.name)
            seen = seen if variable.static or seen is None else seen[t]
            nodes.append((variable.name, t))
            choices.append(range(variable.size) if seen is None else [seen])
    assignments = np.array(list(itertools.product(*choices)), dtype=int)
    result = Enumeration(nodes, assignments, np.zeros(len(assignments)))
    with np.errstate(divide="ignore"):
        for variable in variables:
            for t in [0] if variable.static else range(frames):
                if is_discrete(variable):
                    result.logs += np.log(_probability(model, result, variable, t))
                elif clip.get(variable.name) is not None:
                    result.logs += variable.weight * _density(model, result, variable, clip, t)
            if end and is_discrete(variable):
                result.logs += np.log(_ending(model, result, variable, frames))
    return result


def parents_of(result, variable, t):
    kept = [p for p in variable.parents if not p.lagged or (t > 0 and is_discrete(variable))]
    return tuple(result.states(p.name, t - p.lagged) for p in kept)


def _probability(model, result, variable, t):
    table = model[variable.name]
    values = table.start if t == 0 and table.start is not None else table.probabilities
    return values[(*parents_of(result, variable, t), result.states(variable.name, t))]


def _ending(model, result, variable, frames):
    if model[variable.name].end is not None:
        return model[variable.name].end[parents_of(result, variable, frames)]
    if variable.topology is not None and variable.topology.end == "last":
        return 1.0 * (result.states(variable.name, frames - 1) == variable.size - 1)
    return 1.0


def _density(model, result, variable, clip, t):
    gaussian, data = model[variable.name], clip[variable.name]
    x, means = (data if variable.static else data[t]), gaussian.means
    seen = ~np.isnan(x)
    if gaussian.coefficients is not None:
        order = gaussian.coefficients.shape[-1] // len(x)
        if t < order or np.isnan(data[t - order : t]).any():
            return 0.0
        means = means + gaussian.coefficients @ data[t - order : t][::-1].ravel()
    if not seen.any():
        return 0.0
    logs = np.empty(means.shape[:-1])
    for row in np.ndindex(logs.shape):
        spread = (
            np.diag(gaussian.variances[row])
            if gaussian.covariances is None
            else gaussian.covariances[row]
        )
        logs[row] = multivariate_normal.logpdf(
            x[seen], means[row][seen], spread[np.ix_(seen, seen)]
        )
    return logs[parents_of(result, variable, t)]


def random_model(rng, apart=1.5):
    """Statics, coupled chains, local variables on either side of them, zeros, ends and lags."""
    net = fp.Network()

    def some(pool, chance):
        return [each for each in pool if rng.random() < chance]

    statics, framewise = [], []
    for name in ["A", "B"][: rng.integers(3)]:
        statics.append(net.discrete(name, int(rng.integers(2, 4)), some(statics, 0.6), static=True))
    names = ["X", "Y", "Z"][: rng.integers(1, 4)]
    for name in names:
        past = [
            fp.previous(other) for other in names if rng.random() < (0.7 if other == name else 0.2)
        ]
        same = some(framewise, 0.45)
        given = [*some(statics, 0.5), *same, *past]
        topology = None
        if fp.previous(name) in past:
            options = [None, fp.left_to_right(), fp.left_to_right(end="last"), fp.cyclic()]
            topology = rng.choice(options + [fp.ergodic(end="learned")] * (not same))
        size = int(rng.choice([1, 2, 2, 2, 3]))
        framewise.append(net.discrete(name, size, _shuffled(given, rng), topology=topology))
    for name in ["U", "V"][: rng.integers(3)]:
        lag = some([fp.previous(name)], 0.25)
        net.gaussian(
            name,
            int(rng.integers(1, 4)),
            _shuffled(some(statics, 0.5) + some(framewise, 0.7) + lag, rng),
            covariance=rng.choice(["diagonal", "full"]),
            order=int(rng.integers(1, 3)) if lag else 1,
            weight=rng.choice([1, 1, 1, 0.5]),
            tied=bool(rng.random() < 0.25),
        )
    if rng.random() < 0.3:
        net.gaussian("W", 2, some(statics, 0.7), static=True, covariance="full")
    return fp.Model(
        net, {each.name: _random_values(net, each, rng, apart) for each in net.variables}
    )


def _shuffled(items, rng):
    return [items[i] for i in rng.permutation(len(items))]


def _random_values(net, variable, rng, apart):
    shape = net.shape(variable.name)
    if not is_discrete(variable):
        d, options = shape[-1], variable.family
        roots = rng.normal(size=(d, d) if options.tied_axes else (*shape, d))
        matrices = np.broadcast_to(roots @ roots.mT + 0.3 * np.eye(d), (*shape, d))
        lags = rng.normal(0, 0.3, (*shape, d * options.order)) if options.order else None
        means = rng.normal(0, apart, shape)
        if options.covariance == "full":
            return fp.Gaussian(means, covariances=matrices, coefficients=lags)
        return fp.Gaussian(means, np.diagonal(matrices, axis1=-2, axis2=-1), coefficients=lags)

    def rows(size, mask=True):
        weights = rng.random(size) * mask
        weights *= (rng.random(size) > 0.15) | (weights == weights.max(axis=-1, keepdims=True))
        return weights / weights.sum(axis=-1, keepdims=True)

    moves, starts = np.ones(shape, bool), True
    if variable.topology:
        own = variable.parents.index(fp.previous(variable.name))
        np.moveaxis(moves, own, -2)[...] = variable.topology.transitions(variable.size)
        starts = variable.topology.starts(variable.size)
    first = [size for size, p in zip(shape, variable.parents, strict=False) if not p.lagged]
    start = rows((*first, variable.size), starts) if len(first) < len(variable.parents) else None
    if variable.topology and variable.topology.end == "learned":
        end = rng.uniform(0.05, 0.5, shape[:-1])
        return fp.Table(rows(shape, moves) * (1 - end[..., None]), start, end)
    return fp.Table(rows(shape, moves), start)


def random_clip(model, frames, rng, spread=2.0):
    """Each variable hidden, partly observed or whole; the labels may be impossible."""
    clip = {}
    for variable in model.network.variables:
        share = rng.choice([0, 0, 0.4, 1] if is_discrete(variable) else [0.7, 1])
        if is_discrete(variable):
            states = [
                int(rng.integers(variable.size)) if rng.random() < share else None
                for _ in range(frames)
            ]
            clip[variable.name] = states[0] if variable.static else states
        else:
            values = rng.normal(0, spread, (frames, variable.dimension))
            values[rng.random(values.shape) > share] = np.nan
            clip[variable.name] = values[0] if variable.static else values
    return clip


def possible_clips(model, rng, count=3, spread=2.0):
    """(clip, frames, enumeration) for random clips that the model allows."""
    found = []
    for _ in range(4 * count):
        frames = int(rng.integers(1, 4))
        clip = random_clip(model, frames, rng, spread)
        truth = enumerate_clip(model, clip, frames)
        if truth.logs.max() > -np.inf:
            found.append((clip, frames, truth))
        if len(found) == count:
            break
    return found
