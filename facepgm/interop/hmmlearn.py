"""HMMs to and from hmmlearn, with equal scores."""

from typing import Any

import numpy as np

from facepgm.distributions.gaussian import Gaussian
from facepgm.distributions.poisson import Poisson
from facepgm.distributions.table import Table
from facepgm.errors import ModelError
from facepgm.inference.model import Model
from facepgm.interop.common import cannot, library
from facepgm.interop.hmms import Given, Hmm, Mixtures, as_hmm, as_model, roles_in, single


def to_hmmlearn(model: Model, given: Given = None) -> Any:
    """`model` as a `GaussianHMM`, `GMMHMM`, `PoissonHMM` or `CategoricalHMM`, ready to `fit` on.

    given: {static variable: state}, which picks one HMM of a model that has several.
    """
    classes = library("hmmlearn.hmm", "pip install hmmlearn")
    hmm = as_hmm(model, "hmmlearn", given)
    if hmm.end != "any":
        chain = roles_in(model.network, "hmmlearn", given).chain.name
        cannot("hmmlearn", chain, f"its end is {hmm.end!r}, and hmmlearn ends in any state")
    common = {"n_components": len(hmm.start), "init_params": "", "implementation": "log"}
    if isinstance(hmm.output, Poisson):
        result = classes.PoissonHMM(**common)
        result.lambdas_, result.n_features = np.array(hmm.output.rates), hmm.output.rates.shape[1]
    elif not isinstance(hmm.output, Mixtures):
        result = classes.CategoricalHMM(n_features=hmm.output.shape[1], **common)
        result.emissionprob_ = np.array(hmm.output)
    else:
        weights, gaussian = hmm.output.weights, hmm.output.gaussian
        mixed = weights.shape[1] > 1
        gaussian = gaussian if mixed else single(gaussian)
        kind, spreads = "diag", gaussian.variances
        if gaussian.covariances is not None:
            kind, spreads = "full", gaussian.covariances
            # hmmlearn's "tied" is across components where there are any, and else across states.
            if int(mixed) in hmm.output.tied:
                kind, spreads = "tied", spreads[:, 0] if mixed else spreads[0]
        if mixed:
            result = classes.GMMHMM(n_mix=weights.shape[1], covariance_type=kind, **common)
            result.weights_ = np.array(weights)
        else:
            result = classes.GaussianHMM(covariance_type=kind, **common)
        result.n_features = gaussian.means.shape[-1]
        result.means_, result.covars_ = np.array(gaussian.means), np.array(spreads)
    result.startprob_, result.transmat_ = np.array(hmm.start), np.array(hmm.chain.probabilities)
    return result


def from_hmmlearn(source: Any, name: str = "HMM") -> Model:
    """A model of S, V and perhaps M.

    source: a fitted `GaussianHMM`, `GMMHMM`, `PoissonHMM` or `CategoricalHMM`.
    name: of the network.
    """
    classes = library("hmmlearn.hmm", "pip install hmmlearn")
    kind = type(source).__name__
    known = ("GaussianHMM", "GMMHMM", "PoissonHMM", "CategoricalHMM")
    if not any(isinstance(source, getattr(classes, each)) for each in known):
        cannot("facepgm", kind, f"of hmmlearn it reads {', '.join(known)}")
    try:
        chain = Table(source.transmat_, start=source.startprob_)
        if isinstance(source, classes.CategoricalHMM):
            return as_model(Hmm(chain, np.asarray(source.emissionprob_, float)), name)
        if isinstance(source, classes.PoissonHMM):
            return as_model(Hmm(chain, Poisson(np.maximum(source.lambdas_, 1e-300))), name)
        output = _mixtures(source, isinstance(source, classes.GMMHMM))
    except AttributeError as error:
        raise ModelError(f"this {kind} is not fitted: it has no {error.name}") from None
    return as_model(Hmm(chain, output), name)


def _mixtures(source: Any, mixed: bool) -> Mixtures:
    states, kind = source.n_components, source.covariance_type
    weights = np.asarray(source.weights_, float) if mixed else np.ones((states, 1))
    means = np.reshape(source.means_, (*weights.shape, -1))
    size = means.shape[-1]
    # GaussianHMM.covars_ has the wrong shape once a spherical model has been fitted.
    spreads = np.asarray(source.covars_ if mixed else source._covars_, float)
    if kind in ("diag", "spherical"):
        variances = np.broadcast_to(spreads.reshape(*weights.shape, -1), means.shape)
        return Mixtures(weights, Gaussian(means, variances))
    shape = weights.shape if kind == "full" else (-1, 1)
    matrices = np.broadcast_to(spreads.reshape(*shape, size, size), (*means.shape, size))
    tied = (int(mixed),) if kind == "tied" else ()
    return Mixtures(weights, Gaussian(means, covariances=matrices), tied)
