"""hmmlearn and hand-written JAX on the cells of the sweep. See `peers`."""

import jax
import jax.numpy as jnp
from cells import INPUTS
from hmmlearn import hmm
from jax.scipy.special import digamma, gammaln, polygamma
from jax_peers import Dynamax, normalised
from peers import Hmmlearn


class CellHmmlearn(Hmmlearn):
    families = ("diagonal", "full", "categorical", "poisson")

    def started(self, work, **options):
        output, states = work.begin["V"], len(work.start)
        if work.family == "categorical":
            model = hmm.CategoricalHMM(states, n_features=output.probabilities.shape[1], **options)
            model.emissionprob_ = output.probabilities
        elif work.family == "poisson":
            model = hmm.PoissonHMM(states, **options)
            model.lambdas_ = output.rates
        else:
            model = hmm.GaussianHMM(states, work.family.removesuffix("onal"), **options)
            model.means_, model.n_features = output.means, output.means.shape[1]
            model.covars_ = output.covariances if work.family == "full" else output.variances
        return model


class Jax(Dynamax):
    """A family's `parts`, its `evidence` (frames, states), and its M-step on all frames."""

    def emissions(self, work):
        return tuple(jnp.array(getattr(work.begin["V"], part)) for part in self.parts)

    def updated(self, emissions, posterior, x):
        weights = posterior.smoothed_probs
        return self.fitted(emissions, *(each.reshape(-1, each.shape[-1]) for each in (weights, x)))


def averages(weights, x):
    return weights.T @ x / weights.sum(axis=0)[:, None]


def normal(errors, variances):
    return -0.5 * (errors**2 / variances + jnp.log(2 * jnp.pi * variances))


class Diagonal(Jax):
    parts = "means", "variances"

    def evidence(self, emissions, x):
        return normal(x[:, None] - emissions[0], emissions[1]).sum(axis=-1)

    def fitted(self, emissions, weights, x):
        means = averages(weights, x)
        return means, jnp.maximum(averages(weights, x * x) - means**2, 1e-6)


class Missing(Diagonal):
    def evidence(self, emissions, x):
        return jnp.nansum(normal(x[:, None] - emissions[0], emissions[1]), axis=-1)

    def fitted(self, emissions, weights, x):
        mass, x = weights.T @ ~jnp.isnan(x), jnp.nan_to_num(x)
        means = weights.T @ x / mass
        return means, jnp.maximum(weights.T @ (x * x) / mass - means**2, 1e-6)


class Full(Jax):
    parts = "means", "covariances"

    def evidence(self, emissions, x):
        means, roots = emissions[0], jnp.linalg.cholesky(emissions[1])
        whiten = jnp.linalg.inv(roots)
        z = jnp.einsum("sij,tj->tsi", whiten, x) - jnp.einsum("sij,sj->si", whiten, means)
        return (normal(z, 1) - jnp.log(jnp.diagonal(roots, 0, 1, 2))).sum(axis=-1)

    def fitted(self, emissions, weights, x):
        means, squares = averages(weights, x), jnp.einsum("ts,ti,tj->sij", weights, x, x)
        return means, squares / weights.sum(0)[:, None, None] - means[:, None] * means[..., None]


class Categorical(Jax):
    parts = ("probabilities",)

    def evidence(self, emissions, x):
        return jnp.log(emissions[0]).T[x[:, 0]]

    def fitted(self, emissions, weights, x):
        return (normalised(jax.ops.segment_sum(weights, x[:, 0], emissions[0].shape[1]).T),)


class Poisson(Jax):
    parts = ("rates",)

    def evidence(self, emissions, x):
        return x @ jnp.log(emissions[0]).T - emissions[0].sum(1) - gammaln(x + 1).sum(1)[:, None]

    def fitted(self, emissions, weights, x):
        return (averages(weights, x),)


class Gamma(Jax):
    parts = "shapes", "scales"

    def evidence(self, emissions, x):
        shapes, scales = emissions
        constants = (gammaln(shapes) + shapes * jnp.log(scales)).sum(axis=1)
        return jnp.log(x) @ (shapes - 1).T - x @ (1 / scales).T - constants

    def fitted(self, emissions, weights, x):
        shapes, means = emissions[0], averages(weights, x)
        gap = jnp.log(means) - averages(weights, jnp.log(x))
        for _ in range(3):
            slope = 1 / shapes - polygamma(1, shapes)
            shapes -= (jnp.log(shapes) - digamma(shapes) - gap) / slope
        return shapes, means / shapes


