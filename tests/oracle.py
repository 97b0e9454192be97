"""Brute force over the unrolled graph, and random graphs to try it on. No engine code is used."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import gamma, multivariate_normal, multivariate_t, poisson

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
                    result.logs += np.log(_probability(model, result, variable, clip, t))
                elif clip.get(variable.name) is not None:
                    result.logs += variable.weight * _density(model, result, variable, clip, t)
            if end and is_discrete(variable):
                result.logs += np.log(_ending(model, result, variable, frames))
    return result


def parents_of(result, variable, t):
    kept = [p for p in variable.parents if not p.lagged or (t > 0 and is_discrete(variable))]
    return tuple(result.states(p.name, t - p.lagged) for p in kept)


def inputs_at(model, variable, clip, t):
    static = {each.name for each in model.network.inputs if each.static}
    return np.concatenate([[], *(clip[n] if n in static else clip[n][t] for n in variable.inputs)])


def _probability(model, result, variable, clip, t):
    table = model[variable.name]
    values = table.start if t == 0 and table.start is not None else table.probabilities
    if variable.inputs and values is table.probabilities:
        odds = np.log(values) + table.coefficients @ inputs_at(model, variable, clip, t)
        values = softmax(odds, axis=-1)
    return values[(*parents_of(result, variable, t), result.states(variable.name, t))]


def _ending(model, result, variable, frames):
    if model[variable.name].end is not None:
        return model[variable.name].end[parents_of(result, variable, frames)]
    if variable.topology is not None and variable.topology.end == "last":
        return 1.0 * (result.states(variable.name, frames - 1) == variable.size - 1)
    return 1.0


def _other_density(values, x, inputs):
    """(*parents,) for any family but the Gaussian."""
    seen = ~np.isnan(x)
    if isinstance(values, fp.Poisson):
        rates = values.rates * (np.exp(values.coefficients @ inputs) if len(inputs) else 1)
        return poisson.logpmf(x[seen], rates[..., seen]).sum(axis=-1)
    if isinstance(values, fp.Gamma):
        logs = gamma.logpdf(np.where(x > 0, x, 1), values.shapes, scale=values.scales)
        if values.zeros is not None:
            logs = np.where(x == 0, np.log(values.zeros), np.log(1 - values.zeros) + logs)
        return logs[..., seen].sum(axis=-1)
    logs = np.zeros(values.means.shape[:-1])
    for row in np.ndindex(logs.shape) if seen.any() else ():
        spread, degrees = np.diag(values.scales[row][seen] ** 2), values.degrees[row].item()
        logs[row] = multivariate_t.logpdf(x[seen], values.means[row][seen], spread, degrees)
    return logs


def _density(model, result, variable, clip, t):
    gaussian, data = model[variable.name], clip[variable.name]
    x, inputs = (data if variable.static else data[t]), inputs_at(model, variable, clip, t)
    if not isinstance(gaussian, fp.Gaussian):
        return np.asarray(_other_density(gaussian, x, inputs))[parents_of(result, variable, t)]
    seen, means = ~np.isnan(x), gaussian.means
    if gaussian.coefficients is not None:
        order = (gaussian.coefficients.shape[-1] - len(inputs)) // len(x)
        if t < order or np.isnan(data[t - order : t]).any():
            return 0.0
        means = means + gaussian.coefficients @ np.append(data[t - order : t][::-1], inputs)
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


def random_model(rng, apart=1.5, rich=False):
    """Statics, coupled chains, local variables on either side of them, zeros, ends and lags.

    If `rich`, also inputs, stationary starts and every family.
    """
    net = fp.Network()
    fixed = [net.input("K", 1, static=True)] if rich else []
    inputs = [*fixed, net.input("I", 2)] if rich else []

    def some(pool, chance):
        return [each for each in pool if rng.random() < chance]

    statics, framewise = [], []
    for name in ["A", "B"][: rng.integers(3)]:
        statics.append(
            net.discrete(name, int(rng.integers(2, 4)), some(statics + fixed, 0.6), static=True)
        )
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
        if rich and past == [fp.previous(name)] and not same and rng.random() < 0.3:
            topology = fp.ergodic(start="stationary")
        elif not (topology and topology.end == "learned"):
            given += some(inputs, 0.5)
        size = int(rng.choice([1, 2, 2, 2, 3]))
        framewise.append(net.discrete(name, size, _shuffled(given, rng), topology=topology))
    for name in ["U", "V"][: rng.integers(3)]:
        lag = some([fp.previous(name)], 0.25)
        net.gaussian(
            name,
            int(rng.integers(1, 4)),
            _shuffled(some(statics, 0.5) + some(framewise + inputs, 0.7) + lag, rng),
            covariance=rng.choice(["diagonal", "full"]),
            order=int(rng.integers(1, 3)) if lag else 1,
            weight=rng.choice([1, 1, 1, 0.5]),
            tied=bool(rng.random() < 0.25),
        )
    if rng.random() < 0.3:
        net.gaussian("W", 2, some(statics, 0.7), static=True, covariance="full")
    for name in some("PTGH" if rich else "", 0.4):
        given = some(statics + framewise + inputs * (name == "P"), 0.6)
        add = {"P": net.poisson, "T": net.student}.get(name, net.gamma)
        add(name, 2, _shuffled(given, rng), **({"zeros": True} if name == "H" else {}))
    return fp.Model(
        net, {each.name: _random_values(net, each, rng, apart) for each in net.variables}
    )


def _shuffled(items, rng):
    return [items[i] for i in rng.permutation(len(items))]


def _random_values(net, variable, rng, apart):
    shape = net.shape(variable.name)
    inputs = sum(each.dimension for each in net.inputs if each.name in variable.inputs)
    slopes = rng.normal(0, 0.5, (*shape, inputs)) if inputs else None
    if variable.name == "P":
        return fp.Poisson(rng.uniform(0.5, 6, shape), slopes)
    if variable.name == "T":
        return fp.Student(*rng.uniform(0.5, 3, (2, *shape)), rng.uniform(1, 9, shape[:-1]))
    if variable.name in "GH":
        zeros = rng.uniform(0.1, 0.9, shape) if variable.name == "H" else None
        return fp.Gamma(*rng.uniform(0.5, 3, (2, *shape)), zeros)
    if not is_discrete(variable):
        d, options = shape[-1], variable.family
        roots = rng.normal(size=(d, d) if options.tied_axes else (*shape, d))
        matrices = np.broadcast_to(roots @ roots.mT + 0.3 * np.eye(d), (*shape, d))
        count = d * options.order + inputs
        lags = rng.normal(0, 0.3, (*shape, count)) if count else None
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
    return fp.Table(rows(shape, moves), start, coefficients=slopes)


def random_clip(model, frames, rng, spread=2.0):
    """Each variable hidden, partly observed or whole; the labels may be impossible."""
    clip = {
        each.name: rng.normal(size=(frames,) * (not each.static) + (each.dimension,))
        for each in model.network.inputs
    }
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
            if variable.name in "PGH":
                values = np.abs(values) if variable.name == "G" else np.abs(values).round()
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
