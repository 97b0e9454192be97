"""dynamax as a peer: float64, jitted, on padded and masked sequences. See `peers`."""

import jax
import jax.numpy as jnp
import numpy as np
from dynamax import hidden_markov_model as hmm

jax.config.update("jax_enable_x64", True)


def normalised(counts):
    return counts / counts.sum(axis=-1, keepdims=True)


class Dynamax:
    """Its own emissions and recursions. Its `fit_em` takes equal lengths only, so is not used."""

    precision = 1e-9

    def __init__(self, work):
        sequences = work.sequences
        lengths, frames = np.array([len(x) for x in sequences]), np.concatenate(sequences)
        mask = np.arange(lengths.max()) < lengths[:, None]
        padded = np.ones((*mask.shape, frames.shape[1]), frames.dtype)
        padded[mask] = frames
        self.data = jnp.array(padded), jnp.array(mask)
        self.values = jnp.array(work.start), self.moves(work), self.emissions(work)

        def over_sequences(question):
            def one(values, x, mask):
                evidence = jnp.where(mask[:, None], self.evidence(values[2], x), 0)
                return question(values[0], self.matrices(values[1], x), evidence, mask)

            return jax.vmap(one, (None, 0, 0))

        def smooth(start, transitions, evidence, mask):
            # Its own jit cannot take this flag; the step around it is jitted.
            found = hmm.hmm_smoother.__wrapped__(start, transitions, evidence, None, False)
            smoothed, predicted = found.smoothed_probs * mask[:, None], found.predicted_probs[1:]
            ratio = jnp.where(predicted > 0, smoothed[1:] / predicted, 0)
            moves = self.counted(transitions, found.filtered_probs[:-1], ratio)
            return found._replace(smoothed_probs=smoothed), moves

        def step(values, x, mask):
            posterior, moves = over_sequences(smooth)(values, x, mask)
            start = normalised(posterior.smoothed_probs[:, 0].sum(0))
            return start, self.moved(values[1], moves, x), self.updated(values[2], posterior, x)

        self._step = jax.jit(step)
        self._smooth = jax.jit(over_sequences(lambda *a: smooth(*a)[0].smoothed_probs))
        self._score = jax.jit(over_sequences(lambda *a: hmm.hmm_filter(*a[:3]).marginal_loglik))
        self._decode = jax.jit(over_sequences(lambda *a: hmm.hmm_posterior_mode(*a[:3])))

    def moves(self, work):
        return jnp.array(work.transitions)

    def matrices(self, moves, x):
        return moves

    def counted(self, matrices, filtered, ratio):
        return matrices * (filtered.T @ ratio)

    def moved(self, moves, counts, x):
        return normalised(counts.sum(0))

    def emissions(self, work):
        states, mixtures, dimension = work.means.shape
        means, scales = jnp.array(work.means), jnp.sqrt(work.variances)
        if work.mixed:
            model = hmm.DiagonalGaussianMixtureHMM(states, mixtures, dimension)
            given = {"emission_weights": jnp.array(work.weights)}
        else:
            model = hmm.DiagonalGaussianHMM(states, dimension)
            means, scales, given = means[:, 0], scales[:, 0], {}
        self.component = model.emission_component
        values, self.properties = self.component.initialize(
            emission_means=means, emission_scale_diags=scales, **given
        )
        return values

    def evidence(self, emissions, x):
        return self.component._compute_conditional_logliks(emissions, x)

    def updated(self, emissions, posterior, x):
        sums = jax.vmap(self.component.collect_suff_stats, (None, 0, 0))(emissions, posterior, x)
        return self.component.m_step(emissions, self.properties, sums, None)[0]

    def train(self, steps):
        values = self.values
        for _ in range(steps):
            values = self._step(values, *self.data)
        return jax.block_until_ready(values)

    def score(self):
        return float(self._score(self.values, *self.data).sum())

    def smooth(self):
        return jax.block_until_ready(self._smooth(self.values, *self.data))

    def decode(self):
        return jax.block_until_ready(self._decode(self.values, *self.data))


class HandWrittenJax(Dynamax):
    """What an expert could write around dynamax's recursions, for this one kind of model."""

    def emissions(self, work):
        return tuple(map(jnp.array, (work.weights, work.means, work.variances)))

    def joint(self, emissions, x):
        weights, means, variances = emissions
        terms = (x[..., None, None, :] - means) ** 2 / variances + jnp.log(2 * jnp.pi * variances)
        return jnp.log(weights) - 0.5 * terms.sum(axis=-1)

    def evidence(self, emissions, x):
        return jax.nn.logsumexp(self.joint(emissions, x), axis=-1)

    def updated(self, emissions, posterior, x):
        shares = posterior.smoothed_probs[..., None] * jax.nn.softmax(self.joint(emissions, x))
        mass = shares.sum(axis=(0, 1))
        means = jnp.einsum("ntsm,ntd->smd", shares, x) / mass[..., None]
        squares = jnp.einsum("ntsm,ntd->smd", shares, x * x) / mass[..., None]
        return normalised(mass), means, jnp.maximum(squares - means**2, 1e-6)
