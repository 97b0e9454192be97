"""EM against brute-force expected counts, and its promise never to fall."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import facepgm as fp
from tests.oracle import is_discrete, parents_of, possible_clips, random_model


def never_falls(fit):
    gains = np.delete(np.diff(fit.history), [place - 1 for place in fit.splits])
    return bool((gains >= -1e-7 * (1 + np.abs(fit.history).max())).all())


@pytest.mark.parametrize("seed", range(80))
def test_one_step_equals_enumerated_counts(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    cases = possible_clips(model, rng, count=5)
    if not cases:
        return
    learned = fp.train(model, [clip for clip, _, _ in cases], iterations=1).model
    parents = {parent.name for each in model.network.variables for parent in each.parents}
    for variable in filter(is_discrete, model.network.variables):
        name, old = variable.name, model[variable.name]
        counts = np.zeros((*old.probabilities.shape[:-1], variable.size + 1))
        labelled = any(s is not None for clip, _, _ in cases for s in np.atleast_1d(clip[name]))
        for clip, frames, truth in cases:
            for t in [0] if variable.static else range(old.start is not None, frames):
                # A missing leaf is summed out rather than filled in.
                if variable.static or name in parents or not labelled or clip[name][t] is not None:
                    np.add.at(
                        counts,
                        (*parents_of(truth, variable, t), truth.states(name, t)),
                        truth.posterior,
                    )
            if old.end is not None:
                np.add.at(counts, (*parents_of(truth, variable, frames), -1), truth.posterior)
        totals = counts.sum(axis=-1)
        used = totals > 1e-9
        expected = counts[used][..., :-1] / totals[used][..., None]
        assert_allclose(learned[name].probabilities[used], expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(80))
@pytest.mark.parametrize("init", [None, "flat", "random", "segmental"])
def test_objective_never_falls(seed, init):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    clips = [clip for clip, _, _ in possible_clips(model, rng, count=6)]
    if len(clips) < 3:
        return
    fit = fp.train(model, clips, init=init, iterations=6, tolerance=0)
    assert np.isfinite(fit.history).all()
    assert never_falls(fit)
    assert fit.model.log_likelihood(clips).sum() >= fit.history[-1] - 1e-6
