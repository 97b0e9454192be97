"""HMMs to and from pomegranate with equal scores."""

from typing import Any

import numpy as np

from facepgm.arrays import Floats
from facepgm.distributions.table import SUM_TOLERANCE, Table
from facepgm.errors import ModelError
from facepgm.graph.variables import End
from facepgm.inference.model import Model
from facepgm.interop.common import cannot, library
from facepgm.interop.hmms import Given, Hmm, Mixtures, as_hmm, as_model, stacked

INSTALL = 'pip install "facepgm[pomegranate]"'


def part(module: str) -> Any:
    """A module of pomegranate, which is an extra since it brings PyTorch."""
    return library(f"pomegranate.{module}", INSTALL)


def to_pomegranate(model: Model, given: Given = None) -> Any:
    """`model` as a `DenseHMM` in float64. A chain that may end anywhere gets end weights of 1.

    given: {static variable: state}, which picks one HMM of a model that has several.
    """
    hmm = as_hmm(model, "pomegranate", given)
    return dense_hmm(state_distributions(hmm), hmm.start, hmm.chain.probabilities, hmm.final)


def dense_hmm(states: list[Any], start: Floats, transitions: Floats, final: Floats) -> Any:
    arrays = map(np.array, (transitions, start, final))
    result = part("hmm").DenseHMM(states, *arrays).double()
    result._reset_cache()
    return result


def state_distributions(hmm: Hmm) -> list[Any]:
    kinds = part("distributions")
    if isinstance(hmm.output, np.ndarray):
        return [kinds.Categorical(np.array([row])).double() for row in hmm.output]
    assert isinstance(hmm.output, Mixtures)
    gaussian, states = hmm.output.gaussian, []
    kind = "diag" if gaussian.covariances is None else "full"
    spreads = gaussian.variances if gaussian.covariances is None else gaussian.covariances
    for weights, means, spread in zip(hmm.output.weights, gaussian.means, spreads, strict=True):
        normals = []
        for mean, covariance in zip(means, spread, strict=True):
            # Made empty and then filled, as its constructor would work in float32.
            normal = kinds.Normal(covariance_type=kind).double()
            normal._initialize(len(mean))
            normal.means.numpy()[:], normal.covs.numpy()[:] = mean, covariance
            normal._reset_cache()
            normals.append(normal)
        mixture = part("gmm").GeneralMixtureModel
        states.append(mixture(normals, np.array(weights)).double() if normals[1:] else normals[0])
    return states


def from_pomegranate(source: Any, name: str = "HMM", *, free_end: bool = False) -> Model:
    """A model of S, V and perhaps M.

    source: a fitted `DenseHMM` or `SparseHMM`. Its end weights must be exit probabilities, all 1,
        or 1 for the last state alone.
    name: of the network.
    free_end: set any other end weights aside, so that a sequence may end anywhere. That changes the
        scores.
    """
    if not isinstance(source, part("hmm").DenseHMM | part("hmm").SparseHMM):
        cannot("facepgm", type(source).__name__, "of pomegranate it reads DenseHMM and SparseHMM")
    states = list(source.distributions or ())
    if source.edges is None or not states or not all(state._initialized for state in states):
        raise ModelError("this pomegranate HMM is not fitted")
    even = np.full(len(states), 1 / len(states))
    start, final = (even if p is None else np.exp(numbers(p)) for p in (source.starts, source.ends))
    if isinstance(source, part("hmm").DenseHMM):
        transitions = np.exp(numbers(source.edges))
    else:
        transitions = np.zeros((len(states),) * 2)
        edges = source._edge_idx_starts.tolist(), source._edge_idx_ends.tolist()
        transitions[edges] = np.exp(numbers(source._edge_log_probs))
    end: End = "any" if free_end else _end(transitions, final)
    if free_end:
        transitions = transitions / transitions.sum(axis=1, keepdims=True)
    chain = Table(transitions, start, final if end == "learned" else None)
    if all(type(state).__name__ == "Categorical" for state in states):
        if states[0].d > 1:
            cannot("facepgm", "Categorical", f"it has {states[0].d} features, and is read with one")
        return as_model(Hmm(chain, np.vstack([numbers(s.probs) for s in states]), end), name)
    return as_model(Hmm(chain, stacked([components(state) for state in states]), end), name)


def _end(transitions: Floats, final: Floats) -> End:
    def all_one(values: Floats) -> bool:
        return bool(np.abs(values - 1).max() < SUM_TOLERANCE)

    stays = transitions.sum(axis=1)
    if all_one(stays + final) and final.any():
        return "learned"
    if all_one(stays) and all_one(final):
        return "any"
    if all_one(stays) and all_one(final[-1:]) and not final[:-1].any():
        return "last"
    raise ModelError(
        "facepgm cannot express 'ends': with the edges they do not sum to 1, so the HMM's scores "
        "are no probabilities (without ends, pomegranate takes 1/states); pass free_end=True to "
        "let sequences end in any state"
    )


def components(state: Any) -> list[tuple[float, Floats, Floats]]:
    """(weight, mean, variances or covariance) of each normal distribution in a state."""
    kind = type(state).__name__
    if kind == "GeneralMixtureModel":
        return [
            (prior * weight, mean, spread)
            for prior, member in zip(numbers(state.priors), state.distributions, strict=True)
            for weight, mean, spread in components(member)
        ]
    if kind != "Normal":
        cannot("facepgm", kind, "states are read if all are normal mixtures, or all Categorical")
    mean, spread = numbers(state.means), numbers(state.covs)
    return [(1.0, mean, spread if spread.ndim == 2 else np.broadcast_to(spread, mean.shape))]


def numbers(tensor: Any) -> Floats:
    return np.array(tensor.detach().cpu().numpy(), float)
