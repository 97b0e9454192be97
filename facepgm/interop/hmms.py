"""One hidden Markov model as plain arrays: the common ground of facepgm and the HMM toolkits."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from facepgm.arrays import Floats
from facepgm.distributions.gaussian import Gaussian, GaussianOptions
from facepgm.distributions.poisson import Poisson, PoissonOptions
from facepgm.distributions.table import Table
from facepgm.errors import ModelError
from facepgm.graph.network import Network
from facepgm.graph.variables import (
    Continuous,
    Discrete,
    End,
    Parent,
    Variable,
    allowed,
    ergodic,
    previous,
)
from facepgm.inference.model import Model
from facepgm.interop.common import cannot

Given: TypeAlias = Mapping[str, str | int] | None
_FAMILIES = {"hmmlearn": (GaussianOptions, PoissonOptions)}


@dataclass(frozen=True)
class Mixtures:
    """weights (states, components), and Gaussians with those two axes."""

    weights: Floats
    gaussian: Gaussian
    tied: tuple[int, ...] = ()
    """The axes across which the covariance is shared."""


@dataclass(frozen=True)
class Hmm:
    """`output` is Gaussian mixtures, Poisson rates or probabilities (states, symbols)."""

    chain: Table
    output: Mixtures | Poisson | Floats
    end: End = "any"

    @property
    def start(self) -> Floats:
        assert self.chain.start is not None
        return self.chain.start

    @property
    def final(self) -> Floats:
        """(states,): the factor for ending a sequence in each state."""
        if self.chain.end is not None:
            return self.chain.end
        states = len(self.start)
        return np.eye(states)[-1] if self.end == "last" else np.ones(states)


@dataclass(frozen=True)
class Roles:
    """The variables of a network that is one HMM, once its static ones are given."""

    chain: Discrete
    mixture: Discrete | None
    output: Variable


def roles_in(network: Network, toolkit: str, given: Given = None) -> Roles:
    for name in given or {}:
        if not (network[name].static and isinstance(network[name], Discrete)):
            raise ModelError(f"only a static discrete variable can be given, and {name!r} is none")
    variables = [v for v in network.variables if v.name not in (given or {})]
    for variable in variables:
        _check_alone(variable, toolkit)
    chains = [v for v in variables if isinstance(v, Discrete) and v.has_lag]
    if not chains:
        cannot(toolkit, network.name, "it has no chain of states")
    for extra in chains[1:]:
        cannot(toolkit, extra.name, f"it is a second chain, beside {chains[0].name!r}")
    chain = chains[0]
    rest = [variable for variable in variables if variable is not chain]
    if not rest:
        cannot(toolkit, chain.name, "the chain has no output")
    output = next((v for v in rest if isinstance(v, Continuous)), rest[-1])
    above = [v for v in rest if isinstance(v, Discrete) and Parent(v.name) in output.parents]
    mixture = above[0] if above and isinstance(output, Continuous) else None
    for variable in rest:
        if variable is not output and variable is not mixture:
            reason = f"an HMM has one output ({output.name!r}) and at most one mixture over it"
            cannot(toolkit, variable.name, reason)
    for parent in chain.parents:
        if parent != previous(chain) and parent.name not in (given or {}):
            cannot(toolkit, chain.name, f"its transitions depend on {parent.name!r}")
    return Roles(chain, mixture, output)


def _check_alone(variable: Variable, toolkit: str) -> None:
    name = variable.name
    for each in variable.inputs:
        cannot(toolkit, name, f"it depends on the input {each!r}")
    if isinstance(variable, Discrete):
        if variable.static:
            example = {name: variable.labels[0] if variable.labels else 0}
            cannot(toolkit, name, f"it is static; export an HMM for each state, as given={example}")
    elif variable.static:
        cannot(toolkit, name, "it has one value a sequence, not one a frame")
    elif not isinstance(variable.family, _FAMILIES.get(toolkit, GaussianOptions)):
        cannot(toolkit, name, f"it has a {variable.family.title} distribution")
    elif variable.order:
        cannot(toolkit, name, "it is autoregressive")
    elif variable.weight != 1:
        cannot(toolkit, name, f"its density has the weight {variable.weight:g}")


def as_hmm(model: Model, toolkit: str, given: Given = None) -> Hmm:
    """The model's HMM, for the `given` states of its static variables."""
    network = model.network
    roles = roles_in(network, toolkit, given)
    fixed = {
        variable.name: variable.index(given[variable.name])
        for variable in network.variables
        if given and variable.name in given and isinstance(variable, Discrete)
    }

    def arranged(values: Floats, parents: tuple[Parent, ...], *order: Discrete | None) -> Floats:
        """With one leading axis for each of `order`, whichever of them the variable is given."""
        values = values[tuple(fixed.get(parent.name, slice(None)) for parent in parents)]
        names = [parent.name for parent in parents if parent.name not in fixed]
        present = [names.index(v.name) for v in order if v and v.name in names]
        absent = [axis for axis, v in enumerate(order) if not (v and v.name in names)]
        values = np.expand_dims(np.moveaxis(values, present, range(len(present))), absent)
        sizes = [v.size if v else 1 for v in order]
        return np.array(np.broadcast_to(values, (*sizes, *values.shape[len(order) :])))

    chain, mixture, output = roles.chain, roles.mixture, roles.output
    table, emission = model[chain.name], model[output.name]
    table = Table(
        arranged(table.probabilities, chain.parents, chain),
        arranged(table.start, tuple(parent for parent in chain.parents if not parent.lagged)),
        None if table.end is None else arranged(table.end, chain.parents, chain),
    )
    end: End = "learned" if table.end is not None else "last" if chain.end == "last" else "any"
    if isinstance(output, Discrete):
        return Hmm(table, arranged(emission.probabilities, output.parents, chain), end)
    if isinstance(emission, Poisson):
        if mixture:
            cannot(toolkit, mixture.name, "it is a mixture of Poisson counts")
        return Hmm(table, Poisson(arranged(emission.rates, output.axes, chain)), end)
    weights = np.ones((chain.size, 1))
    if mixture:
        weights = arranged(model[mixture.name].probabilities, mixture.parents, chain)
    key = "variances" if emission.covariances is None else "covariances"
    gaussian = Gaussian(
        arranged(emission.means, output.axes, chain, mixture),
        **{key: arranged(getattr(emission, key), output.axes, chain, mixture)},
    )
    shared = [output.axes[axis].name for axis in output.family.tied_axes]
    tied = tuple(axis for axis, v in enumerate((chain, mixture)) if v and v.name in shared)
    return Hmm(table, Mixtures(weights, gaussian, tied), end)


