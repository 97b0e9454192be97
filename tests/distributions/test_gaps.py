"""Full covariances with single values missing, against the textbook's conditioning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import facepgm as fp


def model_of(means, covariance, **options):
    net = fp.Network()
    net.gaussian("V", means.shape[1], net.discrete("S", len(means)), covariance="full", **options)
    weights = fp.Table(np.full(len(means), 1 / len(means)))
    return fp.Model(net, {"S": weights, "V": fp.Gaussian(means, covariances=covariance)})


def conditioned(x, mean, covariance):
    """A frame's log-density, its expected values, and their covariance."""
    seen = ~np.isnan(x)
    own = covariance[np.ix_(seen, seen)]
    gain = np.linalg.solve(own, covariance[seen]).T
    log = stats.multivariate_normal.logpdf(x[seen], mean[seen], own)
    return log, mean + gain @ (x - mean)[seen], covariance - gain @ covariance[seen]


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("d", "share", "apart"), [(3, 0.3, 0), (9, 0.02, 0), (21, 0.5, 0), (12, 0.3, 2)]
)
def test_a_step_is_the_textbooks(d, share, apart, tied):
    rng = np.random.default_rng(d)
    means, covariance = rng.normal(0, 0.3, (2, d)), np.cov(rng.normal(size=(d, 3 * d)))
    means[1] += apart
    values = rng.normal(size=(150, d)) + rng.uniform(0, apart, (150, 1))
    values[:, 1:][rng.random((150, d - 1)) < share] = np.nan
    both = [[conditioned(x, mean, covariance) for x in values] for mean in means]
    logs, filled, spreads = (np.array([[f[k] for f in row] for row in both]) for k in range(3))
    totals = np.logaddexp(*logs)
    weights = np.exp(logs - totals)
    mass = weights.sum(axis=1)[:, None]
    centres = np.einsum("rt,rti->ri", weights, filled) / mass
    errors = filled - centres[:, None]
    scatter = np.einsum("rt,rtij->rij", weights, spreads + errors[..., None] * errors[:, :, None])

    lost_frames = np.insert(values, [0, 70, 70], np.nan, axis=0)
    fit = fp.train(model_of(means, covariance, tied=tied), [{"V": lost_frames}], iterations=1)
    assert fit.history[0] == pytest.approx((totals - np.log(2)).sum(), rel=1e-12)
    assert_allclose(fit.model["V"].means, centres, atol=1e-10)
    expected = [scatter.sum(axis=0) / 150] * 2 if tied else scatter / mass[..., None]
    assert_allclose(fit.model["V"].covariances, expected, atol=1e-10)


@pytest.mark.parametrize(("apart", "twins"), [(1e7, 0.5), (1.0, 1 - 1e-10), (1e4, 1 - 1e-6)])
def test_no_digits_are_lost_to_far_states_or_twin_features(apart, twins):
    covariance = np.array([[1, twins, 0.3], [twins, 1, 0.3], [0.3, 0.3, 1]])
    means = np.array([[0.0, 0, 0], [apart, apart, -apart]])
    model = model_of(means, covariance)
    for errors in ([np.nan, 1.5, -1], [0.7, np.nan, np.nan]):
        x = means[1] + errors
        expected = np.logaddexp(*(conditioned(x, m, covariance)[0] for m in means)) - np.log(2)
        assert model.log_likelihood({"V": x[None]}) == pytest.approx(expected, abs=1e-8)
