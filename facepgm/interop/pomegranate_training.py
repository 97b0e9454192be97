"""EM whose densities, forward-backward passes and Gaussian updates are pomegranate's.

pomegranate has no variance floor, always learns exit probabilities, and turns a component that no
frame uses into NaN. Those three are put right between its steps, so that the conditions match
facepgm's and only the toolbox differs.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from facepgm.arrays import Floats, Ints
from facepgm.distributions.diagonal import floored
from facepgm.distributions.full import raised_to_floor
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.protocol import UNUSED_MASS
from facepgm.distributions.table import Table
from facepgm.errors import DataError, SequenceError
from facepgm.graph.variables import Continuous, Discrete
from facepgm.inference.batch import Batch, ClipValues, pack
from facepgm.inference.model import Model
from facepgm.interop.common import cannot, library
from facepgm.interop.hmms import Hmm, Mixtures, Roles, as_hmm, roles_in, single
from facepgm.interop.pomegranate import INSTALL, dense_hmm, numbers, state_distributions
from facepgm.learning.em import Fit
from facepgm.learning.step import moments_of


def train(
    start: Model,
    clips: Iterable[ClipValues],
    *,
    iterations: int = 20,
    moments_from: Iterable[ClipValues] | None = None,
) -> Fit:
    """EM, with pomegranate doing the arithmetic.

    start: a Gaussian HMM, whose values training goes on from.
    clips: each {output's name: (frames, dimension)}.
    iterations: the exact number of steps.
    moments_from: other clips to take the variance floor from.
    """
    network = start.network
    roles = roles_in(network, "pomegranate")
    _check_plain(roles)
    batch, output = pack(network, clips), roles.output.name
    values = _values(batch, output)
    reference = batch if moments_from is None else pack(network, moments_from)
    floor = moments_of(network, reference, afresh=True)[output].floor
    lengths = np.diff(batch.bounds)
    groups = [batch.bounds[:-1][lengths == n, None] + np.arange(n) for n in np.unique(lengths)]
    hmm, history = as_hmm(start, "pomegranate"), []
    for _ in range(iterations):
        score, hmm = _step(hmm, values, groups, floor)
        history.append(score)
    return Fit(_as_trained(start, roles, hmm), np.array(history), "iteration limit", (), {})


def _check_plain(roles: Roles) -> None:
    chain, mixture, output = roles.chain, roles.mixture, roles.output
    if not (
        isinstance(output, Continuous) and isinstance(options := output.family, GaussianOptions)
    ):
        cannot("pomegranate's EM", output.name, "it trains Gaussian outputs only")
    special = options != GaussianOptions(options.covariance, (), options.variance_floor)
    family = [variable for variable in (chain, mixture, output) if variable]
    for index, variable in enumerate(family):
        if index and [p.name for p in variable.parents] != [v.name for v in family[:index]]:
            cannot("pomegranate's EM", variable.name, "it needs the state, then any mixture")
        if isinstance(variable, Discrete):
            refused = variable.frozen or variable.pseudo_count or variable.tied_axes
        else:
            refused = special
        if refused:
            cannot("pomegranate's EM", variable.name, "it has ties, priors or frozen values")


def _values(batch: Batch, output: str) -> Floats:
    """(frames, d), in which a lost frame is all NaN."""
    if set(batch.columns) != {output}:
        raise DataError(f"pomegranate's EM needs clips that hold {output!r} and nothing else")
    values = np.array(batch.columns[output], float)
    missing = np.isnan(values)
    for frame in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        clip = int(np.searchsorted(batch.bounds, frame, "right")) - 1
        raise SequenceError(clip, "pomegranate's EM cannot use a frame with only some values")
    for clip in np.flatnonzero(np.diff(batch.bounds) < 2).tolist():
        raise SequenceError(clip, "pomegranate's EM needs at least two frames")
    return values


def _step(hmm: Hmm, values: Floats, groups: list[Ints], floor: Floats) -> tuple[float, Hmm]:
    """`groups` holds the frames (clips, length) of the clips of each length."""
    torch = library("torch", INSTALL)
    states = state_distributions(hmm)
    dense = dense_hmm(states, hmm.start, hmm.chain.probabilities, hmm.final)
    seen = ~np.isnan(values[:, 0])
    frames = torch.from_numpy(values[seen])
    densities = np.zeros((len(values), len(states)))
    densities[seen] = np.column_stack([numbers(state.log_probability(frames)) for state in states])
    weights, totals = np.empty_like(densities), []
    for group in groups:
        passed = dense.forward_backward(emissions=torch.from_numpy(densities[group]))
        moves, log_posteriors, starts, ends, scores = map(numbers, passed)
        weights[group] = np.exp(log_posteriors)
        totals.append([each.sum(axis=0) for each in (moves, starts, ends, scores)])
    moves, starts, ends, score = (np.sum(each, axis=0) for each in zip(*totals, strict=True))
    if not (np.isfinite(score) and np.isfinite(weights).all()):
        raise DataError("pomegranate's forward-backward pass lost every path through a clip")
    for state, weight in zip(states, weights[seen].T, strict=True):
        state.summarize(frames, sample_weight=torch.from_numpy(weight[:, None].copy()))
    assert isinstance(hmm.output, Mixtures)
    chain = _chain(hmm, moves, starts, ends)
    lost = weights[~seen].sum(axis=0)
    return float(score), Hmm(chain, _mixtures(hmm.output, states, lost, floor), hmm.end)


def _shares(counts: Floats, old: Floats) -> Floats:
    """Rows that sum to 1; one without counts keeps its values."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.asarray(np.divide(counts, totals, out=np.array(old), where=totals > UNUSED_MASS))


def _chain(hmm: Hmm, moves: Floats, starts: Floats, ends: Floats) -> Table:
    start = _shares(starts, hmm.start)
    if hmm.end != "learned":
        return Table(_shares(moves, hmm.chain.probabilities), start)
    rows = _shares(np.c_[moves, ends], np.c_[hmm.chain.probabilities, hmm.final])
    return Table(rows[:, :-1], start, rows[:, -1])


def _mixtures(old: Mixtures, states: list[Any], lost: Floats, floor: Floats) -> Mixtures:
    """`lost` (states,) is the expected number of lost frames, which keep to the old weights."""
    normals = [list(getattr(state, "distributions", [state])) for state in states]
    mass = np.array([[float(normal._w_sum[0]) for normal in row] for row in normals])
    before = old.gaussian
    means = np.array(before.means)
    spreads = np.array(before.variances if before.covariances is None else before.covariances)
    for state, component in np.argwhere(mass > UNUSED_MASS).tolist():
        normal = normals[state][component]
        normal._reset_cache = lambda: None  # it fails on a variance that is not floored yet
        normal.from_summaries()
        means[state, component], spreads[state, component] = map(
            numbers, (normal.means, normal.covs)
        )
    if before.covariances is None:
        gaussian = Gaussian(means, floored(spreads, np.ones_like(means), before.variances, floor))
    else:
        gaussian = Gaussian(means, covariances=raised_to_floor(spreads, before.covariances, floor))
    return Mixtures(_shares(mass + lost[:, None] * old.weights, old.weights), gaussian)


def _as_trained(start: Model, roles: Roles, hmm: Hmm) -> Model:
    """The values in `hmm`, under the names of the model that training began from."""
    assert isinstance(hmm.output, Mixtures)
    parameters: dict[str, Any] = {roles.chain.name: hmm.chain}
    if roles.mixture:
        parameters[roles.mixture.name] = Table(hmm.output.weights)
    gaussian = hmm.output.gaussian
    parameters[roles.output.name] = gaussian if roles.mixture else single(gaussian)
    return Model(start.network, parameters)