def as_model(hmm: Hmm, name: str) -> Model:
    """A network with the chain S, the output V and, for several components, the mixture M."""
    moves, first = hmm.chain.probabilities > 0, hmm.start > 0
    # A state that can only exit still needs an entry in the mask.
    moves |= np.diag(~moves.any(axis=1))
    topology = ergodic(hmm.end) if moves.all() and first.all() else allowed(moves, first, hmm.end)
    network = Network(name)
    parents = [network.discrete("S", len(first), given=[previous("S")], topology=topology)]
    if isinstance(hmm.output, Poisson):
        network.poisson("V", hmm.output.rates.shape[1], given=parents)
        return Model(network, {"S": hmm.chain, "V": hmm.output})
    if not isinstance(hmm.output, Mixtures):
        network.discrete("V", hmm.output.shape[1], given=parents)
        return Model(network, {"S": hmm.chain, "V": Table(hmm.output)})
    weights, gaussian = hmm.output.weights, hmm.output.gaussian
    parameters: dict[str, Table | Gaussian] = {"S": hmm.chain, "V": gaussian}
    if weights.shape[1] > 1:
        parents.append(network.discrete("M", weights.shape[1], given=parents))
        parameters["M"] = Table(weights)
    else:
        parameters["V"] = single(gaussian)
    network.gaussian(
        "V",
        gaussian.means.shape[-1],
        given=parents,
        covariance="diagonal" if gaussian.covariances is None else "full",
        tied=[parent for axis, parent in enumerate(parents) if axis in hmm.output.tied],
    )
    return Model(network, parameters)


def single(gaussian: Gaussian) -> Gaussian:
    """Without the axis of a mixture that has one component."""
    if gaussian.covariances is None:
        return Gaussian(gaussian.means[:, 0], gaussian.variances[:, 0])
    return Gaussian(gaussian.means[:, 0], covariances=gaussian.covariances[:, 0])


def stacked(states: list[list[tuple[float, Floats, Floats]]]) -> Mixtures:
    """From each state's (weight, mean, variances or covariance), however many and of either kind.

    A state with fewer components than the rest is filled up with ones of weight 0.
    """
    size = max(map(len, states))
    full = any(spread.ndim == 2 for state in states for _, _, spread in state)
    filled = [state + [(0.0, *state[0][1:])] * (size - len(state)) for state in states]
    weights = np.array([[weight for weight, _, _ in state] for state in filled])
    means = [[mean for _, mean, _ in state] for state in filled]
    spreads = [[np.diag(s) if full and s.ndim == 1 else s for _, _, s in state] for state in filled]
    return Mixtures(weights, Gaussian(means, **{"covariances" if full else "variances": spreads}))