class Student(Jax):
    """It leaves the degrees as they are, so it does less than facepgm."""

    parts = "means", "scales", "degrees"

    def distances(self, emissions, x):
        return (((x[:, None] - emissions[0]) / emissions[1]) ** 2).sum(axis=-1)

    def evidence(self, emissions, x):
        (_, scales, nu), d = emissions, x.shape[1]
        constants = gammaln((nu + d) / 2) - gammaln(nu / 2) - d / 2 * jnp.log(jnp.pi * nu)
        tails = (nu + d) / 2 * jnp.log1p(self.distances(emissions, x) / nu)
        return constants - jnp.log(scales).sum(axis=1) - tails

    def fitted(self, emissions, weights, x):
        nu = emissions[2]
        trusted = weights * (nu + x.shape[1]) / (nu + self.distances(emissions, x))
        means, share = averages(trusted, x), trusted.sum(axis=0) / weights.sum(axis=0)
        return means, jnp.sqrt((averages(trusted, x * x) - means**2) * share[:, None]), nu


class Regression(Jax):
    parts = "means", "variances", "coefficients"

    def evidence(self, emissions, x):
        means = emissions[0] + jnp.einsum("sdi,ti->tsd", emissions[2], x[:, :INPUTS])
        return normal(x[:, None, INPUTS:] - means, emissions[1]).sum(axis=-1)

    def fitted(self, emissions, weights, x):
        x, k = jnp.column_stack([jnp.ones(len(x)), x]), 1 + INPUTS
        squares = jnp.einsum("ts,ti,tj->sij", weights, x, x) / weights.sum(0)[:, None, None]
        lines = jnp.linalg.solve(squares[:, :k, :k], squares[:, :k, k:])
        left = jnp.diagonal(squares, 0, 1, 2)[:, k:] - (lines * squares[:, :k, k:]).sum(axis=1)
        return lines[:, 0], left, lines[:, 1:].mT


class Driven(Diagonal):
    """One Newton step on the moves, with no check that it gains, so it does less than facepgm."""

    def moves(self, work):
        logs = jnp.log(work.transitions)[..., None]
        return jnp.concatenate([logs, work.begin["S"].coefficients], axis=-1)

    def design(self, x):
        """A move takes the inputs of the frame that it enters."""
        return jnp.insert(x[..., 1:, :INPUTS], 0, 1, axis=-1)

    def matrices(self, moves, x):
        return jax.nn.softmax(jnp.einsum("ijk,...tk->...tij", moves, self.design(x)))

    def counted(self, matrices, filtered, ratio):
        return matrices * filtered[..., None] * ratio[:, None]

    def moved(self, moves, counts, x):
        (states, _, k), u = moves.shape, self.design(x).reshape(-1, 1 + INPUTS)
        counts, chances = (e.reshape(-1, states, states) for e in (counts, self.matrices(moves, x)))
        expected, free = (counts.sum(-1, keepdims=True) * chances)[..., 1:], (states - 1) * k
        slopes = jnp.einsum("tij,tk->ijk", counts[..., 1:] - expected, u)
        spread = expected[..., None] * (jnp.eye(states - 1) - chances[..., None, 1:])
        bends = jnp.einsum("tijl,tkm->ijklm", spread, u[:, :, None] * u[:, None])
        steps = jnp.linalg.solve(bends.reshape(-1, free, free), slopes.reshape(-1, free, 1))
        return moves.at[:, 1:].add(steps.reshape(states, -1, k))

    def evidence(self, emissions, x):
        return super().evidence(emissions, x[:, INPUTS:])

    def fitted(self, emissions, weights, x):
        return super().fitted(emissions, weights, x[:, INPUTS:])


JAX = {
    each.__name__.lower(): each
    for each in (Diagonal, Missing, Full, Categorical, Poisson, Gamma, Student, Regression, Driven)
}
